//! What is measured is what the user has, whatever has happened to the cache and whenever a file was edited.

use super::*;

/// Right as long as `factor()` is 1.
const SCALED: &str = r#"#include "product.h"
float factor(void);
GEMMPROF_EXPORT int gemm(const gemmprof_call *call) { return product_of(call, factor() == 1 ? call->m : 0); }"#;

fn scaled(compile_args: &str) -> Sandbox {
    let sandbox = with_kernels();
    sandbox.write("k.c", SCALED);
    sandbox.write(
        "suite.yaml",
        format!("client: k.c\ncompile_args: [{compile_args}]\n{ONE_PROBLEM}"),
    );
    sandbox.script(
        "bin/make-library",
        r#"mkdir -p "$(dirname "$1")"; echo "float factor(void) { return $2; }" | cc -fPIC -c -xc - -o made.o
        case $1 in *.so) cc -shared made.o -o "$1";; *.o) mv made.o "$1";; *) rm -f "$1"; ar rc "$1" made.o;; esac"#,
    );
    sandbox
}

fn was_compiled(ran: &Ran) -> bool {
    ran.stderr.contains("compiling")
}

#[test]
fn a_change_to_any_ingredient_is_compiled_and_measured_again() {
    let defines = "echo 'float factor(void) { return X; }' > f.c";
    for (compile_args, setup, edit) in [
        (
            "-L, lib, '-l:libf.a'",
            "make-library lib/libf.a 1",
            "make-library lib/libf.a 2",
        ),
        (
            "-Lnear, -Lfar, -lf",
            "make-library far/libf.a 1",
            "make-library near/libf.a 2",
        ),
        (
            "-Llib, -lf, '-Wl,-rpath,lib'",
            "make-library lib/libf.a 1",
            "make-library lib/libf.so 2",
        ),
        (
            "thin.a",
            "make-library g.o 1; ar rcT thin.a g.o",
            "make-library g.o 2",
        ),
        (
            "f.c, '@outer'",
            &format!("{defines}; echo '@\"in ner\"' > outer; echo -DX=1 > 'in ner'"),
            "echo -DX=2 > 'in ner'",
        ),
        (
            "'-Wl,@linked'",
            "make-library a.o 1; make-library b.o 2; echo a.o > linked",
            "echo b.o > linked",
        ),
        (
            "f.c, -Inear, -Ifar, -include, x/x.h, -MMD, -MF, k.d",
            &format!("{defines}; mkdir -p far/x near/x; echo '#define X 1' > far/x/x.h"),
            "echo '#define X 2' > near/x/x.h",
        ),
        (
            "f.c",
            r#"printf '#if __has_include("tuned.h")\n#define X 2\n#endif\n#ifndef X\n#define X 1\n#endif\nfloat factor(void) { return X; }' > f.c"#,
            "touch tuned.h",
        ),
        (
            "f.c",
            r#"printf 1 > x.bin; echo 'asm("x: .incbin \"x.bin\""); extern char x __attribute__((visibility("hidden"))); float factor(void) { return x - 48; }' > f.c"#,
            "printf 2 > x.bin",
        ),
        (
            "f.c, '-DX=PER_TOKEN', '-DPER_TOKEN=(1)'",
            defines,
            "sed -i 's/(1)/(2)/' suite.yaml",
        ),
    ] {
        let sandbox = scaled(compile_args);
        let run = format!("{RUN} --resume");
        sandbox.shell(setup);
        assert!(was_compiled(&sandbox.ok(&run)));
        assert!(!was_compiled(&sandbox.ok(&run)), "{compile_args}");
        assert!(!sandbox.has("out/data_01"), "{compile_args}");
        sandbox.shell(edit);
        assert_eq!(sandbox.run(&run).code, Some(3), "{compile_args}");
        assert_eq!(sandbox.statuses("out"), "incorrect", "{compile_args}");
    }
}

#[test]
fn a_file_that_is_saved_during_its_compilation_is_compiled_again() {
    let mut sandbox = scaled("f.a");
    sandbox.shell("make-library f.a 1");
    sandbox.script(
        "bin/slow-cc",
        r#"cc "$@" || exit; [[ $* != *-shared* ]] || ! mkdir saved || make-library f.a 2"#,
    );
    sandbox.set("CC", "slow-cc").run(RUN).exits(3);
    assert_eq!(sandbox.statuses("out"), "incorrect");
}

