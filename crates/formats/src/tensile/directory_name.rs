//! The name that Tensile gives a problem type's directories, such as `Cijk_Ailk_Bljk_HHS_BH`.

use super::keys::{self, Keys};
use super::problem_type::{Indices, ProblemType};
use super::{Flavour, Objection};
use crate::yaml::Node;

/// A name as it is spelt out, part by part.
struct Name<'a> {
    text: String,
    kind: &'a ProblemType,
    keys: &'a Keys<'a>,
}

pub(super) fn of(
    kind: &ProblemType,
    indices: &Indices,
    keys: &Keys,
    flavour: Flavour,
) -> Result<String, Objection> {
    let free: Vec<i64> = (0..indices.free).collect();
    let operands = [("C", &free), ("A", &indices.a), ("B", &indices.b)];
    let text = operands
        .map(|(operand, indices)| letters(operand, indices, keys))
        .join("_");
    let mut name = Name { text, kind, keys };
    match flavour {
        Flavour::Classic => name.classic()?,
        Flavour::Lite => name.lite()?,
    }
    Ok(name.text)
}

/// Index n is the n-th letter from `i`; a mirrored one is a capital.
fn letters(operand: &str, indices: &[i64], keys: &Keys) -> String {
    let mirrored = keys.indices(&format!("MirrorDims{operand}"));
    let mut letters = operand.to_owned();
    for index in indices {
        let first = if mirrored.contains(index) { b'I' } else { b'i' };
        letters.push(char::from(first + *index as u8));
    }
    if keys.flag(&format!("ComplexConjugate{operand}"), false) {
        letters.push('C');
    }
    letters
}

impl Name<'_> {
    fn is_on(&self, key: &str) -> bool {
        self.keys.flag(key, false)
    }

    fn add_if_on(&mut self, key: &str, part: &str) {
        if self.is_on(key) {
            self.text += part;
        }
    }

    fn types(&self) -> [&'static str; 3] {
        [
            self.kind.data_type,
            self.kind.dest_type,
            self.kind.compute_type,
        ]
    }

    /// The type in which single-precision inputs are multiplied, if it is another.
    fn math(&self) -> Result<Option<&'static str>, Objection> {
        let math = self.keys.data_type("F32XdlMathOp", "S")?;
        Ok((math != "S" && self.kind.data_type == "S").then_some(math))
    }

    fn classic(&mut self) -> Result<(), Objection> {
        self.add_types(self.types() == [self.kind.data_type; 3]);
        self.add_beta_and_accumulation();
        if self.is_on("Fp16AltImpl") {
            self.text += "R";
            self.add_if_on("Fp16AltImplRound", "Z");
        }
        self.add_initial_strides();
        if !self.keys.flag("StridedBatched", true) {
            self.text += "_GB";
        }
        if let Some(math) = self.math()? {
            self.text += &format!("_M{math}");
        }
        self.add_if_on("StochasticRounding", "_SR");
        Ok(())
    }

    fn lite(&mut self) -> Result<(), Objection> {
        let input = self.kind.data_type;
        let a = self.keys.data_type("DataTypeA", input)?;
        let b = self.keys.data_type("DataTypeB", input)?;
        if [a, b] != [input; 2] {
            self.text += &format!("_{a}{b}");
        }
        let types = self.types();
        self.add_types(
            types == [input; 3] || matches!(types, ["I8", "I8", "I"] | ["B8" | "B8F8", "B", "S"]),
        );
        if let Some(math) = self.math()? {
            self.text += &format!("_M{math}_");
        }
        self.add_beta_and_accumulation();
        self.add_initial_strides();
        self.add_bias()?;
        let activation = self.activation();
        if activation.is_some() && (self.is_on("UseE") || self.is_on("Gradient")) {
            self.text += if self.is_on("Gradient") {
                "_Grad"
            } else {
                "_Aux"
            };
            self.text += self.keys.data_type("DataTypeE", self.kind.dest_type)?;
        }
        self.add_if_on("OutputAmaxD", "_AmaxD");
        let sparse = if self.keys.level("Sparse") == 2 {
            "_SPB"
        } else {
            "_SPA"
        };
        self.add_if_on("Sparse", sparse);
        if self.is_on("GroupedGemm") {
            self.text += "_GG";
        } else if !self.keys.flag("StridedBatched", true) {
            self.text += "_GB";
        }
        if let Some(activation) = activation {
            self.add_activation(activation)?;
        }
        match self.keys.text("UseScaleAB") {
            "Scalar" => self.text += "_SAB",
            "Vector" => self.text += "_SABV",
            _ => {}
        }
        self.add_if_on("UseScaleCD", "_SCD");
        self.add_if_on("UseScaleAlphaVec", "_SAV");
        if self.keys.flag("SupportUserArgs", true) {
            self.text += "_UserArgs";
        }
        Ok(())
    }

    /// For the usual combinations, the input's type stands for all three.
    fn add_types(&mut self, is_usual: bool) {
        let [input, dest, compute] = self.types();
        self.text += &format!("_{input}");
        if !is_usual {
            self.text += &format!("{dest}{compute}_");
        }
    }

    fn add_beta_and_accumulation(&mut self) {
        if self.keys.flag("UseBeta", true) {
            self.text += "B";
        }
        if !self.is_on("SilentHighPrecisionAccumulate") {
            self.add_if_on("HighPrecisionAccumulate", "H");
        }
    }

    fn add_initial_strides(&mut self) {
        self.add_if_on("UseInitialStridesAB", "I");
        self.add_if_on("UseInitialStridesCD", "Ic");
    }

    fn add_bias(&mut self) -> Result<(), Objection> {
        let in_order = |codes: &[&str]| -> String {
            keys::type_codes()
                .filter(|code| codes.contains(code))
                .collect()
        };
        let listed = self.keys.0.get("BiasDataTypeList").and_then(Node::list);
        let given: Vec<_> = (listed.unwrap_or_default().iter())
            .map(keys::type_code)
            .collect::<Result<_, _>>()?;
        let usual: Vec<_> = self
            .types()
            .into_iter()
            .filter(|code| *code != "I8")
            .collect();
        if self.is_on("UseBias") {
            self.text += "_Bias";
            if in_order(&given) != in_order(&usual) {
                self.text += &in_order(&given);
            }
            let source = match self.keys.text("BiasSrc") {
                "" => "D",
                given => given,
            };
            self.add_if_on("Gradient", &format!("_BiasSrc{source}"));
        }
        match self
            .keys
            .level("UseBias")
            .max(self.keys.level("UseScaleAlphaVec"))
        {
            ..=1 => {}
            2 => self.text += "_FDN",
            3.. => self.text += "_FDMN",
        }
        Ok(())
    }

    fn activation(&self) -> Option<&'static str> {
        self.keys.0.get("Activation")?;
        match self.keys.text("ActivationType") {
            "all" => Some("_A"),
            "hipblaslt_all" => Some("_HA"),
            _ => None,
        }
    }

    /// It is computed in the result's type if the config says so, and otherwise in the sum's.
    fn add_activation(&mut self, activation: &str) -> Result<(), Objection> {
        let [_, dest, compute] = self.types();
        let asked = self.keys.data_type("ActivationComputeDataType", compute)?;
        self.text += activation;
        self.text += if asked == dest { dest } else { compute };
        if self.is_on("Gradient") {
            self.add_if_on("ActivationNoGuard", "NG");
        }
        Ok(())
    }
}
