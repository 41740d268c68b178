//! Opens each thread's queue onto its slice of a buffer, and says what the threads really got.

use std::io;
use std::ops::Range;

use super::error::RunError;
use super::pool::{Pool, ThreadId};
use super::worker::Worker;
use crate::engine::{Buffer, IoThread, REGISTERED_BUFFERS, huge_page_size};
use crate::host::{limits, memory};
use crate::model::engine::Engine;
use crate::model::point::{Pages, Poll};
use crate::model::size::Size;
use crate::model::warning::Warning;

/// A few ordinary pages among the huge ones change nothing.
const ENOUGH_HUGE_PAGES: f64 = 0.9;

/// The feature of a tensor that got them without asking, so that `compare` names the difference.
const TRANSPARENT_HUGE_PAGES: &str = "transparent-huge-pages";

/// Points that agree in this share their queues.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub workers: usize,
    /// As in `Layout`.
    pub slices: Vec<Vec<Range<usize>>>,
    pub engine: Engine,
    /// Of the deepest point, so that no queue is ever made twice.
    pub depth: u32,
    pub poll: Poll,
    pub pages: Pages,
    pub is_direct: bool,
    /// Whether the drives would get more commands if each page were a segment.
    pub is_short_of_segments: bool,
}

pub struct QueueSetup {
    pub shape: Shape,
    /// In sorted order.
    pub threads: Vec<ThreadId>,
    /// `Huge` only if they were asked for and given.
    pub pages: Pages,
    pub huge_share: Option<f64>,
    pub features: Vec<&'static str>,
    pub fallbacks: Vec<Warning>,
    pub has_cpu_counted: bool,
    pub has_timeouts: bool,
    pub kernel_workers: Option<u32>,
}

impl QueueSetup {
    /// The buffers must have been touched.
    pub fn new(shape: Shape, workers: &mut [Worker], pool: &mut Pool) -> Result<Self, RunError> {
        let Shape { engine, depth, poll, pages, .. } = shape;
        let threads = ThreadId::all(workers.len(), &shape.slices);
        threads.iter().try_for_each(|id| pool.spawn(*id, &workers[id.worker]))?;
        let files =
            workers.iter_mut().map(|it| it.files(shape.is_direct)).collect::<io::Result<Vec<_>>>();
        let files = files.map_err(|cause| {
            RunError::Failed(format!("cannot open the files for this --io: {cause}"))
        })?;
        let open = |id: &ThreadId| {
            let files = files[id.worker].clone();
            (*id, move |thread: &mut IoThread| {
                thread.use_files(files);
                thread.select(engine, depth, poll)
            })
        };
        let opened = pool.wait(pool.start(threads.iter().map(open)), || ())?;
        opened.into_iter().collect::<io::Result<()>>().map_err(|cause| {
            RunError::Failed(format!(
                "cannot open {} {engine} queues of depth {depth}: {cause}; lower --threads or \
                 --queue-depth",
                threads.len()
            ))
        })?;
        let mut setup = Self {
            shape,
            threads,
            pages,
            huge_share: None,
            features: Vec::new(),
            fallbacks: Vec::new(),
            has_cpu_counted: true,
            has_timeouts: true,
            kernel_workers: None,
        };
        setup.look_at_pages(workers);
        if !setup.would_registering_split(pool)? {
            setup.register(workers, pool)?;
        }
        setup.look_at_queues(pool)?;
        if setup.pages == Pages::Normal && setup.has_huge_pages() {
            setup.features.push(TRANSPARENT_HUGE_PAGES);
        }
        Ok(setup)
    }

    /// Returns the locked memory, and lets go of pages that a new tensor may replace.
    pub fn release(self, pool: &Pool) -> Result<(), RunError> {
        if self.features.contains(&REGISTERED_BUFFERS) {
            pool.each(&self.threads, IoThread::unregister)?;
        }
        Ok(())
    }

    /// Whether most of the memory is on them, asked for or not.
    fn has_huge_pages(&self) -> bool {
        self.huge_share.is_some_and(|share| share >= 0.5)
    }

