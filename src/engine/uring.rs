//! The io_uring engine. Each of its optional features falls back by itself.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::Duration;

use io_uring::{
    Builder, CompletionQueue, IoUring, SubmissionQueue, Submitter, opcode, squeue, types,
};

use super::buffer::Span;
use super::queue::{Features, Files, Queue, Request, Slot};
use crate::model::op::Direction;
use crate::model::point::Poll;
use crate::model::warning::Warning;

pub const REGISTERED_BUFFERS: &str = "registered-buffers";
const DEFERRED_TASK_WORK: &str = "deferred-task-work";

/// The most that the kernel registers as one buffer.
const LARGEST_BUFFER: usize = 1 << 30;

/// In a smaller one, the system call costs more than the drive gains by starting sooner.
const SMALLEST_BATCH: u32 = 8;

/// Longer than the gap between two turns, so that the polling thread stays awake for a point.
const POLLER_IDLE_MS: u32 = 20;
/// A closed ring returns its locked memory up to 25 ms later.
const WAITS_FOR_MEMORY: [Duration; 2] = [Duration::from_millis(30); 2];

type Setup = (&'static [&'static str], fn(&mut Builder) -> &mut Builder);

/// Best first. They need Linux 6.1, 5.19 and 5.1. A ring with a polling thread takes only the last.
const SETUPS: [Setup; 3] = [
    (&["single-issuer", DEFERRED_TASK_WORK], |ring| {
        ring.setup_single_issuer().setup_defer_taskrun().setup_taskrun_flag()
    }),
    (&["cooperative-task-work"], |ring| ring.setup_coop_taskrun()),
    (&[], |ring| ring),
];

/// Usable only on the thread that made it.
pub struct Ring {
    ring: IoUring,
    poll: Poll,
    setup_features: &'static [&'static str],
    files: Files,
    has_registered_files: bool,
    registered_span: Option<(u64, Range<usize>)>,
}

impl Ring {
    pub fn new(files: Files, depth: u32, poll: Poll) -> io::Result<Self> {
        let mut built = build(depth, poll);
        for wait in WAITS_FOR_MEMORY {
            if built.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::OutOfMemory) {
                std::thread::sleep(wait);
                built = build(depth, poll);
            }
        }
        let (ring, setup_features) = built?;
        let descriptors: Vec<_> = files.iter().map(|file| file.as_raw_fd()).collect();
        let has_registered_files = ring.submitter().register_files(&descriptors).is_ok();
        Ok(Self { ring, poll, setup_features, files, has_registered_files, registered_span: None })
    }

    /// The queue for one run over `span`.
    pub fn queue(&mut self, span: &Span) -> RingQueue<'_> {
        let is_registered = self.registered_span == Some(span.identity());
        let registered_memory = is_registered.then(|| span.memory().addr());
        let unregistered_files = (!self.has_registered_files).then_some(&self.files);
        let can_time_out = !self.poll.of_device();
        let (submitter, submissions, completions) = self.ring.split();
        RingQueue {
            submitter,
            submissions,
            completions,
            unregistered_files,
            registered_memory,
            can_time_out,
        }
    }

    pub fn serves(&self, depth: u32, poll: Poll) -> bool {
        self.ring.params().sq_entries() >= depth && self.poll == poll
    }

    pub fn features(&self) -> Features {
        let buffers = self.registered_span.is_some().then_some(REGISTERED_BUFFERS);
        let files = self.has_registered_files.then_some("registered-files");
        let setup = self.setup_features;
        let is_missing = !setup.contains(&DEFERRED_TASK_WORK) && !self.poll.of_submissions();
        let message = "this kernel's io_uring cannot defer task work, which costs a little CPU; \
                       Linux 6.1 and later can";
        // Zeros change nothing, and are replaced by the limits. The first is for regular files.
        let mut workers = [0; 2];
        let asked = self.ring.submitter().register_iowq_max_workers(&mut workers);
        Features {
            names: buffers.into_iter().chain(files).chain(setup.iter().copied()).collect(),
            fallback: is_missing.then(|| Warning::new("no-deferred-task-work", message)),
            // Before Linux 5.12, the ring's kernel threads were not threads of the process.
            has_cpu_counted: self.ring.params().is_feature_native_workers(),
            has_timeouts: self.ring.params().is_feature_ext_arg(),
            // Both came with Linux 6.12.
            registers_huge_pages_whole: self.ring.params().is_feature_min_timeout(),
            kernel_workers: asked.ok().map(|()| workers[0]),
        }
    }

    /// Pins the span's pages once, so that no request has to.
    pub fn register(&mut self, span: &Span) -> io::Result<()> {
        self.unregister();
        let buffer = |start: usize| libc::iovec {
            iov_base: span.memory().wrapping_add(start).cast(),
            iov_len: LARGEST_BUFFER.min(span.len() - start),
        };
        let buffers: Vec<_> = (0..span.len()).step_by(LARGEST_BUFFER).map(buffer).collect();
        // SAFETY: the kernel keeps these pages alive itself, and touches them only for requests,
        // which `queue` directs at them only while this same span is lent to it.
        unsafe { self.ring.submitter().register_buffers(&buffers) }?;
        self.registered_span = Some(span.identity());
        Ok(())
    }

    pub fn unregister(&mut self) {
        if self.registered_span.take().is_some() {
            // Fails only if nothing is registered.
            let _ = self.ring.submitter().unregister_buffers();
        }
    }
}

