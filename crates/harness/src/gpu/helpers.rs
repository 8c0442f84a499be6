//! Launching the kernels of `helpers.cu`.

use super::Allocation;
use super::driver::{Handle, driver};
use crate::Result;
use crate::check::{Cell, Expected, Findings};
use crate::pattern::{Matrix, Pattern};
use std::ffi::{CString, c_void};
use std::ptr;
use std::time::Duration;

const THREADS: u32 = 256;
/// Enough blocks to fill each multiprocessor.
const BLOCKS_PER_UNIT: u32 = 8;
/// Holds a table of sums or of cells, after `TABLE_OFFSET` bytes for a kernel's result.
const SCRATCH_BYTES: usize = 1 << 20;
const TABLE_OFFSET: u64 = 256;

pub struct Helpers {
    module: Handle,
    stream: Handle,
    /// The device's multiprocessors.
    units: u32,
    scratch: Allocation,
    fill: Handle,
    first_change: Handle,
    products: Handle,
    compare: Handle,
    evict: Handle,
    hold: Handle,
    stamp: Handle,
}

/// The list of pointers to its arguments that a launch takes.
macro_rules! arguments {
    ($($argument:expr),*) => {
        &mut [$(ptr::from_ref($argument).cast_mut().cast::<c_void>()),*]
    };
}

fn function_of(module: Handle, name: &str) -> Result<Handle> {
    let name = CString::new(name).expect("a kernel's name holds no NUL");
    let mut function = ptr::null_mut();
    // SAFETY: the module is never unloaded.
    unsafe { (driver().module_function)(&mut function, module, name.as_ptr()) }.check()?;
    Ok(function)
}

impl Helpers {
    pub fn load(code: &[u8], stream: Handle, units: u32) -> Result<Self> {
        let mut module = ptr::null_mut();
        // SAFETY: the code is a whole code object, or text that ends with a zero byte.
        unsafe { (driver().load_module)(&mut module, code.as_ptr().cast()) }.check()?;
        let function = |name| function_of(module, name);
        Ok(Self {
            module,
            stream,
            units,
            scratch: Allocation::new(SCRATCH_BYTES)?,
            fill: function("harness_fill")?,
            first_change: function("harness_first_change")?,
            products: function("harness_products")?,
            compare: function("harness_compare")?,
            evict: function("harness_evict")?,
            hold: function("harness_hold")?,
            stamp: function("harness_stamp")?,
        })
    }

    fn launch(
        &self,
        kernel: Handle,
        blocks: u32,
        threads: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (launch, stream) = (driver().launch, self.stream);
        let (arguments, extra) = (arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: each caller gives the arguments of its kernel in `helpers.cu`, whose types repeat ours.
        unsafe {
            launch(
                kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, extra,
            )
        }
        .check()
    }

    fn launch_everywhere(&self, kernel: Handle, arguments: &mut [*mut c_void]) -> Result<()> {
        self.launch(kernel, self.units * BLOCKS_PER_UNIT, THREADS, arguments)
    }

    pub fn upload<T>(&self, address: u64, values: &[T]) -> Result<()> {
        let (from, bytes) = (values.as_ptr().cast(), size_of_val(values));
        // SAFETY: the range is ours, and the driver has copied ordinary host memory by the time it returns.
        unsafe { (driver().upload)(address, from, bytes, self.stream) }.check()
    }

    /// Any bits must be a valid `T`.
    pub fn download<T>(&self, address: u64, values: &mut [T]) -> Result<()> {
        let (bytes, to) = (size_of_val(values), values.as_mut_ptr().cast());
        // SAFETY: the range is ours, and the copy is over before `values` is given back.
        unsafe {
            (driver().download)(to, address, bytes, self.stream).check()?;
            (driver().wait_for_stream)(self.stream).check()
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

    pub fn marker(&self, name: &str) -> Result<()> {
        self.launch(function_of(self.module, name)?, 1, 1, &mut [])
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
