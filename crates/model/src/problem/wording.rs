//! Between a problem's typed extras and the named text that inputs and stored runs hold.
//!
//! rrperf, hipBLASLt and our suites each have their own words for a scale or a bias. All are read
//! into the same types, so that their problems pair. A problem also remembers a vendor's words and
//! is stored under them, because scripts read them from `variant` and an item's key digests them.

use super::{Block, DataType, Factor, Fields, Groups, Problem, Routing, Scale};

/// The words that are still to be read, and the vendors' words that have been understood.
struct Words {
    unread: Fields,
    understood: Fields,
}

impl Words {
    /// Reads one of our own words. A value that `read` does not know stays as text.
    fn own<T>(&mut self, name: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = read(self.unread.get(name)?)?;
        self.unread.remove(name);
        Some(value)
    }

    /// Reads a vendor's word, and remembers it.
    fn vendors<T>(&mut self, name: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = read(self.unread.get(name)?)?;
        self.understood.extend(self.unread.remove_entry(name));
        Some(value)
    }

    /// The scale of operand `A` or `B`. `depth` is rrperf's block size, which serves both.
    fn scale(&mut self, operand: &str, depth: Option<u64>) -> Option<Scale> {
        let hipblaslt = self.vendors(&format!("scale{operand}"), |mode| match mode {
            "1" | "s" | "true" => Some(Scale::Tensor),
            "2" | "v" => Some(Scale::Row),
            "3" => Some(Scale::MX),
            _ => None,
        });
        self.own(&format!("scale_{operand}"), Scale::named)
            .or(hipblaslt)
            .or_else(|| self.rrperf_scale(operand, depth?))
    }

    fn rrperf_scale(&mut self, operand: &str, depth: u64) -> Option<Scale> {
        let type_field = format!("scaleType_{operand}");
        let factor = match self.unread.get(&type_field) {
            Some(name) => name.parse().ok()?,
            None => Factor::E8m0,
        };
        let block = Scale::Block(Block {
            rows: 1,
            depth,
            factor,
        });
        let scale = self.vendors(&format!("scale_{operand}"), |mode| match mode {
            "separate" => Some(block),
            "singlescale" if block == Scale::MX => Some(Scale::Tensor),
            _ => None,
        })?;
        for name in [type_field.as_str(), "scaleBlockSize"] {
            self.understood.extend(self.unread.remove_entry(name));
        }
        Some(scale)
    }
}

impl Problem {
    /// Takes its extras from named text, in any source's words. Set the types first: a bias whose
    /// type is not given has D's. What is not understood stays in `variant`.
    pub fn read_extras(&mut self, text: Fields) {
        let depth = match text.get("scaleBlockSize") {
            Some(size) => size.parse().ok().filter(|&size| size > 0),
            None => Some(32),
        };
        let mut words = Words {
            unread: text,
            understood: Fields::new(),
        };
        self.scale_a = words.scale("A", depth);
        self.scale_b = words.scale("B", depth);
        self.quantize_a = words.own("quantize_A", DataType::known);
        self.quantize_b = words.own("quantize_B", DataType::known);
        self.fast_accum = words.own("fast_accum", |switch| switch.to_lowercase().parse().ok());

        let bias = words.vendors("bias_vector", |switch| {
            (switch == "true").then(|| self.type_d.clone())
        });
        self.bias = words
            .own("bias", |name| Some(DataType::named(name)))
            .or(bias);
        let activation = words.vendors("activation_type", |name| name.parse().ok());
        self.activation = words
            .own("activation", |name| name.parse().ok())
            .or(activation);

        let mut length = |name| words.own(name, |length| length.parse().ok());
        self.padding.lda = length("lda");
        self.padding.ldb = length("ldb");
        self.padding.ldc = length("ldc");
        self.padding.ldd = length("ldd");

        self.groups = words.own("groups", Groups::named);
        self.routing = words.own("routing", Routing::named).unwrap_or_default();
        if self.groups.is_some() {
            words.vendors("grouped_gemm", |_| Some(()));
        }
        self.variant = words.unread;
        self.wording = words.understood;
    }

