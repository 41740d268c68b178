//! A cgroup's limits on the rate of I/O, and the credit that they save up while a drive rests.

use std::time::Duration;

use super::deltas::CounterDeltas;
use crate::host::block::Device;
use crate::host::throttle::{Throttle, Unit};
use crate::model::measurement::Timing;
use crate::model::op::Op;
use crate::model::point::Point;

/// The kernel grants a tenth of a second of the rate ahead of time.
const SLICE: Duration = Duration::from_millis(110);
/// I/O that is further ahead of a limit than this is not bound by it, whatever the cgroup says.
pub(super) const MOST_CREDIT_SECONDS: f64 = 0.5;
/// A figure this close to the limit stays as it was timed.
const TOLERANCE: f64 = 1.02;

/// What a turn asked of one limit.
pub(super) struct Demand<'a> {
    pub throttle: &'a Throttle,
    pub device: &'a Device,
    /// The DIRs that lie on the device.
    dirs: Vec<usize>,
    /// The time that the limit allows for that I/O, and the time that it took.
    pub allowed_seconds: f64,
    pub seconds: f64,
}

pub(super) fn is_on(throttle: &Throttle, device: &Device) -> bool {
    device.value::<String>("dev").as_ref() == Some(&throttle.device_number)
}

pub(super) fn demand<'a>(
    throttle: &'a Throttle,
    deltas: &'a CounterDeltas,
    (op, timing): (Op, &Timing),
) -> Option<Demand<'a>> {
    let limited = |tops: &'a [Device]| {
        tops.iter().flat_map(Device::everything).find(|it| is_on(throttle, it))
    };
    let device = deltas.stacks.iter().find_map(|tops| limited(tops))?;
    let (_, side) = timing.by_direction(op).find(|(way, _)| *way == throttle.direction)?;
    let dirs = 0..side.dirs.len().min(deltas.stacks.len());
    let dirs: Vec<_> = dirs.filter(|dir| limited(&deltas.stacks[*dir]).is_some()).collect();
    let own = || dirs.iter().map(|dir| &side.dirs[*dir]);
    let (bytes, requests) = (own().map(|it| it.bytes).sum(), own().map(|it| it.requests).sum());
    // An array's member gets only a part. More than our own bytes are another cgroup's or untimed.
    let flow = deltas.flow(device, &[throttle.direction]).filter(|flow| flow.requests > 0);
    let share = flow.map_or(1.0, |flow| flow.bytes as f64 / u64::max(bytes, 1) as f64);
    let used = match throttle.unit {
        Unit::Bytes => bytes as f64 * share.min(1.0),
        // A throttle counts requests before they are merged, and after they are split.
        Unit::Requests => f64::max(
            u64::max(requests, 1) as f64 * share.min(1.0),
            flow.map_or(0.0, |flow| flow.requests as f64 / share.max(1.0)),
        ),
    };
    let seconds = own().map(|dir| dir.seconds).reduce(f64::max)?;
    let allowed_seconds = used / throttle.per_second as f64;
    Some(Demand { throttle, device, dirs, allowed_seconds, seconds })
}

/// After untimed I/O, which may be ahead of a limit and would hold up the timed I/O.
pub fn wait_out_debt() {
    std::thread::sleep(SLICE);
}

/// I/O that ran ahead of a limit has used the credit of a rest: before the turn, between passes or
/// while it waited for a slower DIR or direction. This puts that time on the clock, and waits out
/// what has not passed yet. Gives how many times as long each direction became.
pub fn count_credit(deltas: &CounterDeltas, point: &Point, timing: &mut Timing) -> [f64; 2] {
    let op = point.op;
    let ([before, after], mut factors) = (&deltas.throttles, [1.0; 2]);
    let unchanged = before.iter().filter(|throttle| after.contains(throttle));
    let demands = Vec::from_iter(unchanged.filter_map(|it| demand(it, deltas, (op, timing))));
    let binds = |it: &Demand| it.allowed_seconds <= deltas.wall_seconds + MOST_CREDIT_SECONDS;
    let mut longest = 0.0;
    for Demand { throttle, dirs, allowed_seconds, seconds, .. } in demands.into_iter().filter(binds)
    {
        longest = allowed_seconds.max(longest);
        if allowed_seconds <= TOLERANCE * seconds {
            continue;
        }
        timing.each_side(op, |way, side| {
            // In one queue, the limited direction holds the other back too.
            if way != throttle.direction && !point.shares_queues() {
                return;
            }
            let slowest = dirs.iter().map(|dir| side.dirs[*dir].seconds).fold(0.0, f64::max);
            let factor = (allowed_seconds / slowest).max(1.0);
            dirs.iter().for_each(|dir| side.dirs[*dir].seconds *= factor);
            factors[way as usize] *= (allowed_seconds / side.passes.seconds()).max(1.0);
            side.lengthen(allowed_seconds);
        });
        timing.lengthen(allowed_seconds);
        timing.span_seconds = timing.span_seconds.max(allowed_seconds);
    }
    std::thread::sleep(Duration::from_secs_f64((longest - deltas.wall_seconds).max(0.0)));
    factors
}
