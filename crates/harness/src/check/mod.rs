//! Holding every element of a kernel's answers against a reference. `docs/checking.md` says what is caught.

mod allowance;
mod bounds;
mod checker;
mod diagnosis;
mod elements;
mod exam;
mod factors;
#[cfg(test)]
mod faulty;
mod lines;
mod magnitudes;
mod question;
mod sums;
mod terms;
#[cfg(test)]
mod tests;
mod trial;
mod watch;
mod wrong;

pub use checker::Checker;
pub use watch::Watch;
