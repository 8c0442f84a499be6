//! A config's problem type, and the name that Tensile gives its directories.

use super::Objection;
use crate::yaml::Node;
use std::path::Path;

/// Each type's code and name, in Tensile's own order, by which a type may also be given.
const TYPES: [(&str, &str); 14] = [
    ("S", "single"),
    ("D", "double"),
    ("C", "complexSingle"),
    ("Z", "complexDouble"),
    ("H", "half"),
    ("4xi8", "int8x4"),
    ("I", "int32"),
    ("B", "bfloat16"),
    ("I8", "int8"),
    ("X", "xfloat32"),
    ("F8", "float8"),
    ("B8", "bfloat8"),
    ("F8B8", "float8Bfloat8"),
    ("B8F8", "bfloat8Float8"),
];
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    Classic,
    /// hipBLASLt's tensilelite.
    Lite,
}

impl Flavour {
    /// `None` if there is no Tensile there to tell by.
    pub fn of_repo(repo: &Path) -> Option<Self> {
        let has = |file: &str| repo.join("Tensile").join(file).exists();
        if has("Activation.py") {
            Some(Self::Lite)
        } else {
            has("Tensile.py").then_some(Self::Classic)
        }
    }

    /// Nothing in a config says which it is for, but some keys exist only in tensilelite.
    pub(super) fn guess(problem_type: &Node) -> Option<Self> {
        LITE_KEYS
            .iter()
            .any(|key| problem_type.get(key).is_some())
            .then_some(Self::Lite)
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

struct Keys<'a>(&'a Node);

impl Keys<'_> {
    fn flag(&self, key: &str, default: bool) -> bool {
        self.0.get(key).map_or(default, Node::is_true)
    }

    fn text(&self, key: &str) -> &str {
        self.0.get(key).and_then(Node::text).unwrap_or_default()
    }

    fn level(&self, key: &str) -> i64 {
        self.0
            .get(key)
            .map_or(0, |node| node.int().unwrap_or(node.is_true().into()))
    }

    fn indices(&self, key: &str) -> Vec<i64> {
        self.0
            .get(key)
            .and_then(Node::list)
            .unwrap_or_default()
            .iter()
            .filter_map(Node::int)
            .collect()
    }

    fn data_type(&self, key: &str, default: &'static str) -> Result<&'static str, Objection> {
        self.0.get(key).map_or(Ok(default), type_code)
    }
}

fn type_code(node: &Node) -> Result<&'static str, Objection> {
    let text = node.text().unwrap_or_default();
    let by_name = TYPES
        .iter()
        .find(|(code, name)| code.eq_ignore_ascii_case(text) || name.eq_ignore_ascii_case(text));
    let found = by_name.or_else(|| TYPES.get(usize::try_from(node.int()?).ok()?));
    let unknown = || {
        node.mistake(format!(
            "unknown data type `{text}`; {}",
            crate::text::suggest(text, TYPES.map(|(code, _)| code))
        ))
    };
    found
        .map(|(code, _)| *code)
        .ok_or_else(|| Objection::doubt(unknown()))
}

