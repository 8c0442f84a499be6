//! The shape lists of tritonbench, and of the GEMM tuner of Triton on ROCm. Both run in half unless told otherwise.

use super::words::{Tool, Words, among};

pub(super) const TRITONBENCH: Tool = Tool {
    description: "a list of tritonbench's",
    knows: |sheet| {
        sheet
            .folded
            .iter()
            .filter(|title| !title.is_empty())
            .eq(["m", "k", "n", "bias"])
    },
    owns: |_| false,
    read: |_, _| {
        let mut words = Words::default();
        words.assume(&[("layout", "row"), ("type", "half")]);
        Ok(vec![words])
    },
    has_a_row_for_each_kernel: false,
};

/// It writes BLAS's letters: T for a row-major input. Its other keys are the winning kernel's settings.
pub(super) const TUNE_GEMM: Tool = Tool {
    description: "a list for Triton's tune_gemm",
    knows: |sheet| sheet.has("rowmajora"),
    owns: |title| !among("m n k", title),
    read: |sheet, row| {
        let mut words = Words::default();
        for (title, name) in [("rowmajora", "trans_A"), ("rowmajorb", "trans_B")] {
            sheet
                .cell(row, title)
                .inspect(|letter| words.say(name, letter));
        }
        words.assume(&[("type", "half")]);
        Ok(vec![words])
    },
    has_a_row_for_each_kernel: false,
};
