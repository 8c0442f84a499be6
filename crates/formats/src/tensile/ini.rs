//! `ClientParameters.ini`, which says what Tensile's client is to run.

use model::problem::{Block, DataType, Factor, Fields, Problem, Scale, Transpose};
use model::record::Timing;

const STRIDES: [&str; 4] = ["a-strides", "b-strides", "c-strides", "d-strides"];
/// Keys that make a problem more than a plain GEMM.
const BEYOND_A_GEMM: [&str; 12] = [
    "use-bias",
    "activation-type",
    "sparse",
    "grouped-gemm",
    "use-scaleAB",
    "use-scaleCD",
    "use-scaleAlphaVec",
    "use-e",
    "output-amaxD",
    "use-gate-residual",
    "swizzle-tensor-a",
    "swizzle-tensor-b",
];

pub(super) struct Ini {
    settings: Fields,
    pub sizes: Vec<Size>,
}

#[derive(Default)]
pub(super) struct Size {
    pub extents: Vec<u64>,
    /// Of A, B, C and D; -1 stands for the default.
    strides: [Vec<i64>; 4],
}

/// How an operand's indices are spelt in a problem's identifier, such as `Contraction_l_Ailk_Bljk_Cijk_Dijk`.
struct Spellings {
    plain: &'static str,
    transposed: &'static str,
}

impl Ini {
    pub fn parse(text: &str) -> Self {
        let (mut settings, mut sizes) = (Fields::new(), Vec::<Size>::new());
        for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
            if key == "problem-size" {
                sizes.push(Size {
                    extents: numbers(value),
                    ..Size::default()
                });
            } else if let Some(operand) = STRIDES.iter().position(|name| *name == key)
                && let Some(size) = sizes.last_mut()
            {
                size.strides[operand] = numbers(value);
            } else {
                settings.insert(key.into(), value.trim().into());
            }
        }
        Self { settings, sizes }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.text(key)?.parse().ok()
    }

    pub fn is_on(&self, key: &str) -> bool {
        let value = self.text(key).unwrap_or_default().to_lowercase();
        !["", "0", "false", "none"].contains(&value.as_str())
    }

    pub fn timing(&self) -> Timing {
        let source = if self.is_on("use-gpu-timer") {
            "gpu_events"
        } else {
            "host_clock"
        };
        Timing::new(source, self.text("init-a"))
    }

    /// `None` unless the indices are exactly those of a GEMM.
    pub fn problem(&self, size: &Size) -> Option<Problem> {
        let mut problem = self.shape(&size.extents)?;
        self.set_types(&mut problem)?;
        (problem.alpha, problem.beta) = (None, None);
        let leading = |strides: &Vec<i64>| strides.get(1).map_or(0, |&stride| stride.max(0) as u64);
        problem.set_leading_dimensions(size.strides.each_ref().map(leading));
        let skips_elements = |strides: &Vec<i64>| strides.first() > Some(&1);
        let has_own_batch_stride = |strides: &Vec<i64>| strides.get(2) >= Some(&0);
        if size.strides.iter().any(skips_elements) || size.strides.iter().any(has_own_batch_stride)
        {
            let strides = format!("{:?}", size.strides);
            problem.variant.insert("strides".into(), strides);
        }
        for key in BEYOND_A_GEMM.into_iter().filter(|key| self.is_on(key)) {
            let value = self.settings[key].to_lowercase();
            problem.variant.insert(key.into(), value);
        }
        problem.scale_a = self.mx_scale("a", &mut problem.variant);
        problem.scale_b = self.mx_scale("b", &mut problem.variant);
        for (key, stored) in [
            ("compute-input-type-A", "a-type"),
            ("compute-input-type-B", "b-type"),
        ] {
            if let Some(multiplied) = self.text(key)
                && Some(multiplied) != self.text(stored)
            {
                problem
                    .variant
                    .insert(key.into(), multiplied.to_lowercase());
            }
        }
        Some(problem)
    }

    /// The block scale of operand `a` or `b`. One whose factor we have no type for goes into `variant`.
    fn mx_scale(&self, operand: &str, variant: &mut Fields) -> Option<Scale> {
        let key = format!("mx-{operand}-block");
        let depth = self.text(&key)?.parse().ok().filter(|&depth| depth > 0)?;
        let written = self.text(&format!("mx-{operand}-type")).unwrap_or("E8");
        let factor = match written.to_lowercase().as_str() {
            "e8" | "e8m0" => Factor::E8m0,
            "float8" => Factor::E4m3,
            "float" => Factor::Float,
            other => {
                variant.insert(key, format!("{depth}_{other}"));
                return None;
            }
        };
        Some(Scale::Block(Block {
            rows: 1,
            depth,
            factor,
        }))
    }

    /// A problem with the right sizes and transposes.
    pub fn shape(&self, extents: &[u64]) -> Option<Problem> {
        let parts: Vec<_> = self.text("problem-identifier")?.split('_').collect();
        let ["Contraction", _, a, b, c, _] = parts[..] else {
            return None;
        };
        let spellings = |plain, transposed| Spellings { plain, transposed };
        let (mut problem, of_a, of_b);
        match (c, extents) {
            ("Cijk", &[m, n, batch, k, ..]) => {
                problem = Problem::new(m, n, k);
                problem.batch = batch;
                (of_a, of_b) = (spellings("Ailk", "Alik"), spellings("Bljk", "Bjlk"));
            }
            ("Cij", &[m, n, k, ..]) => {
                problem = Problem::new(m, n, k);
                (of_a, of_b) = (spellings("Aik", "Aki"), spellings("Bkj", "Bjk"));
            }
            _ => return None,
        }
        (problem.trans_a, problem.trans_b) = (of_a.transpose(a)?, of_b.transpose(b)?);
        for (field, operand) in [("conjugate_A", a), ("conjugate_B", b)] {
            if operand.ends_with('C') {
                problem.variant.insert(field.into(), "true".into());
            }
        }
        Some(problem)
    }

    fn set_types(&self, problem: &mut Problem) -> Option<()> {
        let kind = |key: &str| self.text(key).map(DataType::named);
        problem.type_a = kind("a-type")?;
        problem.type_b = kind("b-type")?;
        problem.type_c = kind("c-type")?;
        problem.type_d = kind("d-type")?;
        problem.type_acc = match kind("compute-type").or(kind("alpha-type"))? {
            DataType::Half | DataType::Bf16 if self.is_on("high-precision-accumulate") => {
                DataType::Float
            }
            given => given,
        };
        if problem.type_a == DataType::Float && kind("f32-xdl-math-op") == Some(DataType::Tf32) {
            (problem.type_a, problem.type_b) = (DataType::Tf32, DataType::Tf32);
        }
        Some(())
    }
}

