//! Filling and comparing in plain loops, for the CPU and for any GPU that has no helper kernels.

use super::check::{Expected, Findings};
use super::pattern::{Classes, Matrix, Pattern, blank_bits};
use super::protocol::Place;
use rayon::prelude::*;
use std::collections::HashMap;

/// Works out a pattern's stored columns. Where they fall into classes, each class is worked out only once.
struct Columns<'a> {
    matrix: &'a Matrix,
    pattern: &'a Pattern,
    row_classes: Classes,
    column_classes: Classes,
    class_of_row: Vec<u32>,
    /// By the classes of the batch and of the column.
    known: HashMap<(u32, u32), Vec<u8>>,
}

impl<'a> Columns<'a> {
    fn new(matrix: &'a Matrix, pattern: &'a Pattern) -> Self {
        let (row_classes, column_classes) = if pattern.is_transposed {
            (pattern.inner, pattern.outer)
        } else {
            (pattern.outer, pattern.inner)
        };
        let mut columns = Self {
            matrix,
            pattern,
            row_classes,
            column_classes,
            class_of_row: classes_of(row_classes, matrix.rows),
            known: HashMap::new(),
        };
        for batch in 0..pattern.batch.count() {
            for column in 0..column_classes.count() {
                let mut bytes = vec![0; matrix.column_bytes()];
                columns.work_out(batch, column, &mut bytes);
                columns.known.insert((batch, column), bytes);
            }
        }
        columns
    }

    /// `position` counts the columns of the whole batch.
    fn write(&self, position: usize, out: &mut [u8]) {
        let columns = self.matrix.columns as usize;
        let batch = self.pattern.batch.of((position / columns) as u32);
        let column = self.column_classes.of((position % columns) as u32);
        match self.known.get(&(batch, column)) {
            Some(bytes) => out.copy_from_slice(bytes),
            None => self.work_out(batch, column, out),
        }
    }

    fn work_out(&self, batch: u32, column: u32, out: &mut [u8]) {
        let bits = |row| {
            if self.pattern.is_transposed {
                self.pattern.bits(batch, column, row)
            } else {
                self.pattern.bits(batch, row, column)
            }
        };
        if self.row_classes.count() == 0 {
            return self.store(out, bits);
        }
        let by_class: Vec<u64> = (0..self.row_classes.count()).map(bits).collect();
        let by_class = by_class.as_slice();
        self.store(out, |class| by_class[class as usize]);
    }

    /// Stores in each row the bits of its class.
    fn store(&self, out: &mut [u8], bits: impl Fn(u32) -> u64) {
        let classes = &self.class_of_row;
        match self.pattern.element.bytes() {
            1 => store_as(out, classes, |class| bits(class) as u8),
            2 => store_as(out, classes, |class| bits(class) as u16),
            4 => store_as(out, classes, |class| bits(class) as u32),
            _ => store_as(out, classes, bits),
        }
    }
}

fn store_as<T: bytemuck::Pod>(out: &mut [u8], classes: &[u32], value: impl Fn(u32) -> T) {
    let out: &mut [T] = bytemuck::cast_slice_mut(out);
    // Indexed, because iterators make this several times slower in the unoptimised builds that tests use.
    let mut row = 0;
    while row < classes.len() {
        out[row] = value(classes[row]);
        row += 1;
    }
}

fn classes_of(classes: Classes, length: u64) -> Vec<u32> {
    (0..length as u32).map(|index| classes.of(index)).collect()
}

pub fn fill(bytes: &mut [u8], matrix: &Matrix, pattern: &Pattern) {
    let columns = Columns::new(matrix, pattern);
    bytes
        .par_chunks_mut(matrix.pitch())
        .enumerate()
        .for_each(|(position, column)| {
            columns.write(position, &mut column[..matrix.column_bytes()]);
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
        Some(((position * matrix.pitch() + byte) / matrix.element.bytes()) as u64)
    };
    bytes
        .par_chunks(matrix.pitch())
        .enumerate()
        .map_init(|| vec![0; matrix.column_bytes()], change)
        .flatten_iter()
        .min()
}

pub fn products(a: &Pattern, b: &Pattern, depth: u32) -> Vec<f64> {
    let mut sums = Vec::new();
    for batch in 0..a.batch.count() {
        let lines = |pattern: &Pattern| -> Vec<Vec<f64>> {
            let line = |outer| (0..depth).map(move |k| pattern.value(batch, outer, k));
            (0..pattern.outer.count())
                .map(|outer| line(outer).collect())
                .collect()
        };
        let rows = lines(a);
        for column in lines(b) {
            sums.extend(rows.iter().map(|row| dot(row, &column)));
        }
    }
    sums
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut sum = 0.0;
    // Indexed, for the sake of unoptimised builds.
    let mut k = 0;
    while k < left.len() {
        sum += left[k] * right[k];
        k += 1;
    }
    sum
}

pub fn compare(bytes: &[u8], d: &Matrix, expected: &Expected) -> Findings {
    let class_of_row = classes_of(expected.rows, d.rows);
    let blank = blank_bits(d.element);
    let mut all = Findings::NONE;
    // A right kernel mostly gives the columns of one class the same bits, which need judging only once.
    let mut right_columns: HashMap<usize, (&[u8], Findings)> = HashMap::new();
    for (position, column) in bytes.chunks(d.pitch()).enumerate() {
        let column = &column[..d.column_bytes()];
        let mut place = Place {
            row: 0,
            column: position as u64 % d.columns,
            batch: position as u64 / d.columns,
        };
        let first_cell = expected.first_cell(place);
        if let Some((known, findings)) = right_columns.get(&first_cell)
            && *known == column
        {
            all.merge(findings);
            continue;
        }
        let mut findings = Findings::NONE;
        for (element, class) in column.chunks(d.element.bytes()).zip(&class_of_row) {
            let bits = d.element.load(element);
            let cell = &expected.cells[first_cell + *class as usize];
            findings.note(d, place, cell, d.element.decode(bits), bits == blank);
            place.row += 1;
        }
        all.merge(&findings);
        if findings.wrong == 0 {
            right_columns.insert(first_cell, (column, findings));
        }
    }
    all
}
