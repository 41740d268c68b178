//! The one loop that drives every engine. It neither allocates, locks nor formats.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::time::ClockId;

use super::job::{Fault, Job, Tally, cpu_time};
use super::latency::Latencies;
use super::order::Order;
use super::queue::{Queue, Request, Slot};
use super::tensor::Span;
use crate::model::point::Mode;

/// How often in a row the kernel may answer "try again" before that counts as an error.
const MOST_RETRIES: u32 = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(1);

/// The loop's bookkeeping, allocated before the clock starts.
#[derive(Default)]
pub struct Slots {
    transfers: Vec<Transfer>,
    free: Vec<Slot>,
    /// Came back short, or with "try again".
    unfinished: Vec<Slot>,
}

/// What is left of one block.
#[derive(Clone, Copy, Default)]
struct Transfer {
    position: usize,
    len: u32,
    retries: u32,
    sent_ns: u64,
}

impl Slots {
    pub fn reset(&mut self, depth: u32) {
        self.transfers.resize(depth as usize, Transfer::default());
        self.free.clear();
        self.free.extend((0..depth).rev());
        self.unfinished.clear();
        self.unfinished.reserve(depth as usize);
    }
}

/// What a thread keeps from pass to pass, whatever its engine.
pub struct Gear<'a> {
    pub slots: &'a mut Slots,
    pub latencies: &'a mut Latencies,
    pub stop: &'a AtomicBool,
}

/// Moves all of `span`, and gives it up only once the kernel has.
pub fn fly<Q: Queue>(queue: &mut Q, span: Span, job: &Job, gear: Gear) -> Result<Tally, Fault> {
    let Gear { slots, latencies, stop } = gear;
    // A panic or a stuck queue leaks it, so that nothing frees what the kernel may still use.
    let span = ManuallyDrop::new(span);
    slots.reset(job.depth);
    let requests = span.len().div_ceil(job.block_size as usize) as u64;
    let order = Order::new(requests, job.shuffle_seed);
    let (cpu_at_start, thread_at_start) =
        (cpu_time(ClockId::ProcessCPUTime), cpu_time(ClockId::ThreadCPUTime));
    let start = Instant::now();
    let mut flight = Flight {
        queue,
        span: &span,
        job,
        slots,
        latencies,
        order,
        start,
        now_ns: 0,
        in_flight: 0,
        unsubmitted: 0,
        largest_batch: job.largest_batch(),
        bytes: 0,
        fault: None,
    };
    flight.run(stop).map_err(Fault::Stuck)?;
    let Flight { now_ns, bytes, fault, .. } = flight;
    let thread_cpu = cpu_time(ClockId::ThreadCPUTime) - thread_at_start;
    let (end, cpu_at_end) =
        (start + Duration::from_nanos(now_ns), cpu_time(ClockId::ProcessCPUTime));
    drop(ManuallyDrop::into_inner(span));
    let tally = Tally { start, end, cpu_at_start, cpu_at_end, thread_cpu, bytes, requests };
    fault.map_or(Ok(tally), Err)
}

struct Flight<'a, Q> {
    queue: &'a mut Q,
    span: &'a Span,
    job: &'a Job,
    slots: &'a mut Slots,
    latencies: &'a mut Latencies,
    order: Order,
    start: Instant,
    /// Read once per system call, and shared by all the requests around it.
    now_ns: u64,
    in_flight: usize,
    unsubmitted: u32,
    largest_batch: u32,
    bytes: u64,
    /// After the first, nothing more is sent and the queue drains.
    fault: Option<Fault>,
}

