//! The reports of CUTLASS's profiler and of IREE's, which give each matrix a type and an order.

use super::words::{Tool, Words, among, unknown};
use crate::suite::table::rows::Row;
use crate::suite::table::sheet::Sheet;

pub(super) const PROFILER: Tool = Tool {
    description: "a report of CUTLASS's profiler, with each problem once",
    knows: |sheet| sheet.has("a b c m n k") && (sheet.has("operationkind") || sheet.has("accum")),
    owns: |title| !among("m n k alpha beta batchcount", title),
    read: cutlass,
    has_a_row_for_each_kernel: true,
};

pub(super) const IREE: Tool = Tool {
    description: "a report of IREE's profiler, with each problem once",
    knows: |sheet| sheet.has("lhs rhs result"),
    owns: |title| !among("m n k batchcount", title),
    read: iree,
    has_a_row_for_each_kernel: true,
};

struct Matrix<'a> {
    kind: &'a str,
    is_row_major: bool,
}

/// Cells such as `bf16:row`.
fn cutlass(sheet: &Sheet, row: &Row) -> Result<Vec<Words>, String> {
    if let Some(kind) = sheet
        .cell(row, "operationkind")
        .filter(|kind| *kind != "gemm")
    {
        return Err(unknown("OperationKind", kind));
    }
    let matrix = |title: &str| {
        let cell = sheet.cell(row, title).unwrap_or_default();
        match cell.split_once(':') {
            Some((kind, order @ ("row" | "column"))) => Ok(Matrix {
                kind,
                is_row_major: order == "row",
            }),
            _ => Err(unknown(&title.to_uppercase(), cell)),
        }
    };
    let (mut a, mut b, c) = (matrix("a")?, matrix("b")?, matrix("c")?);
    // Tensor cores multiply floats as tf32.
    if a.kind == "f32" && sheet.cell(row, "opclass") == Some("tensorop") {
        (a.kind, b.kind) = ("tf32", "tf32");
    }
    let mut words = product(a, b, matrix(if sheet.has("d") { "d" } else { "c" })?);
    if c.kind != "void" {
        words.say("type_C", our_name(c.kind));
    }
    if let Some(sums) = sheet.cell(row, "accum") {
        words.say("type_acc", our_name(sums));
    }
    Ok(vec![words])
}

/// Cells such as `f16t`, where `t` is row-major and `n` column-major.
fn iree(sheet: &Sheet, row: &Row) -> Result<Vec<Words>, String> {
    let matrix = |title: &str| {
        let cell = sheet.cell(row, title).unwrap_or_default();
        let kind = cell
            .strip_suffix(['t', 'n'])
            .ok_or_else(|| unknown(title, cell))?;
        Ok::<_, String>(Matrix {
            kind,
            is_row_major: cell.ends_with('t'),
        })
    };
    Ok(vec![product(
        matrix("lhs")?,
        matrix("rhs")?,
        matrix("result")?,
    )])
}

/// The result's order is the layout, and an input in the other order is transposed.
fn product(a: Matrix, b: Matrix, d: Matrix) -> Words {
    let mut words = Words::default();
    words.say("layout", if d.is_row_major { "row" } else { "column" });
    words.say("trans_A", a.is_row_major != d.is_row_major);
    words.say("trans_B", b.is_row_major != d.is_row_major);
    for (name, matrix) in [("type_A", a), ("type_B", b), ("type_D", d)] {
        words.say(name, our_name(matrix.kind));
    }
    words
}

fn our_name(kind: &str) -> &str {
    match kind {
        "s8" => "int8",
        "s32" => "int32",
        "fe4m3" => "fp8",
        "fe5m2" => "bf8",
        other => other,
    }
}