    fn look_at_pages(&mut self, workers: &mut [Worker]) {
        let mut streams: Vec<_> = workers.iter_mut().flat_map(|it| &mut it.streams).collect();
        // Asking walks the page tables, so the answer is kept with the buffers.
        if streams.iter().any(|stream| stream.huge_share.is_none()) {
            let addresses: Vec<_> = streams.iter().map(|stream| stream.buffer.address()).collect();
            let share = memory::huge_page_share(&addresses);
            streams.iter_mut().for_each(|stream| stream.huge_share = share);
        }
        let Some(share) = streams[0].huge_share else { return };
        self.huge_share = Some(share);
        if self.shape.pages == Pages::Huge {
            let smallest = streams.iter().map(|stream| stream.buffer.capacity()).min();
            self.fallbacks.extend(lack_of_huge_pages(share, smallest.unwrap_or(0)));
        }
        if !self.has_huge_pages() {
            self.pages = Pages::Normal;
        }
    }

    /// An unregistered huge page is always one segment, and costs little more CPU.
    fn would_registering_split(&self, pool: &Pool) -> Result<bool, RunError> {
        if !self.shape.is_short_of_segments || !self.has_huge_pages() {
            return Ok(false);
        }
        let features = pool.each(&self.threads[..1], IoThread::features)?.remove(0);
        // The kernel keeps them whole only in a buffer that has no other pages.
        Ok(!features.registers_huge_pages_whole || self.huge_share < Some(1.0))
    }

    /// All threads or none, so that a point has one method.
    fn register(&mut self, workers: &mut [Worker], pool: &Pool) -> Result<(), RunError> {
        let streams =
            workers.iter_mut().flat_map(|it| it.streams.iter_mut().zip(&self.shape.slices));
        let spans = streams.flat_map(|(stream, slices)| stream.buffer.lend(slices));
        let tasks = spans.map(|span| move |thread: &mut IoThread| thread.register(&span));
        let pending = pool.start(self.threads.iter().copied().zip(tasks));
        let registered: io::Result<()> = pool.wait(pending, || ())?.into_iter().collect();
        let Err(cause) = registered else { return Ok(()) };
        pool.each(&self.threads, IoThread::unregister)?;
        let why = match (cause.kind(), limits::locked_memory()) {
            (io::ErrorKind::OutOfMemory, Some(limit)) => {
                format!("ulimit -l is {}", limit.rounded())
            }
            _ => cause.to_string(),
        };
        let message = format!(
            "the buffers are not registered with io_uring ({why}), which costs a little CPU; a \
             higher ulimit -l allows it"
        );
        self.fallbacks.push(Warning::new("unregistered-buffers", message));
        Ok(())
    }

    fn look_at_queues(&mut self, pool: &Pool) -> Result<(), RunError> {
        let granted = pool.each(&self.threads, IoThread::features)?;
        let all_have =
            |feature: &_| granted.iter().all(|features| features.names.contains(feature));
        self.features = granted[0].names.iter().copied().filter(all_have).collect();
        self.has_cpu_counted = granted.iter().all(|features| features.has_cpu_counted);
        self.has_timeouts = granted.iter().all(|features| features.has_timeouts);
        self.kernel_workers = granted.iter().filter_map(|features| features.kernel_workers).max();
        self.fallbacks.extend(granted.into_iter().find_map(|features| features.fallback));
        Ok(())
    }
}

/// `share` is how much of the memory is on them, and `len` is that of one buffer.
fn lack_of_huge_pages(share: f64, len: usize) -> Option<Warning> {
    (share < ENOUGH_HUGE_PAGES).then(|| {
        let why = if memory::huge_pages_are_off() {
            "they are switched off; as root write madvise to \
             /sys/kernel/mm/transparent_hugepage/enabled"
                .into()
        } else if Buffer::on_huge_pages(len, Pages::Huge).is_none() {
            let size = Size(huge_page_size() as u64);
            format!(
                "a huge page has {size} on this kernel; give a --size of at least a quarter of \
                 that"
            )
        } else {
            "memory is fragmented, or they are off for this process; as root write 1 to \
             /proc/sys/vm/compact_memory"
                .into()
        };
        let message = format!("only {:.0}% of the tensor is on huge pages ({why})", share * 100.0);
        Warning::new("normal-pages", message)
    })
}
