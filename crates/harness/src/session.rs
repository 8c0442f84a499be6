//! One kernel on one device, with at most one problem loaded.

use super::check::Checker;
use super::device::{Device, Repeatable};
use super::inputs::Inputs;
use super::kernel::{Bench, Call, Kernel};
use super::operands::Operands;
use super::platform::Platform;
use super::protocol::{
    Checked, Counted, KernelSource, Load, Loan, Open, PROTOCOL, Refusal, Reply, Request, Timed,
};
use super::timing::{self, Rest, Timer};
use super::{Result, open};
use model::error::Error;
use model::problem::{DataType, Problem};
use model::timing::Mode;
use std::path::Path;
use std::rc::Rc;

pub struct Harness {
    // Fields are dropped in this order: graphs before the kernel's library, and that before the device.
    loaded: Option<Loaded>,
    kernel: Box<dyn Kernel>,
    device: Rc<dyn Device>,
    rest: Rest,
}

struct Loaded {
    load: Load,
    operands: Operands,
    checker: Checker,
    /// Made when the problem is first timed.
    timer: Option<Timer>,
    /// A check overwrites the first set of operands with its own inputs.
    holds_timing_inputs: bool,
    /// Another kernel may have written anywhere in the operands.
    was_lent: bool,
}

impl Harness {
    pub fn open(opening: &Open) -> Result<Self> {
        if opening.protocol != PROTOCOL {
            return Err(Refusal::unavailable(format!(
                "the worker speaks protocol {PROTOCOL}, not {}; gemmprof was replaced while it ran, so start it again",
                opening.protocol
            )));
        }
        let (device, kernel) = open::device_and_kernel(opening.platform, &opening.kernel)?;
        let mut harness = Self::new(device, kernel)?;
        if opening.kernel == KernelSource::Builtin && opening.platform != Platform::Cpu {
            harness.wake_library();
        }
        Ok(harness)
    }

    /// After a refusal that is `spoiled`, ask nothing more.
    pub fn answer(&mut self, request: Request) -> Result<Reply> {
        self.obey(request).map_err(|refusal| Refusal {
            spoiled: refusal.spoiled || self.has_lost_device(),
            ..refusal
        })
    }

    fn obey(&mut self, request: Request) -> Result<Reply> {
        Ok(match request {
            Request::Open(_) => return Err(Refusal::failed("the worker is already open")),
            Request::Load(load) => self.load(*load).map(|()| Reply::Loaded)?,
            Request::Check => Reply::Checked(self.check()?),
            Request::Time => Reply::Timed(self.time()?),
            Request::Turn => Reply::Timed(self.turn()?),
            Request::Lend => Reply::Lent {
                loan: self.lend()?.map(Box::new),
            },
            Request::Borrow(loan) => self.borrow(&loan).map(|()| Reply::Loaded)?,
            Request::Mark => Reply::Marked {
                kernels: self.mark()?,
            },
            Request::Count { metrics } => Reply::Counted(self.count(&metrics)?),
            Request::Files => Reply::Files {
                paths: self.kernel.files()?,
            },
            Request::SaveInputs { dir } => self.save_inputs(&dir).map(|()| Reply::Loaded)?,
        })
    }

    pub(super) fn new(device: Rc<dyn Device>, kernel: Box<dyn Kernel>) -> Result<Self> {
        Ok(Self {
            loaded: None,
            kernel,
            rest: Rest::new(&*device)?,
            device,
        })
    }

    /// cuBLAS's first call takes a seventh of a second. Made now, it overlaps with the starts of other workers.
    fn wake_library(&mut self) {
        let small = Problem {
            type_a: DataType::Half,
            type_b: DataType::Half,
            type_c: DataType::Half,
            type_d: DataType::Half,
            ..Problem::new(128, 128, 128)
        };
        // If it fails, so will the real problem, which then says why.
        let _ = self.load(Load::new(small, 0, Mode::Warm));
        self.loaded = None;
    }

    pub(super) fn library(&self) -> String {
        self.kernel.library()
    }

    /// A kernel may report, as an error of its own, one that has left the GPU unusable.
    fn has_lost_device(&self) -> bool {
        self.device.queue().is_some() && self.device.settle().is_err()
    }

    pub(super) fn load(&mut self, load: Load) -> Result<()> {
        self.loaded = None;
        if load.launches == Some(0) || load.tolerance.is_some_and(|factor| factor < 1.0) {
            return Err(Refusal::unsupported(
                "the count of launches and the tolerance must each be at least 1",
            ));
        }
        if load.mode == Mode::Queued {
            return Err(Refusal::unsupported("only stored runs are `queued`"));
        }
        let mut bench = Bench {
            device: &*self.device,
            kernel: &mut *self.kernel,
        };
        // The kernel may ask how much memory is free.
        bench.device.vacate()?;
        let output = bench.kernel.prepare(&load)?;
        let sets = |set_bytes| timing::most_sets(&load, bench.device, set_bytes);
        let operands = Operands::reserve(bench.device, &load.problem, output, sets)?;
        let checker = Checker::new(&mut bench, &load, operands.call(0))?;
        self.loaded = Some(Loaded {
            load,
            operands,
            checker,
            timer: None,
            holds_timing_inputs: false,
            was_lent: false,
        });
        Ok(())
    }

