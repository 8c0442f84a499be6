//! Sorting the rows of op(A), the columns of op(B) and the matrices of a batch into a few kinds.
//!
//! Lines of one kind hold the same values. However large D is, it then holds only about 32 by 32 different sums.

use crate::operand::Multiplicand;
use std::collections::HashMap;
use std::hash::Hash;

pub const USUAL_CLASSES: u64 = 32;
/// Where a factor covers several lines, its blocks fall into this many classes.
const BLOCK_CLASSES: u64 = 4;

/// An odd number with no pattern in its bits, by which consecutive numbers are spread apart.
const SPREAD: u32 = 0x9e37_79b9;

/// A random number for each pair, through MurmurHash3's finaliser.
#[inline(always)]
pub fn hash(seed: u32, number: u32) -> u32 {
    let mut bits = seed.wrapping_add(number.wrapping_mul(SPREAD));
    bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    bits ^ (bits >> 16)
}

/// The class of each of `length` indices, of which there are `most` at most, a power of two.
///
/// Each aligned run of indices has every class once, in an order of its own. So neighbours differ, and a kernel that
/// mixes up distant indices is unlikely to meet the same values there.
pub fn shuffled(seed: u32, length: u64, most: u64) -> Vec<u16> {
    let count = length.min(most).next_power_of_two() as u32;
    let class = |index: u32| {
        let order = hash(seed, index / count);
        (index.wrapping_mul(order | 1).wrapping_add(order >> 16) & (count - 1)) as u16
    };
    (0..length as u32).map(class).collect()
}

/// The different values among `all`, and the number in that list of each.
pub fn distinct<T: Copy + Eq + Hash>(all: impl Iterator<Item = T>) -> (Vec<T>, Vec<u16>) {
    let (mut kinds, mut known) = (Vec::new(), HashMap::new());
    let number = |value| {
        *known.entry(value).or_insert_with(|| {
            kinds.push(value);
            kinds.len() as u16 - 1
        })
    };
    let numbers = all.map(number).collect();
    (kinds, numbers)
}

/// One kind of line.
#[derive(Debug, Clone, Copy)]
pub struct Line {
    pub class: u32,
    /// Tells its values from those of every other kind.
    pub key: u32,
    /// Which of the different lines of factors scales it.
    pub scale_class: usize,
}

pub struct Lines {
    pub kinds: Vec<Line>,
    pub kind_of_line: Vec<u16>,
    pub scale_classes: usize,
    /// For each line of the scale.
    pub scale_class_of_block: Vec<u16>,
}

impl Lines {
    /// With `is_halved`, the second half repeats the order of the first in kinds of its own.
    pub fn new(side: &Multiplicand, seed: u32, most: u64, is_halved: bool) -> Self {
        let (block, length) = (side.block().0, side.lines);
        let blocks = if block == 1 {
            1
        } else {
            length.div_ceil(block)
        };
        let class_of_block = shuffled(!seed, blocks, BLOCK_CLASSES);
        let half = if is_halved { length / 2 } else { length };
        let most = if blocks > 1 { most / 2 } else { most };
        let class_of_line = shuffled(seed, half, most);

        let (mut kinds, mut kind_of_key) =
            (Vec::new(), vec![None; (2 * BLOCK_CLASSES * most) as usize]);
        let kind = |line: u64| {
            let class = u32::from(class_of_line[(line % half) as usize]);
            let block_class = class_of_block[(line / block % blocks) as usize];
            let key = class + (most * (line / half + 2 * u64::from(block_class))) as u32;
            *kind_of_key[key as usize].get_or_insert_with(|| {
                let scale_class = if block == 1 {
                    kinds.len()
                } else {
                    block_class.into()
                };
                kinds.push(Line {
                    class,
                    key,
                    scale_class,
                });
                kinds.len() as u16 - 1
            })
        };
        let kind_of_line: Vec<u16> = (0..length).map(kind).collect();
        Self {
            scale_classes: kinds
                .iter()
                .map(|kind| kind.scale_class + 1)
                .max()
                .unwrap_or(1),
            scale_class_of_block: if block == 1 {
                kind_of_line.clone()
            } else {
                class_of_block
            },
            kinds,
            kind_of_line,
        }
    }
}
