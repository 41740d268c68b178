//! The one loop that runs every source on every engine. It neither allocates, locks nor formats.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::time::ClockId;

use super::buffer::Span;
use super::errors::Fault;
use super::latency::Latencies;
use super::queue::{Queue, Request, Slot};
use super::source::{Io, Next, Source};
use super::stats::{IoStats, cpu_time, now_ns};
use crate::model::op::Direction;
use crate::model::point::{Mode, Submit};

/// How often in a row the kernel may answer "try again" before that counts as an error.
const MOST_RETRIES: u16 = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(1);
/// How soon a thread that waits for a due time sees a request to stop.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
pub struct QueueOptions {
    /// The span is divided into blocks of this size; its last may be shorter.
    pub block_size: u32,
    pub depth: u32,
    pub submit: Submit,
    pub mode: Mode,
    /// Whether the sync engine goes through mappings of the files.
    pub is_mapped: bool,
    /// Whether latencies are recorded.
    pub is_timed: bool,
}

impl QueueOptions {
    pub const fn untimed(block_size: u32, depth: u32) -> Self {
        let (submit, mode) = (Submit::Block, Mode::Overlap);
        Self { block_size, depth, submit, mode, is_mapped: false, is_timed: false }
    }
}

/// What a thread keeps from run to run, so that all of it is allocated before the clock starts.
#[derive(Default)]
pub struct ThreadState {
    /// By slot.
    transfers: Vec<Transfer>,
    free: Vec<Slot>,
    /// Came back short, or with "try again".
    unfinished: Vec<Slot>,
    /// For each block of the span, whether a request in flight has it.
    blocks_in_use: Vec<bool>,
    /// By direction.
    pub latencies: [Latencies; 2],
}

/// What is left of one request.
#[derive(Clone, Copy)]
struct Transfer {
    request: Request,
    /// Its latency counts from here.
    since_ns: u64,
    buffer: u32,
    retries: u16,
}

impl ThreadState {
    fn reset(&mut self, depth: u32, blocks: usize) {
        let memory = std::ptr::null_mut();
        let request = Request { file: 0, direction: Direction::Read, offset: 0, memory, len: 0 };
        let unused = Transfer { request, since_ns: 0, buffer: 0, retries: 0 };
        self.transfers.resize(depth as usize, unused);
        self.free.clear();
        self.free.extend((0..depth).rev());
        self.unfinished.clear();
        self.unfinished.reserve(depth as usize);
        self.blocks_in_use.clear();
        self.blocks_in_use.resize(blocks, false);
    }
}

/// Runs `source` to its end, and gives `span` up only once the kernel has.
pub fn run<Q: Queue, S: Source>(
    queue: &mut Q,
    span: Span,
    source: &mut S,
    options: QueueOptions,
    state: &mut ThreadState,
    stop: &AtomicBool,
) -> (IoStats, Result<(), Fault>) {
    // A panic or a stuck queue leaks it, so that nothing frees what the kernel may still use.
    let span = ManuallyDrop::new(span);
    state.reset(options.depth, span.len().div_ceil(options.block_size as usize));
    let largest_batch = match (options.submit, options.mode) {
        (Submit::Single, _) => 1,
        (Submit::Block, Mode::Overlap) => {
            source.largest_batch().min(queue.largest_batch(options.depth))
        }
        (Submit::Block, Mode::Sequential) => u32::MAX,
    };
    let thread_at_start = cpu_time(ClockId::ThreadCPUTime);
    let mut io_loop = IoLoop {
        queue,
        source,
        memory: span.memory(),
        memory_len: span.len(),
        options,
        state,
        stats: IoStats::from_now(),
        now_ns: now_ns(),
        held: None,
        in_flight: 0,
        unsubmitted: 0,
        largest_batch,
        fault: None,
    };
    let drained = io_loop.run(stop);
    let IoLoop { mut stats, fault, .. } = io_loop;
    stats.thread_cpu = cpu_time(ClockId::ThreadCPUTime) - thread_at_start;
    stats.cpu_at_end = cpu_time(ClockId::ProcessCPUTime);
    if let Err(cause) = drained {
        return (stats, Err(Fault::Stuck(cause)));
    }
    drop(ManuallyDrop::into_inner(span));
    (stats, fault.map_or(Ok(()), Err))
}

