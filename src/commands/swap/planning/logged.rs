//! A drive's speeds for a job, from the logs of an earlier run.

use std::path::PathBuf;

use itertools::Itertools;

use crate::analysis::best::Ranking;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::nodes::Nodes;
use crate::analysis::order;
use crate::commands::failure::Failure;
use crate::commands::training::Training;
use crate::commands::{Context, input};
use crate::deepspeed::aio_block::TUNED_AXES;
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::warning::Warning;

/// In GiB/s, by direction. Of several hosts or folders the slowest counts, as ranks wait for it.
pub fn speeds(
    paths: &[PathBuf],
    job: &Training,
    warnings: &mut Vec<Warning>,
    context: &dyn Context,
) -> Result<[f64; 2], Failure> {
    paths.iter().try_for_each(|path| input::check_exists(path))?;
    let mut rows = input::load_logs(paths, context)?.rows;
    order::sort(&mut rows);
    let nodes = Nodes::of(&rows);
    if rows.iter().any(|row| nodes.local_rank(row).is_some()) {
        return Err(Failure::refused(
            "each of these logs has only one rank's share of its node's speed",
            "give the node's total from aiobench report as --read-speed and --write-speed",
        ));
    }
    let (own, traffic) =
        (Point { procs: job.ranks, ..job.file.config.aio }, job.swapper().traffic());
    let mut speeds = [f64::INFINITY; 2];
    for direction in Direction::BOTH.into_iter().filter(|way| traffic.bytes(*way) > 0) {
        // In a mixed point, each direction has only a part of the drive.
        let is_alone = |row: &Row| row.op().is_some() || row.fact(Fact::StepSeconds).is_known();
        let points = rows.chunk_by(order::are_repeats).map(Line::of).filter(|line| {
            let row = line.first();
            row.goes(direction)
                && is_alone(row)
                && !row.is_of_inference()
                && !order::is_paced(row)
                && !row.departs_in(Axis::Io)
        });
        let of_each = points.into_group_map_by(|line| nodes.name(line.first()));
        let picks = of_each.values().map(|points| pick(points, direction, &own));
        let picks = picks.collect::<Option<Vec<_>>>().unwrap_or_default();
        let slowest = picks.into_iter().min_by(|left, right| left.0.total_cmp(&right.0));
        let (speed, row) = slowest.ok_or_else(|| {
            Failure::refused(
                format!(
                    "for some drive, the logs have no {direction} speed, or only one that failed \
                     or came from a cache"
                ),
                "name the logs of a sweep, tune or swap that measured it; aiobench report shows \
                 what they have",
            )
        })?;
        speeds[direction as usize] = speed;
        let others = differences(row, &own).map(|axis| format!("{axis}={}", row.setting(axis)));
        if let Some(others) = Some(others.format(" ").to_string()).filter(|it| !it.is_empty()) {
            let message = format!(
                "the speed of {direction}s was measured with {others}, which the job does not \
                 use, so it may be slower; the logs of aiobench tune with this config and --ranks \
                 have its own speed"
            );
            warnings.push(Warning::new("other-settings", message));
        }
    }
    Ok(speeds)
}

/// The best of the points that are most like the job's own.
fn pick<'a>(points: &[Line<'a>], direction: Direction, own: &Point) -> Option<(f64, &'a Row)> {
    let figure = Figure { direction, metric: Metric::Speed };
    let is_sound = |line: &&Line| line.figure(figure).is_some() && line.flaw(figure).is_none();
    let sound = points.iter().filter(is_sound).copied();
    let alike = sound.min_set_by_key(|line| differences(line.first(), own).count());
    let best = Ranking::of(&alike, figure)?.best;
    Some((best.estimate().value, best.line.first()))
}

fn differences(row: &Row, own: &Point) -> impl Iterator<Item = Axis> {
    let axes = TUNED_AXES.into_iter().chain([Axis::Procs, Axis::Pattern]);
    axes.filter(|axis| row.setting(*axis).is_known() && *row.setting(*axis) != axis.of(own))
}
