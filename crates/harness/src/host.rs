//! Filling and comparing in the host's memory. `gpu/helpers.cu` does the same in a GPU's.

use super::findings::{Expected, Findings};
use super::operand::{Matrix, Pattern, blank_byte, load};
use super::protocol::Place;
use rayon::prelude::*;
use std::collections::HashMap;

/// Less than this is not worth waking a thread for.
const BYTES_A_TASK: usize = 1 << 16;

/// The first element of the column at this position, which counts the columns of the whole batch.
fn top_of(matrix: &Matrix, position: usize) -> Place {
    matrix.place_of(position as u64 * matrix.leading)
}

/// Works out a pattern's stored columns.
struct Columns<'a> {
    matrix: &'a Matrix,
    pattern: &'a Pattern,
    /// Each row's offset in the pattern, unless a column is one stretch of it or one repeated byte.
    offsets: Vec<usize>,
}

impl<'a> Columns<'a> {
    fn new(matrix: &'a Matrix, pattern: &'a Pattern) -> Self {
        let rows = &pattern.rows;
        let is_one_byte = || {
            pattern
                .entries
                .iter()
                .all(|&byte| byte == pattern.entries[0])
        };
        let is_simple =
            rows.kinds.is_empty() && (rows.stride == 1 || rows.stride == 0 && is_one_byte());
        let scattered = if is_simple { 0 } else { matrix.rows };
        Self {
            matrix,
            pattern,
            offsets: (0..scattered).map(|row| rows.offset(row)).collect(),
        }
    }

    fn write(&self, position: usize, out: &mut [u8]) {
        let (pattern, width) = (self.pattern, self.matrix.width());
        let Place { column, batch, .. } = top_of(self.matrix, position);
        let entries = &pattern.entries
            [(pattern.columns.offset(column) + pattern.batch.offset(batch)) * width..];
        match width {
            _ if self.offsets.is_empty() && pattern.rows.stride == 0 => out.fill(entries[0]),
            _ if self.offsets.is_empty() => out.copy_from_slice(&entries[..out.len()]),
            1 => gather::<1>(entries, &self.offsets, out),
            2 => gather::<2>(entries, &self.offsets, out),
            4 => gather::<4>(entries, &self.offsets, out),
            _ => gather::<8>(entries, &self.offsets, out),
        }
    }
}

fn gather<const WIDTH: usize>(entries: &[u8], offsets: &[usize], out: &mut [u8]) {
    let (entries, out) = (
        entries.as_chunks::<WIDTH>().0,
        out.as_chunks_mut::<WIDTH>().0,
    );
    // Indexed, because iterators make this several times slower in the unoptimised builds that tests use.
    let mut row = 0;
    while row < offsets.len() {
        out[row] = entries[offsets[row]];
        row += 1;
    }
}

pub fn fill(bytes: &mut [u8], matrix: &Matrix, pattern: &Pattern) {
    let columns = Columns::new(matrix, pattern);
    bytes
        .par_chunks_mut(matrix.pitch())
        .enumerate()
        .with_min_len(BYTES_A_TASK.div_ceil(matrix.pitch()))
        .for_each(|(position, column)| {
            columns.write(position, &mut column[..matrix.column_bytes()])
        });
}

pub fn first_change(bytes: &[u8], matrix: &Matrix, pattern: &Pattern) -> Option<u64> {
    let columns = Columns::new(matrix, pattern);
    let change = |original: &mut Vec<u8>, (position, column): (usize, &[u8])| {
        columns.write(position, original);
        if column.starts_with(original) {
            return None;
        }
        let byte = column
            .iter()
            .zip(original)
            .position(|(now, was)| now != was)?;
        Some(((position * matrix.pitch() + byte) / matrix.width()) as u64)
    };
    bytes
        .par_chunks(matrix.pitch())
        .enumerate()
        .with_min_len(BYTES_A_TASK.div_ceil(matrix.pitch()))
        .map_init(|| vec![0; matrix.column_bytes()], change)
        .flatten_iter()
        .min()
}

pub fn compare(bytes: &[u8], d: &Matrix, expected: &Expected) -> Findings {
    let row_offsets: Vec<usize> = (0..d.rows).map(|row| expected.rows.offset(row)).collect();
    let blank = vec![blank_byte(d.format); d.width()];
    let mut all = Findings::NONE;
    // A right kernel mostly gives the columns of one kind the same bits, which need judging only once.
    let mut right_columns: HashMap<usize, (&[u8], Findings)> = HashMap::new();
    for (position, column) in bytes.chunks(d.pitch()).enumerate() {
        let column = &column[..d.column_bytes()];
        let mut place = top_of(d, position);
        let first_cell = expected.columns.offset(place.column) + expected.batch.offset(place.batch);
        if let Some((known, findings)) = right_columns.get(&first_cell)
            && *known == column
        {
            all.merge(findings);
            continue;
        }
        let mut findings = Findings::NONE;
        for (element, offset) in column.chunks(blank.len()).zip(&row_offsets) {
            let cell = &expected.entries[first_cell + offset];
            findings.note(
                d,
                place,
                cell,
                d.format.decode(load(element)),
                element == blank,
            );
            place.row += 1;
        }
        all.merge(&findings);
        if findings.wrong == 0 {
            right_columns.insert(first_cell, (column, findings));
        }
    }
    all
}

/// Leaves the padding between columns alone.
pub fn blank(bytes: &mut [u8], matrix: &Matrix) {
    if matrix.leading == matrix.rows {
        return bytes.fill(blank_byte(matrix.format));
    }
    for column in bytes.chunks_mut(matrix.pitch()) {
        column[..matrix.column_bytes()].fill(blank_byte(matrix.format));
    }
}

/// The memory of an operand on the CPU.
///
/// # Safety
/// It must stay reserved meanwhile, and nothing else may refer to it.
pub unsafe fn memory_of<'a>(matrix: &Matrix) -> &'a mut [u8] {
    let start = std::ptr::with_exposed_provenance_mut(matrix.address as usize);
    // SAFETY: the caller promises it.
    unsafe { std::slice::from_raw_parts_mut(start, matrix.span()) }
}
