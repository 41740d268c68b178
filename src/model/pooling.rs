//! Makes one measurement of a point's turns.

use itertools::Itertools;

use super::flaw::is_decisive;
use super::kernel_stats::{KernelStats, Load, Temperatures};
use super::measurement::{DirTiming, Measurement, Timing};
use super::passes::Pass;
use super::run_options::RunLength;
use super::size::Size;
use super::stats::Moments;
use super::steady_state::SteadyState;
use super::value::Value;
use super::warning::Warning;

/// Each with its start, in seconds since the first one's.
type Turns<'a> = [(f64, &'a Timing)];

/// `None` without any turn. One that failed fails them all.
pub fn pool(turns: &[&Measurement]) -> Option<Measurement> {
    let (first, failed) = (*turns.first()?, turns.iter().find(|turn| turn.outcome.is_err()));
    if turns.len() == 1 || failed.is_some() {
        return Some((*failed.unwrap_or(&first)).clone());
    }
    let since = |turn: &Measurement| turn.started.duration_since(first.started).as_secs_f64();
    let timed = turns.iter().filter_map(|turn| Some((since(turn), turn.outcome.as_ref().ok()?)));
    let is_by_the_clock = matches!(first.options.length, RunLength::Time(_));
    let mut pooled = Measurement {
        warnings: warnings(turns),
        outcome: Ok(timing(&timed.collect_vec(), is_by_the_clock)),
        ..first.clone()
    };
    let fallbacks = turns.iter().flat_map(|turn| &turn.method.fallbacks);
    pooled.method.fallbacks = fallbacks.unique_by(|it| &it.code).cloned().collect();
    for (index, (_, value)) in pooled.facts.iter_mut().enumerate() {
        if let Value::Real(mean) = value {
            let each = turns.iter().filter_map(|turn| turn.facts.get(index)?.1.as_number());
            *mean = each.collect::<Moments>().mean();
        }
    }
    Some(pooled)
}

/// A doubt counts if half of the turns raise it, and a flaw or a disturbance if any does.
fn warnings(turns: &[&Measurement]) -> Vec<Warning> {
    let all = || turns.iter().flat_map(|turn| &turn.warnings);
    let counts = all().counts_by(|warning| &warning.code);
    let holds = |it: &&Warning| is_decisive(it) || 2 * counts[&it.code] >= turns.len();
    all().unique_by(|warning| &warning.code).filter(holds).cloned().collect()
}

fn timing(turns: &Turns, is_by_the_clock: bool) -> Timing {
    let (mut all, first) = (Timing::default(), turns[0].1);
    all.dirs = vec![DirTiming::default(); first.dirs.len()];
    for (start, turn) in turns {
        let (seconds, bytes) = (turn.passes.seconds(), turn.passes.bytes());
        all.turns.push(Pass { start: *start, seconds, bytes });
        all.passes.append(&turn.passes);
        all.latency.add(&turn.latency);
        all.warmup_seconds += turn.warmup_seconds;
        all.warmup_passes += turn.warmup_passes;
        all.credit_seconds += turn.credit_seconds;
        all.task_seconds += turn.task_seconds;
        for (dir, own) in all.dirs.iter_mut().zip(&turn.dirs) {
            dir.bytes += own.bytes;
            dir.requests += own.requests;
            dir.seconds += own.seconds;
            dir.lengths.add(1.0 / own.speed());
            dir.latency.add(&own.latency);
        }
    }
    let side = |index: usize| {
        let own = turns.iter().filter_map(|(start, turn)| Some((*start, turn.sides.get(index)?)));
        timing(&own.collect_vec(), is_by_the_clock)
    };
    Timing {
        cpu_seconds: turns.iter().map(|(_, turn)| turn.cpu_seconds).sum(),
        steady_state: is_by_the_clock.then(|| SteadyState::without_fall(&all.passes)),
        kernel_stats: kernel_stats(turns),
        sides: (0..first.sides.len()).map(side).collect(),
        ..all
    }
}

fn kernel_stats(turns: &Turns) -> KernelStats {
    let each = || turns.iter().map(|(_, turn)| (&turn.kernel_stats, turn.passes.seconds()));
    let over_time = |figure: fn(&KernelStats) -> Option<f64>| {
        weighted_mean(each().filter_map(|(own, seconds)| Some((figure(own)?, seconds))))
    };
    let mut temperatures = Temperatures::default();
    for (start, turn) in turns {
        for (seconds, celsius) in &turn.kernel_stats.temperatures.readings {
            temperatures.add(start + seconds, *celsius);
        }
    }
    let loads =
        || each().flat_map(|(own, seconds)| own.loads.iter().map(move |load| (load, seconds)));
    let of_drive = |name: &String| {
        let own = loads().filter(|((drive, _), _)| drive == name);
        (name.clone(), load(&own.map(|((_, load), seconds)| (load, seconds)).collect_vec()))
    };
    KernelStats {
        process_bytes: each().map(|(own, _)| own.process_bytes).sum(),
        from_cache_percent: weighted_mean(turns.iter().filter_map(|(_, turn)| {
            Some((turn.kernel_stats.from_cache_percent?, turn.passes.bytes() as f64))
        })),
        foreign_bytes: each().map(|(own, _)| own.foreign_bytes).sum(),
        cached_percent: each().filter_map(|(own, _)| own.cached_percent).reduce(f64::max),
        busiest_thread_percent: over_time(|own| Some(own.busiest_thread_percent)).unwrap_or(0.0),
        cpu_wait_percent: over_time(|own| own.cpu_wait_percent),
        loads: loads().map(|((name, _), _)| name).unique().map(of_drive).collect(),
        temperatures,
    }
}

/// Each with its turn's seconds.
fn load(turns: &[(&Load, f64)]) -> Load {
    let over_time = |figure: fn(&Load) -> f64| {
        weighted_mean(turns.iter().map(|(load, seconds)| (figure(load), *seconds))).unwrap_or(0.0)
    };
    let per_request = |figure: fn(&Load) -> f64| {
        weighted_mean(turns.iter().map(|(it, _)| (figure(it), it.requests as f64))).unwrap_or(0.0)
    };
    Load {
        share_percent: per_request(|load| load.share_percent),
        requests: turns.iter().map(|(load, _)| load.requests).sum(),
        request_size: Size(per_request(|load| load.request_size.0 as f64).round() as u64),
        depth: over_time(|load| load.depth),
        latency_us: per_request(|load| load.latency_us),
        busy_percent: over_time(|load| load.busy_percent),
    }
}

fn weighted_mean(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (sum, weights) =
        pairs.fold((0.0, 0.0), |(sum, all), (it, own)| (sum + it * own, all + own));
    (weights > 0.0).then(|| sum / weights)
}
