//! The doubts that only all of a point's passes together can raise, however many turns they took.

use crate::model::kernel_stats::Load;
use crate::model::measurement::{Measurement, Timing};
use crate::model::run_options::RunLength;
use crate::model::stats::quantile;
use crate::model::warning::{LIMIT_CREDIT, Warning};

/// The bounds are listed in `docs/warnings.md`.
const MOST_SPREAD_PERCENT: f64 = 10.0;
const OUTLASTS_CREDIT: f64 = 0.5;
/// How many times as long a slow member is busy, and takes for a request.
const SLOW_MEMBER: f64 = 1.3;
/// With fewer requests waiting at each member, or over fewer seconds, latencies differ by chance.
const DEEP_QUEUE: f64 = 4.0;
const LONG_POINT: f64 = 2.0;
const LATENCY_BEYOND_CHANCE: f64 = 2.0;
/// A mirror hands out so few reads unevenly in time, even if their number is even.
const FEWEST_FOR_A_MEMBER: u64 = 50;
/// Device times come in steps of several milliseconds.
const SHORTEST_FOR_BUSY_TIMES: f64 = 0.2;

/// Replaces what its turns said of these by themselves.
pub fn judge_passes(measurement: &mut Measurement) {
    let Ok(timing) = &measurement.outcome else { return };
    for (code, message) in [
        (LIMIT_CREDIT, limit_credit(measurement, timing)),
        ("slow-member", slow_member(measurement, timing)),
        ("unstable", unstable(timing)),
    ] {
        measurement.warnings.retain(|warning| warning.code != code);
        measurement.warnings.extend(message.map(|message| Warning::new(code, message)));
    }
}

fn limit_credit(measurement: &Measurement, timing: &Timing) -> Option<String> {
    let seconds = timing.passes.seconds();
    let is_short = measurement.options.length != RunLength::Auto && seconds < OUTLASTS_CREDIT;
    let has_credit = timing.by_direction(measurement.point.op).any(|it| it.1.credit_seconds > 0.0);
    (is_short && has_credit).then(|| {
        format!(
            "{seconds:.2} s is too short to use up the burst that a cgroup's I/O limit allows, so \
             this figure is computed from that limit, and the drive may not reach it; measure \
             for at least {OUTLASTS_CREDIT} s"
        )
    })
}

fn slow_member(measurement: &Measurement, timing: &Timing) -> Option<String> {
    let (Measurement { options, point, targets, .. }, seconds) =
        (measurement, timing.passes.seconds());
    // The journal's commits all go to the member that holds it, however healthy that is.
    let commits = point.op.writes() && (options.fsync || options.fresh_file);
    let is_judged = seconds >= SHORTEST_FOR_BUSY_TIMES && !commits;
    targets.iter().filter(|_| is_judged).find_map(|target| {
        let is_member =
            |(name, _): &&(String, Load)| target.drives.iter().any(|drive| drive.name == *name);
        slowest(&Vec::from_iter(timing.kernel_stats.loads.iter().filter(is_member)), seconds)
    })
}

fn unstable(timing: &Timing) -> Option<String> {
    let spread = timing.passes.lengths().spread_percent().filter(|it| *it > MOST_SPREAD_PERCENT)?;
    Some(format!(
        "the speed varied by {spread:.1}% between passes, and over {MOST_SPREAD_PERCENT}% counts \
         as unstable; allow for the ± margin, or take the median of several --rounds"
    ))
}

/// The queue piles up on whichever member is a little slower, so a long latency alone proves
/// nothing. The others must also have stood idle, despite as much work.
pub(super) fn slowest(members: &[&(String, Load)], seconds: f64) -> Option<String> {
    let (name, slow) =
        members.iter().max_by(|left, right| left.1.latency_us.total_cmp(&right.1.latency_us))?;
    let others = |figure: fn(&Load) -> f64| {
        quantile(
            members.iter().filter(|(other, _)| other != name).map(|(_, load)| figure(load)),
            0.5,
        )
    };
    let (latency, busy) = (others(|load| load.latency_us)?, others(|load| load.busy_percent)?);
    let is_even = others(|load| load.depth)? >= DEEP_QUEUE && seconds >= LONG_POINT;
    let bound = if is_even { SLOW_MEMBER } else { LATENCY_BEYOND_CHANCE };
    let holds_back = slow.requests >= FEWEST_FOR_A_MEMBER
        && slow.latency_us > bound * latency
        && slow.busy_percent > SLOW_MEMBER * busy
        && slow.share_percent < 1.2 * others(|load| load.share_percent)?;
    holds_back.then(|| {
        format!(
            "{name} holds the other drives back: it was busy {:.0}% of the time against their \
             {busy:.0}%, and took {:.0} us per request against their {latency:.0}; check its \
             link and temperature with aiobench doctor",
            slow.busy_percent, slow.latency_us
        )
    })
}
