//! cuBLASLt's log (`CUBLASLT_LOG_LEVEL=2`), and hipBLASLt's at that level, which has the same form.

use super::tally::{Tally, plain_item};
use super::{
    Application, Unread, accumulate_fast, bench, compute_in_tf32, damaged, data_type, product,
    scalar_or, share_by_strides, whole, whole_or,
};
use model::error::Mistake;
use model::problem::{Activation, Block, Problem, Scale, Transpose};
use model::text;

const TRACE: &str = "[Trace][";
const CURE: &str = "set CUBLASLT_LOG_LEVEL=2 and CUBLASLT_LOG_FILE, or HIPBLASLT_LOG_MASK=32 and HIPBLASLT_LOG_FILE";

pub(super) fn is_log(text: &str) -> bool {
    let has_calls = || text.split(TRACE).skip(1).any(|call| matmul(call).is_some());
    (text.contains("[cublasLt]") || text.contains("[HIPBLASLT]"))
        && (has_calls() || !super::cublas::is_log(text))
}

/// The arguments of a traced call, if it is `cublasLtMatmul`, a variant of it, or hipBLASLt's.
fn matmul(call: &str) -> Option<Attributes<'_>> {
    let (function, arguments) = call.split_once(']')?;
    (function.ends_with("Matmul") || function.ends_with("_matmul")).then_some(Attributes(arguments))
}

pub(super) fn read(text: &str, client: &str) -> Result<Application, Mistake> {
    let client = if text.contains("[HIPBLASLT]") {
        bench::CLIENT
    } else {
        client
    };
    let mut tally = Tally::default();
    for (index, line) in text.split_inclusive('\n').enumerate() {
        // Several processes may write to one line.
        for call in line.split(TRACE).skip(1).filter_map(matmul) {
            let beta = call.get("beta");
            let is_cut = !line.ends_with('\n') && call.get("stream").is_none();
            match problem(call) {
                Ok(_) if is_cut && beta.is_none() => tally.cut_short(),
                Ok(problem) => tally.add(plain_item(problem, client, Some(1)), index + 1)?,
                Err(_) if is_cut => tally.cut_short(),
                Err(why) => tally.unread(why, 1, index + 1)?,
            }
            if beta == Some("?") {
                tally.note("a beta that lay on the device is not in the log, and is taken as 0");
            }
        }
    }
    tally.finish(CURE)
}

/// Text such as `type=R_16F rows=64`, in which a value may be a list in brackets.
#[derive(Clone, Copy)]
struct Attributes<'a>(&'a str);

impl<'a> Attributes<'a> {
    fn get(self, name: &str) -> Option<&'a str> {
        let mut pairs = self
            .0
            .split_ascii_whitespace()
            .filter_map(|word| word.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    fn within(self, name: &str) -> Result<Self, Unread> {
        let opened = self.0.split_once(&format!("{name}=["));
        match opened.and_then(|(_, rest)| rest.split_once(']')) {
            Some((inside, _)) => Ok(Self(inside)),
            None => Err(damaged(name, None)),
        }
    }

    fn size(self, name: &str) -> Result<u64, Unread> {
        whole(name, self.get(name))
    }

    fn has_pointer(self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|address| !address.eq_ignore_ascii_case("0x0") && address != "0")
    }

    fn is_row_major(self) -> Result<bool, Unread> {
        match self.get("order") {
            None | Some("ORDER_COL") => Ok(false),
            Some("ORDER_ROW") => Ok(true),
            Some(tiled) => Err(Unread::LeftOut(text::clip(tiled, 40))),
        }
    }
}

/// A or B.
struct Operand<'a> {
    layout: Attributes<'a>,
    /// The call asks for its transpose.
    is_transposed: bool,
    scale: Option<Scale>,
}

impl<'a> Operand<'a> {
    fn of(call: Attributes<'a>, letter: &str) -> Result<Self, Unread> {
        let compute = call.within("computeDesc")?;
        let scale = match compute.get(&format!("{letter}ScaleMode")) {
            _ if !compute.has_pointer(&format!("{letter}ScalePointer")) => None,
            None | Some("SCALAR_32F") => Some(Scale::Tensor),
            Some("OUTER_VEC_32F") => Some(Scale::Row),
            Some("VEC32_UE8M0") => Some(Scale::MX),
            Some("VEC16_UE4M3") => Some(Scale::Block(Block::new(1, 16))),
            Some("VEC128_32F") => Some(Scale::Block(Block::new(1, 128))),
            Some("BLK128x128_32F") => Some(Scale::Block(Block::new(128, 128))),
            Some(other) => {
                return Err(Unread::LeftOut(format!(
                    "scale mode {}",
                    text::clip(other, 40)
                )));
            }
        };
        Ok(Self {
            layout: call.within(&format!("{letter}desc"))?,
            is_transposed: compute
                .get(&format!("trans{letter}"))
                .is_some_and(|op| op != "OP_N"),
            scale,
        })
    }