    /// Takes in those of hipblaslt-bench's options that change the problem but are kept among an item's
    /// fields. Runs stored by version 0.1 have them only there.
    pub fn read_bench_fields(&mut self, fields: &Fields) {
        if self.wording.contains_key("bias_vector")
            && let Some(kind) = fields
                .get("bias_type")
                .and_then(|name| DataType::known(name))
        {
            self.bias = Some(kind);
        }
        if fields.get("swizzleB").is_some_and(String::is_empty) {
            self.variant.insert("swizzleB".into(), "true".into());
        }
        for (name, stored) in [
            ("compute_input_typeA", &self.type_a),
            ("compute_input_typeB", &self.type_b),
        ] {
            if let Some(value) = fields.get(name)
                && DataType::known(value).is_some_and(|kind| kind != *stored)
            {
                self.variant.insert(name.into(), value.clone());
            }
        }
    }

    /// The text that `read_extras` reads back: the vendor's words, and ours for what they leave unsaid.
    pub(super) fn extras_as_text(&self) -> Fields {
        let mut ours = self.extra_fields();
        if self.wording.is_empty() {
            return ours;
        }
        let mut implied = self.clone();
        implied.read_extras(self.wording.clone());
        let said = implied.extra_fields();
        ours.retain(|name, value| said.get(name) != Some(value));
        self.wording.clone().into_iter().chain(ours).collect()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn with(words: &str) -> Problem {
        let mut problem = Problem::new(64, 32, 128);
        let pairs = words.split(' ').filter_map(|word| word.split_once('='));
        problem.read_extras(pairs.map(|(a, b)| (a.into(), b.into())).collect());
        problem
    }

    #[test]
    fn one_computation_has_one_identity_in_any_words() {
        let kinds: [&[&str]; 7] = [
            &[""],
            &[
                "scale_A=tensor",
                "scaleA=1",
                "scaleA=s",
                "scale_A=singlescale",
            ],
            &["scale_A=row", "scaleA=2", "scaleA=v"],
            &[
                "scale_A=1x32 scale_B=block",
                "scaleA=3 scaleB=3",
                "scale_A=separate scale_B=separate scaleType_A=e8m0 scaleBlockSize=32",
            ],
            &[
                "scale_A=1x16",
                "scale_A=separate scaleType_A=e4m3 scaleBlockSize=16",
            ],
            &[
                "bias=float activation=gelu",
                "bias_vector=true activation_type=gelu",
            ],
            &["bias_vector=true activation_type=swish"],
        ];
        for (position, spellings) in kinds.iter().enumerate() {
            let identity = with(spellings[0]).identity();
            for words in *spellings {
                assert_eq!(with(words).identity(), identity, "{words}");
            }
            for other in &kinds[..position] {
                assert_ne!(with(other[0]).identity(), identity);
            }
        }
    }

    #[test]
    fn a_stored_problem_is_written_back_byte_for_byte() {
        let variants = [
            r#"{"scaleBlockSize":"32","scaleType_A":"e8m0","scaleValue_B":"2","scale_A":"separate"}"#,
            r#"{"activation_type":"relu","bias_vector":"true","lda":"80","scaleA":"v","use_e":"true"}"#,
            r#"{"grouped_gemm":"true","scaleA":"1001"}"#,
            r#"{"bias":"half","bias_vector":"true","grouped_gemm":"true","groups":"64x32x128,8x8x128"}"#,
            r#"{"groups":"N/4","scale_A":"1x16_e8m0","scale_B":"row"}"#,
            r#"{"activation":"swiglu","fast_accum":"false","groups":"N/2","quantize_B":"fp8","routing":"0,32"}"#,
        ];
        for variant in variants {
            let stored = format!(
                r#"{{"M":64,"N":32,"K":128,"batch":1,"trans_A":"N","trans_B":"T","type_A":"fp8","type_B":"fp8","type_C":"float","type_D":"float","type_acc":"float","alpha":2.0,"beta":null,"variant":{variant}}}"#
            );
            let problem: Problem = serde_json::from_str(&stored).unwrap();
            assert_eq!(serde_json::to_string(&problem).unwrap(), stored);
        }
    }
}
