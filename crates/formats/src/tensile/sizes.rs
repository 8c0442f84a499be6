//! Expands `ProblemSizes` as Tensile does: all ranges, then all exact sizes, duplicates kept.

use super::Objection;
use super::problem_type::ProblemType;
use crate::yaml::Node;
use model::error::Mistake;

/// In one config, over all its groups.
pub(super) const MAX_SIZES: usize = 1_000_000;
const LEADING_DIMENSIONS: usize = 4;
const MOST_INDICES: usize = 18;
const EXACT_KEYS: [&str; 10] = [
    "sizes",
    "count",
    "stridesA",
    "stridesB",
    "stridesC",
    "stridesD",
    "padStartA",
    "padEndA",
    "padStartB",
    "padEndB",
];

/// For a GEMM: M, N, batch if batched, K, then LDD, LDC, LDA, LDB. Empty for a `Conv` entry.
pub type Size = Vec<i64>;

enum Index {
    Values(Vec<i64>),
    CopyOf(usize),
}

/// `room` is how many more sizes the config may have.
pub(super) fn expand(list: &Node, kind: &ProblemType, room: usize) -> Result<Vec<Size>, Objection> {
    if list.is_null() {
        return Ok(Vec::new());
    }
    let items = list.list().ok_or_else(|| {
        list.mistake("`ProblemSizes` must be a list, such as `- Exact: [1024, 1024, 1, 1024]`")
    })?;
    let (mut ranges, mut exacts) = (Vec::new(), Vec::new());
    for item in items {
        let entries = item
            .entries()
            .ok_or_else(|| item.mistake("a size must be `Exact: […]` or `Range: […]`"))?;
        let last_of_each: indexmap::IndexMap<&str, &Node> = entries
            .iter()
            .map(|entry| (&*entry.key, &entry.value))
            .collect();
        for (key, value) in last_of_each {
            match key {
                "Range" => ranges.extend(range(
                    value,
                    kind,
                    room.saturating_sub(ranges.len() + exacts.len()),
                )?),
                "Exact" => exacts.push(exact(value, kind)?),
                "Conv" if kind.indices.is_none() => exacts.push(Size::new()),
                "MinStride" => {}
                _ => {
                    return Err(Objection::doubt(item.mistake(format!(
                        "`{key}` is no kind of size here; write Exact or Range"
                    ))));
                }
            }
        }
    }
    ranges.append(&mut exacts);
    Ok(with_leading_dimensions(ranges, kind))
}

/// What Tensile runs when a group names no sizes.
pub(super) fn defaults(kind: &ProblemType) -> Vec<Size> {
    let cube = |side| {
        (0..kind.indices.unwrap_or(0))
            .map(|index| {
                if index == 2 && kind.batched == Some(true) {
                    1
                } else {
                    side
                }
            })
            .collect()
    };
    with_leading_dimensions([64, 128, 256, 448].map(cube).into(), kind)
}

fn with_leading_dimensions(mut sizes: Vec<Size>, kind: &ProblemType) -> Vec<Size> {
    let (Some(indices), true) = (kind.indices, kind.is_gemm()) else {
        return sizes;
    };
    for size in &mut sizes {
        let (m, n, k) = (size[0], size[1], size[indices - 1]);
        let least = [
            m,
            m,
            if kind.transpose_a == Some(true) { k } else { m },
            if kind.transpose_b == Some(true) { n } else { k },
        ];
        size.resize(indices + LEADING_DIMENSIONS, 0);
        for (given, least) in size[indices..].iter_mut().zip(least) {
            *given = least.max(*given);
        }
    }
    sizes
}

fn numbers(node: &Node) -> Result<Vec<i64>, Mistake> {
    let wrong = |node: &Node| node.mistake("sizes must be a list of whole numbers, without quotes");
    node.list()
        .ok_or_else(|| wrong(node))?
        .iter()
        .map(|number| number.int().ok_or_else(|| wrong(number)))
        .collect()
}

