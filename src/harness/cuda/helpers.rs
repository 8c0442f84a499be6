//! Launching the kernels of `helpers.cu`.

use super::Allocation;
use crate::harness::Result;
use crate::harness::check::{Cell, Expected, Findings};
use crate::harness::pattern::{Matrix, Pattern};
use cudarc::driver::result::{self, module};
use cudarc::driver::sys::{CUfunction, CUstream};
use std::ffi::{CStr, c_void};
use std::time::Duration;

const PTX: &str = concat!(include_str!("helpers.ptx"), "\0");
const THREADS: u32 = 256;
/// Enough blocks to fill each multiprocessor.
const BLOCKS_PER_UNIT: u32 = 8;
/// Holds a table of sums or of cells, after `TABLE_OFFSET` bytes for a kernel's result.
const SCRATCH_BYTES: usize = 1 << 20;
const TABLE_OFFSET: u64 = 256;

pub struct Helpers {
    stream: CUstream,
    /// The device's multiprocessors.
    units: u32,
    scratch: Allocation,
    fill: CUfunction,
    first_change: CUfunction,
    products: CUfunction,
    compare: CUfunction,
    evict: CUfunction,
    hold: CUfunction,
    stamp: CUfunction,
}

/// The list of pointers to its arguments that a launch takes.
macro_rules! arguments {
    ($($argument:expr),*) => {
        &mut [$(std::ptr::from_ref($argument).cast_mut().cast::<c_void>()),*]
    };
}

impl Helpers {
    pub fn load(stream: CUstream, units: u32) -> Result<Self> {
        // SAFETY: the text ends with a zero byte.
        let module = unsafe { module::load_data(PTX.as_ptr().cast()) }?;
        // SAFETY: the module is never unloaded.
        let function = |name: &CStr| unsafe { module::get_function(module, name.into()) };
        Ok(Self {
            stream,
            units,
            scratch: Allocation::new(SCRATCH_BYTES)?,
            fill: function(c"harness_fill")?,
            first_change: function(c"harness_first_change")?,
            products: function(c"harness_products")?,
            compare: function(c"harness_compare")?,
            evict: function(c"harness_evict")?,
            hold: function(c"harness_hold")?,
            stamp: function(c"harness_stamp")?,
        })
    }

    fn launch(
        &self,
        kernel: CUfunction,
        blocks: u32,
        threads: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (grid, block) = ((blocks, 1, 1), (threads, 1, 1));
        // SAFETY: each caller gives the arguments of its kernel in `helpers.cu`, whose types repeat ours.
        Ok(unsafe { result::launch_kernel(kernel, grid, block, 0, self.stream, arguments) }?)
    }

    fn launch_everywhere(&self, kernel: CUfunction, arguments: &mut [*mut c_void]) -> Result<()> {
        self.launch(kernel, self.units * BLOCKS_PER_UNIT, THREADS, arguments)
    }

    pub fn upload<T>(&self, address: u64, values: &[T]) -> Result<()> {
        // SAFETY: the range is ours, and the driver has copied ordinary host memory by the time it returns.
        Ok(unsafe { result::memcpy_htod_async(address, values, self.stream) }?)
    }

    /// Any bits must be a valid `T`.
    pub fn download<T>(&self, address: u64, values: &mut [T]) -> Result<()> {
        // SAFETY: the range is ours, and the copy is over before `values` is given back.
        unsafe {
            result::memcpy_dtoh_async(values, address, self.stream)?;
            Ok(result::stream::synchronize(self.stream)?)
        }
    }

    pub fn fill(&self, matrix: &Matrix, pattern: &Pattern) -> Result<()> {
        self.launch_everywhere(self.fill, arguments![matrix, pattern])
    }

    pub fn first_change(&self, matrix: &Matrix, pattern: &Pattern) -> Result<Option<u64>> {
        let result = self.scratch.address;
        let mut first = [u64::MAX];
        self.upload(result, &first)?;
        self.launch_everywhere(self.first_change, arguments![matrix, pattern, &result])?;
        self.download(result, &mut first)?;
        Ok(match first {
            [u64::MAX] => None,
            [offset] => Some(offset),
        })
    }

    pub fn products(&self, a: &Pattern, b: &Pattern, depth: u32) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; (a.outer.count() * b.outer.count() * a.batch.count()) as usize];
        let table = self.table_for::<f64>(sums.len());
        self.launch_everywhere(self.products, arguments![a, b, &depth, &table])?;
        self.download(table, &mut sums)?;
        Ok(sums)
    }

    pub fn compare(&self, d: &Matrix, expected: &Expected) -> Result<Findings> {
        let Expected {
            rows,
            columns,
            batch,
            cells,
        } = expected;
        let (result, table) = (self.scratch.address, self.table_for::<Cell>(cells.len()));
        let mut findings = [Findings::NONE];
        self.upload(result, &findings)?;
        self.upload(table, cells)?;
        self.launch_everywhere(
            self.compare,
            arguments![d, rows, columns, batch, &table, &result],
        )?;
        self.download(result, &mut findings)?;
        Ok(findings[0])
    }

    fn table_for<T>(&self, length: usize) -> u64 {
        assert!(TABLE_OFFSET as usize + length * size_of::<T>() <= SCRATCH_BYTES);
        self.scratch.address + TABLE_OFFSET
    }

    pub fn evict(&self, ballast: &Allocation) -> Result<()> {
        let length = ballast.bytes as u64 / 16;
        self.launch_everywhere(self.evict, arguments![&ballast.address, &length])
    }

    /// Blocks the stream until the number at `released` reaches `ticket`.
    pub fn hold(&self, released: u64, ticket: u64, limit: Duration) -> Result<()> {
        let limit_ns = limit.as_nanos() as u64;
        self.launch(self.hold, 1, 1, arguments![&released, &ticket, &limit_ns])
    }

    /// Writes the first multiprocessor's cycles, and then the nanoseconds, to this address.
    pub fn stamp(&self, address: u64) -> Result<()> {
        self.launch(self.stamp, self.units, 1, arguments![&address])
    }
}
