//! rrperf's dialects, result files and suites.

mod checkout;
mod dialect;
mod request;
mod result;

pub use checkout::{Checkout, Listed, build_dir, default_suite};
pub use dialect::{Dialect, field_names, spell};
pub use request::{Request, canonical, is_setting, is_wildcard};
pub use result::{Document, read_results};
