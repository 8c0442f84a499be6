//! Compiled code, against what the compilers themselves say of it.

use crate::support::*;
use serde_json::Value;

/// It needs no headers. `SUMS` sets its registers, and `TILE` its LDS.
const HIP: &str = r#"
typedef float four __attribute__((ext_vector_type(4)));
extern "C" int hipLaunchKernel(...);
template <int> __attribute__((global, amdgpu_flat_work_group_size(1, 256))) void gemm(const float *a, four *c, int k) {
    __attribute__((shared)) float tile[TILE];
    unsigned own = __builtin_amdgcn_workitem_id_x();
    four sums[SUMS] = {};
    for (int step = 0; step < k; step++) {
        tile[own] = a[step * 256 + own];
        __builtin_amdgcn_s_barrier();
#pragma unroll
        for (int i = 0; i < SUMS; i++)
#ifdef __GFX9__
            sums[i] = __builtin_amdgcn_mfma_f32_16x16x4f32(tile[(own + i) % TILE], tile[i], sums[i], 0, 0, 0);
#else
            sums[i] += tile[(own + i) % TILE] * tile[i];
#endif
    }
#pragma unroll
    for (int i = 0; i < SUMS; i++) c[i * 256 + own] = sums[i];
}
template __attribute__((global)) void gemm<0>(const float *, four *, int);
"#;

const CUDA: &str = r#"
extern "C" __global__ void __launch_bounds__(256, BLOCKS) gemm(const float *a, float *c, int k) {
    __shared__ float tile[1024];
    float sums[64] = {};
#pragma unroll 1
    for (int step = 0; step < k; step++) {
        tile[threadIdx.x] = a[step * 256 + threadIdx.x];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 64; i++) sums[i] += tile[threadIdx.x + i] * tile[i];
    }
#pragma unroll
    for (int i = 0; i < 64; i++) c[i * 256 + threadIdx.x] = sums[i];
}
"#;

/// Returns the compiler's remarks on the kernel's resources.
fn compile_hip(sandbox: &Sandbox, output: &str, flags: &str) -> String {
    sandbox.write("gemm.hip", HIP);
    let compiler = "clang-19 -x hip -O2 -nogpuinc -nogpulib -Rpass-analysis=kernel-resource-usage";
    sandbox
        .shell(&format!("{compiler} gemm.hip -o {output} {flags}"))
        .stderr
}

fn code_object(sandbox: &Sandbox, output: &str, arch: &str, [sums, tile]: [u32; 2]) -> String {
    let flags = format!(
        "--offload-arch={arch} --cuda-device-only --no-gpu-bundle-output -DSUMS={sums} -DTILE={tile}"
    );
    compile_hip(sandbox, output, &flags)
}

fn kernels(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox
        .ok(&format!("analyze {arguments} --format json"))
        .json()["kernels"]
        .clone()
}

/// The number in the first group of `pattern`.
fn stated(text: &str, pattern: &str) -> f64 {
    let found = regex::Regex::new(pattern).unwrap().captures(text);
    found.unwrap_or_else(|| panic!("{pattern} is not in {text}"))[1]
        .parse()
        .unwrap()
}

#[test]
fn amd_figures_are_the_compilers_own() {
    if !installed("clang-19") {
        return;
    }
    let sandbox = Sandbox::new();
    let builds = [
        ("gfx942", [24, 256]),
        ("gfx942", [8, 12_288]),
        ("gfx90a", [4, 4096]),
        ("gfx908", [24, 256]),
        ("gfx1100", [24, 256]),
        ("gfx1030", [70, 256]),
    ];
    for (arch, sizes) in builds {
        let remarks = code_object(&sandbox, "k.co", arch, sizes);
        let kernel = &kernels(&sandbox, "k.co")[0];
        assert_eq!(kernel["arch"], arch);
        contains(
            kernel["name"].as_str().unwrap(),
            "void gemm<0>(float const*",
        );
        for (key, label) in [
            ("sgprs", " SGPRs"),
            ("scratch_bytes", r"ScratchSize \S+"),
            ("spilled_vgprs", "VGPRs Spill"),
            ("shared_bytes", r"LDS Size \S+"),
            ("waves_per_simd", r"Occupancy \S+"),
        ] {
            assert_eq!(
                kernel["metrics"][key],
                stated(&remarks, &format!(r"{label}: (\d+)")),
                "{arch} {key}"
            );
        }
        // Accumulation registers start at a multiple of four.
        near(
            &kernel["metrics"]["vgprs"],
            stated(&remarks, r" VGPRs: (\d+)") + 1.5,
            1.5,
        );
        if installed("llvm-objdump-19") {
            let matrix = if arch.starts_with("gfx9") {
                sizes[0]
            } else {
                0
            };
            let mix = ["loop_matrix", "loop_barriers"].map(|key| kernel["metrics"][key].as_f64());
            assert_eq!(mix, [Some(matrix.into()), Some(1.0)], "{arch}");
        }
    }
}

