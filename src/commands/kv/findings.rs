//! Plays one load after the other, and keeps what each has shown.

use std::rc::Rc;
use std::time::Instant;

use super::server::Server;
use super::workload::{Load, Tier};
use crate::commands::Context;
use crate::commands::measuring::scheduler::Scheduler;
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::measure::Runner;
use crate::measure::workload::Extent;
use crate::model::measurement::{Measurement, Timing};
use crate::model::prose::two_digits;
use crate::model::warning::BEHIND_RATE;
use crate::plan::Step;

/// Without `--requests`, no step of the search is begun that would end later than this.
const SEARCH_END_SECONDS: f64 = 50.0;

/// Rates are in requests per second. Of several DIRs, each figure is that of the slowest.
#[derive(Default)]
pub struct Findings {
    /// The requests that saturate the disk.
    pub capacity: Option<f64>,
    pub saturated_seconds: f64,
    pub alone: Option<LoadTimes>,
    pub stated: Option<LoadTimes>,
    /// The highest rate at which it was seen to win, and the lowest above at which it does not.
    pub bracket: Option<[f64; 2]>,
}

#[derive(Clone, Copy)]
pub struct LoadTimes {
    pub p50: f64,
    pub p99: f64,
    pub requests: u64,
    pub keeps_up: bool,
}

impl LoadTimes {
    fn of(Measurement { outcome, point, warnings, .. }: &Measurement) -> Option<Self> {
        let (_, reads) = outcome.as_ref().ok()?.by_direction(point.op).next()?;
        let seconds = |share| {
            reads.dirs.iter().map(|dir| dir.latency.quantile_us(share) / 1e6).fold(0.0, f64::max)
        };
        Some(Self {
            p50: seconds(0.5),
            p99: seconds(0.99),
            requests: reads.dirs.iter().map(|dir| dir.requests).min()?,
            keeps_up: warnings.iter().all(|warning| warning.code != BEHIND_RATE),
        })
    }

    pub fn beats(&self, recompute_seconds: f64) -> bool {
        self.keeps_up && self.p99 < recompute_seconds
    }
}

pub struct Trials<'a, 'b> {
    pub scheduler: &'b mut Scheduler<'a, Tier>,
    pub server: &'b Server<'b>,
    pub logs: Option<Rc<LogFolder>>,
    pub context: &'b dyn Context,
}

impl Trials<'_, '_> {
    /// Ends at the first load that fails.
    pub fn run(&mut self, found: &mut Findings) -> Option<()> {
        let (server, began) = (self.server, Instant::now());
        let [saturating, alone, stated] =
            [server.saturating(), server.alone(), server.stated()].map(|load| self.add(load));
        self.scheduler.promise(stated, Extent::of(1, None));

        let Timing { dirs, passes, .. } = self.play(saturating)?.outcome.ok()?;
        found.saturated_seconds = passes.seconds();
        let request = (server.files.loaded_bytes() + server.files.stored_bytes()) as f64;
        let each = dirs.iter().map(|dir| dir.bytes as f64 / request / dir.seconds);
        let capacity = *found.capacity.insert(each.reduce(f64::min)?);
        self.scheduler.runners[0].workload.capacity = Some(capacity);
        self.context.progress(format_args!("[saturation] {} requests/s", two_digits(capacity)));
        let alone = *found.alone.insert(self.times(alone)?);
        let (rate, times) = (server.args.arrival_rate, *found.stated.insert(self.times(stated)?));

        let recompute = server.recompute_seconds()?;
        let bracket = found.bracket.insert(match times.beats(recompute) {
            true => [rate, capacity],
            false if alone.p50 >= recompute => [0.0, 0.0],
            false => [0.0, capacity.min(rate)],
        });
        for _ in 0..server.search_steps() {
            let rate: f64 = two_digits((bracket[0] + bracket[1]) / 2.0).parse().ok()?;
            let load = server.step(rate);
            let end = began.elapsed().as_secs_f64() + load.seconds() + alone.p50;
            let is_late = end > SEARCH_END_SECONDS && server.args.requests.is_none();
            if rate <= bracket[0] || rate >= bracket[1] || is_late {
                break;
            }
            let Runner { setup, .. } = &self.scheduler.runners[0];
            setup.has_room_for(load.written(&server.files, server.dirs.len())).then_some(())?;
            let arm = self.add(load);
            let wins = self.times(arm)?.beats(recompute);
            bracket[usize::from(!wins)] = rate;
        }
        Some(())
    }

    fn add(&mut self, load: Load) -> usize {
        self.scheduler.runners[0].workload.loads.insert(load.point, load);
        let file = self.logs.clone().map(|folder| (folder, log_name(&load.point, 1)));
        self.scheduler.add(Step { point: load.point, round: 1 }, 0, file)
    }

    fn play(&mut self, arm: usize) -> Option<Measurement> {
        self.scheduler.round(&[arm], false, |it| it.turns.is_empty().then(|| Extent::of(1, None)));
        self.scheduler.arms[arm].measurement()
    }

    fn times(&mut self, arm: usize) -> Option<LoadTimes> {
        let times = LoadTimes::of(&self.play(arm)?)?;
        let [p50, p99] = [times.p50, times.p99].map(two_digits);
        let label = self.scheduler.name(arm);
        self.context.progress(format_args!("[{label}] a load takes {p50} s, p99 {p99} s"));
        Some(times)
    }
}