fn build(depth: u32, poll: Poll) -> io::Result<(IoUring, &'static [&'static str])> {
    let mut refusal = io::ErrorKind::InvalidInput.into();
    for (features, configure) in SETUPS {
        let mut builder = IoUring::builder();
        if poll.of_submissions() {
            builder.setup_sqpoll(POLLER_IDLE_MS);
        }
        if poll.of_device() {
            builder.setup_iopoll();
        }
        match configure(&mut builder).build(depth) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => refusal = error,
            built => return built.map(|ring| (ring, features)),
        }
    }
    Err(refusal)
}

impl Drop for Ring {
    /// Closing a ring frees the locked-memory budget and the file only some time later.
    fn drop(&mut self) {
        self.unregister();
        let _ = self.ring.submitter().unregister_files();
    }
}

pub struct RingQueue<'a> {
    submitter: Submitter<'a>,
    submissions: SubmissionQueue<'a>,
    completions: CompletionQueue<'a>,
    unregistered_files: Option<&'a Files>,
    registered_memory: Option<usize>,
    /// A ring that polls the device ignores timeouts.
    can_time_out: bool,
}

impl RingQueue<'_> {
    /// An odd block size can make a request cross from one buffer into the next; it then goes
    /// unregistered, as does one request per gibibyte at most.
    fn buffer_holding(&self, request: &Request) -> Option<u16> {
        let start = request.memory.addr() - self.registered_memory?;
        let index = start / LARGEST_BUFFER;
        (index == (start + request.len as usize - 1) / LARGEST_BUFFER).then_some(index as u16)
    }
}

// SAFETY: a slot is yielded only for a completion, and each request has exactly one.
unsafe impl Queue for RingQueue<'_> {
    #[inline]
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        let Request { file, direction, offset, memory, len } = request;
        let (file, flags) = match self.unregistered_files {
            Some(files) => (types::Fd(files[file as usize].as_raw_fd()), squeue::Flags::empty()),
            None => (types::Fd(file as i32), squeue::Flags::FIXED_FILE),
        };
        let entry = match (direction, self.buffer_holding(&request)) {
            (Direction::Read, Some(buffer)) => {
                opcode::ReadFixed::new(file, memory, len, buffer).offset(offset).build()
            }
            (Direction::Write, Some(buffer)) => {
                opcode::WriteFixed::new(file, memory, len, buffer).offset(offset).build()
            }
            (Direction::Read, None) => opcode::Read::new(file, memory, len).offset(offset).build(),
            (Direction::Write, None) => {
                opcode::Write::new(file, memory, len).offset(offset).build()
            }
        };
        let entry = entry.flags(flags).user_data(slot.into());
        // SAFETY: the caller keeps the memory valid, and the ring that we borrow holds the file.
        while unsafe { self.submissions.push(&entry) }.is_err() {
            // A polling thread can complete a request before it frees that request's entry.
            std::thread::yield_now();
            self.submissions.sync();
        }
    }

    #[inline]
    fn enter(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()> {
        self.submissions.sync();
        self.completions.sync();
        let entered = match timeout.map(types::Timespec::from) {
            None => self.submitter.submit_and_wait(wait_for),
            Some(time) if self.can_time_out => {
                self.submitter.submit_with_args(wait_for, &types::SubmitArgs::new().timespec(&time))
            }
            Some(_) => self.submitter.submit_and_wait(0),
        };
        self.submissions.sync();
        self.completions.sync();
        // Newer kernels post only 20 deferred completions in a call. A refill after so few would
        // break the queue up into small batches.
        let mut posted = 0;
        while self.submissions.taskrun() && posted < self.completions.len() && wait_for > 0 {
            posted = self.completions.len();
            self.submitter.submit()?;
            self.submissions.sync();
            self.completions.sync();
        }
        match entered {
            Err(error) if error.raw_os_error() != Some(libc::ETIME) => Err(error),
            _ => Ok(()),
        }
    }

    /// The drive works on one half while the other is submitted.
    fn largest_batch(&self, depth: u32) -> u32 {
        (depth / 2).max(SMALLEST_BATCH)
    }

    #[inline]
    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.completions.next().map(|done| (done.user_data() as Slot, done.result().into()))
    }
}
