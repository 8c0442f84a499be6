//! cuBLAS's log (`CUBLAS_LOGINFO_DBG=1`): a block of lines for each call, one line for each argument.

use super::tally::{Tally, plain_item};
use super::{
    Application, Unread, compute_in_tf32, damaged, data_type, product, share_by_strides, whole,
};
use model::error::Mistake;
use model::problem::{DataType, Problem, Transpose};
use model::text;
use std::collections::HashMap;

const OPENING: &str = "I! cuBLAS";

struct Call<'a> {
    line: usize,
    /// Without its `cublas`, as in `SgemmStridedBatched`.
    function: &'a str,
    arguments: HashMap<&'a str, &'a str>,
    /// The handle's math mode lets float GEMMs use TF32.
    allows_tf32: bool,
}

pub(super) fn is_log(text: &str) -> bool {
    text.contains(OPENING)
}

pub(super) fn read(text: &str, client: &str) -> Result<Application, Mistake> {
    let mut tally = Tally::default();
    let mut open: Option<Call> = None;
    // A last line without its end may have lost the end of a number.
    let lines = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    for (index, line) in lines.enumerate() {
        if let Some((_, heading)) = line.split_once(OPENING) {
            if let Some(call) = open.take() {
                call.count(&mut tally, client)?;
            }
            open = Call::open(heading, index + 1);
        } else if let Some(call) = &mut open {
            call.read(line);
        }
    }
    match open {
        Some(last) if matches!(last.problem(), Err(Unread::Damaged(_))) => tally.cut_short(),
        Some(last) => last.count(&mut tally, client)?,
        None => {}
    }
    tally.note("cuBLAS logs neither alpha and beta, which are taken as 1 and 0, nor the GEMMs that go straight to cuBLASLt; CUBLASLT_LOG_LEVEL=2 logs them all");
    tally.finish("CUBLASLT_LOG_LEVEL=2 also logs those that go straight to cuBLASLt")
}

impl<'a> Call<'a> {
    /// `None` for a function that is no GEMM.
    fn open(heading: &'a str, line: usize) -> Option<Self> {
        let (_, signature) = heading.split_once(" function ")?;
        let name = signature.split('(').next()?.rsplit(' ').next()?;
        let function = name.strip_prefix("cublas")?;
        function
            .to_ascii_lowercase()
            .contains("gemm")
            .then(|| Self {
                line,
                function,
                arguments: HashMap::new(),
                allows_tf32: false,
            })
    }

    /// Takes a line such as `i!  Atype: type=cudaDataType_t; val=CUDA_R_16F(2)`.
    fn read(&mut self, line: &'a str) {
        self.allows_tf32 |=
            line.contains("MathMode=") && line.contains("CUBLAS_TF32_TENSOR_OP_MATH");
        if let Some((_, argument)) = line.split_once("i!")
            && let Some((name, rest)) = argument.split_once(": type=")
            && let Some((_, value)) = rest.split_once("val=")
        {
            let value = value.split_once('(').map_or(value, |(word, _number)| word);
            self.arguments.entry(name.trim()).or_insert(value.trim());
        }
    }

    fn count(&self, tally: &mut Tally, client: &str) -> Result<(), Mistake> {
        match self.problem() {
            Ok(problem) => tally.add(plain_item(problem, client, Some(1)), self.line),
            Err(why) => tally.unread(why, 1, self.line),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.arguments.get(name).copied()
    }

    fn problem(&self) -> Result<Problem, Unread> {
        let other = || Unread::LeftOut(format!("cublas{}", text::clip(self.function, 60)));
        // A grouped call's sizes are logged only as pointers.
        if self.function.contains("Grouped") {
            return Err(other());
        }
        let kind = match self.function.get(..4) {
            Some("Sgem") => DataType::Float,
            Some("Dgem") => DataType::Double,
            Some("Hgem") => DataType::Half,
            Some("Gemm") => data_type("Atype", self.get("Atype"))?,
            _ => return Err(other()),
        };
        let size = |name| whole(name, self.get(name));
        let mut problem = product(size("m")?, size("n")?, size("k")?, &kind);
        problem.type_acc = kind;
        if self.function.contains("Ex") {
            let kind = |name| data_type(name, self.get(name));
            (problem.type_a, problem.type_b) = (kind("Atype")?, kind("Btype")?);
            (problem.type_c, problem.type_d) = (kind("Ctype")?, kind("Ctype")?);
        }
        if self.function.starts_with("Gemm") {
            super::cublaslt::set_compute_type(&mut problem, self.get("computeType"))?;
        }
        if self.allows_tf32 && problem.type_acc == DataType::Float {
            compute_in_tf32(&mut problem);
        }
        if self.function.contains("Batched") {
            problem.batch = size("batchCount")?;
            share_by_strides(
                &mut problem,
                ["strideA", "strideB", "strideC"].map(|name| self.get(name)),
            );
        }
        (problem.trans_a, problem.trans_b) = (self.transpose("transa")?, self.transpose("transb")?);
        problem.set_leading_dimensions([size("lda")?, size("ldb")?, size("ldc")?, size("ldc")?]);
        Ok(problem)
    }

    fn transpose(&self, name: &str) -> Result<Transpose, Unread> {
        match self.get(name) {
            Some("CUBLAS_OP_N") => Ok(Transpose::N),
            Some("CUBLAS_OP_T" | "CUBLAS_OP_C") => Ok(Transpose::T),
            other => Err(damaged(name, other)),
        }
    }
}
