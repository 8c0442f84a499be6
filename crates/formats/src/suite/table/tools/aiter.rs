//! aiter's tuned and untuned tables. Each row is a linear layer: row-major activations (M, K) times weights (N, K).

use super::words::{Tool, Words, among, unknown};
use crate::suite::field;
use crate::suite::table::rows::Row;
use crate::suite::table::sheet::{EXPERT_SIZES, Sheet};
use model::problem::DataType;
use regex::regex;

/// What the tuner found, and for which GPU. Shuffled weights give the same product.
const FINDINGS: &str =
    "gfx cunum libtype kernelid solidx splitk us kernelname tflops bw errratio bpreshuffle";
const LINEAR_LAYER: [(&str, &str); 2] = [("layout", "row"), ("trans_B", "T")];

pub(super) const DENSE: Tool = Tool {
    description: "a table of aiter's",
    knows: is_dense,
    owns: |title| among(FINDINGS, title) || among("qdtypew scaleab", title),
    read: dense,
    has_a_row_for_each_kernel: false,
};

pub(super) const EXPERTS: Tool = Tool {
    description: "aiter's table of experts, with two grouped products for each row",
    knows: |sheet| EXPERT_SIZES.iter().all(|title| sheet.has(title)),
    owns: |_| true,
    read: experts,
    has_a_row_for_each_kernel: false,
};

/// An untuned table may have nothing but its sizes, and its name.
fn is_dense(sheet: &Sheet) -> bool {
    let name = regex!(r"(^|_)a\d+w\d+_|untuned_(batched_)?gemm|bf16_tuned_");
    let is_its =
        |title: &String| among("b m n k bias dtype outdtype", title) || among(FINDINGS, title);
    ["qdtypew", "scaleab outdtype", "cunum kernelname"]
        .iter()
        .any(|titles| sheet.has(titles))
        || (name.is_match(&sheet.file) && sheet.folded.iter().all(is_its))
}

fn dense(sheet: &Sheet, row: &Row) -> Result<Vec<Words>, String> {
    let mut words = Words::default();
    words.assume(&LINEAR_LAYER);
    let weights = sheet.cell(row, "qdtypew");
    if let Some(kind) = weights {
        words.say("type_A", kind);
        words.say("type_B", kind);
    }
    if sheet
        .cell(row, "scaleab")
        .is_some_and(|cell| !field::is_neutral(cell))
    {
        words.say("scale", "tensor");
    }
    let names = [
        &sheet.file,
        sheet.cell(row, "kernelname").unwrap_or_default(),
    ];
    // Such as `a8w8_blockscale`: the bits of the activations and of the weights, and how they are scaled.
    let pattern = regex!(r"a(\d+)w(\d+)((?:_(?:.preshuffle|blockscale|mxscale|mxfp8|group32))*)");
    match names.iter().find_map(|name| pattern.captures(name)) {
        Some(form) => assume_form(&mut words, [&form[1], &form[2]], &form[3])?,
        None if names[1].contains("blockscale") => {
            assume_form(&mut words, ["8", "8"], "blockscale")?
        }
        None if names[1].contains("per1x32Fp4") => assume_form(&mut words, ["4", "4"], "")?,
        None if weights.is_some_and(is_narrow) => words.assume(&[("scale", "row")]),
        None => words.assume(&[("type", "bf16")]),
    }
    words.assume(&[("type_D", "bf16")]);
    Ok(vec![words])
}

fn is_narrow(kind: &str) -> bool {
    DataType::known(kind).is_some_and(|kind| kind.bits() <= Some(8))
}

fn assume_form(words: &mut Words, bits: [&str; 2], scaling: &str) -> Result<(), String> {
    let is_mx = bits != ["8", "8"]
        || ["mxfp8", "group32"]
            .iter()
            .any(|word| scaling.contains(word));
    let (byte, scales) = match (scaling.contains("blockscale"), scaling.contains("mxscale")) {
        _ if is_mx => ("fp8", ["1x32"; 2]),
        (true, false) => ("fp8", ["1x128", "128x128"]),
        (true, true) => ("fp8", ["1x128_e8m0", "128x128_e8m0"]),
        (false, true) => ("fp8", ["1x32"; 2]),
        (false, false) => ("int8", ["row"; 2]),
    };
    for (operand, [kind_field, scale_field]) in [["type_A", "scale_A"], ["type_B", "scale_B"]]
        .into_iter()
        .enumerate()
    {
        let (kind, scale) = match bits[operand] {
            "4" => ("fp4", scales[operand]),
            "6" => ("fp6", scales[operand]),
            "8" => (byte, scales[operand]),
            "16" => ("bf16", "none"),
            other => {
                return Err(format!(
                    "its name gives an operand {other} bits, which no type has; rename it"
                ));
            }
        };
        words.assume(&[(kind_field, kind), (scale_field, scale)]);
    }
    Ok(())
}

/// The product up to an expert's units, and the one back down.
fn experts(sheet: &Sheet, row: &Row) -> Result<Vec<Words>, String> {
    let size = |title: &str| {
        let cell = sheet.cell(row, title).unwrap_or_default();
        let size = cell
            .parse::<f64>()
            .ok()
            .filter(|size| size.fract() == 0.0 && (1.0..1e6).contains(size));
        size.map(|size| size as u64)
            .ok_or_else(|| unknown(title, cell))
    };
    let (hidden, units) = (size("modeldim")?, size("interdim")?);
    let is_gated = sheet
        .cell(row, "useg1u1")
        .is_none_or(|cell| !field::is_neutral(cell));
    let mut words = Words::default();
    words.say("M", size("token")? * size("topk")?);
    words.say("groups", format!("M/{}", size("expert")?));
    words.say("layout", "row");
    words.assume(&[("trans_B", "T"), ("routing", "skewed")]);
    let plain = sheet.cell(row, "dtype").unwrap_or("bf16");
    words.say("type_D", plain);
    let grain = sheet.cell(row, "qtype").unwrap_or("No");
    let scales = match grain.trim_start_matches("QuantType.") {
        "No" => ["none"; 2],
        "per_Tensor" => ["tensor"; 2],
        "per_Token" => ["row"; 2],
        "per_1x32" => ["1x32"; 2],
        "per_1x128" | "per_128x128" => ["1x128", "128x128"],
        _ => return Err(unknown("q_type", grain)),
    };
    let operands = [
        ("qdtypea", "type_A", "scale_A"),
        ("qdtypew", "type_B", "scale_B"),
    ];
    for ((title, kind_field, scale_field), scale) in operands.into_iter().zip(scales) {
        let kind = sheet.cell(row, title).unwrap_or(plain);
        words.say(kind_field, kind);
        match (DataType::known(kind), scale) {
            (Some(DataType::Int4), "1x32") => words.say(scale_field, "1x32_bf16"),
            _ if is_narrow(kind) => words.say(scale_field, scale),
            _ => {}
        }
    }
    let product = |(outputs, inputs)| {
        let mut words = words.clone();
        words.say("N", outputs);
        words.say("K", inputs);
        words
    };
    Ok([
        (if is_gated { 2 * units } else { units }, hidden),
        (hidden, units),
    ]
    .map(product)
    .into())
}