impl ProblemType {
    pub fn read(node: &Node, flavour: Flavour) -> Result<Self, Objection> {
        let keys = Keys(node);
        let data_type = type_code(node.get("DataType").ok_or_else(|| {
            node.mistake("the problem type has no `DataType`; add one, such as `DataType: h`")
        })?)?;
        let dest_type = keys.data_type("DestDataType", data_type)?;
        let compute_type = match (data_type, keys.data_type("ComputeDataType", dest_type)?) {
            ("H", "H") | ("B", "B") if keys.flag("HighPrecisionAccumulate", false) => "S",
            ("I8", "I8")
                if keys.flag("HighPrecisionAccumulate", false) && flavour == Flavour::Lite =>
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
        let layout = match operation.as_str() {
            "GEMM" => {
                let batch = if batched == Some(true) { &[2][..] } else { &[] };
                let sum = 2 + batch.len() as i64;
                let a = if transpose_a == Some(true) {
                    [sum, 0]
                } else {
                    [0, sum]
                };
                let b = if transpose_b == Some(true) {
                    [1, sum]
                } else {
                    [sum, 1]
                };
                Some((sum, [&a, batch].concat(), [&b, batch].concat()))
            }
            "TensorContraction" => Some((
                node.get("NumIndicesC").and_then(Node::int).unwrap_or(2),
                keys.indices("IndexAssignmentsA"),
                keys.indices("IndexAssignmentsB"),
            )),
            "ConvolutionForward" | "ConvolutionBackwardData" | "ConvolutionBackwardWeights" => None,
            other => {
                return Err(Objection::doubt(
                    node.mistake(format!("unknown OperationType `{other}`; write GEMM")),
                ));
            }
        };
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
        if let Some((free, a, b)) = layout {
            if a.is_empty()
                || [free]
                    .iter()
                    .chain(&a)
                    .chain(&b)
                    .any(|index| !(0..18).contains(index))
            {
                return Err(Objection::doubt(node.mistake(
                    "the index assignments must be lists of numbers from 0 to 17",
                )));
            }
            problem_type.indices = a.iter().chain(&b).max().map(|last| *last as usize + 1);
            let operands = format!(
                "C{}_A{}_B{}",
                letters(&(0..free).collect::<Vec<_>>(), &keys, "C"),
                letters(&a, &keys, "A"),
                letters(&b, &keys, "B")
            );
            problem_type.name = Some(operands + &problem_type.suffix(&keys, flavour)?);
        }
        Ok(problem_type)
    }

    fn suffix(&self, keys: &Keys, flavour: Flavour) -> Result<String, Objection> {
        let lite = flavour == Flavour::Lite;
        let on = |key| keys.flag(key, false);
        let types = [self.data_type, self.dest_type, self.compute_type];
        let [a, b] = [
            keys.data_type("DataTypeA", self.data_type)?,
            keys.data_type("DataTypeB", self.data_type)?,
        ];
        let short = types == [self.data_type; 3]
            || (lite && matches!(types, ["I8", "I8", "I"] | ["B8" | "B8F8", "B", "S"]));
        let math = Some(keys.data_type("F32XdlMathOp", "S")?)
            .filter(|math| *math != "S" && self.data_type == "S");
        let mut name = Name::default();
        name.add(lite && [a, b] != [self.data_type; 2], &["_", a, b]);
        name.add(true, &["_", self.data_type]);
        name.add(!short, &[self.dest_type, self.compute_type, "_"]);
        name.add(
            lite && math.is_some(),
            &["_M", math.unwrap_or_default(), "_"],
        );
        name.add(keys.flag("UseBeta", true), &["B"]);
        name.add(
            on("HighPrecisionAccumulate") && !on("SilentHighPrecisionAccumulate"),
            &["H"],
        );
        name.add(
            !lite && on("Fp16AltImpl"),
            &[if on("Fp16AltImplRound") { "RZ" } else { "R" }],
        );
        name.add(on("UseInitialStridesAB"), &["I"]);
        name.add(on("UseInitialStridesCD"), &["Ic"]);
        if lite {
            self.lite_suffix(keys, &mut name)?;
        } else {
            name.add(!keys.flag("StridedBatched", true), &["_GB"]);
            name.add(math.is_some(), &["_M", math.unwrap_or_default()]);
            name.add(on("StochasticRounding"), &["_SR"]);
        }
        Ok(name.0)
    }

    fn lite_suffix(&self, keys: &Keys, name: &mut Name) -> Result<(), Objection> {
        let on = |key| keys.flag(key, false);
        let in_order = |codes: &[&str]| {
            TYPES
                .iter()
                .map(|(code, _)| *code)
                .filter(|code| codes.contains(code))
                .collect::<String>()
        };
        let given = keys
            .0
            .get("BiasDataTypeList")
            .and_then(Node::list)
            .unwrap_or_default()
            .iter()
            .map(type_code)
            .collect::<Result<Vec<_>, _>>()?;
        let usual: Vec<_> = [self.data_type, self.dest_type, self.compute_type]
            .into_iter()
            .filter(|code| *code != "I8")
            .collect();
        name.add(on("UseBias"), &["_Bias"]);
        name.add(
            on("UseBias") && in_order(&given) != in_order(&usual),
            &[&in_order(&given)],
        );
        name.add(
            on("UseBias") && on("Gradient"),
            &[
                "_BiasSrc",
                Some(keys.text("BiasSrc"))
                    .filter(|side| !side.is_empty())
                    .unwrap_or("D"),
            ],
        );
        let factor = keys.level("UseBias").max(keys.level("UseScaleAlphaVec"));
        name.add(factor > 1, &[if factor == 2 { "_FDN" } else { "_FDMN" }]);
        let activation = match keys
            .0
            .get("Activation")
            .map(|_| keys.text("ActivationType"))
        {
            Some("all") => Some("_A"),
            Some("hipblaslt_all") => Some("_HA"),
            _ => None,
        };
        let stores_e = activation.is_some() && (on("UseE") || on("Gradient"));
        name.add(
            stores_e,
            &[
                if on("Gradient") { "_Grad" } else { "_Aux" },
                keys.data_type("DataTypeE", self.dest_type)?,
            ],
        );
        name.add(on("OutputAmaxD"), &["_AmaxD"]);
        name.add(
            on("Sparse"),
            &[if keys.level("Sparse") == 2 {
                "_SPB"
            } else {
                "_SPA"
            }],
        );
        name.add(
            on("GroupedGemm") || !keys.flag("StridedBatched", true),
            &[if on("GroupedGemm") { "_GG" } else { "_GB" }],
        );
        let activation_type = Some(keys.data_type("ActivationComputeDataType", self.compute_type)?)
            .filter(|code| *code == self.dest_type);
        name.add(
            activation.is_some(),
            &[
                activation.unwrap_or_default(),
                activation_type.unwrap_or(self.compute_type),
            ],
        );
        name.add(
            on("ActivationNoGuard") && on("Gradient") && activation.is_some(),
            &["NG"],
        );
        name.add(keys.text("UseScaleAB") == "Scalar", &["_SAB"]);
        name.add(keys.text("UseScaleAB") == "Vector", &["_SABV"]);
        name.add(on("UseScaleCD"), &["_SCD"]);
        name.add(on("UseScaleAlphaVec"), &["_SAV"]);
        name.add(keys.flag("SupportUserArgs", true), &["_UserArgs"]);
        Ok(())
    }
}

/// Index n is the n-th letter from `i`; a mirrored one is a capital.
fn letters(indices: &[i64], keys: &Keys, operand: &str) -> String {
    let mirrored = keys.indices(&format!("MirrorDims{operand}"));
    let letter =
        |index: &i64| char::from(if mirrored.contains(index) { b'I' } else { b'i' } + *index as u8);
    indices
        .iter()
        .map(letter)
        .chain(
            keys.flag(&format!("ComplexConjugate{operand}"), false)
                .then_some('C'),
        )
        .collect()
}

#[derive(Default)]
struct Name(String);

impl Name {
    fn add(&mut self, applies: bool, parts: &[&str]) {
        if applies {
            self.0.extend(parts.iter().copied());
        }
    }
}
