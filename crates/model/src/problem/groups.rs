//! Several products that one call computes.

use super::Routing;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sizes {
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Dimension {
    M,
    N,
    K,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Groups {
    /// The sizes of every member. The problem's own sizes are those of the first.
    Members(Vec<Sizes>),
    /// One of the problem's sizes is the total of `count` members, such as experts, whose shares its routing gives.
    Split { along: Dimension, count: u64 },
}

impl Sizes {
    fn named(name: &str) -> Option<Self> {
        let sizes: Option<Vec<u64>> = name
            .split('x')
            .map(|size| size.trim().parse().ok())
            .collect();
        match sizes?[..] {
            [m, n, k] => Some(Self { m, n, k }),
            _ => None,
        }
    }

    pub fn flops(self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64
    }

    pub(super) fn along(&mut self, dimension: Dimension) -> &mut u64 {
        match dimension {
            Dimension::M => &mut self.m,
            Dimension::N => &mut self.n,
            Dimension::K => &mut self.k,
        }
    }
}

impl Dimension {
    /// As the other layout names it.
    pub fn mirrored(self) -> Self {
        match self {
            Self::M => Self::N,
            Self::N => Self::M,
            Self::K => Self::K,
        }
    }
}

impl Groups {
    pub const MOST_MEMBERS: u64 = 4096;

    /// Reads `64x32x16,128x32x16`, or `N/8` for N split among eight members.
    pub fn named(name: &str) -> Option<Self> {
        let (groups, count) = match name.split_once('/') {
            Some((along, count)) => {
                let (along, count) = (along.trim().parse().ok()?, count.trim().parse().ok()?);
                (Self::Split { along, count }, count)
            }
            None => {
                let members: Vec<_> = name.split(',').map(Sizes::named).collect::<Option<_>>()?;
                let count = members.len() as u64;
                (Self::Members(members), count)
            }
        };
        (1..=Self::MOST_MEMBERS).contains(&count).then_some(groups)
    }

    /// The same groups with M and N exchanged, as the other layout sees them.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Members(members) => {
                let mirror = |Sizes { m, n, k }| Sizes { m: n, n: m, k };
                Self::Members(members.into_iter().map(mirror).collect())
            }
            Self::Split { along, count } => Self::Split {
                along: along.mirrored(),
                count,
            },
        }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Members(members) => members.len() as u64,
            Self::Split { count, .. } => *count,
        }
    }

    /// Each member's sizes, also of those that a split leaves empty.
    pub(super) fn members(&self, mut whole: Sizes, routing: &Routing) -> Vec<Sizes> {
        match *self {
            Self::Members(ref members) => members.clone(),
            Self::Split { along, count } => {
                let shares = routing.shares(*whole.along(along), count);
                let member = |share| {
                    *whole.along(along) = share;
                    whole
                };
                shares.into_iter().map(member).collect()
            }
        }
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Members(members) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|Sizes { m, n, k }| format!("{m}x{n}x{k}"))
                    .collect();
                f.write_str(&members.join(","))
            }
            Self::Split { along, count } => write!(f, "{along}/{count}"),
        }
    }
}
