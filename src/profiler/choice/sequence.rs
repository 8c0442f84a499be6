//! Which kernels belong to one call, from the order in which they recur.

use super::names;
use model::metrics::Dispatch;
use model::text;

/// The launch at `main`, with the kernels that come with it every time. `work` holds the positions, in order, of all
/// launches that may be part of a call, and `main` is one of them.
pub fn call_around(dispatches: &[Dispatch], work: &[usize], main: usize) -> Vec<usize> {
    let kernels: Vec<&str> = work
        .iter()
        .map(|&at| dispatches[at].kernel.as_str())
        .collect();
    let index = work.partition_point(|&at| at < main);
    let is_main = |kernel: &&str| *kernel == kernels[index];
    let after = kernels[index + 1..]
        .split(is_main)
        .next()
        .unwrap_or_default();
    // What lies between this launch and the last one, and what lay before that. A first launch has neither.
    let mut earlier = kernels[..index].rsplit(is_main);
    let (between, before) = match (earlier.next(), earlier.next()) {
        (Some(between), Some(before)) => (between, before),
        _ => (&[][..], &[][..]),
    };
    let recurring = text::common_start(between.iter(), after.iter());
    let finishing = after
        .iter()
        .take_while(|kernel| names::is_follower(kernel))
        .count();
    let leading = text::common_start(between[recurring..].iter().rev(), before.iter().rev());
    work[index - leading..=index + recurring.max(finishing)].to_vec()
}