impl Spellings {
    /// A final `C` marks a conjugate.
    fn transpose(&self, operand: &str) -> Option<Transpose> {
        match operand.trim_end_matches('C') {
            indices if indices == self.plain => Some(Transpose::N),
            indices if indices == self.transposed => Some(Transpose::T),
            _ => None,
        }
    }
}

fn numbers<T: std::str::FromStr>(list: &str) -> Vec<T> {
    list.split(',')
        .filter_map(|number| number.trim().parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mx_scales_are_part_of_the_problem() {
        let extras = |more: &str| {
            let text = format!(
                "problem-identifier=Contraction_l_Alik_Bljk_Cijk_Dijk a-type=Float4 b-type=Float4 c-type=Float \
                 d-type=Float alpha-type=Float compute-input-type-A=Float4 problem-size=64,64,1,128 {more}"
            );
            let ini = Ini::parse(&text.replace(' ', "\n"));
            let problem = ini.problem(&ini.sizes[0]).unwrap();
            assert_eq!(problem.type_a, DataType::Fp4);
            let fields = problem.extra_fields().into_iter();
            Vec::from_iter(fields.map(|(name, value)| format!("{name}={value}"))).join(" ")
        };
        assert_eq!(extras("swizzle-tensor-a=False"), "");
        assert_eq!(
            extras("mx-a-block=32 mx-a-type=E8 mx-b-block=16 mx-b-type=Float8"),
            "scale_A=1x32 scale_B=1x16"
        );
        assert_eq!(
            extras("mx-a-block=16 mx-a-type=E5M3 compute-input-type-B=Float8"),
            "compute-input-type-B=float8 mx-a-block=16_e5m3"
        );
    }
}
