//! Where the copies of a problem's operands lie in the device's memory.
//!
//! One *set* holds every operand of a call, each in a slot with blank memory on both sides. The first set, which is
//! the one that is checked, lies last, so that a long blank stretch can follow its D.

use super::Result;
use super::device::Device;
use super::operand::{Call, Needs};
use super::protocol::Refusal;
use model::problem::Role;
use model::text;
use std::ops::Range;

/// The least blank memory on each side of an operand, its alignment, and how far a check moves it.
const GAP: usize = 4096;
/// The blank stretch after the checked D.
const TAIL: usize = 64 << 10;
/// Follows the tail, so that a kernel that writes far past D is reported, where it would otherwise crash.
const SLACK: usize = 16 << 20;
/// Of the members of a group, in all sets together. The host keeps a description of each.
const MOST_PARTS: usize = 1 << 14;

#[derive(Clone)]
pub struct Sets {
    /// With addresses counted from the start of a set.
    relative: Call,
    pub set_bytes: usize,
    workspace_bytes: usize,
    /// The address of the first set. The others lie below it.
    pub first: u64,
    /// How many sets there is room for.
    pub capacity: usize,
    /// Whether they are laid out as another kernel's may be, and hold nothing of this kernel's own.
    pub are_plain: bool,
}

/// The memory that belongs to one operand of the first set.
pub struct Slot {
    /// The number of its part of the call.
    pub part: usize,
    pub role: Role,
    pub addresses: Range<u64>,
}

fn slot_bytes(stored_bytes: f64) -> usize {
    (stored_bytes as usize).next_multiple_of(GAP) + 3 * GAP
}

impl Sets {
    /// Makes room for the number of sets that `wanted` gives for the bytes of one, or for fewer if memory is short.
    pub fn reserve(
        device: &dyn Device,
        call: &Call,
        needs: &Needs,
        wanted: impl FnOnce(usize) -> usize,
    ) -> Result<Self> {
        let free = device.vacate()?;
        let call = call.meeting(needs);
        let matrices = || call.parts().iter().flat_map(Call::stored);
        let needed: f64 = matrices().map(|(_, matrix)| matrix.stored_bytes()).sum();
        fits(
            needed + needs.workspace_bytes as f64,
            free,
            device.memory_name(),
        )?;
        let given = matrices().filter(|(role, _)| *role != Role::Prepared);
        let lengths = given.flat_map(|(_, matrix)| [matrix.leading, matrix.columns, matrix.batch]);
        if lengths
            .chain([call.k])
            .any(|length| length > i32::MAX as u64)
        {
            return Err(Refusal::unsupported("the harness takes sizes below 2^31"));
        }

        let set_bytes: usize = matrices()
            .map(|(_, matrix)| slot_bytes(matrix.stored_bytes()))
            .sum();
        let workspace_bytes = needs.workspace_bytes.next_multiple_of(GAP);
        let most = (free as usize / 2 / set_bytes).min(MOST_PARTS / call.parts().len());
        let capacity = wanted(set_bytes).min(most).max(1);
        let start = device.reserve(capacity * set_bytes + TAIL + SLACK + workspace_bytes)?;
        let first = start + ((capacity - 1) * set_bytes) as u64;
        let workspace = first + (set_bytes + TAIL + SLACK) as u64;
        if workspace_bytes > 0 && device.queue().is_some() {
            // The host's memory comes zeroed, and costs nothing until it is touched.
            device.set(workspace, workspace_bytes, 0)?;
        }
        let mut next = GAP;
        let relative = call.changed(|part| {
            part.stream = device.queue().map_or(0, |queue| queue.stream());
            part.workspace = workspace;
            for (role, matrix) in part.clone().stored() {
                part[role].address = next as u64;
                next += slot_bytes(matrix.stored_bytes());
            }
        });
        let are_plain = needs.prepared_bytes == 0 && needs.arranged.is_empty();
        Ok(Self {
            relative,
            set_bytes,
            workspace_bytes,
            first,
            capacity,
            are_plain,
        })
    }

    /// The same layout over `capacity` sets that lie elsewhere.
    pub fn lying_at(&self, first: u64, capacity: usize) -> Self {
        Self {
            first,
            capacity,
            ..self.clone()
        }
    }

    /// From the start of the first set to the end of the workspace.
    pub fn bytes_in_use(&self) -> usize {
        self.set_bytes + TAIL + SLACK + self.workspace_bytes
    }

    /// Copies the bytes in use, and returns the call on that copy.
    pub fn copy_first_to(&self, device: &dyn Device, address: u64) -> Result<Call> {
        device.copy(self.first, address, self.bytes_in_use())?;
        let call = self.lying_at(address, 1).call(0);
        Ok(call.changed(|part| part.workspace = part.workspace - self.first + address))
    }

    pub fn call(&self, set: usize) -> Call {
        self.placed(set, &[])
    }

    /// The first set's call, with these operands further on in their slots.
    pub fn call_moving(&self, moved: &[Role]) -> Call {
        self.placed(0, moved)
    }

    fn placed(&self, set: usize, moved: &[Role]) -> Call {
        self.relative.changed(|part| {
            part.set = set;
            for (role, _) in part.clone().stored() {
                part[role].address +=
                    self.start_of(set) + if moved.contains(&role) { GAP as u64 } else { 0 };
            }
        })
    }

    fn start_of(&self, set: usize) -> u64 {
        self.first - (set * self.set_bytes) as u64
    }

    /// Makes the first `sets` sets copies of the first, doubling their number with each copy.
    pub fn replicate(&self, device: &dyn Device, sets: usize) -> Result<()> {
        let mut done = 1;
        while done < sets {
            let more = done.min(sets - done);
            let from = self.start_of(more - 1);
            device.copy(from, self.start_of(done + more - 1), more * self.set_bytes)?;
            done += more;
        }
        Ok(())
    }

    /// In the order of their addresses. The last has the tail.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (part, call) in self.relative.parts().iter().enumerate() {
            for (role, matrix) in call.stored() {
                let start = self.first + matrix.address - GAP as u64;
                let addresses = start..start + slot_bytes(matrix.stored_bytes()) as u64;
                slots.push(Slot {
                    part,
                    role,
                    addresses,
                });
            }
        }
        slots.last_mut().expect("there is a D").addresses.end += TAIL as u64;
        slots
    }
}

/// Refuses a problem that would be killed for its size.
pub fn fits(needed: f64, free: f64, memory_name: &str) -> Result<()> {
    if needed <= free {
        return Ok(());
    }
    let size = |bytes: f64| text::scaled(bytes.max(0.0), &["B", "kB", "MB", "GB", "TB"]);
    Err(Refusal::unsupported(format!(
        "too large: it needs {} of {memory_name} memory and {} is free; use smaller sizes",
        size(needed),
        size(free)
    )))
}
