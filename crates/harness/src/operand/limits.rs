//! The problems that the harness cannot lay out, whatever the kernel.

use crate::Result;
use crate::protocol::Refusal;
use model::problem::{DataType, Layout, Padding, Problem, Scale};

/// The refusal is in the terms of `layout`.
pub fn refuse_the_impossible(problem: &Problem, layout: Layout) -> Result<()> {
    let sense = problem
        .check_sense(layout)
        .and_then(|()| problem.check_packing(layout));
    match sense.err().or_else(|| obstacle(problem)) {
        Some(reason) => Err(Refusal::unsupported(reason)),
        None => Ok(()),
    }
}

fn obstacle(problem: &Problem) -> Option<String> {
    if let Some((name, value)) = problem.variant.first_key_value() {
        return Some(format!("the harness cannot run {name}={value}"));
    }
    let inputs = [&problem.type_a, &problem.type_b].into_iter();
    let mut inputs = inputs.chain(&problem.quantize_a).chain(&problem.quantize_b);
    let results = [&problem.type_c, &problem.type_d, &problem.type_acc];
    let mut results = results.into_iter().chain(&problem.bias);
    let is_unreadable = |kind: &&DataType| kind.format().is_none_or(|format| format.bits() < 8);
    if let Some(kind) = inputs.find(|kind| kind.format().is_none()) {
        return Some(format!("the harness cannot fill or check {kind}"));
    }
    if let Some(kind) = results.find(is_unreadable) {
        return Some(format!(
            "the harness cannot fill or check results of {kind}"
        ));
    }
    let reason = if problem.flops() == 0.0 {
        "a size is 0: nothing is computed"
    } else if problem.groups.is_none() {
        return None;
    } else if problem.batch > 1 {
        "the harness runs groups or a batch, not both; multiply the groups by the batch"
    } else if problem.experts().is_none() && problem.padding != Padding::default() {
        "groups of different sizes have leading dimensions of their own; leave the problem's out"
    } else if problem.experts().is_some()
        && matches!(problem.scale_b, Some(Scale::Block(block)) if block.rows > 1)
    {
        "a block of scales would straddle two experts' tokens; give each token its own, as 1x128 does"
    } else {
        return None;
    };
    Some(reason.into())
}
