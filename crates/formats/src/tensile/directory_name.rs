//! The name that Tensile gives a problem type's directories, such as `Cijk_Ailk_Bljk_HHS_BH`.

use super::keys::{self, Keys};
use super::problem_type::{Indices, ProblemType};
use super::{Flavour, Objection};
use crate::yaml::Node;

/// The combinations for which new tensilelite names all types, and not only the inputs'. Each row has the codes of D
/// and of the sums, and the codes of A and B that go with them.
const SPELT_OUT: [(&str, &str); 10] = [
    (
        "SS",
        "H,H B,B F8,F8 B8,B8 F8,B8 B8,F8 F8N,F8N B8N,B8N F8N,B8N B8N,F8N \
         F6,F6 B6,B6 F6,B6 B6,F6 F8,F6 F6,F8 F8,F4 F4,F8 F6,F4 F4,F6 B6,F4 F4,B6 F4,F4",
    ),
    (
        "HS",
        "H,H B,B I8,I8 F8,F8 B8,B8 F8,B8 B8,F8 F8N,F8N B8N,B8N F8N,B8N B8N,F8N F4,F4 F6,F6 B6,B6 F6,B6 B6,F6",
    ),
    (
        "BS",
        "B,B I8,I8 F8,F8 F8,B8 F8N,F8N F8N,B8N F6,F4 F4,F6 B6,F4 F4,B6 F4,F4 F6,F6 B6,B6 F6,B6 B6,F6",
    ),
    (
        "F8S",
        "H,H F8,F8 B8,B8 F8,B8 B8,F8 F4,F4 F6,F6 B6,B6 F6,B6 B6,F6",
    ),
    ("B8S", "F8,F8 B8,B8 F8,B8 B8,F8 F6,F6 B6,B6 F6,B6 B6,F6"),
    ("F8NS", "H,H F8N,F8N B8N,B8N F8N,B8N B8N,F8N"),
    ("B8NS", "F8N,F8N B8N,B8N F8N,B8N B8N,F8N"),
    ("II", "I8,I8 4xi8,4xi8"),
    ("IS", "I8,I8"),
    ("I8S", "I8,I8"),
];

/// A name as it is spelt out, part by part.
struct Name<'a> {
    text: String,
    kind: &'a ProblemType,
    keys: &'a Keys<'a>,
}

pub(super) fn of(kind: &ProblemType, indices: &Indices, keys: &Keys) -> Result<String, Objection> {
    let free: Vec<i64> = (0..indices.free).collect();
    let operands = [("C", &free), ("A", &indices.a), ("B", &indices.b)];
    let text = operands
        .map(|(operand, indices)| letters(operand, indices, keys))
        .join("_");
    let mut name = Name { text, kind, keys };
    match keys.flavour {
        Flavour::Classic => name.classic()?,
        Flavour::Lite => name.lite()?,
        Flavour::NewLite => name.new_lite()?,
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
        letters += gap(keys);
        letters.push('C');
    }
    letters
}

/// New tensilelite sets apart what the others run together.
fn gap(keys: &Keys) -> &'static str {
    match keys.flavour {
        Flavour::NewLite => "_",
        Flavour::Classic | Flavour::Lite => "",
    }
}

