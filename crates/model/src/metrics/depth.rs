//! Which counters to ask a profiler for.

use super::{Formulas, vocabulary};
use crate::problem::DataType;

const TENSOR_OPERATIONS: &str = "sm__ops_path_tensor_src_";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Depth {
    /// The usual metrics, in few passes.
    #[default]
    Usual,
    /// Also the evidence that costs further passes.
    Explain,
}

/// `arch` may be plain `sm`, for any NVIDIA GPU. `inputs` are the problems' input types, or none if they are not
/// known: NVIDIA counts the matrix operations of about one type in each pass, so the usual depth asks only for these.
pub fn counters(arch: Option<&str>, depth: Depth, inputs: &[DataType]) -> Vec<&'static str> {
    let mut metrics: Vec<_> = vocabulary::usual().collect();
    if depth == Depth::Explain {
        metrics.extend(&vocabulary::DEAR_EVIDENCE);
    }
    let wanted = Formulas::of(arch).counters(metrics.iter().map(|metric| metric.key));
    let Some(model) = arch.and_then(|arch| arch.strip_prefix("sm")) else {
        return Vec::from_iter(wanted);
    };
    let capability = model.trim_start_matches('_').parse().ok();
    let mut counters = vec!["gpu__time_duration.sum"];
    for counter in wanted {
        if depth == Depth::Explain || is_needed_for(counter, inputs) {
            counters.extend(spellings(counter, capability));
        }
    }
    counters
}

fn is_needed_for(counter: &str, inputs: &[DataType]) -> bool {
    let Some(counted) = counter.strip_prefix(TENSOR_OPERATIONS) else {
        return true;
    };
    let may_use = |input: &DataType| match input {
        DataType::Double => counted.starts_with("fp64"),
        DataType::Float | DataType::Tf32 => counted.starts_with("tf32"),
        DataType::Half => counted.starts_with("fp16"),
        DataType::Bf16 => counted.starts_with("bf16"),
        DataType::Fp8 | DataType::Bf8 => counted.starts_with("fp8"),
        DataType::Int8 => counted.starts_with("int8"),
        _ => true,
    };
    inputs.is_empty() || inputs.iter().any(may_use)
}

/// What one generation calls a counter, or every name that it has if the generation is not known.
fn spellings(counter: &'static str, capability: Option<u32>) -> Vec<&'static str> {
    let (others, is_renamed): (&[&str], _) = match counter {
        "sm__ops_path_tensor_src_fp16.sum" => (
            &[
                "sm__ops_path_tensor_src_fp16_dst_fp16.sum",
                "sm__ops_path_tensor_src_fp16_dst_fp32.sum",
            ],
            capability != Some(90),
        ),
        "dram__bytes_read.sum" => (&["dram__bytes_op_read.sum"], capability >= Some(120)),
        "dram__bytes_write.sum" => (&["dram__bytes_op_write.sum"], capability >= Some(120)),
        _ => return vec![counter],
    };
    match (capability, is_renamed) {
        (None, _) => [&[counter], others].concat(),
        (Some(_), true) => others.to_vec(),
        (Some(_), false) => vec![counter],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_depth_counts_only_the_problems_own_type_and_no_stalls() {
        let asked = |arch, depth, part: &str| {
            let all = counters(Some(arch), depth, &[DataType::Half]);
            all.into_iter()
                .filter(|name| name.contains(part))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            asked("sm_90", Depth::Usual, "tensor_src"),
            ["sm__ops_path_tensor_src_fp16.sum"]
        );
        assert_eq!(asked("sm_90", Depth::Explain, "tensor_src").len(), 6);
        assert_eq!(
            asked("sm_120", Depth::Usual, "read.sum")[0],
            "dram__bytes_op_read.sum"
        );
        for (arch, stall) in [("sm_90", "stalled"), ("gfx942", "SQ_WAIT")] {
            assert!(asked(arch, Depth::Usual, stall).is_empty());
            assert!(!asked(arch, Depth::Explain, stall).is_empty());
        }
    }
}