fn exact(node: &Node, kind: &ProblemType) -> Result<Size, Objection> {
    if let Some(entry) = node
        .entries()
        .unwrap_or_default()
        .iter()
        .find(|entry| !EXACT_KEYS.contains(&&*entry.key))
    {
        let cure = model::text::suggest(&entry.key, EXACT_KEYS);
        return Err(Objection::doubt(Mistake::new(
            entry.line,
            format!("`{}` is no field of Exact; {cure}", entry.key),
        )));
    }
    let mut size = numbers(node.get("sizes").unwrap_or(node))?;
    let Some(indices) = kind.indices else {
        return Ok(size);
    };
    let is_gemm = kind.is_gemm();
    if size.len() != indices && !(is_gemm && size.len() == indices + LEADING_DIMENSIONS) {
        let order = match kind.batched {
            Some(true) => "M, N, batch, K",
            Some(false) => "M, N, K, since `Batched` is off",
            None => "one for each index",
        };
        return Err(node
            .mistake(format!(
                "Exact has {} numbers and needs {indices}: {order}",
                size.len()
            ))
            .into());
    }
    if size[..indices].iter().any(|&number| number < 0) {
        return Err(node.mistake("a size cannot be negative").into());
    }
    if is_gemm && size.len() == indices {
        let leading = |key| {
            node.get(key)
                .and_then(|strides| strides.list()?.get(1)?.int())
                .unwrap_or(0)
        };
        size.extend(["stridesD", "stridesC", "stridesA", "stridesB"].map(leading));
    }
    Ok(size)
}

fn range(node: &Node, kind: &ProblemType, room: usize) -> Result<Vec<Size>, Mistake> {
    let given = node
        .list()
        .ok_or_else(|| node.mistake("Range must be a list, such as [[64, 64, 512], 0, [1], 0]"))?;
    let too_many = || {
        node.mistake(format!(
            "the config expands past the limit of {MAX_SIZES} sizes; use larger steps or split it"
        ))
    };
    let sizes = kind.indices.unwrap_or(given.len().min(MOST_INDICES));
    let (mut indices, mut count, mut lists) = (Vec::new(), 1_usize, 0);
    let leading = if kind.is_gemm() {
        LEADING_DIMENSIONS
    } else {
        0
    };
    for position in 0..sizes + leading {
        let index = match given.get(position) {
            Some(entry) if entry.list().is_some() => {
                Index::Values(steps(entry)?.take(room / count + 1).collect())
            }
            Some(entry) => Index::CopyOf(
                entry
                    .int()
                    .and_then(|index| usize::try_from(index).ok())
                    .unwrap_or(usize::MAX),
            ),
            None if position < sizes => Index::CopyOf(0),
            None => Index::Values(vec![0]),
        };
        match &index {
            Index::Values(values) => (count, lists) = (count * values.len(), lists + 1),
            Index::CopyOf(source) if *source < lists => {}
            Index::CopyOf(_) => {
                return Err(
                    node.mistake("a bare number in a Range copies an earlier index; write a size in brackets, as [64]")
                );
            }
        }
        if count > room {
            return Err(too_many());
        }
        indices.push(index);
    }
    let size = |mut position: usize| {
        let mut size = Size::with_capacity(indices.len());
        for index in &indices {
            size.push(match index {
                Index::CopyOf(source) => size[*source],
                Index::Values(values) => {
                    let value = values[position % values.len()];
                    position /= values.len();
                    value
                }
            });
        }
        size
    };
    Ok((0..count).map(size).collect())
}

/// One index of a Range. A start above the maximum gives the start alone.
fn steps(entry: &Node) -> Result<impl Iterator<Item = i64>, Mistake> {
    let (start, step, growth, last) = match numbers(entry)?[..] {
        [only] => (only, 1, 0, only),
        [start, last] => (start, start, 0, last),
        [start, step, last] => (start, step, 0, last),
        [start, step, growth, last] => (start, step, growth, last),
        _ => {
            return Err(entry.mistake(
                "an index of a Range has 1 to 4 numbers: [start, step, growth, maximum]",
            ));
        }
    };
    if start <= last && step <= 0 && growth <= 0 {
        return Err(
            entry.mistake("this Range never ends, since its step is not above 0; give it a step")
        );
    }
    let next = move |&(value, step): &(i64, i64)| {
        Some((value.checked_add(step)?, step.saturating_add(growth)))
            .filter(|(value, _)| *value <= last)
    };
    Ok(std::iter::successors(Some((start, step)), next).map(|(value, _)| value))
}
