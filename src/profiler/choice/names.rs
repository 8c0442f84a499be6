//! What a kernel's name suggests. Counters and times outrank it.

use regex::regex;

/// Fills, copies and checks, which can take longer than the GEMM.
pub fn is_helper(kernel: &str) -> bool {
    let helper = regex!(
        r"__amd_rocclr|FillFunctor|^[^<(]*?(^|[^A-Za-z])(?i-u:fill|init|memset|memcpy|flush|rand|distribution|verif|check|compare|validat|reference)"
    );
    !kernel.starts_with("Cijk") && helper.is_match(kernel)
}

pub fn is_product(kernel: &str) -> bool {
    let product = regex!(
        r"(?i-u)gemm|gemv|matmul|cijk_|nvjet|cutlass|xmma|mfma|wmma|linear_(fwd|bwd|kernel)|(^|_)b?mm(_|$)"
    );
    product.is_match(kernel)
}

/// A product that is there to check another's answer.
pub fn is_reference(kernel: &str) -> bool {
    let reference = regex!(r"^[^<(]*?(^|[^A-Za-z])(?i-u:ref|golden)($|[^a-z])");
    !kernel.starts_with("Cijk") && reference.is_match(kernel)
}

/// A kernel that finishes the product before it, as split-K's reduction does.
pub fn is_follower(kernel: &str) -> bool {
    let follower = regex!("(?i-u)reduc|postgsu|_post|fixup|epilogue_kernel");
    follower.is_match(kernel)
}
