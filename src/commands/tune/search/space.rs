//! The settings that are searched, and how alike two of them are.

use crate::model::point::{Mode, Point, Submit};
use crate::model::size::{KIB, Size};

const DOUBLINGS: u32 = 8;
/// The nugget: the standard deviation of a point's speed that no neighbour shares.
const NUGGET: f64 = 0.012;

/// Variants of `base`: blocks of 64K to 16M, depths of 1 to 256, and threads up to `most_threads`.
pub fn candidates(base: Point, most_threads: u32) -> Vec<Point> {
    let fewer =
        (0..u32::BITS).map(|doublings| 1 << doublings).take_while(|count| *count < most_threads);
    let mut points = Vec::new();
    for threads in fewer.chain([most_threads]) {
        for queue_depth in (0..=DOUBLINGS).map(|doublings| 1 << doublings) {
            for block_size in (0..=DOUBLINGS).map(|doublings| Size((64 * KIB) << doublings)) {
                let ways = [
                    (Submit::Block, Mode::Overlap),
                    (Submit::Single, Mode::Overlap),
                    (Submit::Block, Mode::Sequential),
                    (Submit::Single, Mode::Sequential),
                ];
                // With one request at a time, all four make the same system calls.
                let distinct = ways.into_iter().take(if queue_depth == 1 { 1 } else { ways.len() });
                points.extend(distinct.map(|(submit, mode)| Point {
                    threads,
                    queue_depth,
                    block_size,
                    submit,
                    mode,
                    ..base
                }));
            }
        }
    }
    points
}

/// A point's settings on a log2 scale.
#[derive(Clone, Copy, PartialEq)]
pub struct Coordinates {
    block: f64,
    pub threads: f64,
    pub bytes_in_flight: f64,
    single: f64,
    sequential: f64,
}

impl Coordinates {
    pub fn of(point: &Point) -> Self {
        let [block, depth, threads] =
            [point.block_size.0 as f64, point.queue_depth.into(), point.threads.into()]
                .map(f64::log2);
        let (single, sequential) =
            (f64::from(point.submit == Submit::Single), f64::from(point.mode == Mode::Sequential));
        Self { block, threads, bytes_in_flight: block + depth + threads, single, sequential }
    }

    /// How two points' speeds are expected to vary together, in units of the top speed. Most of a
    /// drive's behaviour follows the bytes in flight, the block size or the threads alone.
    pub fn covariance(&self, other: &Self) -> f64 {
        // The length scales: the doublings over which each correlation falls to 1/e.
        let in_flight = (self.bytes_in_flight - other.bytes_in_flight) / 3.0;
        let (block, threads) =
            ((self.block - other.block) / 5.0, (self.threads - other.threads) / 4.0);
        let (single, sequential) =
            ((self.single - other.single) / 5.0, (self.sequential - other.sequential) / 5.0);
        let all = [in_flight, block, threads, single, sequential]
            .iter()
            .map(|distance| distance * distance)
            .sum::<f64>()
            .sqrt();
        // Each with the standard deviation that it causes.
        let components: [(f64, f64); 4] =
            [(in_flight, 0.22), (block, 0.12), (threads, 0.12), (all, 0.1)];
        let shared: f64 =
            components.iter().map(|(distance, size)| size * size * (-distance.abs()).exp()).sum();
        shared + if self == other { NUGGET.powi(2) } else { 0.0 }
    }
}
