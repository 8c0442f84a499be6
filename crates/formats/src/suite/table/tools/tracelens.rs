//! The GEMM sheet of TraceLens's report on a PyTorch trace. Its cells are Python's tuples.

use super::words::{Tool, Words, among, unknown};
use crate::suite::table::rows::Row;
use crate::suite::table::sheet::Sheet;
use model::problem::DataType;

pub(super) const TRACELENS: Tool = Tool {
    description: "a sheet of TraceLens's",
    knows: |sheet| sheet.has("dtypeab"),
    owns: |title| !among("b m n k bias", title),
    read,
    has_a_row_for_each_kernel: false,
};

fn tuple(cell: &str) -> Vec<&str> {
    let entries = cell.trim_matches(['(', ')', '[', ']']).split(',');
    entries
        .map(|entry| entry.trim().trim_matches('\''))
        .collect()
}

fn read(sheet: &Sheet, row: &Row) -> Result<Vec<Words>, String> {
    let mut words = Words::default();
    words.say("layout", "row");
    let types = sheet.cell(row, "dtypeab").unwrap_or_default();
    let [a, b, ..] = tuple(types)[..] else {
        return Err(unknown("dtype_A_B", types));
    };
    words.say("type_A", a);
    words.say("type_B", b);
    match DataType::known(a) {
        Some(kind) if kind.is_fp8() => words.assume(&[("scale", "tensor"), ("type_D", "bf16")]),
        Some(kind) if kind.holds_results() => words.say("type_D", a),
        _ => {}
    }
    let size = |title| sheet.cell(row, title)?.parse::<f64>().ok();
    let operands = [
        ("stridea", "trans_A", "lda", [size("m"), size("k")]),
        ("strideb", "trans_B", "ldb", [size("k"), size("n")]),
    ];
    for (title, transpose, leading, [rows, columns]) in operands {
        let strides = tuple(sheet.cell(row, title).unwrap_or_default());
        let strides: Vec<f64> = strides
            .iter()
            .filter_map(|stride| stride.parse().ok())
            .collect();
        // PyTorch makes a contiguous copy of what lies in neither order.
        let (is_transposed, length) = match strides[..] {
            [.., length, 1.0] if Some(length) >= columns => (false, Some(length)),
            [.., 1.0, length] if Some(length) >= rows => (true, Some(length)),
            [.., _, _] => (false, None),
            _ => continue,
        };
        words.say(transpose, is_transposed);
        length.inspect(|length| words.say(leading, length));
    }
    if let Some(calls) = ["namecount", "operationcount", "counts"]
        .iter()
        .find_map(|title| sheet.cell(row, title))
    {
        words.say("calls", calls);
    }
    if let Some(microseconds) = size("kerneltime(µs)mean").filter(|&time| time > 0.0) {
        words.say("app_time_ns", (microseconds * 1e3).round());
    }
    Ok(vec![words])
}