struct IoLoop<'a, Q, S> {
    queue: &'a mut Q,
    source: &'a mut S,
    memory: *mut u8,
    memory_len: usize,
    options: QueueOptions,
    state: &'a mut ThreadState,
    stats: IoStats,
    /// Read once per system call, and shared by all the requests around it.
    now_ns: u64,
    /// The source's last request, if it is not due yet or its memory is in use.
    held: Option<Io>,
    in_flight: usize,
    unsubmitted: u32,
    largest_batch: u32,
    /// After the first, nothing more is sent and the queue drains.
    fault: Option<Fault>,
}

/// What the loop needs before it can send more.
enum Awaited {
    Completion,
    DueTime(Duration),
    Source,
    Nothing,
}

impl<Q: Queue, S: Source> IoLoop<'_, Q, S> {
    /// An error means that requests may still be in flight.
    fn run(&mut self, stop: &AtomicBool) -> io::Result<()> {
        loop {
            if stop.load(Ordering::Relaxed) {
                self.fault.get_or_insert(Fault::Stopped);
            }
            let awaited = if self.fault.is_none() { self.refill()? } else { Awaited::Nothing };
            if self.in_flight > 0 {
                let timeout = if let Awaited::DueTime(time) = awaited { Some(time) } else { None };
                let wait_for = if self.options.mode == Mode::Overlap { 1 } else { self.in_flight };
                self.enter(wait_for, timeout)?;
                self.reap();
                continue;
            }
            match awaited {
                Awaited::Nothing => return Ok(()),
                Awaited::DueTime(time) => std::thread::sleep(time.min(LONGEST_SLEEP)),
                Awaited::Source => self.source.wait(),
                Awaited::Completion => unreachable!("an empty queue has room"),
            }
            self.now_ns = now_ns();
        }
    }

    fn refill(&mut self) -> io::Result<Awaited> {
        while let Some(slot) = self.state.unfinished.pop() {
            self.make_room()?;
            self.send(slot, self.state.transfers[slot as usize].request);
        }
        if self.options.mode == Mode::Sequential && self.in_flight > 0 {
            return Ok(Awaited::Completion);
        }
        // It was held with a slot free, and nothing has taken that since.
        if let Some(io) = self.held.take()
            && let Some(awaited) = self.start_or_hold(io)?
        {
            return Ok(awaited);
        }
        while !self.state.free.is_empty() {
            let awaited = match self.source.next(self.now_ns) {
                Next::Io(io) => self.start_or_hold(io)?,
                Next::Wait => Some(Awaited::Source),
                Next::Done => Some(Awaited::Nothing),
            };
            if let Some(awaited) = awaited {
                return Ok(awaited);
            }
        }
        Ok(Awaited::Completion)
    }

    #[inline(always)]
    fn start_or_hold(&mut self, io: Io) -> io::Result<Option<Awaited>> {
        let Io { file, offset, len, direction, buffer, due_ns } = io;
        if let Some(due_ns) = due_ns.filter(|due_ns| *due_ns > self.now_ns) {
            self.held = Some(io);
            return Ok(Some(Awaited::DueTime(Duration::from_nanos(due_ns - self.now_ns))));
        }
        let position = buffer as usize * self.options.block_size as usize;
        let is_inside = position + len as usize <= self.memory_len;
        assert!(is_inside && (1..=self.options.block_size).contains(&len), "not in one block");
        if std::mem::replace(&mut self.state.blocks_in_use[buffer as usize], true) {
            self.held = Some(io);
            return Ok(Some(Awaited::Completion));
        }
        self.make_room()?;
        let memory = self.memory.wrapping_add(position);
        if direction == Direction::Write {
            // SAFETY: the range lies in one block of our span, and no request has that block.
            self.source.fill(&io, unsafe { std::slice::from_raw_parts_mut(memory, len as usize) });
        }
        let slot = self.state.free.pop().expect("the caller saw a free slot");
        let request = Request { file, direction, offset, memory, len };
        let since_ns = due_ns.unwrap_or(self.now_ns);
        self.state.transfers[slot as usize] = Transfer { request, since_ns, buffer, retries: 0 };
        self.send(slot, request);
        Ok(None)
    }

    /// A full batch goes out before the next request is queued. The last of a refill goes out with
    /// the wait.
    #[inline(always)]
    fn make_room(&mut self) -> io::Result<()> {
        match self.unsubmitted == self.largest_batch {
            true => self.enter(0, None),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn send(&mut self, slot: Slot, request: Request) {
        // SAFETY: the range lies in a block of the span that is marked as this request's until it
        // is reaped, and `run` lets go of the span only after every slot was reaped.
        unsafe { self.queue.push(slot, request) };
        self.in_flight += 1;
        self.unsubmitted += 1;
    }

    fn enter(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()> {
        let mut retries = 0;
        while let Err(error) = self.queue.enter(wait_for, timeout) {
            match error.kind() {
                io::ErrorKind::Interrupted => {}
                io::ErrorKind::WouldBlock if retries < MOST_RETRIES => {
                    retries += 1;
                    std::thread::sleep(RETRY_PAUSE);
                }
                _ => return Err(error),
            }
        }
        self.unsubmitted = 0;
        self.now_ns = now_ns();
        Ok(())
    }

    fn reap(&mut self) {
        // Requests that went out together have the same latency, and are recorded together.
        let (mut group, mut requests, mut bytes) = ((0, Direction::Read), 0, 0);
        while let Some((slot, result)) = self.queue.reap() {
            self.in_flight -= 1;
            let Transfer { request, since_ns, buffer, .. } = self.state.transfers[slot as usize];
            if result != i64::from(request.len) {
                self.continue_or_fail(slot, result);
                continue;
            }
            self.state.blocks_in_use[buffer as usize] = false;
            self.state.free.push(slot);
            if (since_ns, request.direction) != group {
                self.record(group, requests, bytes);
                (group, requests, bytes) = ((since_ns, request.direction), 0, 0);
            }
            (requests, bytes) = (requests + 1, bytes + u64::from(request.len));
        }
        self.record(group, requests, bytes);
        self.source.completed(self.stats.bytes, self.now_ns);
    }

    #[inline]
    fn record(&mut self, (since_ns, direction): (u64, Direction), requests: u64, bytes: u64) {
        if requests > 0 {
            self.stats.requests[direction as usize] += requests;
            self.stats.bytes[direction as usize] += bytes;
            self.stats.end_ns = self.now_ns;
            if self.options.is_timed {
                self.state.latencies[direction as usize].record(self.now_ns - since_ns, requests);
            }
        }
    }

    #[cold]
    fn continue_or_fail(&mut self, slot: Slot, result: i64) {
        let Transfer { request, retries, .. } = &mut self.state.transfers[slot as usize];
        let errno = result.saturating_neg() as i32;
        let cause = match result {
            1.. if result < request.len.into() => {
                self.stats.bytes[request.direction as usize] += result as u64;
                request.offset += result as u64;
                request.memory = request.memory.wrapping_add(result as usize);
                (request.len, *retries) = (request.len - result as u32, 0);
                return self.state.unfinished.push(slot);
            }
            1.. => io::Error::other("the kernel reported more bytes than were asked for"),
            // Asking again would spin for ever.
            0 => {
                io::Error::new(io::ErrorKind::UnexpectedEof, "no bytes moved; the file ends early")
            }
            _ if matches!(errno, libc::EAGAIN | libc::EINTR) && *retries < MOST_RETRIES => {
                *retries += 1;
                if self.in_flight == 0 && *retries > 2 {
                    std::thread::sleep(RETRY_PAUSE);
                }
                return self.state.unfinished.push(slot);
            }
            _ => io::Error::from_raw_os_error(errno),
        };
        let Request { direction, offset, len, .. } = *request;
        self.fault.get_or_insert(Fault::Request { direction, offset, len, cause });
    }
}

#[cfg(test)]
mod tests;
