//! A config's problem type, and which kind of Tensile it is for.

use super::keys::{self, Keys};
use super::{Objection, directory_name};
use crate::yaml::Node;
use std::path::Path;

const LITE_KEYS: [&str; 13] = [
    "DataTypeA",
    "DataTypeB",
    "UseBias",
    "Activation",
    "ActivationType",
    "UseScaleAB",
    "UseScaleCD",
    "UseScaleAlphaVec",
    "UseE",
    "Sparse",
    "GroupedGemm",
    "SupportUserArgs",
    "OutputAmaxD",
];
const NEW_LITE_KEYS: [&str; 7] = [
    "MXBlockA",
    "MXBlockB",
    "MacDataTypeA",
    "MacDataTypeB",
    "SwizzleTensorA",
    "SwizzleTensorB",
    "UseGateResidual",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flavour {
    Classic,
    /// hipBLASLt's tensilelite.
    Lite,
    /// tensilelite since it has had MX types and a folder `SolutionStructs`. It spells names in another way.
    NewLite,
}

impl Flavour {
    /// `None` if there is no Tensile there to tell by.
    pub fn of_repo(repo: &Path) -> Option<Self> {
        let signs = [
            ("SolutionStructs/Problem.py", Self::NewLite),
            ("Activation.py", Self::Lite),
            ("Tensile.py", Self::Classic),
        ];
        let has = |(file, _): &(&str, Self)| repo.join("Tensile").join(file).exists();
        Some(signs.into_iter().find(has)?.1)
    }

    /// Nothing in a config says which it is for, but some keys and types exist only in tensilelite.
    pub(super) fn of_config<'a>(
        problem_types: impl IntoIterator<Item = &'a Node>,
        installed: Option<Self>,
    ) -> Self {
        let least_for = |node: &Node| {
            let has = |keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
            let by_keys = if has(&NEW_LITE_KEYS) {
                Self::NewLite
            } else if has(&LITE_KEYS) {
                Self::Lite
            } else {
                Self::Classic
            };
            let by_type = node.get("DataType").and_then(keys::first_flavour_with);
            by_keys.max(by_type.unwrap_or(Self::Classic))
        };
        let needed = problem_types.into_iter().map(least_for).max();
        match installed {
            Some(Self::Classic) => Self::Classic,
            _ => needed.max(installed).unwrap_or(Self::Classic),
        }
    }
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct ProblemType {
    pub operation: String,
    pub data_type: &'static str,
    pub dest_type: &'static str,
    pub compute_type: &'static str,
    /// These three are known for a GEMM only.
    pub transpose_a: Option<bool>,
    pub transpose_b: Option<bool>,
    pub batched: Option<bool>,
    /// Unknown for a convolution, whose indices Tensile derives.
    #[serde(skip)]
    pub name: Option<String>,
    /// How many sizes a problem has.
    #[serde(skip)]
    pub indices: Option<usize>,
}

/// The indices that each operand runs over.
pub(super) struct Indices {
    /// The result's are the first so many.
    pub free: i64,
    pub a: Vec<i64>,
    pub b: Vec<i64>,
}

impl ProblemType {
    pub fn read(node: &Node, flavour: Flavour) -> Result<Self, Objection> {
        let keys = Keys { node, flavour };
        let data_type = keys.type_code(node.get("DataType").ok_or_else(|| {
            node.mistake("the problem type has no `DataType`; add one, such as `DataType: h`")
        })?)?;
        let dest_type = keys.data_type("DestDataType", data_type)?;
        let compute_type = match (data_type, keys.data_type("ComputeDataType", dest_type)?) {
            ("H", "H") | ("B", "B") if keys.flag("HighPrecisionAccumulate", false) => "S",
            ("I8", "I8")
                if keys.flag("HighPrecisionAccumulate", false) && flavour != Flavour::Classic =>
            {
                "I"
            }
            (_, given) => given,
        };
        let operation = node
            .get("OperationType")
            .and_then(Node::text)
            .unwrap_or("GEMM")
            .to_owned();
        let gemm = |key, default| (operation == "GEMM").then(|| keys.flag(key, default));
        let (transpose_a, transpose_b, batched) = (
            gemm("TransposeA", false),
            gemm("TransposeB", true),
            gemm("Batched", false),
        );
        let mut problem_type = Self {
            operation,
            data_type,
            dest_type,
            compute_type,
            transpose_a,
            transpose_b,
            batched,
            name: None,
            indices: None,
        };
        if let Some(indices) = problem_type.index_assignments(&keys)? {
            let last = indices.a.iter().chain(&indices.b).max();
            problem_type.indices = last.map(|last| *last as usize + 1);
            problem_type.name = Some(directory_name::of(&problem_type, &indices, &keys)?);
        }
        Ok(problem_type)
    }

    pub(super) fn is_gemm(&self) -> bool {
        self.operation == "GEMM"
    }

    /// `None` for a convolution, whose indices Tensile derives.
    fn index_assignments(&self, keys: &Keys) -> Result<Option<Indices>, Objection> {
        let node = keys.node;
        let indices = match self.operation.as_str() {
            "GEMM" => self.gemm_indices(),
            "TensorContraction" => Indices {
                free: node.get("NumIndicesC").and_then(Node::int).unwrap_or(2),
                a: keys.indices("IndexAssignmentsA"),
                b: keys.indices("IndexAssignmentsB"),
            },
            "ConvolutionForward" | "ConvolutionBackwardData" | "ConvolutionBackwardWeights" => {
                return Ok(None);
            }
            other => {
                let unknown = format!("unknown OperationType `{other}`; write GEMM");
                return Err(Objection::doubt(node.mistake(unknown)));
            }
        };
        let all = [&indices.a[..], &indices.b, &[indices.free]].concat();
        if indices.a.is_empty() || all.iter().any(|index| !(0..18).contains(index)) {
            let wrong = "the index assignments must be lists of numbers from 0 to 17";
            return Err(Objection::doubt(node.mistake(wrong)));
        }
        Ok(Some(indices))
    }

    /// M is index 0 and N index 1. Then comes the batch, if there is one, and last K.
    fn gemm_indices(&self) -> Indices {
        let is_batched = self.batched == Some(true);
        let k = if is_batched { 3 } else { 2 };
        let (mut a, mut b) = (vec![0, k], vec![k, 1]);
        for (operand, transposed) in [(&mut a, self.transpose_a), (&mut b, self.transpose_b)] {
            if transposed == Some(true) {
                operand.reverse();
            }
            if is_batched {
                operand.push(2);
            }
        }
        Indices { free: k, a, b }
    }
}
