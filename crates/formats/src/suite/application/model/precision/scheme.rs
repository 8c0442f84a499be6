//! How one layer is quantised, in the words of each tool that quantises.

use crate::suite::application::model::config::{Result, given, whole};
use crate::yaml::Node;
use model::error::Mistake;
use model::problem::{Block, DataType, Factor, Scale};
use model::text;

/// The type of an operand, and how many of its elements share a factor.
pub type Grain = (DataType, Scale);

#[derive(Clone, PartialEq)]
pub struct Scheme {
    pub weights: Grain,
    /// Absent where they stay in the model's plain type.
    pub activations: Option<Grain>,
}

pub(super) fn unknown(node: &Node, what: &str) -> Mistake {
    let name = text::clip(node.text().unwrap_or("this"), 40);
    node.mistake(format!(
        "`{name}` is not among the {what} that gemmprof knows, so its GEMMs would be a guess; record a trace of the model, or \
         remove the quantization from a copy of the file to measure it in its plain type"
    ))
}

/// A group of -1 is a whole row, and so has no size.
fn group_size(node: &Node) -> Result<Option<u64>> {
    match node.int() {
        Some(-1) => Ok(None),
        _ => whole(node, "group_size"),
    }
}

/// Factors for each group of this many steps of K, or else for each row. Only floats have factors of 8 bits.
pub(super) fn in_groups(kind: DataType, group: Option<u64>) -> Grain {
    let is_integer = kind.format().is_some_and(|format| format.is_integer());
    let scale = match group.map(|depth| Block::new(1, depth)) {
        Some(block) if is_integer => Scale::Block(Block {
            factor: Factor::Float,
            ..block
        }),
        Some(block) => Scale::Block(block),
        None => Scale::Row,
    };
    (kind, scale)
}

/// From `[128, 128]` or `128x128`.
fn block(node: &Node) -> Result<Block> {
    let sizes = node.list().unwrap_or_default().iter();
    let sizes: Vec<_> = sizes
        .map(|size| whole(size, "a block's size"))
        .collect::<Result<_>>()?;
    match (&sizes[..], node.text().and_then(Scale::named)) {
        (&[Some(rows), Some(depth)], _) => Ok(Block::new(rows, depth)),
        (_, Some(Scale::Block(block))) => Ok(block),
        _ => Err(node.mistake("a block must be two sizes, such as [128, 128]")),
    }
}

impl Scheme {
    pub fn alike(grain: Grain) -> Self {
        Self {
            activations: Some(grain.clone()),
            weights: grain,
        }
    }

    pub fn of_weights(weights: Grain) -> Self {
        Self {
            weights,
            activations: None,
        }
    }

    /// Each token has a factor for each of the weights' steps along K.
    fn in_blocks(kind: DataType, block: Block) -> Self {
        Self {
            weights: (kind.clone(), Scale::Block(block)),
            activations: Some((kind, Scale::Block(Block { rows: 1, ..block }))),
        }
    }

    /// transformers' and vLLM's own `fp8`.
    pub fn of_fp8(settings: &Node) -> Result<Self> {
        let kind = match given(settings, "fmt") {
            Some(name) => name
                .text()
                .and_then(DataType::known)
                .ok_or_else(|| unknown(name, "types"))?,
            None => DataType::Fp8,
        };
        Ok(match given(settings, "weight_block_size") {
            Some(sizes) => Self::in_blocks(kind, block(sizes)?),
            None => Self::alike((kind, Scale::Tensor)),
        })
    }

    /// GPTQ's and AWQ's, each setting from the first of `sources` that has it. `has_zero_point` is the method's default.
    pub fn of_integers(sources: &[&Node], has_zero_point: bool) -> Result<Self> {
        let find = |keys: &[&str]| {
            sources
                .iter()
                .find_map(|source| keys.iter().find_map(|key| given(source, key)))
        };
        let has_zero_point = match find(&["sym"]) {
            Some(is_symmetric) => !is_symmetric.is_true(),
            None => find(&["zero_point"]).map_or(has_zero_point, Node::is_true),
        };
        let bits = find(&["bits", "w_bit"]);
        let bits = bits.ok_or_else(|| {
            sources[0].mistake("its quantization gives no `bits`; add the model's value")
        })?;
        let group = find(&["group_size", "q_group_size"]).map_or(Ok(Some(128)), group_size)?;
        Ok(Self::of_weights(in_groups(
            integer(bits, has_zero_point)?,
            group,
        )))
    }

