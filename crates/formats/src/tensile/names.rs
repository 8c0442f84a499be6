//! What the name of a solution or a kernel says, such as `Cijk_Ailk_Bljk_SB_MT128x128x16_MI32x32x1_SN_GSU1_K1_WGM8`.
//!
//! A *solution* is a kernel with the settings that it is launched with. tensilelite puts those settings in the
//! solution's name, and leaves them out of the kernel's.

use regex::regex;

/// The part of D that one workgroup computes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Tile {
    pub m: u64,
    pub n: u64,
}

/// What a solution's name and its kernel's have in common.
pub(super) fn stem(name: &str) -> String {
    // Split-K, stagger, the mapping of workgroups, and grouping.
    let launch_setting = regex!(r"^(GSU(M|(C|WGMRR)?n?\d+)|SU[MS]?\d+|WGM(XCCG?)?n?\d+|GG)$");
    let fields = name.split('_');
    let kept: Vec<_> = fields
        .filter(|field| !launch_setting.is_match(field))
        .collect();
    kept.join("_")
}

/// Whether two names are the same, or one is a solution's and the other its kernel's.
pub fn is_same_kernel(one: &str, other: &str) -> bool {
    let is_solution = |name: &str| name.contains("_WGM");
    one == other || (is_solution(one) != is_solution(other) && stem(one) == stem(other))
}

pub(super) fn tile(name: &str) -> Option<Tile> {
    let field = name.split('_').find_map(|field| field.strip_prefix("MT"))?;
    let mut sides = field.split('x').map(|side| side.parse().ok());
    let (m, n) = (sides.next()??, sides.next()??);
    (m > 0 && n > 0).then_some(Tile { m, n })
}

/// How many workgroups share the sum over K.
pub(super) fn split_k(name: &str) -> u64 {
    let mut fields = name.split('_');
    let stated = fields.find_map(|field| field.strip_prefix("GSU")?.parse::<u64>().ok());
    stated.unwrap_or(1).max(1)
}

/// Whether its workgroups loop over tiles, so that its grid does not follow from the size.
pub(super) fn is_persistent(name: &str) -> bool {
    let level = |field: &str| {
        let number = field.strip_prefix("SK").or(field.strip_prefix("PK"))?;
        number.replace('n', "-").parse::<i64>().ok()
    };
    name.split('_').filter_map(level).any(|level| level != 0)
}
