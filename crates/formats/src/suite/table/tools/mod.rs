//! The tools whose lists of shapes can be told by their titles, and what each means by a row.

mod aiter;
mod cutlass;
mod tracelens;
mod triton;
mod words;

pub(super) use words::{Tool, Words};

use super::cell::plain_number;
use super::rows::Row;
use super::sheet::Sheet;

/// The first that knows a list reads it.
const TOOLS: [&Tool; 7] = [
    &aiter::EXPERTS,
    &aiter::DENSE,
    &cutlass::PROFILER,
    &cutlass::IREE,
    &tracelens::TRACELENS,
    &triton::TRITONBENCH,
    &triton::TUNE_GEMM,
];

pub(super) fn of(sheet: &Sheet) -> Option<&'static Tool> {
    TOOLS.into_iter().find(|tool| (tool.knows)(sheet))
}

fn size(sheet: &Sheet, row: &Row, title: &str) -> Option<String> {
    let number = plain_number("M", sheet.cell(row, title)?, row.line).ok()?;
    Some(number.parse::<f64>().ok()?.to_string())
}

/// Some lists give a bias by its length, which is the row's M or N. A 1 only says that there is one.
pub(super) fn bias_length(sheet: &Sheet, row: &Row) -> Option<String> {
    let length = size(sheet, row, "bias").filter(|length| length != "0" && length != "1")?;
    let is_side = |title| size(sheet, row, title).as_ref() == Some(&length);
    (is_side("m") || is_side("n")).then_some(length)
}

/// Whether the row's bias is as long as N and not as M, which makes sense only of a row-major list.
pub(super) fn has_bias_for_each_column(sheet: &Sheet, row: &Row) -> bool {
    bias_length(sheet, row).is_some_and(|length| size(sheet, row, "m") != Some(length))
}
