//! Tensile: its configs, its build, and the results of its client.

mod build;
mod config;
mod problem_type;
mod results;
mod selection;
mod sizes;

pub use build::{Build, Builder};
pub use config::{Config, Group};
pub use problem_type::Flavour;
pub use results::{NOTABLE_LINES, Results};
pub use selection::Selection;

use crate::error::Mistake;

/// Why a config cannot be read.
#[derive(Debug, Clone)]
pub struct Objection {
    pub mistake: Mistake,
    /// False where some version of Tensile may know better, and so should be left to decide.
    pub certain: bool,
}

impl Objection {
    fn doubt(mistake: Mistake) -> Self {
        Self {
            mistake,
            certain: false,
        }
    }
}

impl From<Mistake> for Objection {
    fn from(mistake: Mistake) -> Self {
        Self {
            mistake,
            certain: true,
        }
    }
}
