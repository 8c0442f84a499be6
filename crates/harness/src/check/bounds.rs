//! Noticing that a kernel wrote anywhere but in D.

use super::findings::place_of;
use super::terms::Terms;
use crate::Result;
use crate::device::Device;
use crate::element::Element;
use crate::inputs::Inputs;
use crate::operands::{Named, Operands};
use crate::pattern::{Matrix, Pattern};
use crate::protocol::Refusal;

const BAD_BOUND: &str = "Likely reason: a tile at an edge is stored whole, or an index is off.";

/// Looks at the gaps between the first set's operands, at their padding, and at the inputs themselves.
pub fn check(
    device: &dyn Device,
    operands: &Operands,
    inputs: &Inputs,
    terms: Terms,
) -> Result<()> {
    let named = operands.named();
    let guarded = operands.guarded();
    // From D backwards, so that a long overrun is reported where it began.
    let mut gap_end = guarded.end;
    let mut next: Option<&Named> = None;
    for operand in named.iter().rev() {
        check_padding(device, operand, terms)?;
        let end = operand.matrix.address + operand.matrix.span() as u64;
        if let Some(address) = first_written(device, end, gap_end)? {
            return Err(match next {
                Some(next) if gap_end - address < address - end => {
                    wrote_before(next, address, terms)
                }
                _ => wrote_past(terms.name(operand), address - end),
            });
        }
        gap_end = operand.matrix.address;
        next = Some(operand);
    }
    if let Some(address) = first_written(device, guarded.start, gap_end)? {
        return Err(wrote_before(&named[0], address, terms));
    }

    for (operand, pattern) in inputs.read_only(&operands.call(0)) {
        if let Some(offset) = device.first_change(&operand.matrix, pattern)? {
            let name = terms.name(&operand);
            let place = terms.place(&operand, place_of(&operand.matrix, offset));
            return Err(stray(format!(
                "changed its input: {name}, first at {place}. \
                 Likely reason: it uses an input as scratch space, or stores through the wrong pointer."
            )));
        }
    }
    Ok(())
}

/// The address of the first byte in this range that is no longer blank.
fn first_written(device: &dyn Device, start: u64, end: u64) -> Result<Option<u64>> {
    let bytes = Matrix::vector(start, end - start, Element::Int8);
    let offset = device.first_change(&bytes, &Pattern::blank(Element::Int8))?;
    Ok(offset.map(|offset| start + offset))
}

fn check_padding(device: &dyn Device, operand: &Named, terms: Terms) -> Result<()> {
    let (name, matrix) = (terms.name(operand), &operand.matrix);
    if matrix.leading == matrix.rows {
        return Ok(());
    }
    let padding = Matrix {
        address: matrix.address + matrix.column_bytes() as u64,
        rows: matrix.leading - matrix.rows,
        ..*matrix
    };
    let Some(offset) = device.first_change(&padding, &Pattern::blank(matrix.element))? else {
        return Ok(());
    };
    let place = terms.place(operand, place_of(matrix, matrix.rows + offset));
    let lines = if terms.exchanges_axes(operand) {
        "columns"
    } else {
        "rows"
    };
    Err(stray(format!(
        "wrote into the padding of {name}, first at {place}, though {name} has only {} {lines}. \
         Likely reason: it ignores the leading dimension, or stores a tile at an edge whole.",
        matrix.rows
    )))
}

fn wrote_past(name: &str, distance: u64) -> Refusal {
    stray(format!(
        "wrote past the end of {name}, first at byte {distance} after it. {BAD_BOUND}"
    ))
}

fn wrote_before(operand: &Named, address: u64, terms: Terms) -> Refusal {
    let (name, distance) = (terms.name(operand), operand.matrix.address - address);
    stray(format!(
        "wrote before the start of {name}, as much as {distance} bytes before it. {BAD_BOUND}"
    ))
}

/// There is no telling what else such a kernel has overwritten.
fn stray(what: String) -> Refusal {
    Refusal::incorrect(format!("the kernel {what}")).spoiling()
}