    /// One of ModelOpt's `quant_algo`s. `settings` may have its `group_size`.
    pub fn of_algorithm(name: &Node, settings: &Node) -> Result<Self> {
        use DataType::{Fp4, Fp8, Int4, Int8};
        let group = given(settings, "group_size").map_or(Ok(None), group_size)?;
        let with_fp8 = |weights, scale| Self {
            weights,
            activations: Some((Fp8, scale)),
        };
        let (nvfp4, mxfp4) = (in_groups(Fp4, group.or(Some(16))), (Fp4, Scale::MX));
        let int4 = in_groups(Int4, group.or(Some(128)));
        Ok(
            match name.text().unwrap_or_default().to_uppercase().as_str() {
                "FP8" => Self::alike((Fp8, Scale::Tensor)),
                "FP8_PER_CHANNEL_PER_TOKEN" => Self::alike((Fp8, Scale::Row)),
                "FP8_PB_WO" | "FP8_BLOCK_SCALES" => Self::in_blocks(Fp8, Block::new(128, 128)),
                "MXFP8" => Self::alike((Fp8, Scale::MX)),
                "MXFP4" => Self::alike(mxfp4),
                "NVFP4" | "NVFP4_AWQ" => Self::alike(nvfp4),
                "W4A16_NVFP4" => Self::of_weights(nvfp4),
                "W4A16_MXFP4" => Self::of_weights(mxfp4),
                "W4A16_AWQ" | "W4A16_GPTQ" | "INT4_AWQ" => Self::of_weights(int4),
                "W8A16" => Self::of_weights((Int8, Scale::Row)),
                "W4A8_AWQ" => with_fp8(int4, Scale::Tensor),
                "W4A8_NVFP4_FP8" => with_fp8(nvfp4, Scale::Tensor),
                "W4A8_MXFP4_FP8" => with_fp8(mxfp4, Scale::Tensor),
                "W4A8_MXFP4_MXFP8" => with_fp8(mxfp4, Scale::MX),
                "W8A8_SQ_PER_CHANNEL" | "INT8_SQ" => Self {
                    weights: (Int8, Scale::Row),
                    activations: Some((Int8, Scale::Tensor)),
                },
                _ => return Err(unknown(name, "quantizations")),
            },
        )
    }

    /// One of compressed-tensors' `config_groups`; none if it leaves the weights alone.
    pub fn of_group(group: &Node) -> Result<Option<Self>> {
        Self::of_operands(group, ["weights", "input_activations"], compressed_grain)
    }

    /// Quark's `global_quant_config`, or one of its exceptions.
    pub fn of_quark(settings: &Node) -> Result<Option<Self>> {
        Self::of_operands(settings, ["weight", "input_tensors"], quark_grain)
    }

    fn of_operands(
        settings: &Node,
        keys: [&str; 2],
        read: fn(&Node) -> Result<Grain>,
    ) -> Result<Option<Self>> {
        let [weights, activations] = keys.map(|key| given(settings, key).map(read).transpose());
        let (weights, activations) = (weights?, activations?);
        Ok(weights.map(|weights| Self {
            weights,
            activations,
        }))
    }
}

fn integer(bits: &Node, has_zero_point: bool) -> Result<DataType> {
    match (whole(bits, "bits")?, has_zero_point) {
        (Some(4), true) => Ok(DataType::Uint4),
        (Some(4), false) => Ok(DataType::Int4),
        // A zero point of 8-bit integers is a correction after the product.
        (Some(8), _) => Ok(DataType::Int8),
        _ => Err(unknown(bits, "numbers of bits")),
    }
}

fn compressed_grain(operand: &Node) -> Result<Grain> {
    let bits = given(operand, "num_bits")
        .ok_or_else(|| operand.mistake("this has no `num_bits`; add the model's value"))?;
    let is_float = given(operand, "type").and_then(Node::text) == Some("float");
    let kind = match (is_float, whole(bits, "num_bits")?) {
        (true, Some(8)) => DataType::Fp8,
        (true, Some(4)) => DataType::Fp4,
        (true, _) => return Err(unknown(bits, "numbers of bits")),
        (false, _) => integer(
            bits,
            given(operand, "symmetric").is_some_and(|said| !said.is_true()),
        )?,
    };
    scaled(kind, operand, "strategy", "block_structure")
}

fn quark_grain(operand: &Node) -> Result<Grain> {
    let name = given(operand, "mx_element_dtype")
        .or(given(operand, "dtype"))
        .unwrap_or(operand);
    let spelt = name.text().map(|name| name.trim_start_matches("fp6_"));
    let kind = spelt
        .and_then(DataType::known)
        .filter(|kind| kind.bits() <= Some(8));
    scaled(
        kind.ok_or_else(|| unknown(name, "types"))?,
        operand,
        "qscheme",
        "block_size",
    )
}

/// Both tools name the grain alike, but for Quark's `per_`.
fn scaled(kind: DataType, operand: &Node, grain_key: &str, block_key: &str) -> Result<Grain> {
    let group = given(operand, "group_size").map_or(Ok(None), group_size)?;
    let Some(grain) = given(operand, grain_key) else {
        return Ok(if group.is_some() {
            in_groups(kind, group)
        } else {
            (kind, Scale::Tensor)
        });
    };
    Ok(
        match grain.text().unwrap_or_default().trim_start_matches("per_") {
            "tensor" => (kind, Scale::Tensor),
            "channel" | "token" => (kind, Scale::Row),
            "group" | "tensor_group" => in_groups(kind, group),
            "block" => (
                kind,
                Scale::Block(block(given(operand, block_key).unwrap_or(grain))?),
            ),
            _ => return Err(unknown(grain, "grains of scales")),
        },
    )
}