#[test]
fn bundles_and_what_holds_them_are_opened_with_no_outside_tool() {
    if !installed("clang-19") || !installed("clang-offload-bundler-19") {
        return;
    }
    let mut sandbox = Sandbox::new();
    let flags = "--offload-arch=gfx90a --offload-arch=gfx942 -DSUMS=4 -DTILE=256";
    compile_hip(&sandbox, "plain.co", &format!("{flags} --cuda-device-only"));
    let host = "-fPIC -c -fno-hip-new-launch-api";
    sandbox.write(
        "launch.h",
        "extern \"C\" int hipSetupArgument(...), hipLaunchByPtr(...);",
    );
    compile_hip(
        &sandbox,
        "one.o",
        &format!("{flags} {host} -include launch.h"),
    );
    compile_hip(
        &sandbox,
        "two.o",
        &format!("{flags} {host} -include launch.h --offload-compress -Dgemm=other"),
    );
    sandbox.shell("clang-19 -shared two.o one.o -o both.so; ar rc both.a one.o two.o; head -c 5000 plain.co > cut.co");
    sandbox.set("PATH", "");
    for (file, archs) in [
        ("plain.co", 1),
        ("one.o", 1),
        ("two.o", 1),
        ("both.so", 2),
        ("both.a", 2),
    ] {
        assert_eq!(
            column(&kernels(&sandbox, file), "arch"),
            vec!["gfx90a gfx942"; archs].join(" "),
            "{file}"
        );
    }
    let chosen = kernels(&sandbox, "both.so --arch gfx942 --kernel other");
    assert_eq!(column(&chosen, "arch"), "gfx942");
    assert_eq!(
        (
            &chosen[0]["metrics"]["agprs"],
            &chosen[0]["metrics"]["loop_matrix"]
        ),
        (&16.0.into(), &Value::Null)
    );
    sandbox
        .ok("analyze both.so")
        .says("llvm-objdump is not installed");
    sandbox
        .ok("analyze both.so --baseline one.o --strict")
        .says("an added kernel");
    sandbox
        .run("analyze both.so --arch gfx950")
        .exits(2)
        .says("it has gfx90a, gfx942");
    sandbox
        .run("analyze both.so --kernel absent")
        .exits(2)
        .says("no kernel that --kernel accepts");
    sandbox
        .run("analyze cut.co")
        .exits(2)
        .says("cut.co: is damaged");
    sandbox
        .run("analyze /bin/sh")
        .exits(2)
        .says("holds no GPU machine code");
}

#[test]
fn strict_fails_on_new_spills_and_lost_occupancy_alone() {
    if !installed("clang-19") {
        return;
    }
    let sandbox = Sandbox::new();
    code_object(&sandbox, "base.co", "gfx942", [4, 256]);
    code_object(&sandbox, "harmless.co", "gfx942", [5, 512]);
    code_object(&sandbox, "crowded.co", "gfx942", [4, 12_288]);
    code_object(&sandbox, "older.co", "gfx90a", [4, 256]);
    let scratch = stated(
        &code_object(&sandbox, "spilling.co", "gfx942", [132, 256]),
        r"ScratchSize \S+: (\d+)",
    );
    let against = |name: &str, flags: &str| {
        sandbox.run(&format!("analyze {name}.co --baseline base.co {flags}"))
    };
    against("base", "--strict")
        .exits(0)
        .says("no change in 1 kernel");
    against("harmless", "--strict")
        .exits(0)
        .says("shared memory 1.024 kB to 2.048 kB");
    against("crowded", "--strict")
        .exits(1)
        .says("waves a SIMD 8 to 1");
    against("spilling", "--format md")
        .exits(0)
        .says(&format!("now spills {scratch} bytes"));
    let lead = &against("spilling", "--strict --format json")
        .exits(1)
        .json()["why"][0];
    assert_eq!(
        (&lead["cause"], &lead["baseline"], &lead["candidate"]),
        (&"spills".into(), &0.0.into(), &scratch.into())
    );
    against("older", "").exits(2).says("one architecture");
    sandbox.ok("analyze base.co --baseline spilling.co --strict");
}

