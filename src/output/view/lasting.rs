//! Says whether a speed lasted: where it fell, or for how long it held.

use super::figures::with_unit;
use crate::analysis::line::Line;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::size::{GIB, Size};

/// `run` are the logs of all points that were measured with it. `None` where they could not show a
/// fall.
pub fn lasting<'a>(
    point: Line,
    run: impl Iterator<Item = &'a Row> + Clone,
    direction: Direction,
) -> Option<String> {
    let speed = |speed| with_unit(Metric::Speed, speed);
    let own = |metric| point.median(direction, |row| row.figure(direction, metric));
    let amount = |gib: f64| Size((gib * GIB as f64) as u64).rounded();
    let after = speed(point.median(direction, |row| row.lasting_speed(direction))?);
    if let Some((gib, burst)) = own(Metric::FallAfter).zip(own(Metric::BurstSpeed)) {
        return Some(format!(
            "the speed fell from {} to {after} after {}",
            speed(burst),
            amount(gib)
        ));
    }
    let takes_turns = |row: &Row| row.fact(Fact::Turns).as_number() > Some(1.0);
    let is_in_turns = run.clone().any(takes_turns);
    let fall = |row: &Row| {
        Some((
            row.figure(direction, Metric::BurstSpeed)?,
            row.figure(direction, Metric::FallAfter)?,
        ))
    };
    // The point's own turns all came after the fall, but other points met the burst.
    let falls =
        run.clone().filter(|_| is_in_turns || own(Metric::FallAfter).is_some()).filter_map(fall);
    if let Some((burst, gib)) = falls.max_by(|left, right| left.0.total_cmp(&right.0)) {
        let (burst, amount) = (speed(burst), amount(gib));
        return Some(format!(
            "the drive started at up to {burst}, slowed down after {amount}, and then kept {after}"
        ));
    }
    let gib = |row: &Row| Some(row.speed(direction)? * row.figure(direction, Metric::E2eLatency)?);
    let held: f64 = match is_in_turns {
        true => {
            run.flat_map(|row| [Some(row), row.fresh.as_deref()]).flatten().filter_map(gib).sum()
        }
        false => own(Metric::BurstSpeed).and(point.median(direction, gib))?,
    };
    let verb = if direction == Direction::Read { "read" } else { "written" };
    Some(format!("the speed held for the {} that were {verb}", amount(held)))
}
