//! The figures of fio jobs that ran at the same time, added up as fio does.

use super::job::{Job, PERCENTILES, Traffic};
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::size::GIB;

/// Each job comes with the seconds by which it started after the first.
pub fn take(row: &mut Row, jobs: &[(&Job, f64)]) -> Result<(), String> {
    let (mut bytes, mut seconds, mut directions) = (0u64, 0f64, Vec::new());
    // fio counts its reading back as reads. Without a backlog, they come after all the writes.
    let reads_back = row.op() == Some(Direction::Write) && row.fact(Fact::Verify).is_known();
    let verifies = reads_back && row.labels.iter().all(|(key, _)| key != "verify_backlog");
    for direction in Direction::BOTH.into_iter().filter(|way| !verifies || *way == Direction::Write)
    {
        let moving = |(job, lag): &(&'_ Job, f64)| {
            let mut traffic = job.traffic[direction as usize].clone()?;
            // With a backlog they lie among the writes, but fio 3.33 times only the last batch.
            if reads_back && !verifies {
                traffic.seconds = job.seconds();
            }
            Some((traffic, *lag))
        };
        let (traffic, lags): (Vec<_>, Vec<_>) = jobs.iter().filter_map(moving).unzip();
        if !traffic.is_empty() {
            let moved = traffic.iter().fold(0u64, |sum, job| sum.saturating_add(job.bytes));
            let ends = traffic.iter().zip(&lags).map(|(job, lag)| lag + job.seconds);
            let span =
                ends.fold(0.0, f64::max) - lags.iter().copied().fold(f64::INFINITY, f64::min);
            take_direction(row, direction, &traffic, moved as f64 / GIB as f64, span)?;
            (bytes, seconds) = (bytes.saturating_add(moved), seconds.max(span));
            directions.push(direction);
        }
    }
    *row.setting_mut(Axis::Op) = match directions[..] {
        [] => return Err("fio reports no bytes read or written".into()),
        [only] => only.into(),
        _ => "mixed".into(),
    };
    let cpu_seconds: Option<f64> =
        jobs.iter().map(|(job, _)| job.cpu_seconds.filter(|_| !verifies)).sum();
    for direction in directions {
        set(
            row,
            direction,
            Metric::CpuPerGib,
            cpu_seconds.map(|cpu| cpu * GIB as f64 / bytes as f64),
        );
    }
    *row.fact_mut(Fact::Bytes) = bytes.into();
    *row.fact_mut(Fact::Seconds) = seconds.into();
    *row.fact_mut(Fact::CpuSeconds) = cpu_seconds.filter(|cpu| cpu.is_finite()).into();
    Ok(())
}

fn take_direction(
    row: &mut Row,
    direction: Direction,
    traffic: &[Traffic],
    gib: f64,
    seconds: f64,
) -> Result<(), String> {
    if !(1e-3..f64::INFINITY).contains(&seconds) {
        return Err("the fio job took under a millisecond, which is too short to time; give it a \
                    larger size or a runtime"
            .into());
    }
    let requests: Option<f64> = traffic.iter().map(|job| job.requests).sum();
    let longest = traffic.iter().try_fold(0.0, |max, job| Some(job.latency_max?.max(max)));
    set(row, direction, Metric::Speed, Some(gib / seconds));
    set(row, direction, Metric::E2eLatency, Some(seconds));
    set(row, direction, Metric::Iops, requests.map(|all| all / seconds));
    set(row, direction, Metric::LatencyMax, longest);
    let waited: Option<f64> =
        traffic.iter().map(|job| Some(job.latency_mean? * job.requests?)).sum();
    set(row, direction, Metric::LatencyMean, waited.zip(requests).map(|(sum, all)| sum / all));
    // The percentiles of several jobs cannot be merged.
    if let [only] = traffic {
        for ((metric, _), latency) in PERCENTILES.into_iter().zip(only.percentiles) {
            set(row, direction, metric, latency);
        }
    }
    Ok(())
}

fn set(row: &mut Row, direction: Direction, metric: Metric, figure: Option<f64>) {
    row.figures.set(direction, metric, figure.unwrap_or(f64::NAN));
}
