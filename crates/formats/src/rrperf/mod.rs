//! rrperf's dialects, result files and suites.

mod checkout;
mod dialect;
mod modernise;
mod request;
mod result;
mod scaling;

pub use checkout::{Checkout, Listed, build_dir, default_suite};
pub use dialect::{Dialect, field_names, spell};
pub use request::{CLIENT, Request, TENSILE_CLIENT, canonical, is_setting, is_wildcard};
pub use result::{Document, read_results};
pub use scaling::{SCALE_MODES, fields_for_extras, scaling};
