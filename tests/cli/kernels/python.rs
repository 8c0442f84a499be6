//! Python functions, on the CPU with numpy.

use super::*;

const SIGNATURES: &str = "
import numpy as np

def returns(a, b): return a @ b
def writes(a, b, out): out[...] = a @ b
def third(A, B, C): C[...] = A @ B
def keyword(a, b, *, out=None): np.matmul(a, b, out=out)
def tupled(data): return data[0] @ data[1]
builtin = np.matmul
class Model:
    def forward(self, a, b): return a @ b
    def __call__(self, *arguments): return self.forward(*arguments)

def everything(a, b, c, alpha, beta, bias, activation, scale_a=1, scale_b=1):
    d = alpha * (scale_a * a) @ (scale_b * b) + beta * c + (0 if bias is None else bias)
    return np.maximum(d, 0) if activation == 'relu' else d

def mistakes_c_for_out(a, b, c): pass
def transposes(a, b): return (a @ b).T
def widens(a, b): return (a @ b).astype(np.float64)
";

fn with_python(source: &str) -> Option<Sandbox> {
    if !has_module("numpy") {
        return None;
    }
    let sandbox = Sandbox::new();
    sandbox.write("kernel.py", source);
    sandbox.write("suite.yaml", format!("client: kernel.py\n{ONE_PROBLEM}"));
    Some(sandbox)
}

