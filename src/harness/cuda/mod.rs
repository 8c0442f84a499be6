//! An NVIDIA GPU as a device, and cuBLAS as the built-in kernel for it. All libraries are loaded at run time.

mod cublas;
mod cublas_lt;
mod helpers;
mod power;
mod stream;

pub use cublas::version as cublas_version;

use super::Result;
use super::check::{Expected, Findings};
use super::device::{Device, Queue, Work};
use super::pattern::{Matrix, Pattern};
use super::protocol::Refusal;
use cudarc::driver::sys::{CUdevice_attribute, CUresult};
use cudarc::driver::{self, CudaContext, DriverError, result};
use helpers::Helpers;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use stream::Stream;

/// Left to the kernel's own library, for its code and its workspace.
const HEADROOM: f64 = 256e6;
/// Memory is asked for in pieces of at least this size, which then serve many problems.
const LEAST_RESERVATION: usize = 1 << 30;
/// How many times the cache's size is read to empty it. Its replacement is not strictly by age.
const BALLAST_CACHES: usize = 3;

impl From<DriverError> for Refusal {
    /// Most of the driver's errors stay with the context, and fail all that follows.
    fn from(cause: DriverError) -> Self {
        let hint = match cause.0 {
            CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => {
                "; a kernel used a bad address, and compute-sanitizer can tell where"
            }
            _ => "",
        };
        Self::failed(format!("CUDA: {:?}{hint}", cause.0)).spoiling()
    }
}

/// Device memory, freed when dropped.
struct Allocation {
    address: u64,
    bytes: usize,
}

impl Allocation {
    fn new(bytes: usize) -> Result<Self> {
        // SAFETY: nothing reads the memory through a Rust type.
        let address = unsafe { result::malloc_sync(bytes) }?;
        Ok(Self { address, bytes })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it is freed once, and the driver first waits for the work that uses it.
        let _ = unsafe { result::free_sync(self.address) };
    }
}

/// The first GPU that the process can see. It must be used from the thread that opened it.
pub struct Gpu {
    /// Is kept from one problem to the next, because allocating takes longer than timing a small problem.
    operands: RefCell<Option<Allocation>>,
    /// Is read to push everything else out of the cache.
    ballast: OnceCell<Allocation>,
    cache_bytes: usize,
    stream: Stream,
    helpers: Rc<Helpers>,
    /// Last, since all the rest lives in it.
    context: Arc<CudaContext>,
}

pub fn open_with_cublas() -> Result<(Rc<Gpu>, cublas::Cublas)> {
    // Loading cuBLAS and starting the driver both take long, and neither needs the other.
    let (gpu, version) = std::thread::scope(|scope| {
        let loading = scope.spawn(cublas::version);
        (Gpu::open(), loading.join().expect("it does not panic"))
    });
    let (version, gpu) = (version?, Rc::new(gpu?));
    let kernel = cublas::Cublas::new(&gpu, version)?;
    Ok((gpu, kernel))
}

impl Gpu {
    pub fn open() -> Result<Self> {
        // SAFETY: this only tries to load the library. cudarc panics if it is used without it.
        if !unsafe { driver::sys::is_culib_present() } {
            return Err(Refusal::unavailable(
                "libcuda cannot be loaded; install NVIDIA's driver, or use --backend cpu",
            ));
        }
        Self::start().map_err(|cause| {
            Refusal::unavailable(format!("the GPU cannot be used: {cause}; check nvidia-smi"))
        })
    }

    fn start() -> Result<Self> {
        use CUdevice_attribute::*;
        let context = CudaContext::new(0)?;
        let units = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let handle = stream::create()?;
        let helpers = Rc::new(Helpers::load(handle, units as u32)?);
        Ok(Self {
            operands: RefCell::new(None),
            ballast: OnceCell::new(),
            cache_bytes: context.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
            stream: Stream::new(handle, helpers.clone())?,
            helpers,
            context,
        })
    }

    fn ballast(&self) -> Result<&Allocation> {
        if let Some(ballast) = self.ballast.get() {
            return Ok(ballast);
        }
        let ballast = Allocation::new(BALLAST_CACHES * self.cache_bytes)?;
        self.set(ballast.address, ballast.bytes, 0)?;
        Ok(self.ballast.get_or_init(|| ballast))
    }
}

impl Device for Gpu {
    fn memory_name(&self) -> &'static str {
        "GPU"
    }

    fn vacate(&self) -> Result<f64> {
        // Set aside now, since allocating in the middle of a measurement would wait for the device.
        self.ballast()?;
        let kept = self.operands.borrow().as_ref().map_or(0, |kept| kept.bytes);
        let (free, _) = result::mem_get_info()?;
        Ok((free + kept) as f64 - HEADROOM)
    }

    fn cache_bytes(&self) -> usize {
        self.cache_bytes
    }

    fn reserve(&self, bytes: usize) -> Result<u64> {
        let mut operands = self.operands.borrow_mut();
        if let Some(kept) = operands.as_ref()
            && kept.bytes >= bytes
        {
            return Ok(kept.address);
        }
        *operands = None;
        let (free, _) = result::mem_get_info()?;
        let generous = bytes.max(LEAST_RESERVATION.min(free / 8));
        Ok(operands.insert(Allocation::new(generous)?).address)
    }

    fn write(&self, address: u64, bytes: usize, change: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        let mut copy = vec![0; bytes];
        self.helpers.download(address, &mut copy)?;
        change(&mut copy);
        self.helpers.upload(address, &copy)
    }

    fn read(&self, address: u64, bytes: usize, look: &mut dyn FnMut(&[u8])) -> Result<()> {
        let mut copy = vec![0; bytes];
        self.helpers.download(address, &mut copy)?;
        look(&copy);
        Ok(())
    }

    fn set(&self, address: u64, bytes: usize, value: u8) -> Result<()> {
        // SAFETY: the harness names only memory that it has reserved.
        Ok(unsafe { result::memset_d8_async(address, value, bytes, self.stream.handle()) }?)
    }

    fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the harness names only memory that it has reserved.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes, self.stream.handle()) }?)
    }

    fn evict(&self) -> Result<()> {
        self.helpers.evict(self.ballast()?)
    }

    fn settle(&self) -> Result<()> {
        Ok(self.context.synchronize()?)
    }

    fn queue(&self) -> Option<&dyn Queue> {
        Some(&self.stream)
    }

    fn fill(&self, matrix: &Matrix, pattern: &Pattern) -> Result<()> {
        self.helpers.fill(matrix, pattern)
    }

    fn first_change(&self, matrix: &Matrix, pattern: &Pattern) -> Result<Option<u64>> {
        self.helpers.first_change(matrix, pattern)
    }

    fn products(&self, a: &Pattern, b: &Pattern, depth: u32) -> Result<Vec<f64>> {
        self.helpers.products(a, b, depth)
    }

    fn compare(&self, d: &Matrix, expected: &Expected) -> Result<Findings> {
        self.helpers.compare(d, expected)
    }

    fn power_during(&self, work: Work) -> Result<Option<f64>> {
        power::during(&self.context, work)
    }

    fn marked(&self, work: Work) -> Result<()> {
        self.settle()?;
        let _marks = driver::Profiler::new()?;
        work()?;
        self.settle()
    }
}
