//! The settings that are searched, and how alike two of them are.

use crate::model::point::{Mode, Point, Submit};
use crate::model::size::{KIB, Size};

const DOUBLINGS: u32 = 8;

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

/// Whether it is one of the few that the search starts with: every other block size and depth, in
/// the way of submitting that is fastest on most drives.
pub fn is_coarse(point: &Point) -> bool {
    (point.submit, point.mode) == (Submit::Block, Mode::Overlap)
        && point.block_size.0.ilog2().is_multiple_of(2)
        && !point.queue_depth.ilog2().is_multiple_of(2)
}

/// Whether one setting differs by a step, or the depth makes up for a step in another.
pub fn are_neighbours(one: &Point, other: &Point) -> bool {
    let steps = |of: fn(&Point) -> u64| {
        let doublings = |point| i64::from(of(point).next_power_of_two().ilog2());
        doublings(one) - doublings(other)
    };
    let (block, threads) = (steps(|it| it.block_size.0), steps(|it| it.threads.into()));
    let ways = i64::from(one.submit != other.submit) + i64::from(one.mode != other.mode);
    match (steps(|it| it.queue_depth.into()), block.abs() + threads.abs() + ways) {
        (0, others) => others == 1,
        (depth @ (-1 | 1), others) => others == 0 || (others == 1 && depth + block + threads == 0),
        _ => false,
    }
}
