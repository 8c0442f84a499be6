//! Tensile: its configs, its build, and the results of its client.

mod build;
mod builder;
mod compiled;
mod config;
mod copy;
mod directory_name;
mod ini;
mod installation;
mod keys;
mod names;
mod problem_type;
mod results;
mod script;
mod selection;
mod sizes;
mod sweep;
mod transcript;

pub use build::{Build, Ready};
pub use builder::{Builder, Request};
pub use compiled::add_compiled_figures;
pub use config::{Config, Group};
pub use installation::Installation;
pub use names::is_same_kernel;
pub use problem_type::Flavour;
pub use results::Results;
pub use script::Script;
pub use selection::Selection;
pub use sweep::{Launch, Placement};
pub use transcript::{NOTABLE_LINES, Transcript};

use model::error::Mistake;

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
