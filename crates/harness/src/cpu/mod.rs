//! The CPU as a device, and the built-in kernel for it.

#[cfg(target_arch = "x86_64")]
mod blocked;
mod buffer;
mod convert;
mod kernel;
mod memory;

pub use kernel::Builtin;

use super::Result;
use super::device::{Device, Queue};
use super::protocol::Refusal;
use buffer::Buffer;
use rayon::prelude::*;
use std::cell::{OnceCell, RefCell};
use std::time::Duration;

const CACHE_LINE: usize = 64;
/// There is no asking whether a kernel's own threads have finished, so they are given this long.
const SETTLING: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cpu {
    operands: RefCell<Option<Buffer<u8>>>,
    /// Is read to push everything else out of the cache.
    ballast: OnceCell<Buffer<u8>>,
}

impl Cpu {
    /// Runs `action` on the reserved bytes, with the offset in them of `address`.
    fn with_memory(&self, address: u64, action: impl FnOnce(&mut [u8], usize)) -> Result<()> {
        let mut operands = self.operands.borrow_mut();
        let memory = operands.as_mut().expect("memory is reserved before use");
        let offset = address as usize - memory.as_ptr().addr();
        action(memory, offset);
        Ok(())
    }
}

impl Device for Cpu {
    fn memory_name(&self) -> &'static str {
        "host"
    }

    fn vacate(&self) -> Result<f64> {
        self.operands.take();
        Ok(memory::free_bytes())
    }

    fn cache_bytes(&self) -> usize {
        memory::cache_bytes()
    }

    fn reserve(&self, bytes: usize) -> Result<u64> {
        let mut operands = self.operands.borrow_mut();
        let memory = Buffer::try_zeroed(bytes).map_err(|cause| {
            Refusal::unsupported(format!("too large: host memory was refused: {cause}"))
        })?;
        Ok(operands.insert(memory).as_mut_ptr().expose_provenance() as u64)
    }

    fn write(&self, address: u64, bytes: usize, change: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        self.with_memory(address, |memory, start| {
            change(&mut memory[start..][..bytes])
        })
    }

    fn read(&self, address: u64, bytes: usize, look: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.with_memory(address, |memory, start| look(&memory[start..][..bytes]))
    }

    fn set(&self, address: u64, bytes: usize, value: u8) -> Result<()> {
        self.write(address, bytes, &mut |memory| memory.fill(value))
    }

    fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        self.with_memory(from, |memory, start| {
            let destination = to as usize - memory.as_ptr().addr();
            memory.copy_within(start..start + bytes, destination);
        })
    }

    fn evict(&self) -> Result<()> {
        let ballast = self.ballast.get_or_init(|| {
            let mut ballast = Buffer::zeroed(2 * self.cache_bytes());
            // Pages that were never written would all be one page.
            ballast.fill(1);
            ballast
        });
        // Each core has caches of its own, and there may be several last-level ones.
        (0..rayon::current_num_threads())
            .into_par_iter()
            .for_each(|_| {
                let lines = ballast.iter().step_by(CACHE_LINE);
                std::hint::black_box(lines.fold(0, |all, byte| all | byte));
            });
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        std::thread::sleep(SETTLING);
        Ok(())
    }

    fn queue(&self) -> Option<&dyn Queue> {
        None
    }
}