impl<Q: Queue> Flight<'_, Q> {
    /// An error means that requests may still be in flight.
    fn run(&mut self, stop: &AtomicBool) -> io::Result<()> {
        loop {
            if stop.load(Ordering::Relaxed) {
                self.fault.get_or_insert(Fault::Stopped);
            }
            if self.fault.is_none() {
                self.refill()?;
            }
            if self.in_flight == 0 {
                return Ok(());
            }
            self.enter(match self.job.mode {
                Mode::Overlap => 1,
                Mode::Sequential => self.in_flight,
            })?;
            self.reap();
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        while let Some(slot) = self.slots.unfinished.pop() {
            self.send(slot)?;
        }
        if self.job.mode == Mode::Sequential && self.in_flight > 0 {
            return Ok(());
        }
        let block_size = self.job.block_size as usize;
        while let Some(&slot) = self.slots.free.last()
            && let Some(block) = self.order.next()
        {
            self.slots.free.pop();
            self.make_room()?;
            let position = block as usize * block_size;
            let len = block_size.min(self.span.len() - position) as u32;
            self.slots.transfers[slot as usize] =
                Transfer { position, len, retries: 0, sent_ns: self.now_ns };
            self.send(slot)?;
        }
        Ok(())
    }

    /// A full batch goes out before the next request is queued. The last of a refill goes out with
    /// the wait.
    #[inline]
    fn make_room(&mut self) -> io::Result<()> {
        match self.unsubmitted == self.largest_batch {
            true => self.enter(0),
            false => Ok(()),
        }
    }

    #[inline]
    fn send(&mut self, slot: Slot) -> io::Result<()> {
        self.make_room()?;
        let Transfer { position, len, .. } = self.slots.transfers[slot as usize];
        let request = Request {
            direction: self.job.direction,
            offset: self.job.file_offset + position as u64,
            memory: self.span.memory().wrapping_add(position),
            len,
        };
        // SAFETY: the range lies in the span, which is ours alone, and `fly` lets go of the span
        // only after every slot was reaped.
        unsafe { self.queue.push(slot, request) };
        self.in_flight += 1;
        self.unsubmitted += 1;
        Ok(())
    }

    fn enter(&mut self, wait_for: usize) -> io::Result<()> {
        let mut retries = 0;
        while let Err(error) = self.queue.enter(wait_for) {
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
        self.now_ns = self.start.elapsed().as_nanos() as u64;
        Ok(())
    }

    fn reap(&mut self) {
        // Requests that went out together have the same latency, and are recorded together.
        let (mut sent_ns, mut alike) = (0, 0);
        while let Some((slot, result)) = self.queue.reap() {
            self.in_flight -= 1;
            let transfer = self.slots.transfers[slot as usize];
            if result != i64::from(transfer.len) {
                self.continue_or_fail(slot, result);
                continue;
            }
            self.bytes += u64::from(transfer.len);
            self.slots.free.push(slot);
            if transfer.sent_ns != sent_ns {
                self.record(sent_ns, alike);
                (sent_ns, alike) = (transfer.sent_ns, 0);
            }
            alike += 1;
        }
        self.record(sent_ns, alike);
    }

    #[inline]
    fn record(&mut self, sent_ns: u64, requests: u64) {
        if requests > 0 && self.job.is_timed {
            self.latencies.record(self.now_ns - sent_ns, requests);
        }
    }

    #[cold]
    fn continue_or_fail(&mut self, slot: Slot, result: i64) {
        let transfer = &mut self.slots.transfers[slot as usize];
        let errno = result.saturating_neg() as i32;
        let cause = match result {
            1.. if result < transfer.len.into() => {
                self.bytes += result as u64;
                transfer.position += result as usize;
                (transfer.len, transfer.retries) = (transfer.len - result as u32, 0);
                return self.slots.unfinished.push(slot);
            }
            1.. => io::Error::other("the kernel claims more bytes than were asked for"),
            // Asking again would spin for ever.
            0 => {
                io::Error::new(io::ErrorKind::UnexpectedEof, "no bytes moved; the file ends early")
            }
            _ if matches!(errno, libc::EAGAIN | libc::EINTR) && transfer.retries < MOST_RETRIES => {
                transfer.retries += 1;
                if self.in_flight == 0 && transfer.retries > 2 {
                    std::thread::sleep(RETRY_PAUSE);
                }
                return self.slots.unfinished.push(slot);
            }
            _ => io::Error::from_raw_os_error(errno),
        };
        let (direction, len) = (self.job.direction, transfer.len);
        let offset = self.job.file_offset + transfer.position as u64;
        self.fault.get_or_insert(Fault::Request { direction, offset, len, cause });
    }
}

#[cfg(test)]
mod tests;
