//! The two sides of a comparison.

use std::ops::{Index, IndexMut};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Baseline,
    Candidate,
}

/// One thing of each side.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sides<T> {
    pub baseline: T,
    pub candidate: T,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Baseline, Self::Candidate];

    /// Also the name of its directory in an `ab` run.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Candidate => "candidate",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Baseline => Self::Candidate,
            Self::Candidate => Self::Baseline,
        }
    }
}

impl<T> Sides<T> {
    pub fn new(baseline: T, candidate: T) -> Self {
        Self {
            baseline,
            candidate,
        }
    }

    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self::new(make(Side::Baseline), make(Side::Candidate))
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides::new(&self.baseline, &self.candidate)
    }

    pub fn as_mut(&mut self) -> Sides<&mut T> {
        Sides::new(&mut self.baseline, &mut self.candidate)
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides::new(change(self.baseline), change(self.candidate))
    }

    pub fn map_starting_with<U>(self, first: Side, mut change: impl FnMut(T) -> U) -> Sides<U> {
        if first == Side::Baseline {
            return self.map(change);
        }
        let candidate = change(self.candidate);
        Sides::new(change(self.baseline), candidate)
    }

    /// Stops at the baseline's error.
    pub fn try_map<U, E>(self, mut change: impl FnMut(T) -> Result<U, E>) -> Result<Sides<U>, E> {
        Ok(Sides::new(change(self.baseline)?, change(self.candidate)?))
    }

    pub fn zip<U>(self, other: Sides<U>) -> Sides<(T, U)> {
        Sides::new(
            (self.baseline, other.baseline),
            (self.candidate, other.candidate),
        )
    }
}

impl<T> Sides<Option<T>> {
    /// Absent unless each side has one.
    pub fn both(self) -> Option<Sides<T>> {
        Some(Sides::new(self.baseline?, self.candidate?))
    }
}

impl<T> Sides<Vec<T>> {
    pub fn as_slices(&self) -> Sides<&[T]> {
        self.as_ref().map(Vec::as_slice)
    }
}

impl<T> From<[T; 2]> for Sides<T> {
    fn from([baseline, candidate]: [T; 2]) -> Self {
        Self::new(baseline, candidate)
    }
}

impl<T> IntoIterator for Sides<T> {
    type Item = T;
    type IntoIter = std::array::IntoIter<T, 2>;

    fn into_iter(self) -> Self::IntoIter {
        [self.baseline, self.candidate].into_iter()
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Baseline => &self.baseline,
            Side::Candidate => &self.candidate,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Baseline => &mut self.baseline,
            Side::Candidate => &mut self.candidate,
        }
    }
}