    pub(super) fn check(&mut self) -> Result<Checked> {
        let (mut bench, loaded, _) = self.parts()?;
        loaded.holds_timing_inputs = false;
        if std::mem::take(&mut loaded.was_lent) {
            loaded.operands.blank(bench.device)?;
        }
        loaded.checker.check(&mut bench, &loaded.operands)
    }

    /// One sample.
    pub(super) fn time(&mut self) -> Result<Timed> {
        let (mut bench, loaded, rest) = self.parts()?;
        loaded.timer(&mut bench)?.sample(&mut bench, rest)
    }

    /// One short reading.
    fn turn(&mut self) -> Result<Timed> {
        let (mut bench, loaded, _) = self.parts()?;
        loaded.timer(&mut bench)?.turn(&mut bench)
    }

    /// The operands that are timed, for another worker to time its kernel on.
    fn lend(&mut self) -> Result<Option<Loan>> {
        let (mut bench, loaded, _) = self.parts()?;
        let Some(memory) = bench.device.share(loaded.operands.first) else {
            return Ok(None);
        };
        let calls_a_round = loaded.timer(&mut bench)?.calls_a_round();
        bench.device.settle()?;
        loaded.was_lent = true;
        Ok(Some(Loan {
            load: loaded.load.clone(),
            memory,
            set_bytes: loaded.operands.set_bytes,
            sets: loaded.operands.capacity,
            calls_a_round,
        }))
    }

    /// Times on another worker's operands from now on, if they are like its own. Checks still use its own.
    fn borrow(&mut self, loan: &Loan) -> Result<()> {
        let (mut bench, loaded, _) = self.parts()?;
        // Sets of one problem differ in size if only one of the kernels keeps C apart from D.
        let is_alike = loan.load == loaded.load && loan.set_bytes == loaded.operands.set_bytes;
        if is_alike && let Some(first) = bench.device.borrow(&loan.memory) {
            let operands = loaded.operands.moved_to(first, loan.sets);
            let timer = Timer::new(
                &mut bench,
                &loaded.load,
                &operands,
                Some(loan.calls_a_round),
            )?;
            bench.device.settle()?;
            loaded.timer = Some(timer);
        }
        Ok(())
    }

    /// Makes one call between a profiler's marks, and returns how many kernels it launches, if that is known.
    fn mark(&mut self) -> Result<Option<usize>> {
        let mut profiled = self.profiled()?;
        let device = profiled.bench.device;
        let graph = match device.queue() {
            Some(queue) => profiled.bench.kernel.capture(queue, &[profiled.call])?,
            None => None,
        };
        profiled.prepare()?;
        device.marked(&mut || profiled.launch())?;
        Ok(graph.map(|graph| graph.kernels()))
    }

    fn count(&mut self, metrics: &[String]) -> Result<Counted> {
        let mut profiled = self.profiled()?;
        let device = profiled.bench.device;
        device.count(metrics, &mut profiled)
    }

    fn save_inputs(&mut self, dir: &Path) -> Result<()> {
        let Profiled { bench, call, .. } = self.profiled()?;
        for (name, matrix) in [("A.bin", call.a), ("B.bin", call.b), ("C.bin", call.c)] {
            let (path, mut written) = (dir.join(name), Ok(()));
            let mut write = |bytes: &[u8]| written = std::fs::write(&path, bytes);
            bench
                .device
                .read(matrix.address, matrix.span(), &mut write)?;
            written.map_err(|cause| {
                Refusal::unavailable(Error::cannot_write(&path, cause).to_string())
            })?;
        }
        Ok(())
    }

    fn profiled(&mut self) -> Result<Profiled<'_>> {
        let (bench, loaded, _) = self.parts()?;
        loaded.write_timing_inputs(bench.device)?;
        Ok(Profiled {
            bench,
            call: loaded.operands.call(0),
            mode: loaded.load.mode,
        })
    }

    fn parts(&mut self) -> Result<(Bench<'_>, &mut Loaded, &mut Rest)> {
        let Some(loaded) = &mut self.loaded else {
            return Err(Refusal::failed("no problem is loaded"));
        };
        let bench = Bench {
            device: &*self.device,
            kernel: &mut *self.kernel,
        };
        Ok((bench, loaded, &mut self.rest))
    }
}

impl Loaded {
    fn write_timing_inputs(&mut self, device: &dyn Device) -> Result<()> {
        if !self.holds_timing_inputs {
            let call = self.operands.call(0);
            Inputs::uniform(&call, self.load.seed).write(device, &call)?;
            self.holds_timing_inputs = true;
        }
        Ok(())
    }

    fn timer(&mut self, bench: &mut Bench) -> Result<&mut Timer> {
        self.write_timing_inputs(bench.device)?;
        let timer = match self.timer.take() {
            Some(timer) => timer,
            None => Timer::new(bench, &self.load, &self.operands, None)?,
        };
        Ok(self.timer.insert(timer))
    }
}

/// The call that is timed, for a profiler.
struct Profiled<'a> {
    bench: Bench<'a>,
    call: Call,
    mode: Mode,
}

impl Repeatable for Profiled<'_> {
    fn prepare(&mut self) -> Result<()> {
        match self.mode {
            Mode::Cold | Mode::Sustained => self.bench.device.evict(),
            // The cache settles into its steady state only after a few calls.
            Mode::Warm | Mode::Queued => (0..3).try_for_each(|_| self.launch()),
        }
    }

    fn launch(&mut self) -> Result<()> {
        self.bench.kernel.launch(&self.call)
    }
}