/// A mixed type stands for one type of A and another of B.
fn of_operand(code: &'static str, operand: usize) -> &'static str {
    let both = match code {
        "F8B8" => ["F8", "B8"],
        "B8F8" => ["B8", "F8"],
        "F8B8N" => ["F8N", "B8N"],
        "B8F8N" => ["B8N", "F8N"],
        plain => [plain; 2],
    };
    both[operand]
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
        self.add_features()
    }

    fn new_lite(&mut self) -> Result<(), Objection> {
        self.add_new_types()?;
        if let Some(math) = self.math()? {
            self.text += &format!("_M{math}");
        }
        for operand in ["A", "B"] {
            let factor = self
                .keys
                .data_type(&format!("DataTypeMXS{operand}"), "E8")?;
            self.text += &match self.keys.mx_block(operand) {
                Some((1, depth)) => format!("_MX{operand}{factor}B{depth}"),
                Some((rows, depth)) => format!("_MX{operand}{factor}B{rows}x{depth}"),
                None => continue,
            };
        }
        self.add_if_on("SwizzleTensorA", "_STA");
        self.add_if_on("SwizzleTensorB", "_STB");
        self.text += "_";
        self.add_beta_and_accumulation();
        self.add_initial_strides();
        self.text.truncate(self.text.trim_end_matches('_').len());
        self.add_features()
    }

    /// The types in which A and B are stored, if they are not those in which they are multiplied, and then those.
    fn add_new_types(&mut self) -> Result<(), Objection> {
        let types_of = |key: &str, defaults: [&'static str; 2]| -> Result<_, Objection> {
            let a = self.keys.data_type(&format!("{key}A"), defaults[0])?;
            let b = self.keys.data_type(&format!("{key}B"), defaults[1])?;
            Ok([of_operand(a, 0), of_operand(b, 1)])
        };
        let [a, b] = types_of("MacDataType", [self.kind.data_type; 2])?;
        let stored = types_of("DataType", [a, b])?;
        if stored != [a, b] {
            self.text += &format!("_{}", stored.concat());
        }
        self.text += &format!("_{a}{}", if a == b { "" } else { b });
        let (inputs, results) = (format!("{a},{b}"), self.types()[1..].concat());
        let spells_out = |(own, with): &(&str, &str)| {
            *own == results && with.split(' ').any(|pair| pair == inputs)
        };
        if SPELT_OUT.iter().any(spells_out) {
            self.text += &results;
        }
        Ok(())
    }

    /// What tensilelite does beyond a product.
    fn add_features(&mut self) -> Result<(), Objection> {
        let is_new = self.keys.flavour == Flavour::NewLite;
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
        if is_new {
            self.add_if_on(
                "Sparse",
                &format!("ML{}", self.keys.level("MetadataLayout")),
            );
        }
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
        self.add_if_on("UseGateResidual", "_GateRes");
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
        let listed = self.keys.node.get("BiasDataTypeList").and_then(Node::list);
        let given: Vec<_> = (listed.unwrap_or_default().iter())
            .map(|node| self.keys.type_code(node))
            .collect::<Result<_, _>>()?;
        let is_new = self.keys.flavour == Flavour::NewLite;
        let mut usual = self.types().to_vec();
        // The codes of the types of a byte or less are those with a digit after their first letter.
        usual.retain(|code| *code != "I8" && !(is_new && code[1..].starts_with(['4', '6', '8'])));
        if self.is_on("UseBias") {
            self.text += "_Bias";
            if !given.is_empty() && in_order(&given) != in_order(&usual) {
                self.text += &format!("{}{}", gap(self.keys), in_order(&given));
            }
            let source = match self.keys.text("BiasSrc") {
                "" => "D",
                given => given,
            };
            let label = if is_new { "" } else { "BiasSrc" };
            self.add_if_on("Gradient", &format!("_{label}{source}"));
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
        self.keys.node.get("Activation")?;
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
        self.text += gap(self.keys);
        self.text += if asked == dest { dest } else { compute };
        if self.is_on("Gradient") {
            self.add_if_on("ActivationNoGuard", "NG");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_tensilelite_names_all_that_sets_a_group_apart() {
        let mx = "DestDataType: s, ComputeDataType: s, MXBlockA: 32, MXBlockB";
        let fused = "DestDataType: b, ComputeDataType: s, Activation: true, ActivationType: hipblaslt_all, UseBias: 1";
        for (keys, expected) in [
            (format!("F4, {mx}: 32"), "F4SS_MXAE8B32_MXBE8B32_BH"),
            (format!("21, {mx}: 0"), "F4SS_MXAE8B32_BH"),
            (
                format!("F6, {mx}: [16], DataTypeMXSB: e5m3"),
                "F6SS_MXAE8B32_MXBE5M3B16_BH",
            ),
            (
                format!("F8, {mx}: [128, 128], DataTypeMXSA: f8"),
                "F8SS_MXAF8B32_MXBE8B128x128_BH",
            ),
            (
                format!("F4, {mx}: 0, MacDataTypeA: F8"),
                "F8F4SS_MXAE8B32_BH",
            ),
            (format!("B8, {mx}: 0, MacDataTypeB: F4"), "B8F4_MXAE8B32_BH"),
            (
                format!("F4, DataTypeA: F8, {fused}, BiasDataTypeList: [s]"),
                "F8F4_F4BS_BH_Bias_S_HA_S",
            ),
            (
                format!("F8B8N, SwizzleTensorA: true, {fused}, BiasDataTypeList: [b, s]"),
                "F8NB8NBS_STA_BH_Bias_HA_S",
            ),
        ] {
            let text = format!("{{HighPrecisionAccumulate: true, DataType: {keys}}}");
            let node = crate::yaml::parse(&text).unwrap();
            let kind = ProblemType::read(&node, Flavour::of_config([&node], None)).unwrap();
            assert_eq!(
                kind.name.unwrap(),
                format!("Cij_Aik_Bjk_{expected}_UserArgs")
            );
        }
    }
}
