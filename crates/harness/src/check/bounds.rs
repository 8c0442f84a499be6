//! Noticing that a kernel wrote anywhere but in D.

use super::question::Question;
use super::terms::Terms;
use crate::Result;
use crate::device::Device;
use crate::kernel::View;
use crate::operand::{Call, Matrix, Pattern, blank_byte};
use crate::sets::Slot;
use model::number::Format;
use model::problem::Role;
use std::ops::Range;

const BAD_BOUND: &str = "Likely reason: a tile at an edge is stored whole, or an index is off.";

/// What lies around an operand, and in its padding. Around an input it is NaN. Around D it is not, since a stray store
/// has often been computed from what lies past an input, and a NaN that is passed on keeps its bits.
pub fn guard_byte(role: Role, format: Format) -> u8 {
    if role == Role::D {
        0x5b
    } else {
        blank_byte(format)
    }
}

/// What the kernel did to the blank memory around the operands, or to their padding.
pub fn stray_write(
    device: &dyn Device,
    slots: &[Slot],
    call: &Call,
    view: View,
) -> Result<Option<String>> {
    let terms = |slot: &Slot| Terms {
        view,
        call,
        part: slot.part,
    };
    let wrote_before = |slot: &Slot, address: u64| {
        let (name, distance) = (
            terms(slot).name(slot.role),
            terms(slot).matrix(slot.role).address - address,
        );
        format!(
            "wrote before the start of {name}, as much as {distance} bytes before it. {BAD_BOUND}"
        )
    };
    let mut before = None;
    // From D backwards, so that a long overrun is reported where it began.
    for (position, slot) in slots.iter().enumerate().rev() {
        let matrix = terms(slot).matrix(slot.role);
        if let Some(words) = written_padding(device, terms(slot), slot.role)? {
            return Ok(Some(words));
        }
        let (end, guard) = (
            matrix.address + matrix.span() as u64,
            guard_byte(slot.role, matrix.format),
        );
        if let Some(address) = first_written(device, end..slot.addresses.end, guard)? {
            let (name, distance) = (terms(slot).name(slot.role), address - end);
            return Ok(Some(match slots.get(position + 1) {
                Some(next) if before.is_some() && distance > 0 => wrote_before(next, address),
                _ => format!(
                    "wrote past the end of {name}, first at byte {distance} after it. {BAD_BOUND}"
                ),
            }));
        }
        if before.is_some() {
            break;
        }
        let address = first_written(device, slot.addresses.start..matrix.address, guard)?;
        before = address.map(|address| wrote_before(slot, address));
    }
    Ok(before)
}

/// What the kernel did to its inputs.
pub fn changed_input(
    device: &dyn Device,
    questions: &[Question],
    call: &Call,
    view: View,
) -> Result<Option<String>> {
    for (part, question) in questions.iter().enumerate() {
        let terms = Terms { view, call, part };
        for (role, pattern) in &question.inputs {
            let matrix = terms.matrix(*role);
            if *role == Role::C && call.is_in_place() {
                continue;
            }
            if let Some(offset) = device.first_change(&matrix, pattern)? {
                let (name, place) = (
                    terms.name(*role),
                    terms.place(*role, matrix.place_of(offset)),
                );
                return Ok(Some(format!(
                    "changed its input: {name}, first at {place}. \
                     Likely reason: it uses an input as scratch space, or stores through the wrong pointer."
                )));
            }
        }
    }
    Ok(None)
}

/// The address of the first byte in this range that is no longer `guard`.
fn first_written(device: &dyn Device, addresses: Range<u64>, guard: u8) -> Result<Option<u64>> {
    let bytes = Matrix::vector(
        addresses.start,
        addresses.end - addresses.start,
        Format::Uint8,
    );
    let offset = device.first_change(&bytes, &Pattern::repeating(guard))?;
    Ok(offset.map(|offset| addresses.start + offset))
}

fn written_padding(device: &dyn Device, terms: Terms, role: Role) -> Result<Option<String>> {
    let (name, matrix) = (terms.name(role), terms.matrix(role));
    if matrix.leading == matrix.rows {
        return Ok(None);
    }
    let padding = matrix.rows_in(matrix.rows..matrix.leading);
    let Some(offset) = device.first_change(
        &padding,
        &Pattern::repeating(guard_byte(role, matrix.format)),
    )?
    else {
        return Ok(None);
    };
    let place = terms.place(role, matrix.place_of(matrix.rows + offset));
    let lines = if terms.exchanges_axes(role) {
        "columns"
    } else {
        "rows"
    };
    Ok(Some(format!(
        "wrote into the padding of {name}, first at {place}, though {name} has only {} {lines}. \
         Likely reason: it ignores the leading dimension, or stores a tile at an edge whole.",
        matrix.rows
    )))
}
