//! Settings that do not go together.

use super::Grid;
use crate::model::engine::Engine;
use crate::model::point::{IoPath, Point, Poll};
use crate::model::refusal::Refusal;
use crate::model::run_options::{PACED_SECONDS, RunLength, RunOptions};

/// The last one of a thread may come after the writer has ended.
const FEWEST_READS: f64 = 10.0;

/// Refuses a setting that none of the grid's `points` has a use for.
pub(super) fn of_grid(grid: &Grid, points: &[Point]) -> Result<(), Refusal> {
    let ops = format!("--op {}", itertools::join(&grid.op, ","));
    let has_percent = grid.read_percent.iter().any(Option::is_some);
    if has_percent && points.iter().all(|it| it.read_percent.is_none()) {
        return conflict("--read-percent", &ops, "it is the share of reads in --op mixed");
    }
    let has_write_rate = grid.write_rate.iter().any(|rate| rate.0 > 0);
    if has_write_rate && points.iter().all(|point| point.write_rate.0 == 0) {
        let other = if has_percent { "--read-percent" } else { &ops };
        return conflict("--write-rate", other, "it paces the separate writer of --op mixed");
    }
    Ok(())
}

pub(super) fn of_point(point: &Point, options: &RunOptions) -> Result<(), Refusal> {
    let (io, writes) = (format!("--io {}", point.io), point.op.writes());
    let is_fresh = options.fresh_file && writes;
    let pauses = [
        (options.verify, "--verify"),
        (options.fsync && writes, "--fsync"),
        (is_fresh, "--fresh-file"),
        (!point.is_direct(), &io),
    ];
    let engine = format!("--engine {}", point.engine);
    match pauses.into_iter().find(|(is_on, _)| *is_on) {
        Some((_, flag)) if point.is_paced() => {
            let rate = if point.rate.0 > 0 { "--rate" } else { "--write-rate" };
            conflict(rate, flag, "that would interrupt the schedule after each pass")
        }
        _ if reads_beside_the_writer(point, options).is_some_and(|reads| reads < FEWEST_READS) => {
            Err(Refusal::TooFewReads { least: FEWEST_READS })
        }
        _ if is_fresh && point.shares_queues() => {
            conflict("--read-percent", "--fresh-file", "the reads would find an empty file")
        }
        _ if point.is_direct() => Ok(()),
        _ if point.poll != Poll::None => conflict(&io, "--poll", "polling is for direct I/O"),
        _ if point.engine == Engine::Libaio => {
            conflict(&io, &engine, "libaio queues only direct requests")
        }
        _ if point.io == IoPath::Buffered => Ok(()),
        _ if point.engine == Engine::Uring => conflict(&io, &engine, "a page fault has no queue"),
        _ if is_fresh => conflict(&io, "--fresh-file", "a mapping cannot make a file longer"),
        _ => Ok(()),
    }
}

/// Of each thread, where both have a rate.
fn reads_beside_the_writer(point: &Point, options: &RunOptions) -> Option<f64> {
    let writing = |passes: u64| passes as f64 * options.size.0 as f64 / point.write_rate.0 as f64;
    let seconds = match options.length {
        RunLength::Time(time) => time.as_secs_f64(),
        RunLength::Loops(loops) => writing(loops.into()),
        RunLength::Auto => writing(*options.pass_range().end()).min(PACED_SECONDS),
    };
    let per_request = point.block_size.0 as f64 * f64::from(point.threads);
    (point.rate.0 > 0 && point.write_rate.0 > 0)
        .then(|| seconds * point.rate.0 as f64 / per_request)
}

fn conflict(one: &str, other: &str, why: &'static str) -> Result<(), Refusal> {
    Err(Refusal::Conflict { one: one.into(), other: other.into(), why })
}
