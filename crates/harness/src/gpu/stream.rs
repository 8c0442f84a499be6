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
use std::time::Duration;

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
        let mut events = self.events.borrow_mut();
        if events.len() <= event {
            // Many at once, so that the host's time for this seldom falls between two launches.
            for _ in events.len()..(event + 1).next_multiple_of(64) {
                let mut created = ptr::null_mut();
                // SAFETY: it writes only the handle.
                unsafe { (driver().create_event)(&mut created, driver::TIMED_EVENT) }.check()?;
                events.push(created);
            }
        }
        // SAFETY: neither the events nor the stream are ever destroyed.
        unsafe { (driver().record_event)(events[event], self.handle) }.check()
    }

    fn elapsed_ns(&self, start: usize, end: usize) -> Result<f64> {
        let events = self.events.borrow();
        let mut milliseconds = 0.0;
        // SAFETY: the events are never destroyed.
        unsafe { (driver().elapsed_ms)(&mut milliseconds, events[start], events[end]) }.check()?;
        Ok(f64::from(milliseconds) * 1e6)
    }

    fn capture(&self, work: Work) -> Result<Option<Box<dyn Graph>>> {
        // SAFETY: the stream is never destroyed.
        unsafe { (driver().begin_capture)(self.handle, driver::THREAD_LOCAL_CAPTURE) }.check()?;
        let queued = work();
        let mut graph = ptr::null_mut();
        // SAFETY: as above.
        let ended = unsafe { (driver().end_capture)(self.handle, &mut graph) };
        if ended == Status::CAPTURE_UNJOINED {
            return Err(Refusal::incorrect(
                "the call returns with work left running on another stream. \
                 Likely reason: the stream that it was given is not made to wait for that one.",
            )
            .spoiling());
        }
        if ended.check().is_err() {
            // An error that does not come from capturing will be met again when the call is launched.
            return Ok(None);
        }
        let graph = Recording(graph);
        let kernels = count_kernels(graph.0)?;
        if queued.is_err() || kernels == 0 {
            return Ok(None);
        }
        let mut executable = ptr::null_mut();
        // SAFETY: the graph is whole, and the executable does not refer to it.
        unsafe { (driver().instantiate)(&mut executable, graph.0, 0) }.check()?;
        Ok(Some(Box::new(Replayable {
            executable,
            stream: self.handle,
            kernels,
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
struct Recording(Handle);

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once.
        let _ = unsafe { (driver().destroy_graph)(self.0) };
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
