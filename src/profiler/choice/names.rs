//! What a kernel's name suggests. Counters and times outrank it.

use regex::Regex;
use std::sync::LazyLock;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed pattern")
}

/// Fills, copies and checks, which can take longer than the GEMM.
pub fn is_helper(kernel: &str) -> bool {
    static HELPER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"__amd_rocclr|FillFunctor|^[^<(]*?(^|[^A-Za-z])(?i-u:fill|init|memset|memcpy|flush|rand|distribution|verif|check|compare|validat|reference)",
        )
    });
    !kernel.starts_with("Cijk") && HELPER.is_match(kernel)
}

pub fn is_product(kernel: &str) -> bool {
    static PRODUCT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)gemm|gemv|matmul|cijk_|nvjet|cutlass|xmma|mfma|wmma|linear_(fwd|bwd|kernel)|(^|_)b?mm(_|$)",
        )
    });
    PRODUCT.is_match(kernel)
}

/// A product that is there to check another's answer.
pub fn is_reference(kernel: &str) -> bool {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[^<(]*?(^|[^A-Za-z])(?i-u:ref|golden)($|[^a-z])"));
    !kernel.starts_with("Cijk") && REFERENCE.is_match(kernel)
}

/// A kernel that finishes the product before it, as split-K's reduction does.
pub fn is_follower(kernel: &str) -> bool {
    static FOLLOWER: LazyLock<Regex> =
        LazyLock::new(|| pattern("(?i-u)reduc|postgsu|_post|fixup|epilogue_kernel"));
    FOLLOWER.is_match(kernel)
}
