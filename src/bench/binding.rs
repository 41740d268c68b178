//! Ties threads to their engine and their slice of a tensor, and says what they really got.

use std::io;
use std::ops::Range;

use super::crew::{Crew, Seat};
use super::lane::Lane;
use super::supervise::Halt;
use crate::engine::{REGISTERED_BUFFERS, Station};
use crate::host::{limits, memory};
use crate::model::engine::Engine;
use crate::model::point::{Pages, Poll};
use crate::model::warning::Warning;

/// A few ordinary pages among the huge ones change nothing.
const ENOUGH_HUGE_PAGES: f64 = 0.9;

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
}

pub struct Binding {
    pub shape: Shape,
    /// By lane, then by thread.
    pub seats: Vec<Seat>,
    pub pages: Pages,
    pub features: Vec<&'static str>,
    pub fallbacks: Vec<Warning>,
    pub has_cpu_counted: bool,
}

impl Binding {
    /// The tensors must have been touched.
    pub fn new(shape: Shape, lanes: &mut [Lane], crew: &mut Crew) -> Result<Self, Halt> {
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
            features: Vec::new(),
            fallbacks: Vec::new(),
            has_cpu_counted: true,
        };
        binding.look_at_pages(lanes);
        binding.register(lanes, crew)?;
        binding.look_at_queues(crew)?;
        Ok(binding)
    }

    /// Returns the locked memory, and lets go of pages that a new tensor may replace.
    pub fn release(self, crew: &mut Crew) -> Result<(), Halt> {
        if self.features.contains(&REGISTERED_BUFFERS) {
            crew.each(&self.seats, Station::unregister)?;
        }
        Ok(())
    }

    fn look_at_pages(&mut self, lanes: &mut [Lane]) {
        if self.shape.pages == Pages::Normal {
            return;
        }
        // Asking walks the page tables, so the answer is kept with the tensors.
        if lanes.iter().any(|lane| lane.huge_share.is_none()) {
            let addresses: Vec<_> = lanes.iter().map(|lane| lane.tensor.address()).collect();
            let share = memory::huge_page_share(&addresses);
            lanes.iter_mut().for_each(|lane| lane.huge_share = share);
        }
        let Some(share) = lanes[0].huge_share else { return };
        self.fallbacks.extend(lack_of_huge_pages(share));
        if share < 0.5 {
            self.pages = Pages::Normal;
        }
    }

    /// All threads or none, so that a point has one method.
    fn register(&mut self, lanes: &mut [Lane], crew: &mut Crew) -> Result<(), Halt> {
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

    fn look_at_queues(&mut self, crew: &mut Crew) -> Result<(), Halt> {
        let grants = crew.each(&self.seats, Station::grant)?;
        let all_have = |feature: &_| grants.iter().all(|grant| grant.features.contains(feature));
        self.features = grants[0].features.iter().copied().filter(all_have).collect();
        self.has_cpu_counted = grants.iter().all(|grant| grant.has_cpu_counted);
        self.fallbacks.extend(grants.into_iter().find_map(|grant| grant.fallback));
        Ok(())
    }
}

/// `share` is how much of the memory is on them.
pub(super) fn lack_of_huge_pages(share: f64) -> Option<Warning> {
    (share < ENOUGH_HUGE_PAGES).then(|| {
        let why = match memory::huge_pages_are_off() {
            true => "set /sys/kernel/mm/transparent_hugepage/enabled to madvise",
            false => "memory is fragmented, or they are off for this process",
        };
        let message = format!("only {:.0}% of the tensor is on huge pages ({why})", share * 100.0);
        Warning::new("normal-pages", message)
    })
}
