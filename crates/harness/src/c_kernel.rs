//! A function of a shared library as a kernel. `src/kernel_file/gemmprof.h` is the other side of this file.

use super::kernel::{Call, Kernel, Output};
use super::pattern::Matrix;
use super::protocol::{Load, Refusal};
use super::{Result, loaded, operands};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use model::problem::{Activation, DataType, Problem, Scale, Transpose};
use std::error::Error;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

const OK: c_int = 0;
const UNSUPPORTED: c_int = -7777;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

type Function = unsafe extern "C" fn(*const CCall) -> c_int;

/// `gemmprof_call`. It may only ever gain fields, at its end.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
struct CCall {
    size: usize,
    m: u64,
    n: u64,
    k: u64,
    batch: u64,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    lda: u64,
    ldb: u64,
    ldc: u64,
    ldd: u64,
    stride_a: u64,
    stride_b: u64,
    stride_c: u64,
    stride_d: u64,
    trans_a: i32,
    trans_b: i32,
    alpha: f64,
    beta: f64,
    stream: usize,
    type_a: c_int,
    type_b: c_int,
    type_c: c_int,
    type_d: c_int,
    type_acc: c_int,
    type_bias: c_int,
    bias: u64,
    scale_a: u64,
    scale_b: u64,
    scaling_a: c_int,
    scaling_b: c_int,
    activation: c_int,
    threads: i32,
}

pub struct CKernel {
    function: Function,
    name: String,
    /// The other libraries that loading it brought in.
    dependencies: Vec<PathBuf>,
    /// The loaded problem, without its addresses.
    prepared: CCall,
}

impl CKernel {
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let cannot = |cause: libloading::Error| {
            let cause = cause.source().unwrap_or(&cause);
            Refusal::unavailable(format!("cannot load the kernel: {cause}"))
        };
        // SAFETY: `stdout` is the C library's own stream. A kernel's last lines must not be lost if it crashes.
        unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
        let before = loaded::libraries();
        // SAFETY: running the user's code is the worker's job, and a crash costs only the item in hand.
        let library =
            unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(cannot)?;
        // SAFETY: gemmprof.h gives the function this type.
        let function = *unsafe { library.get::<Function>(name) }.map_err(cannot)?;
        // It is never unloaded, since threads that the kernel started may still be running its code.
        std::mem::forget(library);
        let mut after = loaded::libraries();
        after.remove(&path.canonicalize().unwrap_or_default());
        Ok(Self {
            function,
            name: name.into(),
            dependencies: after.difference(&before).cloned().collect(),
            prepared: CCall::default(),
        })
    }
}

impl Kernel for CKernel {
    fn library(&self) -> String {
        format!("the C function {}", self.name)
    }

    fn files(&mut self) -> Result<Vec<PathBuf>> {
        let opened_since = loaded::users_libraries();
        Ok(opened_since.chain(self.dependencies.clone()).collect())
    }

    fn prepare(&mut self, load: &Load) -> Result<Output> {
        let threads = match load.threads {
            None | Some(0) => std::thread::available_parallelism().map_or(1, usize::from),
            Some(threads) => threads,
        };
        self.prepared = CCall::of(&load.problem, threads)?;
        Ok(Output::Separate)
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let address = |matrix: Option<Matrix>| matrix.map_or(0, |matrix| matrix.address);
        let c_call = CCall {
            a: call.a.address,
            b: call.b.address,
            c: call.c.address,
            d: call.d.address,
            bias: address(call.bias),
            scale_a: address(call.scale_a),
            scale_b: address(call.scale_b),
            stream: call.stream,
            ..self.prepared
        };
        // SAFETY: the operands are as the struct describes them, and the struct outlives the call.
        match unsafe { (self.function)(&c_call) } {
            OK => Ok(()),
            UNSUPPORTED => Err(Refusal::unsupported(format!(
                "{} returned GEMMPROF_UNSUPPORTED",
                self.name
            ))),
            code => Err(Refusal::failed(format!(
                "{} returned the error code {code}, not GEMMPROF_OK",
                self.name
            ))),
        }
    }
}

