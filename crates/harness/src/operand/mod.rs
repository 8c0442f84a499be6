//! A problem's operands in a device's memory.

mod call;
mod limits;
mod matrix;
mod table;

pub use call::{Arrangement, Call, Multiplicand, Needs, Output};
pub use limits::refuse_the_impossible;
pub use matrix::{Matrix, blank_byte, load};
pub use table::{Axis, Pattern, Table};
