#!/usr/bin/env bash
# Checks kernel files on a real NVIDIA GPU, with nvcc and PyTorch: the mistakes that only a GPU allows.
# Usage: tests/real_nvidia_kernels.sh GEMMPROF OUTPUT_DIR
set -u
gemmprof=$(readlink -f "$1") kernels=$(readlink -f "$(dirname "$0")/fixtures/kernels") failed=0
mkdir -p "$2" && cd "$2" && cp "$kernels"/on_gpu.* . && cp "$kernels"/experts.hip experts.cu || exit 2

# expect CLIENT PROBLEM PATTERN: the pattern must match "STATUS METHOD ERROR" of the items, joined by spaces.
expect() {
    local name=${1//:/_} found
    echo "{defaults: {M: 512, N: 384, K: 256}, problems: [{$2}]}" > "$name.yaml"
    found=$("$gemmprof" run --suite "$name.yaml" --client "$1" --output_dir "$name" --repeats 1 --no_guard --format json 2> "$name.log" |
        python3 -c 'import json, sys
for item in json.load(sys.stdin)["items"]:
    print(item["status"], (item.get("timing") or {}).get("method"), item.get("error"), end=" ")')
    if grep -Eq "$3" <<< "$found"; then echo "ok: $1: ${found:0:300}"; else echo "FAILED: $1: $found"; tail "$name.log"; return 1; fi
}

# No time is judged here, so the cases run together, each under a lock of its own.
start() { GEMMPROF_LOCK_DIR=$(mktemp -d -p "$PWD") expect "$@" & }

start on_gpu.py::returns 'type: [half, bf16, tf32, float]' '^(ok graph None ){4}$'
start on_gpu.py::joins_its_stream 'type: half' '^ok graph'
start on_gpu.py::waits 'type: half' '^ok gpu_events'
start on_gpu.py::scaled 'type: fp8, type_C: bf16, type_D: bf16, trans_A: T, scale_A: row, scale_B: row' '^ok graph'
start on_gpu.py::other_stream 'type: half' '^incorrect .*another stream'
start on_gpu.py::never_joins 'type: half' '^incorrect .*another stream'
start on_gpu.py::reduced_precision 'type: float' '^incorrect .*reduced precision'
start on_gpu.cu::default_stream 'type: float' '^ok held_events'
start on_gpu.cu::other_stream 'type: float' '^incorrect .*another stream'
start on_gpu.cu::reduced_precision 'type: float' '^incorrect .*reduced precision'
start on_gpu.cu::bad_address 'M: [500, 512]' '^failed .*bad address.* ok graph'
experts="type_A: int4, type_B: float, scale_A: 1x64, groups: N/16, routing: skewed"
start experts.cu::gemm "$experts" '^ok graph'
start experts.cu::one_in_50 "$experts" '^incorrect .*timed inputs'

# survives SEED: in `ab` the two sides share their operands, and the seed says which lends them first.
survives() {
    echo '{problems: [{M: [512, 640], N: 384, K: 256, type: float}]}' > "ab-$1.yaml"
    GEMMPROF_LOCK_DIR=$(mktemp -d -p "$PWD") "$gemmprof" ab --suite "ab-$1.yaml" --seed "$1" --output_dir "ab-$1" --no_guard \
        --baseline_client on_gpu.cu --candidate_client on_gpu.cu::dies_later --format json 2> "ab-$1.log" | python3 -c 'import json, sys
verdicts = [row["verdict"] for row in json.load(sys.stdin)["rows"]]
print("ok:" if verdicts == ["broken"] * 2 else "FAILED:", "a death in ab:", *verdicts)
sys.exit(verdicts != ["broken"] * 2)'
}
for seed in 0 1 2 3; do survives $seed & done

for job in $(jobs -p); do wait "$job" || failed=1; done
exit $failed
