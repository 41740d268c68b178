//! Ties threads to their engine and their slice of a tensor, and says what they really got.

use std::io;
use std::ops::Range;

use super::crew::{Crew, Seat};
use super::lane::Lane;
use super::supervise::RunError;
use crate::engine::{REGISTERED_BUFFERS, Station, Tensor, huge_page_size};
use crate::host::{limits, memory};
use crate::model::engine::Engine;
use crate::model::point::{Pages, Poll};
use crate::model::size::Size;
use crate::model::warning::Warning;

/// A few ordinary pages among the huge ones change nothing.
const ENOUGH_HUGE_PAGES: f64 = 0.9;

/// The feature of a tensor that got them without asking, so that `compare` names the difference.
const TRANSPARENT_HUGE_PAGES: &str = "transparent-huge-pages";

/// Points that agree in this share a binding.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub lanes: usize,
    pub slices: Vec<Range<usize>>,
    pub engine: Engine,
    /// Of the deepest point, so that no queue is ever made twice.
    pub depth: u32,
    pub poll: Poll,
    pub pages: Pages,
    /// Whether the drives would get more commands if each page were a segment.
    pub is_short_of_segments: bool,
}

pub struct Binding {
    pub shape: Shape,
    /// By lane, then by thread.
    pub seats: Vec<Seat>,
    /// `Huge` only if they were asked for and given.
    pub pages: Pages,
    pub huge_share: Option<f64>,
    pub features: Vec<&'static str>,
    pub fallbacks: Vec<Warning>,
    pub has_cpu_counted: bool,
    pub kernel_workers: Option<u32>,
}

impl Binding {
    /// The tensors must have been touched.
    pub fn new(shape: Shape, lanes: &mut [Lane], crew: &mut Crew) -> Result<Self, RunError> {
        let Shape { engine, depth, poll, pages, .. } = shape;
        let threads = shape.slices.len();
        for (index, lane) in lanes.iter().enumerate() {
            crew.staff(index, threads, &lane.file, lane.place.cpus.as_ref())?;
        }
        let seats: Vec<_> = (0..lanes.len())
            .flat_map(|lane| (0..threads).map(move |thread| Seat { lane, thread }))
            .collect();
        crew.open_queues(&seats, engine, depth, poll)?;
        let mut binding = Self {
            shape,
            seats,
            pages,
            huge_share: None,
            features: Vec::new(),
            fallbacks: Vec::new(),
            has_cpu_counted: true,
            kernel_workers: None,
        };
        binding.look_at_pages(lanes);
        if !binding.would_registering_split(crew)? {
            binding.register(lanes, crew)?;
        }
        binding.look_at_queues(crew)?;
        if binding.pages == Pages::Normal && binding.has_huge_pages() {
            binding.features.push(TRANSPARENT_HUGE_PAGES);
        }
        Ok(binding)
    }

    /// Returns the locked memory, and lets go of pages that a new tensor may replace.
    pub fn release(self, crew: &mut Crew) -> Result<(), RunError> {
        if self.features.contains(&REGISTERED_BUFFERS) {
            crew.each(&self.seats, Station::unregister)?;
        }
        Ok(())
    }

    /// Whether most of the memory is on them, asked for or not.
    fn has_huge_pages(&self) -> bool {
        self.huge_share.is_some_and(|share| share >= 0.5)
    }

    fn look_at_pages(&mut self, lanes: &mut [Lane]) {
        // Asking walks the page tables, so the answer is kept with the tensors.
        if lanes.iter().any(|lane| lane.huge_share.is_none()) {
            let addresses: Vec<_> = lanes.iter().map(|lane| lane.tensor.address()).collect();
            let share = memory::huge_page_share(&addresses);
            lanes.iter_mut().for_each(|lane| lane.huge_share = share);
        }
        let Some(share) = lanes[0].huge_share else { return };
        self.huge_share = Some(share);
        if self.shape.pages == Pages::Huge {
            self.fallbacks.extend(lack_of_huge_pages(share, lanes[0].tensor.capacity()));
        }
        if !self.has_huge_pages() {
            self.pages = Pages::Normal;
        }
    }

    /// An unregistered huge page is always one segment, and costs little more CPU.
    fn would_registering_split(&self, crew: &mut Crew) -> Result<bool, RunError> {
        if !self.shape.is_short_of_segments || !self.has_huge_pages() {
            return Ok(false);
        }
        let grant = crew.each(&self.seats[..1], Station::grant)?.remove(0);
        // The kernel keeps them whole only in a buffer that has no other pages.
        Ok(!grant.registers_huge_pages_whole || self.huge_share < Some(1.0))
    }

    /// All threads or none, so that a point has one method.
    fn register(&mut self, lanes: &mut [Lane], crew: &mut Crew) -> Result<(), RunError> {
        let spans = lanes.iter_mut().flat_map(|lane| lane.tensor.lend(&self.shape.slices));
        let tasks = spans.map(|span| move |station: &mut Station| station.register(&span));
        let registered: io::Result<()> =
            crew.run(self.seats.iter().copied().zip(tasks))?.into_iter().collect();
        let Err(cause) = registered else { return Ok(()) };
        crew.each(&self.seats, Station::unregister)?;
        let why = match (cause.kind(), limits::locked_memory()) {
            (io::ErrorKind::OutOfMemory, Some(limit)) => {
                format!("ulimit -l is {}", limit.rounded())
            }
            _ => cause.to_string(),
        };
        let message = format!("buffers are not registered ({why}), which costs a little CPU");
        self.fallbacks.push(Warning::new("unregistered-buffers", message));
        Ok(())
    }

    fn look_at_queues(&mut self, crew: &mut Crew) -> Result<(), RunError> {
        let grants = crew.each(&self.seats, Station::grant)?;
        let all_have = |feature: &_| grants.iter().all(|grant| grant.features.contains(feature));
        self.features = grants[0].features.iter().copied().filter(all_have).collect();
        self.has_cpu_counted = grants.iter().all(|grant| grant.has_cpu_counted);
        self.kernel_workers = grants.iter().filter_map(|grant| grant.kernel_workers).max();
        self.fallbacks.extend(grants.into_iter().find_map(|grant| grant.fallback));
        Ok(())
    }
}

/// `share` is how much of the memory is on them, and `len` is that of one buffer.
pub(super) fn lack_of_huge_pages(share: f64, len: usize) -> Option<Warning> {
    (share < ENOUGH_HUGE_PAGES).then(|| {
        let why = if memory::huge_pages_are_off() {
            "set /sys/kernel/mm/transparent_hugepage/enabled to madvise".into()
        } else if Tensor::on_huge_pages(len, Pages::Huge).is_none() {
            let size = Size(huge_page_size() as u64);
            format!("they are {size} on this kernel, and it is less than a quarter of one")
        } else {
            "memory is fragmented, or they are off for this process".into()
        };
        let message = format!("only {:.0}% of the tensor is on huge pages ({why})", share * 100.0);
        Warning::new("normal-pages", message)
    })
}
