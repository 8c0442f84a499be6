//! Each variant of a source is compiled once, before anything is measured.

use super::*;

const SWEEP: &str = "client: src/kernel.c
compile_args: ['-DROWS={rows}', -Iinclude]
problems: [{M: [8, 9], N: 8, K: 8, rows: [100, 200]}]";

/// A kernel whose header is elsewhere, and a compiler that notes each library that it makes in `compiled`.
fn project() -> Sandbox {
    let mut sandbox = with_kernels();
    sandbox.shell("mkdir include; mv product.h include");
    sandbox.write(
        "src/kernel.c",
        "#include \"product.h\"
#if ROWS == 13
#error unlucky rows
#endif
GEMMPROF_EXPORT int gemm(const gemmprof_call *call) { return product_of(call, call->m < ROWS ? call->m : ROWS); }",
    );
    sandbox.write("suite.yaml", SWEEP);
    sandbox.script(
        "bin/noting-cc",
        "[[ $* == *-shared* ]] && echo \"$*\" >> compiled; exec cc \"$@\"",
    );
    sandbox.set("CC", "noting-cc");
    sandbox
}

fn compilations(sandbox: &Sandbox) -> usize {
    sandbox.lines("compiled").len()
}

#[test]
fn only_a_change_of_source_header_flags_or_compiler_compiles_again() {
    let mut sandbox = project();
    sandbox.ok("ls --suite suite.yaml");
    sandbox.ok(&format!("{RUN} --dry_run")).says("-DROWS=200");
    assert_eq!(compilations(&sandbox), 0);

    sandbox.ok(RUN);
    assert_eq!(compilations(&sandbox), 2);
    assert_eq!(sandbox.list("src"), ["kernel.c"]);
    let run = format!("{RUN} --filter rows=100 --filter M=8");
    for (edit, total) in [
        ("touch src/kernel.c; echo > include/unused.h", 2),
        ("echo >> src/kernel.c", 3),
        ("echo >> include/product.h", 4),
        ("cp include/product.h src", 5),
        ("sed -i s/-Iinclude/-O1/ suite.yaml", 6),
        ("rm -r cache", 7),
    ] {
        sandbox.shell(edit);
        sandbox.ok(&run);
        assert_eq!(compilations(&sandbox), total, "after {edit}");
    }
    sandbox.set("CC", "noting-cc -g").ok(&run);
    assert_eq!(compilations(&sandbox), 8);
}

#[test]
fn an_edited_header_is_measured_again_on_resuming() {
    let sandbox = project();
    let run = format!("{RUN} --resume --filter rows=100 --filter M=8");
    sandbox.ok(&run);
    sandbox.ok(&run);
    assert!(!sandbox.has("out/data_01"));
    sandbox.shell("sed -i 's/= sum;/= -sum;/' include/product.h");
    sandbox.run(&run).exits(3);
    assert_eq!(sandbox.statuses("out"), "incorrect");
}

#[test]
fn an_error_in_any_variant_shows_the_compilers_words_before_anything_is_measured() {
    let sandbox = project();
    sandbox.write("suite.yaml", SWEEP.replace("200", "13"));
    let failed = sandbox.run(&format!("{RUN} --client builtin --client src/kernel.c"));
    failed
        .exits(3)
        .says("kernel.c -DROWS=13")
        .says("kernel.c:3:2: error")
        .says("unlucky rows");
    assert!(!sandbox.has("out/data_00"));
}

#[test]
fn shards_that_start_together_compile_once() {
    let sandbox = project();
    sandbox.write("suite.yaml", SWEEP.replace("[100, 200]", "100"));
    let shards = [0, 1].map(|shard| sandbox.spawn(&format!("{RUN} --shard {shard}/2")));
    for shard in shards {
        Ran::of(shard).exits(0);
    }
    assert_eq!(compilations(&sandbox), 1);
}

#[test]
fn what_is_missing_is_named_with_its_cure() {
    let mut sandbox = with_kernels();
    sandbox.write("hidden.cpp", "int gemm(const void *) { return 0; }");
    sandbox.write(
        "unlinked.c",
        "int absent(void); int gemm(void) { return absent(); }",
    );
    for (client, status, words) in [
        ("nowhere.c", 2, "nowhere.c"),
        ("mistakes.c::rigth", 2, "did you mean `right`?"),
        ("hidden.cpp", 2, "GEMMPROF_EXPORT int gemm("),
        ("unlinked.c", 3, "undefined reference to `absent'"),
    ] {
        sandbox
            .run(&format!("{RUN} --client {client}"))
            .exits(status)
            .says(words);
    }
    let run = format!("{RUN} --client faulty.c");
    sandbox.set("GEMMPROF_CACHE_DIR", "suite.yaml/cache");
    sandbox.run(&run).exits(4).says("set GEMMPROF_CACHE_DIR");
    sandbox
        .set("CC", "absent")
        .run(&run)
        .exits(4)
        .says("CC=absent");
    assert!(!sandbox.has("out/data_00"));
}

#[test]
fn a_suite_finds_its_kernel_beside_itself_on_any_path() {
    let sandbox = with_kernels();
    sandbox.write(
        "it's a $dir/s.yaml",
        format!("client: mistakes.c::right\n{ONE_PROBLEM}"),
    );
    sandbox.shell("mv mistakes.c product.h it*/");
    let run = "run --suite \"it's a \\$dir/s.yaml\" --repeats 1 --no_guard";
    sandbox.ok(run);
    sandbox.shell("sed -i 's/= sum;/= -sum;/' it*/product.h");
    sandbox.run(run).exits(3);
}