impl CCall {
    fn of(problem: &Problem, threads: usize) -> Result<Self> {
        let call = operands::describe(problem)?;
        let type_bias = problem.bias.as_ref().map(type_code).transpose()?;
        Ok(Self {
            size: size_of::<Self>(),
            m: call.m,
            n: call.n,
            k: call.k,
            batch: call.batch,
            lda: call.a.leading,
            ldb: call.b.leading,
            ldc: call.c.leading,
            ldd: call.d.leading,
            // Sizes that overflow here are refused when memory is set aside for them.
            stride_a: call.a.leading.saturating_mul(call.a.columns),
            stride_b: call.b.leading.saturating_mul(call.b.columns),
            stride_c: call.c.leading.saturating_mul(call.c.columns),
            stride_d: call.d.leading.saturating_mul(call.d.columns),
            trans_a: (call.trans_a == Transpose::T).into(),
            trans_b: (call.trans_b == Transpose::T).into(),
            alpha: call.alpha,
            beta: call.beta,
            type_a: type_code(&problem.type_a)?,
            type_b: type_code(&problem.type_b)?,
            type_c: type_code(&problem.type_c)?,
            type_d: type_code(&problem.type_d)?,
            type_acc: type_code(&problem.type_acc)?,
            type_bias: type_bias.unwrap_or(0),
            scaling_a: scaling_code(problem.scale_a),
            scaling_b: scaling_code(problem.scale_b),
            activation: activation_code(problem.activation),
            threads: threads as i32,
            ..Self::default()
        })
    }
}

fn type_code(kind: &DataType) -> Result<c_int> {
    Ok(match kind {
        DataType::Double => 1,
        DataType::Float => 2,
        DataType::Tf32 => 3,
        DataType::Half => 4,
        DataType::Bf16 => 5,
        DataType::Fp8 => 6,
        DataType::Bf8 => 7,
        DataType::Int8 => 8,
        DataType::Int32 => 9,
        _ => {
            return Err(Refusal::unsupported(format!(
                "gemmprof.h has no type for {kind}"
            )));
        }
    })
}

fn scaling_code(scale: Option<Scale>) -> c_int {
    match scale {
        None => 0,
        Some(Scale::Tensor) => 1,
        Some(Scale::Row) => 2,
        Some(Scale::Block(_)) => unreachable!("the harness has refused block scales"),
    }
}

fn activation_code(activation: Option<Activation>) -> c_int {
    match activation {
        None => 0,
        Some(Activation::Relu) => 1,
        Some(Activation::Gelu) => 2,
        Some(Activation::Silu | Activation::Swiglu) => unreachable!("the harness has refused it"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    /// A C expression for each field's place and width.
    macro_rules! layout {
        ($($field:ident)*) => {
            vec![$(format!(
                "offsetof(gemmprof_call, {0}) == {1} && sizeof(((gemmprof_call *)0)->{0}) == {2}",
                stringify!($field),
                std::mem::offset_of!(CCall, $field),
                size_of_val(&CCall::default().$field),
            )),*]
        };
    }

    #[test]
    fn the_header_agrees_in_c_and_in_cpp() {
        let mut facts = layout!(
            size m n k batch a b c d lda ldb ldc ldd stride_a stride_b stride_c stride_d trans_a trans_b alpha beta
            stream type_a type_b type_c type_d type_acc type_bias bias scale_a scale_b scaling_a scaling_b activation
            threads
        );
        facts.push(format!("sizeof(gemmprof_call) == {}", size_of::<CCall>()));
        let mut constant = |name: &str, value: c_int| {
            facts.push(format!("GEMMPROF_{} == {value}", name.to_uppercase()));
        };
        for name in DataType::names() {
            if let Ok(code) = type_code(&DataType::named(name)) {
                constant(name, code);
            }
        }
        constant("ok", OK);
        constant("unsupported", UNSUPPORTED);
        constant("no_scale", scaling_code(None));
        constant("tensor_scale", scaling_code(Some(Scale::Tensor)));
        constant("row_scale", scaling_code(Some(Scale::Row)));
        constant("no_activation", activation_code(None));
        constant("relu", activation_code(Some(Activation::Relu)));
        constant("gelu", activation_code(Some(Activation::Gelu)));

        let mut source = crate::HEADER.to_owned();
        source += "#include <assert.h>\n";
        for fact in facts {
            source += &format!("static_assert({fact}, \"{fact}\");\n");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, source).unwrap();
        for (language, standard) in [("c", "-std=c11"), ("c++", "-std=c++11")] {
            let compiled = Command::new("cc")
                .args([
                    "-fsyntax-only",
                    "-pedantic-errors",
                    standard,
                    "-x",
                    language,
                ])
                .arg(file.path())
                .output()
                .unwrap();
            let complaints = String::from_utf8_lossy(&compiled.stderr);
            assert!(compiled.status.success(), "{complaints}");
        }
    }
}
