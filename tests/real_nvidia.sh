#!/usr/bin/env bash
# Checks the NVIDIA paths on a real GPU with cuBLAS and ncu. Changes no device setting.
# Usage: tests/real_nvidia.sh GEMMPROF OUTPUT_DIR
set -u
gemmprof=$(readlink -f "$1") failed=0
mkdir -p "$2" && cd "$2" || exit 2

# expect STATUS PATTERN ARGUMENTS…
expect() {
    local status=$1 pattern=$2 output
    shift 2
    output=$("$gemmprof" "$@" 2> stderr.log)
    if [[ $? == "$status" ]] && grep -Eq "$pattern" <<< "$output"; then echo "ok: $*"; else echo "FAILED: $*"; tail -20 stderr.log; failed=1; fi
    head -20 <<< "$output" | cut -c1-330
}

cat > types.yaml << 'END'
problems:
  - {M: 333, N: 257, K: 129, type: [half, bf16, tf32, float, double], trans_A: T, batch: 3, alpha: -1.5, beta: 0.5}
  - {M: 64, N: 64, K: 64, type: fp8}
END
cat > ab.yaml << 'END'
defaults: {alpha: 1, beta: 0}
problems:
  - {M: 4096, N: 4096, K: 4096, type: [tf32, half]}
END
cat > forms.yaml << 'END'
layout: row
defaults: {M: 132, N: 272, K: 400, type: fp8, type_D: bf16, trans_B: T, alpha: 1, beta: 0}
problems:
  - {scale_A: 1x128, scale_B: [128x128, 1x128], K: [512, 640]}
  - {scale: [tensor, row], fast_accum: [true, false]}
  - {type: [half, bf16, float], groups: M/5, routing: '0,3,61,0,68'}
  - {type: half, groups: '132x272x400,8x64x32', alpha: 2, beta: 0.5}
END
echo 'problems: [{M: 256, N: 256, K: 256, type: fp8, type_D: bf16, trans_A: T}]' > fp8.yaml
gemm=("$gemmprof" gemm -m 16 -n 4096 -k 16384 --type half --timing warm)

expect 0 'NVIDIA GPU +ok' doctor
expect 0 '5 ok, 1 unsupported' run --suite types.yaml --repeats 1
expect 0 ': 12 ok\.$' run --suite forms.yaml --repeats 1
expect 0 'fast_accum=true' ls --suite fp8.yaml --client builtin --client rocroller
expect 0 ' ok\.$' profile --suite split_k --filter type=half --filter K=16384 --profiler ncu --repeats 1 --output_dir split_k
expect 0 'NVIDIA' analyze split_k/data_00/profile_00/details.txt
if compgen -G 'split_k/*/*/raw.csv'; then echo 'FAILED: the printed report was not enough'; failed=1; fi
expect 0 '6 ok' profile --suite smoke --profiler cupti --timing warm --repeats 1 --output_dir cupti
expect 0 'NVIDIA' analyze cupti/data_05/profile_05
for profiler in ncu cupti; do
    # Its operands are 4 MB, and a warm call finds them all in the cache.
    expect 0 '"dram_read_bytes": [0-9]{1,5}\.' profile --suite twenty --filter M=1024 --timing warm --profiler $profiler \
        --repeats 1 --format json
done
expect 0 '1 ok' run --suite squares --filter M=4096 --filter type=half --timing sustained --repeats 1
expect 0 '1 ok' profile --repeats 1 --output_dir command -- "${gemm[@]}"
expect 0 '1 ok' profile --no_timing --output_dir chosen --kernel 'nvjet|gemm' --dispatch 4:7 -- "${gemm[@]}"
expect 0 '\(4 dispatched\)' analyze chosen
expect 0 '^No regression' ab --suite ab.yaml --max_repeats 8 --output_dir identical
expect 1 'slower: .*matrix units' ab --suite ab.yaml --max_repeats 8 --candidate_env NVIDIA_TF32_OVERRIDE=0 --explain --output_dir slowed
exit $failed
