//! What belongs in each place of a matrix, in little memory.

use crate::protocol::Place;
use model::number::Format;
use std::sync::{Arc, OnceLock};

/// How the index along one axis of a matrix leads into a table.
#[derive(Clone, Default)]
pub struct Axis {
    /// The kind of each index. If it is empty, each index is a kind of its own.
    pub kinds: Vec<u16>,
    /// The entries from one kind to the next.
    pub stride: u64,
}

/// An entry for each kind of row, of column and of matrix in a batch.
pub struct Table<T> {
    pub entries: Vec<T>,
    pub rows: Axis,
    pub columns: Axis,
    pub batch: Axis,
    /// The address of a GPU's copy, which the GPU keeps for as long as this refers to it.
    pub staged: OnceLock<Arc<u64>>,
}

/// An operand's contents. Its strides count the operand's units, and not these bytes.
pub type Pattern = Table<u8>;

impl Axis {
    pub fn direct(stride: u64) -> Self {
        Self {
            kinds: Vec::new(),
            stride,
        }
    }

    pub fn sorted(kinds: &[u16], stride: u64) -> Self {
        Self {
            kinds: kinds.to_vec(),
            stride,
        }
    }

    pub fn offset(&self, index: u64) -> usize {
        let kind = self
            .kinds
            .get(index as usize)
            .map_or(index, |&kind| kind.into());
        (kind * self.stride) as usize
    }
}

impl<T> Table<T> {
    pub fn new(entries: Vec<T>, [rows, columns, batch]: [Axis; 3]) -> Self {
        Self {
            entries,
            rows,
            columns,
            batch,
            staged: OnceLock::new(),
        }
    }

    pub fn offset(&self, place: Place) -> usize {
        self.rows.offset(place.row)
            + self.columns.offset(place.column)
            + self.batch.offset(place.batch)
    }
}

impl Pattern {
    /// With these values, in a format of 8 bits or more, as its entries.
    pub fn of(format: Format, values: &[f64], axes: [Axis; 3]) -> Self {
        let width = format.bits() as usize / 8;
        let bytes = |value: &f64| format.encode(*value).to_le_bytes().into_iter().take(width);
        Self::new(values.iter().flat_map(bytes).collect(), axes)
    }

    pub fn repeating(byte: u8) -> Self {
        Self::new(vec![byte; size_of::<u64>()], Default::default())
    }
}
