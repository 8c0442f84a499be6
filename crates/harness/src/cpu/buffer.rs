//! Memory for a matrix. Page-aligned, so that no vector straddles cache lines, and in huge pages where Linux allows.

use bytemuck::Pod;
use memmap2::{Advice, MmapMut};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

pub(super) struct Buffer<T>(MmapMut, PhantomData<T>);

impl<T: Pod> Buffer<T> {
    pub fn try_zeroed(length: usize) -> std::io::Result<Self> {
        let memory = MmapMut::map_anon(length * size_of::<T>())?;
        let _ = memory.advise(Advice::HugePage);
        Ok(Self(memory, PhantomData))
    }

    pub fn zeroed(length: usize) -> Self {
        Self::try_zeroed(length).expect("the problem was checked against free memory")
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
