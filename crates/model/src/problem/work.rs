//! The arithmetic and the memory traffic that a problem needs.

use super::{Problem, Role, Sizes};

impl Problem {
    /// The products' multiplications and additions. As is the custom, scaling and the epilogue add none.
    pub fn flops(&self) -> f64 {
        let one_batch: f64 = self.members().into_iter().map(Sizes::flops).sum();
        one_batch * self.batch as f64
    }

    pub fn tflops(&self, time_ns: f64) -> f64 {
        self.flops() / time_ns / 1e3
    }

    /// The least memory traffic that computes it: each operand, scale, zero point and bias once, with no padding and
    /// no weights of idle experts.
    pub fn bytes(&self) -> Option<f64> {
        let members = self.members().into_iter();
        let operands = members.flat_map(|sizes| self.operands(sizes, None));
        let touched = operands.filter(|operand| operand.role != Role::C || self.beta != Some(0.0));
        let bits: Option<f64> = touched.map(|operand| operand.bits()).sum();
        Some(bits? / 8.0 * self.batch as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::DataType;
    use crate::problem::wording::tests::with;

    #[test]
    fn extras_count_in_the_work() {
        let added = |words| with(words).bytes().unwrap() - with("").bytes().unwrap();
        assert_eq!(added("scale_A=row scale_B=tensor"), 64.0 * 4.0 + 4.0);
        assert_eq!(added("scale_B=1x32"), 32.0 * 4.0);
        assert_eq!(added("scale_B=1x16"), 32.0 * 8.0 + 4.0);
        assert_eq!(added("scale_A=48x100"), 2.0 * 2.0 * 4.0);
        assert_eq!(added("scale_B=1x32 quantize_B=fp8"), 0.0);
        assert_eq!(added("bias=half lda=100"), 64.0 * 2.0);
        assert_eq!(added("activation=swiglu"), -32.0 * 32.0 * 4.0);
        assert_eq!(with("activation=swiglu").flops(), with("").flops());
        let members = with("groups=4096x512x1024,2048x256x1024,64x8x1024");
        assert_eq!(members.flops(), 5_369_757_696.0);
    }

    #[test]
    fn only_the_weights_of_experts_that_have_tokens_count() {
        let weights = |words| {
            (with(words).bytes().unwrap() - with("").bytes().unwrap()) / (64.0 * 128.0 * 4.0) + 1.0
        };
        assert_eq!(weights("groups=N/3"), 3.0);
        assert_eq!(weights("groups=N/3 routing=1,0,31"), 2.0);
        assert_eq!(weights("groups=N/100"), 32.0);
        assert_eq!(with("groups=N/9 routing=skewed").flops(), with("").flops());
    }

    #[test]
    fn narrow_weights_shrink_the_bytes_and_leave_the_peak_to_the_activations() {
        let mut problem = Problem {
            type_a: DataType::Uint4,
            type_b: DataType::Bf16,
            type_d: DataType::Bf16,
            beta: Some(0.0),
            ..with("scale_A=1x64_half")
        };
        let (weights, groups) = (64.0 * 128.0 / 2.0, 64.0 * 2.0);
        let tokens = 32.0 * (128.0 + 64.0) * 2.0;
        assert_eq!(problem.bytes(), Some(weights + 3.0 * groups + tokens));
        assert_eq!(problem.multiplied(), &DataType::Bf16);
        problem.quantize_b = Some(DataType::Fp8);
        assert_eq!(problem.multiplied(), &DataType::Fp8);
    }
}
