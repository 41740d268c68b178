//! How long a plan takes.

use itertools::Itertools;

use super::Plan;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::run_options::{FEWEST_AUTO_PASSES, PACED_SECONDS, RunLength, fastest_leaders};
use crate::model::size::GIB;

/// In GiB/s for each folder.
pub const REFERENCE_SPEED: f64 = 2.0;
/// Of one request, in microseconds. An NVMe drive's reads take longer, and its writes less.
pub const REFERENCE_LATENCY: f64 = 50.0;

impl Plan {
    /// In seconds, on a drive with the reference figures.
    pub fn reference_pass(&self, point: &Point) -> f64 {
        self.pass_by_speed(point).max(self.pass_by_latency(point))
    }

    /// Whether some point has too few bytes in flight to reach the reference speed.
    pub fn is_bound_by_latency(&self) -> bool {
        self.request.points.iter().any(|it| self.pass_by_latency(it) > self.pass_by_speed(it))
    }

    fn pass_by_speed(&self, point: &Point) -> f64 {
        seconds_for(self.geometry.tensor.0) * point.workers() as f64
    }

    fn pass_by_latency(&self, point: &Point) -> f64 {
        let depth = self.storage.resolve(point).reachable_depth(point.queue_depth);
        let in_flight = point.block_size.0 as f64 * f64::from(point.threads) * f64::from(depth);
        self.geometry.tensor.0 as f64 / in_flight * REFERENCE_LATENCY / 1e6
    }

    /// Of the whole plan, where `pass` gives the seconds of a point's pass.
    pub fn seconds(&self, pass: impl Fn(&Point) -> f64) -> f64 {
        let Self { request, cost, .. } = self;
        let own = |point: &Point| self.point_seconds(point, pass(point));
        let round: f64 = request.points.iter().map(own).sum();
        // Without a length, the leaders' time comes out of the points' own.
        let has_leaders = request.takes_turns() && request.options.length != RunLength::Auto;
        let leaders = |points: &[Point]| {
            let afresh = |it: &Point| own(it).max(pass(it) * FEWEST_AUTO_PASSES as f64);
            points
                .iter()
                .map(afresh)
                .sorted_by(f64::total_cmp)
                .take(fastest_leaders(points.len()))
                .sum::<f64>()
        };
        let ops = request.points.chunk_by(|left, right| left.op == right.op);
        let leaders: f64 = ops.filter(|points| has_leaders && points.len() > 1).map(leaders).sum();
        let filling = if request.needs_filling() { seconds_for(cost.disk_per_dir.0) } else { 0.0 };
        filling + round * f64::from(request.rounds) + leaders
    }

    fn point_seconds(&self, point: &Point, pass: f64) -> f64 {
        let (options, tensor) = (&self.request.options, self.geometry.tensor);
        let cap = self.cost.write_pass_cap.filter(|_| point.op.writes()).unwrap_or(u64::MAX);
        let rate = point.rate_of(Direction::Write).0;
        let paced_pass = (rate > 0).then(|| tensor.0 as f64 / rate as f64);
        let timed = match (paced_pass, options.length) {
            (None, _) => pass * options.passes_at(pass).min(cap) as f64,
            (Some(paced), RunLength::Loops(loops)) => paced.max(pass) * f64::from(loops),
            (Some(paced), RunLength::Time(time)) => time.as_secs_f64().min(paced * cap as f64),
            (Some(_), RunLength::Auto) => PACED_SECONDS,
        };
        let first_request = point.block_size.min(tensor).0 as f64 / tensor.0 as f64;
        timed.max(first_request * paced_pass.unwrap_or(0.0)) + pass * f64::from(options.warmup)
    }
}

fn seconds_for(bytes: u64) -> f64 {
    bytes as f64 / GIB as f64 / REFERENCE_SPEED
}
