//! `--min-read` and `--min-write`: a node's health check.

use std::collections::BTreeMap;

use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::nodes::Nodes;
use crate::analysis::order;
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::model::flaw::Flaw;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::prose::first_few;
use crate::model::row::Row;
use crate::model::size::GIB;
use crate::model::speed;

const MOST_NAMED: usize = 10;

/// The least speeds, in GiB/s.
pub struct Gate(Vec<(Direction, f64)>);

#[derive(clap::Args)]
#[command(next_help_heading = "Gates")]
pub struct GateArgs {
    /// Exit with 3 unless each DIR reads this fast at its best point, such as 6.5GB/s (decimal) or
    /// 6GiB/s
    #[arg(long, value_name = "SPEED", value_parser = speed::parse)]
    min_read: Option<f64>,
    /// Exit with 3 unless each DIR writes this fast at its best point
    #[arg(long, value_name = "SPEED", value_parser = speed::parse)]
    min_write: Option<f64>,
}

impl Gate {
    pub fn new(args: &GateArgs, points: &[Point]) -> Result<Self, Failure> {
        let mut minimums = Vec::new();
        for (direction, least) in Direction::BOTH.into_iter().zip([args.min_read, args.min_write]) {
            let Some(least) = least else { continue };
            if points.iter().all(|point| !point.op.directions().contains(&direction)) {
                return Err(Failure::refused(
                    format!("--min-{direction} is given, but no point is a {direction}"),
                    format!("add {direction} to --op"),
                ));
            }
            minimums.push((direction, least));
        }
        Ok(Self(minimums))
    }

    /// A line for each flag, as in a plan's identity.
    pub fn as_flags(&self) -> String {
        self.0.iter().map(|(direction, least)| format!("--min-{direction} {least}\n")).collect()
    }

    /// Each DIR of each rank must pass by itself. Says what passed, too.
    pub fn check(&self, rows: &mut [Row], context: &dyn Context) -> Result<(), Failure> {
        order::sort(rows);
        let (mut misses, mut fix) = (Vec::new(), "run aiobench doctor there");
        for &(direction, least) in &self.0 {
            let target = format!("--min-{direction} {}", in_both_units(least));
            let mut passes = Vec::new();
            for (place, best) in best_of_each_dir(rows, direction) {
                let speed = format!("{place} {direction}s at {}", in_both_units(best.speed));
                match best.flaw {
                    None if best.speed >= least => passes.push(speed),
                    None if best.is_disturbed => {
                        misses.push(format!(
                            "{speed} while other I/O used the drive, below {target}"
                        ));
                        fix = "measure again when the drive is idle";
                    }
                    None => misses.push(format!("{speed}, below {target}")),
                    Some(flaw) => {
                        let cause = flaw.cause();
                        misses.push(format!("{speed}, but cannot pass {target}, since {cause}"));
                        fix = flaw.fix();
                    }
                }
            }
            if !passes.is_empty() {
                context
                    .info(format_args!("passed {target}: {}", first_few(passes, MOST_NAMED, "; ")));
            }
            if least >= speed::BEYOND_ANY_NODE {
                fix = "a bare number is GiB/s; write a data sheet's figure as in 7000MB/s";
            }
        }
        match misses.is_empty() {
            true => Ok(()),
            false => Err(Failure::of_gate(first_few(misses, MOST_NAMED, "; "), fix)),
        }
    }
}

struct Best {
    speed: f64,
    flaw: Option<Flaw>,
    is_disturbed: bool,
}

/// By node and DIR, the slowest first. A flawed figure stands only where there is no other.
fn best_of_each_dir(sorted: &[Row], direction: Direction) -> Vec<(String, Best)> {
    let (figure, nodes) = (Figure { direction, metric: Metric::Speed }, Nodes::of(sorted));
    let rank = |best: &Best| (best.flaw.is_none(), best.speed);
    let mut all = BTreeMap::<_, Best>::new();
    // The best of many noisy figures is a lucky one, so a sweep's leaders stand for their points.
    let fresh: Vec<_> =
        sorted.iter().filter(|it| it.goes(direction)).filter_map(Row::afresh).collect();
    let is_open = |line: &Line| fresh.iter().all(|it| order::op(it) != order::op(line.first()));
    let lines = sorted.chunk_by(order::are_repeats).map(Line::of).filter(is_open);
    for line in lines.chain(fresh.iter().map(Line::of_log)) {
        let Some(row) = line.sources(figure).next() else { continue };
        for (index, path) in row.dir_paths().enumerate() {
            let lasting = |row: &Row| {
                let share = row.lasting_speed(direction)? / row.speed(direction)?;
                Some(row.dirs.get(index)?.speeds[direction as usize]? * share)
            };
            let Some(speed) = line.median(direction, lasting) else { continue };
            let own = Best { speed, flaw: line.flaw(figure), is_disturbed: row.is_disturbed() };
            let key = (format!("{} {path}", nodes.name(row)), row.folder(), index);
            if all.get(&key).is_none_or(|best| rank(&own) > rank(best)) {
                all.insert(key, own);
            }
        }
    }
    let mut all: Vec<_> = all.into_iter().map(|((place, ..), best)| (place, best)).collect();
    all.sort_by(|left, right| left.1.speed.total_cmp(&right.1.speed));
    all
}

fn in_both_units(gib_per_second: f64) -> String {
    format!("{gib_per_second:.3} GiB/s ({:.3} GB/s)", gib_per_second * GIB as f64 / 1e9)
}
