//! How a tensor lies in its file, and how it is cut up among threads.

use std::ops::Range;

use super::engine::Engine;
use super::op::Op;
use super::point::Point;
use super::run_options::RunOptions;
use super::size::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub alignment: Size,
    /// Padded to the alignment.
    pub tensor: Size,
    /// How many tensors the file holds.
    pub regions: u64,
}

/// What a point's settings come to on a given tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Effective {
    pub threads: u32,
    pub depth: u32,
    pub block_size: Size,
}

impl Effective {
    /// What a setting takes from the machine, on a logarithmic scale: its CPU time, and 5% more
    /// for each doubling of its threads or of its bytes in flight.
    pub fn cost(self, cpu_per_gib: Option<f64>) -> f64 {
        let threads = f64::from(self.threads);
        let in_flight = threads * f64::from(self.depth) * self.block_size.0 as f64;
        // Below a millisecond per GiB, the differences are the clock's.
        cpu_per_gib.unwrap_or(0.0).max(1e-3).ln() + 0.05 * (threads * in_flight).log2()
    }
}

impl Geometry {
    pub fn new(options: &RunOptions, alignment: Size) -> Self {
        let alignment = options.existing.as_ref().map_or(alignment, |files| files.unit);
        let tensor = options.size.round_up(alignment);
        Self { alignment, tensor, regions: (options.file_size.0 / tensor.0).max(1) }
    }

    pub fn file_size(&self) -> Size {
        Size(self.tensor.0.saturating_mul(self.regions))
    }

    /// Contiguous, and as equal as the alignment allows. A tiny tensor has fewer than `threads`.
    pub fn slices(&self, threads: u32) -> Vec<Range<usize>> {
        let (len, threads) = (self.tensor.0, u64::from(threads));
        let preferred = self.preferred_cut();
        let unit = if len / threads >= preferred { preferred } else { self.alignment.0 };
        let units = len.div_ceil(unit);
        let cut = |index: u64| {
            len.min((index * (units / threads) + index.min(units % threads)) * unit) as usize
        };
        (0..threads.min(units)).map(|index| cut(index)..cut(index + 1)).collect()
    }

    /// Threads meet on a file system block, since two writes into one block wait for each other.
    /// A block is at most a page on nearly all file systems.
    fn preferred_cut(&self) -> u64 {
        (rustix::param::page_size() as u64).next_multiple_of(self.alignment.0)
    }

    /// For each slice, how much of it is read; the rest is written. Where they share a queue, that
    /// is whole blocks, rounded so that the tensor as a whole comes closest to the share.
    pub fn read_lens(&self, point: &Point) -> Vec<usize> {
        let share =
            f64::from(point.read_percent.filter(|_| point.shares_queues()).unwrap_or(0)) / 100.0;
        let (block, mut given) = (point.block_size.0 as usize, 0);
        let len = |slice: &Range<usize>| {
            let due = (slice.end as f64 * share - given as f64) / block as f64;
            let len = (due.round() as usize * block).min(slice.len());
            given += len;
            len
        };
        self.slices(point.threads).iter().map(len).collect()
    }

    /// What one pass writes in each folder.
    pub fn written(&self, point: &Point) -> u64 {
        let read = match point.op {
            Op::Read => self.tensor.0,
            _ if point.shares_queues() => self.read_lens(point).iter().sum::<usize>() as u64,
            _ => 0,
        };
        (self.tensor.0 - read).saturating_mul(point.procs.into())
    }

    /// The depth that a queue needs to serve all of these points.
    pub fn deepest(&self, points: &[Point]) -> u32 {
        let depth = |point: &Point| {
            let slice = self.tensor.0.div_ceil(point.threads.into()) + 2 * self.preferred_cut();
            slice.div_ceil(point.block_size.0).min(point.queue_depth.into()) as u32
        };
        points.iter().map(depth).max().unwrap_or(1)
    }

    pub fn effective(&self, point: &Point, engine: Engine) -> Effective {
        let slices = self.slices(point.threads);
        let longest = slices.iter().map(Range::len).max().unwrap_or(0) as u64;
        let blocks = longest.div_ceil(point.block_size.0);
        Effective {
            threads: slices.len() as u32,
            depth: blocks.min(engine.reachable_depth(point.queue_depth).into()) as u32,
            block_size: point.block_size.min(Size(longest)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::size::MIB;

    #[test]
    fn a_short_slice_limits_the_depth() {
        let geometry = Geometry { alignment: Size(512), tensor: Size(400 * MIB), regions: 1 };
        let point = Point { threads: 8, block_size: Size(8 * MIB), ..Point::default() };
        assert_eq!(geometry.effective(&point, Engine::Uring).depth, 7);
        assert_eq!(geometry.effective(&point, Engine::Sync).depth, 1);
    }

    #[test]
    fn padding_never_makes_the_file_larger_than_asked() {
        let options = RunOptions { file_size: Size(MIB), ..RunOptions::of_size(100) };
        assert_eq!(Geometry::new(&options, Size(512)).file_size(), Size(MIB));
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(512))]
        #[test]
        fn a_mix_is_within_a_block_of_its_share(
            blocks in 40..900u64,
            threads in 1..9u32,
            percent in 1..100u32,
        ) {
            let tensor = Size(blocks << 16);
            let geometry = Geometry { alignment: Size(512), tensor, regions: 1 };
            let (op, block_size, read_percent) = (Op::Mixed, Size::kib(64), Some(percent));
            let point = Point { op, threads, block_size, read_percent, ..Point::default() };
            let read = (geometry.tensor.0 - geometry.written(&point)) as f64 / 65536.0;
            prop_assert!((read - (blocks * u64::from(percent)) as f64 / 100.0).abs() <= 1.0);
        }

        #[test]
        fn slices_tile_any_tensor(
            sectors in prop_oneof![1..40u64, 1..1u64 << 24],
            shift in 9..15u32,
            threads in 1..70u32,
        ) {
            let (alignment, len) = (1usize << shift, (sectors << shift) as usize);
            let geometry = Geometry {
                alignment: Size(alignment as u64),
                tensor: Size(len as u64),
                regions: 1,
            };
            let slices = geometry.slices(threads);
            prop_assert_eq!(slices.len() as u64, sectors.min(threads.into()));
            let mut end = 0;
            for slice in &slices {
                prop_assert!(slice.start == end && !slice.is_empty() && slice.end % alignment == 0);
                let unit = alignment.max(rustix::param::page_size());
                prop_assert!(slice.len().abs_diff(len / slices.len()) <= 2 * unit);
                end = slice.end;
            }
            prop_assert_eq!(end, len);
            let point = Point {
                threads,
                queue_depth: u32::MAX,
                block_size: geometry.alignment,
                ..Point::default()
            };
            prop_assert!(
                geometry.deepest(&[point]) >= geometry.effective(&point, Engine::Uring).depth
            );
        }
    }
}
