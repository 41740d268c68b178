//! Why a figure may say nothing about its drive.

use super::item::{Load, total_depth};
use crate::analysis::each_dir::Best;
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::size::Size;
use crate::model::value::Value;

const FEWEST_SECONDS: f64 = 0.25;
/// What data sheets have in flight at least, for a sequential and for a random figure.
const LEAST_IN_FLIGHT: Size = Size::mib(4);
const LEAST_RANDOM_DEPTH: f64 = 128.0;
const OTHER_LIMITS: [&str; 7] =
    ["cpu-bound", "throttled", "foreign-io", "raid-busy", "serial-io", "pinned", "cut-short"];

/// It could as well be too high.
pub fn of_any_figure(Best { flaw, row, dir, .. }: &Best) -> Option<String> {
    let drives = row.dirs.get(*dir).map_or(0, |dir| dir.drives);
    let is_short = row.fact(Fact::Seconds).as_number().is_some_and(|it| it < FEWEST_SECONDS);
    match flaw {
        Some(flaw) => Some(flaw.cause().to_owned()),
        None if drives > 1 => {
            Some(format!("the folder spans {drives} drives, and a data sheet is about one"))
        }
        None => is_short.then(|| format!("it was measured for under {FEWEST_SECONDS} s")),
    }
}

/// The drive may not be what held it down.
pub fn of_a_miss(load: Load, Best { row, dir, .. }: &Best, is_shared: bool) -> Option<String> {
    let is_shared = is_shared
        || row.dirs.get(*dir).is_some_and(|own| {
            let alike = row.dirs.iter().filter(|it| it.device.is_some() && it.device == own.device);
            own.shares_a_drive || alike.count() > 1
        });
    let (depth, block) = (total_depth(row), row.as_run(Axis::BlockSize));
    let in_flight = depth.zip(block.as_number()).map(|(depth, block)| depth * block);
    let is_on = |fact: &Fact| *row.fact(*fact) == Value::Count(1);
    if is_shared {
        Some("another folder or rank used the same drive at the same time".into())
    } else if load == Load::Sequential && in_flight < Some(LEAST_IN_FLIGHT.0 as f64) {
        Some(format!(
            "it had under {LEAST_IN_FLIGHT} in flight, which is less than a data sheet's load"
        ))
    } else if load == Load::Random && depth < Some(LEAST_RANDOM_DEPTH) {
        Some(format!("its depth was under {LEAST_RANDOM_DEPTH}, which is less than a data sheet's"))
    } else if let Some(fact) = [Fact::Fsync, Fact::FreshFile].into_iter().find(is_on) {
        Some(format!("it was measured with {fact}, which a data sheet is not"))
    } else {
        let limit = row.warnings.iter().find(|warning| OTHER_LIMITS.contains(&&*warning.code))?;
        Some(format!("{} [{}]", limit.message, limit.code))
    }
}
