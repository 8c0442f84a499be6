//! The stream on which everything runs, with its events and graphs.

use super::driver::{self, Handle, Status, driver};
use super::helpers::Helpers;
use crate::Result;
use crate::device::{Graph, Queue, SLOTS, Work};
use crate::protocol::Refusal;
use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// How often a call is repeated to see whether it uses the null stream, and the host's time after which fewer will do.
const PROBE_REPEATS: usize = 16;
const PROBE_TIME: Duration = Duration::from_millis(20);
/// Far longer than those take to queue.
const PROBE_HOLD: Duration = Duration::from_secs(1);
/// Less than that many of the shortest kernels take.
const LEAST_ESCAPED_NS: f64 = 8000.0;

/// Host memory that the device reads and writes directly.
#[repr(C)]
struct Mailbox {
    stamps: [Stamp; SLOTS],
    /// The ticket of the last hold that may end.
    released: AtomicU64,
}

/// All zeros until the device has written it.
#[repr(C)]
struct Stamp {
    cycles: AtomicU64,
    nanoseconds: AtomicU64,
}

pub struct Stream {
    handle: Handle,
    helpers: Rc<Helpers>,
    /// Made as they are first needed.
    events: RefCell<Vec<Handle>>,
    /// Lives as long as the context, which is longer than this.
    mailbox: &'static Mailbox,
    /// That of the latest hold.
    ticket: Cell<u64>,
}

/// A stream that stays in order with the default one, so that a kernel that names no stream is still measured.
pub fn create() -> Result<Handle> {
    let mut handle = ptr::null_mut();
    // SAFETY: it writes only the handle.
    unsafe { (driver().create_stream)(&mut handle, driver::BLOCKING_STREAM) }.check()?;
    Ok(handle)
}

/// Pinned host memory has the same address on the device.
fn address_of<T>(value: &T) -> u64 {
    ptr::from_ref(value).expose_provenance() as u64
}

impl Stream {
    pub fn new(handle: Handle, helpers: Rc<Helpers>) -> Result<Self> {
        // SAFETY: the memory is large enough and never freed, and zeros are a valid `Mailbox`.
        let mailbox = unsafe {
            let (mut memory, flags) = (ptr::null_mut(), driver().shared_memory_flags());
            (driver().allocate_host)(&mut memory, size_of::<Mailbox>(), flags).check()?;
            let mailbox = memory.cast::<Mailbox>();
            mailbox.write_bytes(0, 1);
            &*mailbox
        };
        Ok(Self {
            handle,
            helpers,
            events: RefCell::default(),
            mailbox,
            ticket: Cell::new(0),
        })
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    fn record_on(&self, stream: Handle, event: usize) -> Result<()> {
        let mut events = self.events.borrow_mut();
        // Many at once, so that the host's time for this seldom falls between two launches.
        for _ in events.len()..(event + 1).next_multiple_of(64) {
            events.push(create_event()?);
        }
        // SAFETY: neither the events nor the stream are ever destroyed.
        unsafe { (driver().record_event)(events[event], stream) }.check()
    }

    /// What `work` queues on this stream; `None` if that cannot be captured, or holds no kernel.
    fn recording_of(&self, work: Work) -> Result<Option<Recording>> {
        self.begin_capture()?;
        let queued = work();
        let (ended, graph) = self.end_capture();
        if ended == Status::CAPTURE_UNJOINED {
            return Err(Refusal::incorrect(
                "the call returns with work left running on another stream. \
                 Likely reason: the stream that it was given is not made to wait for that one.",
            )
            .spoiling());
        }
        if ended.check().is_err() {
            if ended == Status::CAPTURE_INVALIDATED && driver().is_hip() {
                self.revalidate()?;
            }
            // An error that does not come from capturing will be met again when the call is launched.
            return Ok(None);
        }
        let recording = Recording::new(graph)?;
        Ok(Some(recording).filter(|recording| queued.is_ok() && recording.kernels > 0))
    }

    fn begin_capture(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { (driver().begin_capture)(self.handle, driver::THREAD_LOCAL_CAPTURE) }.check()
    }

    fn end_capture(&self) -> (Status, Handle) {
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is never destroyed.
        let status = unsafe { (driver().end_capture)(self.handle, &mut graph) };
        (status, graph)
    }

    /// HIP refuses all work on a stream whose capture has failed, until another capture succeeds.
    fn revalidate(&self) -> Result<()> {
        self.begin_capture()?;
        let (ended, graph) = self.end_capture();
        ended.check()?;
        Recording::new(graph).map(drop)
    }

    /// Whether a graph would hold all that `work` does. Where CUDA fails a capture, HIP lets work on the null stream run at
    /// once and leaves it out. So that stream is timed during a trial capture, while a hold keeps the host's time out.
    fn captures_all(&self, work: Work) -> Result<bool> {
        let null = ptr::null_mut();
        self.hold(PROBE_HOLD)?;
        let trial = (|| {
            self.record_on(null, 0)?;
            self.record_on(null, 1)?;
            let recording = self.recording_of(work)?;
            self.record_on(null, 2).map(|()| recording)
        })();
        self.release();
        let is_captured = trial?.is_some();
        // SAFETY: the null stream is always there.
        unsafe { (driver().wait_for_stream)(null) }.check()?;
        Ok(is_captured && self.elapsed_ns(1, 2)? - self.elapsed_ns(0, 1)? < LEAST_ESCAPED_NS)
    }
}

fn create_event() -> Result<Handle> {
    let create = |flags| {
        let mut event = ptr::null_mut();
        // SAFETY: it writes only the handle.
        unsafe { (driver().create_event)(&mut event, flags) }.check()?;
        Ok(event)
    };
    if driver().is_hip()
        && let Ok(event) = create(driver::HIP_UNFENCED_EVENT)
    {
        return Ok(event);
    }
    create(driver::TIMED_EVENT)
}

fn repeat(work: Work) -> Result<()> {
    let started = Instant::now();
    let mut repeats =
        (0..PROBE_REPEATS).take_while(|&done| done == 0 || started.elapsed() < PROBE_TIME);
    repeats.try_for_each(|_| work())
}

impl Queue for Stream {
    fn stream(&self) -> usize {
        self.handle.expose_provenance()
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { (driver().wait_for_stream)(self.handle) }.check()
    }

