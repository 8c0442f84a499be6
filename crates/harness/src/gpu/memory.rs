//! A GPU's memory: our own, and that which another process shares.

use super::driver::{IpcHandle, LAZY_PEER_ACCESS, driver};
use crate::Result;
use crate::device::Aside;
use crate::protocol::SharedAddress;

/// The device's memory, in bytes.
#[derive(Default)]
pub struct Memory {
    pub free: usize,
    pub total: usize,
}

pub fn memory() -> Result<Memory> {
    let mut memory = Memory::default();
    // SAFETY: it writes only the two numbers.
    unsafe { (driver().memory_info)(&mut memory.free, &mut memory.total) }.check()?;
    Ok(memory)
}

/// Device memory, freed when dropped.
pub struct Allocation {
    pub address: u64,
    pub bytes: usize,
}

impl Allocation {
    pub fn new(bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: nothing reads the memory through a Rust type.
        unsafe { (driver().allocate)(&mut address, bytes) }.check()?;
        Ok(Self { address, bytes })
    }

    /// `None` where the driver lets no other process open it.
    pub fn share(&self, address: u64) -> Option<SharedAddress> {
        let mut handle = IpcHandle::default();
        // SAFETY: it writes only the handle.
        unsafe { (driver().share)(&mut handle, self.address) }
            .check()
            .ok()?;
        Some(SharedAddress {
            handle: handle.0,
            offset: address - self.address,
        })
    }
}

impl Aside for Allocation {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it is freed once, and the driver first waits for the work that uses it.
        let _ = unsafe { (driver().free)(self.address) };
    }
}

/// Another process's allocation, closed when dropped.
pub struct Borrowed {
    pub address: u64,
}

impl Borrowed {
    pub fn open(shared: &SharedAddress) -> Result<Self> {
        let mut address = 0;
        // SAFETY: it writes only the address.
        unsafe { (driver().open_shared)(&mut address, IpcHandle(shared.handle), LAZY_PEER_ACCESS) }
            .check()?;
        Ok(Self { address })
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        // SAFETY: it is closed once, and every turn that used it has been waited for.
        let _ = unsafe { (driver().close_shared)(self.address) };
    }
}