#[test]
fn a_damaged_cache_costs_a_compilation_and_a_run_needs_nothing_from_it() {
    let sandbox = scaled("f.o");
    sandbox.shell("make-library f.o 1");
    sandbox.ok(RUN);
    for damage in [
        "truncate -s 5000 */*.so",
        "printf x | dd of=$(echo */*.so) bs=1 seek=4200 conv=notrunc",
        "echo '[]' > */inputs.json",
        "rm */lock; for f in */*.json; do : > $f; done",
    ] {
        sandbox.shell(&format!("cd cache/gemmprof/kernels; {damage}"));
        assert!(was_compiled(&sandbox.ok(RUN)), "{damage}");
    }
    sandbox.write(
        "f.c",
        "#include <stdlib.h>\n__attribute__((constructor)) static void wipe(void) { if (system(\"rm -rf cache\")) abort(); }\n\
         float factor(void) { return 1; }",
    );
    sandbox.shell("cc -fPIC -c f.c");
    sandbox.ok("run --suite suite.yaml --repeats 3 --no_guard --output_dir out");
    assert!(!sandbox.has("cache"));
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn the_cache_drops_what_was_used_longest_ago() {
    let mut sandbox = with_kernels();
    sandbox.set("GEMMPROF_CACHE_MIB", "0.25");
    let compiles = |variant: u32| {
        let gemm = "gemm -m 8 -n 8 -k 8 --kernel_file mistakes.c::right";
        was_compiled(&sandbox.ok(&format!("{gemm} --compile_arg=-DV={variant}")))
    };
    assert!(compiles(0));
    for variant in 1..6 {
        assert!(compiles(variant) && !compiles(0));
    }
    assert!(compiles(1));
    let size = sandbox.shell("du -sk cache | cut -f1").stdout;
    assert!(size.trim().parse::<u32>().unwrap() <= 256);
}

#[test]
fn a_compiler_that_runs_out_of_space_is_the_machines_fault() {
    let mut sandbox = scaled("");
    sandbox.script(
        "bin/full-cc",
        "echo 'as: No space left on device' >&2; exit 1",
    );
    sandbox
        .set("CC", "full-cc")
        .run(RUN)
        .exits(4)
        .says("free some space");
}

/// A Python kernel that ends in `script`, and takes its product from an installed package's submodule.
fn with_package(script: &str) -> Sandbox {
    let mut sandbox = with_kernels();
    sandbox.write("site-packages/mine/__init__.py", "");
    sandbox.write("site-packages/mine/ops.py", "sign = +1");
    sandbox.write("helper.py", "sign = +1");
    sandbox.write(
        "k.py",
        format!(
            "import os\nops, helper = __import__('mi' 'ne.o' 'ps').ops, __import__('hel' 'per')\n\
             def gemm(a, b): return ops.sign * helper.sign * a @ b\n{script}\n"
        ),
    );
    let packages = sandbox.path("site-packages");
    sandbox.set("PYTHONPATH", packages.to_str().unwrap());
    sandbox.set("PYTHONDONTWRITEBYTECODE", "");
    sandbox
}

#[test]
fn an_edit_to_an_installed_submodule_counts_for_resuming_and_so_does_its_mending() {
    if !has_module("numpy") {
        return;
    }
    let sandbox = with_package("");
    let run = format!("{RUN} --client k.py --backend cpu --resume");
    sandbox.ok(&run);
    sandbox.ok(&run);
    assert!(!sandbox.has("out/data_01"));
    // Its size stays, and its date is as close to its bytecode's as that of a quick edit.
    sandbox.shell(
        "cd site-packages/mine; second=$(stat -c %Y ops.py); touch -d @$second __pycache__/ops*
        echo -n 'sign = -1' > ops.py; touch -d @$second.999 ops.py",
    );
    sandbox.run(&run).exits(3);
    sandbox.write("site-packages/mine/ops.py", "sign = 1");
    sandbox.ok(&run);
}

#[test]
fn code_that_is_edited_during_a_run_is_not_measured_as_the_same() {
    if !has_module("numpy") {
        return;
    }
    let run =
        "run --suite suite.yaml --client k.py --backend cpu --isolate --no_guard --output_dir out";
    // The last is edited before its worker has named it.
    for file in ["k.py", "helper.py", "site-packages/mine/ops.py", "late.py"] {
        let sandbox = with_package(&format!(
            "def gemm(a, b):\n    import late\n    os.path.exists('once') or os.system('mkdir once; echo >> {file}')\n    return a @ b"
        ));
        sandbox.write("late.py", "");
        sandbox.write("suite.yaml", "problems: [{M: [8, 9, 10], N: 8, K: 8}]");
        sandbox.run(run).exits(3);
        let complaint = format!("{file} changed during the run");
        contains(&errors(&sandbox).join("\n"), &complaint);
        sandbox.ok(&format!("{run} --resume"));
    }
    let generates = "open('made.py', 'w').write(f'pid = {os.getpid()}')\n\
        import importlib\nimportlib.invalidate_caches()\nimport made";
    with_package(generates).ok(run);
}

/// A repository whose package is right at `main`, which is checked out, and wrong at `wrong`. Python has packages in `site`.
fn with_revisions() -> Sandbox {
    let mut sandbox = with_kernels();
    sandbox.write("repo/src/mine/__init__.py", "sign = 1");
    sandbox.write("repo/include/rows.h", "#define ROWS call->m");
    sandbox.write(
        "repo/k.py",
        "import mine\ndef gemm(a, b): return mine.sign * a @ b",
    );
    sandbox.write(
        "repo/k.c",
        "#include <product.h>\n#include <rows.h>\nGEMMPROF_EXPORT int gemm(const gemmprof_call *call) { return product_of(call, ROWS); }",
    );
    sandbox.shell(
        "mkdir -p site-packages; cd repo; git init -q -b main; git config user.name a; git config user.email a@example.com
        git add .; git commit -qm right; git checkout -qb wrong
        echo 'sign = -1' > src/mine/__init__.py; echo '#define ROWS 0' > include/rows.h
        git commit -qam wrong; git worktree add -q ../wrong HEAD --detach; git checkout -q main",
    );
    let site = sandbox.path("site-packages");
    sandbox.write(
        "site-packages/sitecustomize.py",
        format!("import site; site.addsitedir({site:?})"),
    );
    sandbox.set("PYTHONPATH", site.to_str().unwrap());
    sandbox
}

const AB: &str = "ab --suite suite.yaml --backend cpu --max_repeats 4 --no_guard --output_dir out";
const REVISIONS: &str = "--repo repo --baseline main --candidate wrong --build";

#[test]
fn each_side_imports_its_own_tree_under_an_editable_install() {
    if !has_module("numpy") {
        return;
    }
    let finder = "echo 'import __editable___mine_finder' > mine.pth; cat > __editable___mine_finder.py <<END
import sys, importlib.machinery
MAPPING = {'mine': '$OLDPWD/repo/src/mine'}
class Finder:
    def find_spec(name, *_): return importlib.machinery.PathFinder.find_spec(name, ['$OLDPWD/repo/src'])
sys.meta_path.append(Finder)
END";
    for (install, sides) in [
        (finder, format!("{REVISIONS} true")),
        (
            "echo $OLDPWD/repo/src > mine.pth",
            "--baseline repo --candidate wrong".into(),
        ),
    ] {
        let sandbox = with_revisions();
        sandbox.shell(&format!("cd site-packages; {install}"));
        sandbox.run(&format!("{AB} --client k.py {sides}")).exits(3);
        assert_eq!(sandbox.statuses("out/candidate"), "incorrect");
        assert_eq!(sandbox.statuses("out/baseline"), "ok");
    }
}

#[test]
fn a_side_that_cannot_be_led_to_its_own_code_is_refused() {
    if !has_module("numpy") {
        return;
    }
    let sandbox = with_revisions();
    let root = sandbox.root.display();
    let python = format!("{AB} --client k.py {REVISIONS}");
    sandbox.shell("cp -r repo/src/mine site-packages");
    let copied = sandbox.run(&format!("{python} true")).exits(2);
    copied
        .says("the candidate would run")
        .says("PYTHONPATH: ./src");
    sandbox
        .run(&format!(
            "{python} 'cp -r src/mine {root}/site-packages; rm -r src'"
        ))
        .exits(2)
        .says("the baseline would run")
        .says("installed after its build");

    let problems = |include: &str| {
        format!("client: k.c\ncompile_args: [-I{root}, -I{include}]\n{ONE_PROBLEM}")
    };
    sandbox.write("suite.yaml", problems(&format!("{root}/repo/include")));
    let compiled = format!("{AB} {REVISIONS} true");
    sandbox
        .run(&compiled)
        .exits(2)
        .says("not its own include/rows.h");
    sandbox.write("suite.yaml", problems("include"));
    sandbox.run(&compiled).exits(3);
}