#[test]
fn the_numpy_template_passes_its_suite_and_leaves_the_tree_clean() {
    if !has_module("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.ok("init numpy");
    sandbox.ok(RUN);
    assert_eq!(sandbox.statuses("out"), "ok ok ok");
    assert!(!sandbox.has("__pycache__"));
    sandbox
        .shell("sh out/data_02/repeat.sh")
        .says("launches_ns");
}

#[test]
fn a_function_is_called_as_its_parameters_ask() {
    let Some(sandbox) = with_python(SIGNATURES) else {
        return;
    };
    let right = [
        "returns", "writes", "third", "keyword", "tupled", "builtin", "Model",
    ];
    let wrong = ["mistakes_c_for_out", "transposes", "widens"];
    let clients = clients("kernel.py", right.into_iter().chain(wrong));
    sandbox.run(&format!("{RUN} {clients}")).exits(3);
    assert_eq!(
        sandbox.statuses("out"),
        "ok ".repeat(7) + "incorrect incorrect incorrect"
    );
    let errors = errors(&sandbox);
    contains(&errors[7], "`c` is an input");
    contains(&errors[8], "shape (37, 19)");
    contains(&errors[9], "returned float64");
}

#[test]
fn a_problem_that_needs_a_parameter_is_unsupported_without_it() {
    let Some(sandbox) = with_python(SIGNATURES).filter(|_| has_module("ml_dtypes")) else {
        return;
    };
    sandbox.write(
        "suite.yaml",
        "defaults: {M: 21, N: 13, K: 17, type: float}
problems:
  - {trans_A: T, trans_B: [N, T], batch: 3, lda: 30, ldd: 25}
  - {alpha: -1.5, beta: 0.5, trans_B: T, ldc: 22}
  - {scale_A: row, scale_B: [row, tensor], bias: float, activation: relu}
  - {type: bf16}",
    );
    sandbox.ok(&format!(
        "{RUN} {}",
        clients("kernel.py", ["everything", "returns"])
    ));
    assert_eq!(
        sandbox.statuses("out"),
        "ok ok ok ok ok ok ok ok unsupported unsupported unsupported ok"
    );
    contains(&errors(&sandbox)[8], "`c`, `alpha`, `beta`");

    sandbox.write("ml_dtypes.py", "raise ImportError");
    sandbox.ok(&format!(
        "{RUN} --output_dir without --client kernel.py::returns"
    ));
    contains(
        &sandbox.items("without")[5]["error"].to_string(),
        "numpy has no bfloat16; install ml_dtypes",
    );
}

#[test]
fn a_row_major_suite_gives_the_shapes_and_strides_that_it_names() {
    let source = "def gemm(a, b):
    assert (a.shape, b.shape) == ((5, 7), (7, 6)) and a.flags.c_contiguous and b.T.flags.c_contiguous
    return a @ b";
    let Some(sandbox) = with_python(source) else {
        return;
    };
    sandbox.write(
        "suite.yaml",
        "layout: row\nproblems: [{M: 5, N: 6, K: 7, trans_B: T}]",
    );
    sandbox.ok(&format!("{RUN} --client kernel.py"));
}

#[test]
fn an_exception_fails_its_item_with_a_traceback_and_the_worker_goes_on() {
    let source = "import os, sys
open('imported', 'a').write('once\\n')
print('{\"reply\": \"loaded\"} é')
def helper(m):
    raise ValueError(f'no tile for {m}')
def gemm(a, b):
    m = b.shape[1]
    if m == 1: print('hello', sys.stdin.read()), os.write(1, b'\\xff')
    if m == 2: helper(m)
    if m == 3: raise NotImplementedError('odd sizes come later')
    if m == 4: sys.exit(0)
    return a @ b";
    let Some(sandbox) = with_python(source) else {
        return;
    };
    sandbox.write(
        "suite.yaml",
        "client: kernel.py\nproblems: [{M: [1, 2, 3, 4, 5], N: 8, K: 8}]",
    );
    sandbox.run(RUN).exits(3).says("ValueError: no tile for 2");
    assert_eq!(sandbox.statuses("out"), "ok failed unsupported failed ok");
    contains(&errors(&sandbox)[2], "odd sizes come later");
    for shown in ["results_01.txt", "report.html"] {
        contains(&sandbox.read(&format!("out/{shown}")), "line 5, in helper");
    }
    assert_eq!(sandbox.lines("imported"), ["once"]);
}

#[test]
fn a_file_that_cannot_be_imported_fails_each_item_with_the_reason() {
    for (source, words) in [
        ("def gemm(a, b:\n", "SyntaxError"),
        ("import absent_module", "--python"),
        ("def matmul(a, b): pass", "no function `gemm`"),
        (
            "import ctypes\ndef gemm(a, b): ctypes.string_at(0)",
            "line 2 in gemm",
        ),
    ] {
        let Some(sandbox) = with_python(source) else {
            return;
        };
        sandbox.run(RUN).exits(3);
        assert_eq!(sandbox.statuses("out"), "failed");
        contains(&sandbox.read("out/results_00.txt"), words);
    }
}

#[test]
fn compiling_on_the_first_call_is_not_timed() {
    let source = "import time
seen = set()
def gemm(a, b):
    if a.shape not in seen: seen.add(a.shape), time.sleep(1)
    return a @ b";
    let Some(sandbox) = with_python(source) else {
        return;
    };
    sandbox.write(
        "suite.yaml",
        "client: kernel.py\nproblems: [{M: 8, N: 8, K: 8, numWarmUp: 0, numInner: 1}]",
    );
    sandbox.ok(RUN);
    assert!(sandbox.items("out")[0]["time_ns"].as_f64().unwrap() < 1e9);
}

#[test]
fn an_edit_to_an_imported_module_counts_as_a_change() {
    let Some(sandbox) = with_python("") else {
        return;
    };
    sandbox.write("lib/__init__.py", "");
    sandbox.write(
        "lib/kernel.py",
        "import importlib\nfrom . import signs\n\
         def gemm(a, b): return signs.SIGN * importlib.import_module('la' + 'te').SIGN * a @ b",
    );
    sandbox.write("lib/signs.py", "SIGN = +1");
    sandbox.write("late.py", "SIGN = +1");
    let run = format!("{RUN} --resume --client lib/kernel.py");
    sandbox.ok(&run);
    sandbox.write("unrelated.py", "");
    sandbox.ok(&run);
    assert!(!sandbox.has("out/data_01"));
    sandbox.write("late.py", "SIGN = -1");
    sandbox.run(&run).exits(3);
    sandbox.write("lib/signs.py", "SIGN = -1");
    sandbox.ok(&run);
}

#[test]
fn the_interpreter_is_the_one_named_with_its_virtual_environment() {
    let source =
        "import sys, only_here\nassert sys.prefix.endswith('venv')\ndef gemm(a, b): return a @ b";
    let Some(sandbox) = with_python(source) else {
        return;
    };
    let run = format!("{RUN} --python venv/bin/python");
    sandbox.run(&run).exits(4).says("--python");
    sandbox.shell(
        "python3 -m venv --without-pip venv; cd venv/lib/python*/site-packages; touch only_here.py",
    );
    sandbox.run(&run).exits(4).says("needs numpy");
    sandbox.shell(
        "python3 -c 'import numpy; print(numpy.__path__[0][:-6])' > $(echo venv/lib/python*/site-packages)/numpy.pth",
    );
    sandbox.ok(&run);
}

#[test]
fn an_interpreter_without_a_shared_library_gets_the_cure() {
    let Some(mut sandbox) = with_python("") else {
        return;
    };
    sandbox.write(
        "site/sitecustomize.py",
        "import sysconfig\nsysconfig.get_config_vars()['LDVERSION'] = 'static'",
    );
    sandbox.set("PYTHONPATH", "site");
    sandbox.run(RUN).exits(4).says("apt install libpython3.");
}