    fn record(&self, event: usize) -> Result<()> {
        self.record_on(self.handle, event)
    }

    fn elapsed_ns(&self, start: usize, end: usize) -> Result<f64> {
        let events = self.events.borrow();
        let mut milliseconds = 0.0;
        // SAFETY: the events are never destroyed.
        unsafe { (driver().elapsed_ms)(&mut milliseconds, events[start], events[end]) }.check()?;
        Ok(f64::from(milliseconds) * 1e6)
    }

    fn capture(&self, work: Work) -> Result<Option<Box<dyn Graph>>> {
        // Long work shows in one call, and need not be waited for many times.
        if driver().is_hip()
            && !(self.captures_all(work)? && self.captures_all(&mut || repeat(work))?)
        {
            return Ok(None);
        }
        let Some(recording) = self.recording_of(work)? else {
            return Ok(None);
        };
        let mut executable = ptr::null_mut();
        // SAFETY: the graph is whole, and the executable does not refer to it.
        unsafe { (driver().instantiate)(&mut executable, recording.graph, 0) }.check()?;
        Ok(Some(Box::new(Replayable {
            executable,
            stream: self.handle,
            kernels: recording.kernels,
        })))
    }

    fn hold(&self, limit: Duration) -> Result<()> {
        self.ticket.set(self.ticket.get() + 1);
        let released = address_of(&self.mailbox.released);
        self.helpers.hold(released, self.ticket.get(), limit)
    }

    fn release(&self) {
        let released = &self.mailbox.released;
        released.store(self.ticket.get(), Ordering::SeqCst);
    }

    fn stamp(&self, slot: usize) -> Result<()> {
        let stamp = &self.mailbox.stamps[slot];
        stamp.nanoseconds.store(0, Ordering::SeqCst);
        self.helpers.stamp(address_of(stamp))
    }

    fn clock_mhz(&self, start: usize, end: usize) -> Option<f64> {
        let (start, end) = (&self.mailbox.stamps[start], &self.mailbox.stamps[end]);
        let read = |value: &AtomicU64| value.load(Ordering::SeqCst);
        let (start_ns, end_ns) = (read(&start.nanoseconds), read(&end.nanoseconds));
        if start_ns == 0 || end_ns <= start_ns {
            return None;
        }
        let cycles = read(&end.cycles).checked_sub(read(&start.cycles))?;
        Some(1e3 * cycles as f64 / (end_ns - start_ns) as f64)
    }
}

/// A graph as it was captured.
struct Recording {
    graph: Handle,
    kernels: usize,
}

impl Recording {
    fn new(graph: Handle) -> Result<Self> {
        let kernels = count_kernels(graph)?;
        Ok(Self { graph, kernels })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once.
        let _ = unsafe { (driver().destroy_graph)(self.graph) };
    }
}

fn count_kernels(graph: Handle) -> Result<usize> {
    let mut length = 0;
    // SAFETY: without a list, it writes only the length.
    unsafe { (driver().graph_nodes)(graph, ptr::null_mut(), &mut length) }.check()?;
    if length == 0 {
        return Ok(0);
    }
    let mut nodes = vec![ptr::null_mut(); length];
    // SAFETY: the list has this length.
    unsafe { (driver().graph_nodes)(graph, nodes.as_mut_ptr(), &mut length) }.check()?;
    let kernel_node = driver().kernel_node()?;
    let mut kernels = 0;
    for node in nodes {
        let mut kind = 0;
        // SAFETY: the node belongs to a live graph.
        unsafe { (driver().node_type)(node, &mut kind) }.check()?;
        kernels += usize::from(kind == kernel_node);
    }
    Ok(kernels)
}

struct Replayable {
    executable: Handle,
    stream: Handle,
    kernels: usize,
}

impl Graph for Replayable {
    fn replay(&self) -> Result<()> {
        // SAFETY: a graph is dropped before the operands that it names are given up.
        unsafe { (driver().replay)(self.executable, self.stream) }.check()
    }

    fn kernels(&self) -> usize {
        self.kernels
    }
}

impl Drop for Replayable {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and the driver lets a replay that is under way finish.
        let _ = unsafe { (driver().destroy_executable)(self.executable) };
    }
}