#[test]
fn a_tensile_build_records_its_winners_figures() {
    if !installed("clang-19") {
        return;
    }
    let mut sandbox = Sandbox::with(&["Tensile", "rocminfo"]);
    sandbox.write("c.yaml", crate::tensile::CONFIG);
    // The stand-in's winner on the first size, under the plain name that Tensile's kernels have.
    let winner = "Cijk_Alik_Bljk_SB_MT128x128x8";
    let name_code = "echo code-object=$CODE >> $(find $2 -name ClientParameters.ini)";
    sandbox.script(
        "t/Tensile/bin/Tensile",
        &format!("Tensile \"$@\" || exit\n[[ $1 == --* ]] || {name_code}"),
    );
    let plain = HIP
        .replace("template <int>", "extern \"C\"")
        .replace("template __attr", "// ");
    sandbox.write("winner.hip", plain);
    for (run, sums) in [("old", 4), ("new", 24)] {
        let compiler = "clang-19 -x hip -O2 -nogpuinc -nogpulib --offload-arch=gfx942 --cuda-device-only --offload-compress";
        sandbox.shell(&format!(
            "{compiler} -Dgemm={winner} -DSUMS={sums} -DTILE=256 winner.hip -o {run}.co"
        ));
        let code = sandbox.path(&format!("{run}.co")).display().to_string();
        sandbox.set("CODE", code).ok(&format!(
            "run --config c.yaml --tensile_repo t --output_dir {run}"
        ));
    }
    let found = &sandbox.json("new/data_tensile/result.json")["measurements"];
    assert_eq!(
        (&found[0]["code"][0]["metrics"]["agprs"], &found[1]["code"]),
        (&96.0.into(), &Value::Null)
    );
    sandbox.run("compare old new").says("AGPRs 16 to 96");
}

#[test]
fn nvidia_figures_are_the_compilers_own_in_cubins_and_fatbins() {
    if !installed("nvcc") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("gemm.cu", CUDA);
    let builds = [
        ("base", "sm_80", "-DBLOCKS=2 -cubin"),
        (
            "capped",
            "sm_80",
            "-DBLOCKS=4 -fatbin -Xfatbin -compress-all --compress-mode=speed",
        ),
        (
            "object",
            "sm_120",
            "-DBLOCKS=2 -c -Xfatbin -compress-all --compress-mode=size",
        ),
    ];
    for (output, arch, flags) in builds {
        let said = sandbox
            .shell(&format!(
                "nvcc -arch={arch} -Xptxas -v {flags} gemm.cu -o {output} 2>&1"
            ))
            .stdout;
        let kernel = &kernels(&sandbox, output)[0];
        let metrics = &kernel["metrics"];
        assert_eq!(
            (&kernel["name"], &kernel["arch"]),
            (&"gemm".into(), &arch.into())
        );
        assert_eq!(metrics["registers"], stated(&said, r"Used (\d+) registers"));
        assert_eq!(
            metrics["scratch_bytes"],
            stated(&said, r"(\d+) bytes stack frame")
        );
        if installed("cuobjdump") {
            let usage = sandbox
                .shell(&format!("cuobjdump -res-usage {output}"))
                .stdout;
            assert_eq!(metrics["shared_bytes"], stated(&usage, r"SHARED:(\d+)"));
            assert_eq!(
                (&metrics["loop_barriers"], &metrics["loop_global"]),
                (&1.0.into(), &1.0.into())
            );
        }
    }
    // Four blocks of eight warps, of the 64 that an SM holds.
    assert_eq!(
        kernels(&sandbox, "capped")[0]["metrics"]["occupancy_limit_pct"],
        50.0
    );
    sandbox
        .run("analyze capped --baseline base --strict")
        .exits(1)
        .says("now spills");
    sandbox.shell("nvcc -arch=compute_80 -DBLOCKS=2 -fatbin gemm.cu -o ptx");
    sandbox.run("analyze ptx").exits(2).says("PTX");
}

#[test]
fn what_cannot_be_said_of_an_unknown_gpu_is_named() {
    if !installed("clang-19") {
        return;
    }
    let mut sandbox = Sandbox::new();
    code_object(&sandbox, "old.co", "gfx1010", [4, 256]);
    sandbox.script(
        "rocm/llvm/bin/llvm-objdump",
        "echo '#0 a stack trace' >&2; kill -ABRT $$",
    );
    let rocm = sandbox.path("rocm");
    sandbox.set("ROCM_PATH", rocm.to_str().unwrap());
    let warnings = sandbox.ok("analyze old.co --format json").json()["warnings"].to_string();
    contains(&warnings, "the limits of gfx1010");
    contains(&warnings, "(SIGABRT); a newer release may know this GPU");
}