    /// A matrix in another order than D's is the transpose of one in D's order.
    fn transpose(&self, is_row_major: bool) -> Result<Transpose, Unread> {
        Ok(Transpose::when(
            self.is_transposed != (self.layout.is_row_major()? != is_row_major),
        ))
    }
}

fn problem(call: Attributes) -> Result<Problem, Unread> {
    let (mut a, mut b) = (Operand::of(call, "A")?, Operand::of(call, "B")?);
    let (c, d) = (call.within("Cdesc")?, call.within("Ddesc")?);
    let compute = call.within("computeDesc")?;
    let k = a
        .layout
        .size(if a.is_transposed { "rows" } else { "cols" })?;
    let (mut m, mut n) = (d.size("rows")?, d.size("cols")?);
    let is_row_major = d.is_row_major()?;
    if is_row_major {
        (a, b, m, n) = (b, a, n, m);
    }
    let kind = |layout: Attributes| data_type("type", layout.get("type"));
    let mut problem = Problem {
        batch: whole_or(
            1,
            "batchCount",
            d.get("batchCount").or(d.get("batch_count")),
        )?,
        trans_a: a.transpose(is_row_major)?,
        trans_b: b.transpose(is_row_major)?,
        type_b: kind(b.layout)?,
        type_c: kind(c)?,
        type_d: kind(d)?,
        scale_a: a.scale,
        scale_b: b.scale,
        ..product(m, n, k, &kind(a.layout)?)
    };
    let scalar =
        |name, default| scalar_or(default, name, call.get(name).filter(|value| *value != "?"));
    (problem.alpha, problem.beta) = (Some(scalar("alpha", 1.0)?), Some(scalar("beta", 0.0)?));
    set_compute_type(&mut problem, compute.get("computeType"))?;
    set_epilogue(&mut problem, compute)?;
    if compute
        .get("fastAccumulationMode")
        .is_some_and(|mode| mode != "0")
    {
        accumulate_fast(&mut problem);
    }
    // The log leaves out what has its default, which for a stride is 0.
    let strides =
        [a.layout, b.layout, d].map(|layout| layout.get("stridedBatchOffset").or(Some("0")));
    share_by_strides(&mut problem, strides);
    problem.set_leading_dimensions([
        a.layout.size("ld")?,
        b.layout.size("ld")?,
        c.size("ld")?,
        d.size("ld")?,
    ]);
    Ok(problem)
}

/// Takes a name such as `COMPUTE_32F_FAST_TF32`, with or without its library's prefix.
pub(super) fn set_compute_type(problem: &mut Problem, name: Option<&str>) -> Result<(), Unread> {
    let name = name.ok_or_else(|| damaged("computeType", None))?;
    let name = name.split_once("COMPUTE_").map_or(name, |(_, name)| name);
    match name.trim_end_matches("_PEDANTIC") {
        "32F_FAST_TF32" | "32XF" => compute_in_tf32(problem),
        sums => {
            // Inputs may be rounded, or the arithmetic emulated, in ways that are not modelled.
            let is_special = sums.starts_with("32F_") || sums.starts_with("64F_");
            problem.type_acc = data_type(
                "computeType",
                Some(if is_special { &sums[..3] } else { sums }),
            )?;
            if is_special && problem.type_a == problem.type_acc {
                problem
                    .variant
                    .insert("compute_type".into(), sums.to_lowercase());
            }
        }
    }
    Ok(())
}

fn set_epilogue(problem: &mut Problem, compute: Attributes) -> Result<(), Unread> {
    let epilogue = compute
        .get("epilogue")
        .unwrap_or("DEFAULT")
        .trim_start_matches("EPILOGUE_");
    match epilogue.trim_end_matches("BIAS").trim_end_matches('_') {
        "" | "DEFAULT" => {}
        "RELU" => problem.activation = Some(Activation::Relu),
        "GELU" => problem.activation = Some(Activation::Gelu),
        other => drop(
            problem
                .variant
                .insert("epilogue".into(), other.to_lowercase()),
        ),
    }
    if epilogue.ends_with("BIAS") {
        problem.bias = Some(
            match compute.get("biasDataType").or(compute.get("biasType")) {
                Some(name) => data_type("biasDataType", Some(name))?,
                None if problem.type_d.holds_results() => problem.type_d.clone(),
                None => problem.type_c.clone(),
            },
        );
    }
    // Under hipBLASLt's names, so that its client can run them.
    let outputs = [
        ("cScalePointer", "scaleC", "1"),
        ("dScalePointer", "scaleD", "1"),
        ("amaxDPointer", "amaxD", "true"),
    ];
    for (pointer, name, value) in outputs {
        if compute.has_pointer(pointer) {
            problem.variant.insert(name.into(), value.into());
        }
    }
    Ok(())
}
