//! `--min-read` and `--min-write`: a node's health check.

use crate::analysis::figure::Figure;
use crate::analysis::{each_dir, order};
use crate::commands::Context;
use crate::commands::failure::Failure;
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
            for best in each_dir::best(rows, Figure { direction, metric: Metric::Speed }, |_| true)
            {
                let speed = format!("{} {direction}s at {}", best.place, in_both_units(best.speed));
                match best.flaw {
                    None if best.speed >= least => passes.push(speed),
                    None if best.row.is_disturbed() => {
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

fn in_both_units(gib_per_second: f64) -> String {
    format!("{gib_per_second:.3} GiB/s ({:.3} GB/s)", gib_per_second * GIB as f64 / 1e9)
}
