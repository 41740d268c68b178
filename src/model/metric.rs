//! Each figure of a measurement, declared once. Logs and columns walk [`METRICS`], and put the
//! direction in front of the name: `read_speed`, `write_iops`.

use super::measurement::Timing;
use super::size::GIB;

pub struct Metric {
    pub name: &'static str,
    pub unit: &'static str,
    /// Digits after the point in a table.
    pub decimals: usize,
    pub better: Better,
    pub combine: Combine,
    pub of: fn(&Timing) -> Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
}

/// How a point's repeats make one figure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    Median,
    /// A log has the sum over its passes, and points differ in how many they have.
    MedianPerPass,
    Largest,
}

pub const METRICS: &[Metric] = &[
    speed("speed", |timing| Some(timing.speed())),
    speed("task_speed", |timing| Some(timing.task_speed())),
    Metric {
        name: "e2e_latency",
        unit: "s",
        decimals: 3,
        better: Better::Lower,
        combine: Combine::MedianPerPass,
        of: |timing| Some(timing.passes.seconds()),
    },
    Metric {
        name: "task_latency",
        unit: "s",
        decimals: 3,
        better: Better::Lower,
        combine: Combine::MedianPerPass,
        of: |timing| Some(timing.task_seconds),
    },
    Metric {
        name: "iops",
        unit: "1/s",
        decimals: 0,
        better: Better::Higher,
        combine: Combine::Median,
        of: |timing| Some(timing.requests as f64 / timing.passes.seconds()),
    },
    latency("latency_p50", |timing| Some(timing.latency.p50_us)),
    latency("latency_p99", |timing| Some(timing.latency.p99_us)),
    latency("latency_p999", |timing| Some(timing.latency.p999_us)),
    Metric {
        combine: Combine::Largest,
        ..latency("latency_max", |timing| Some(timing.latency.max_us))
    },
    Metric {
        name: "cpu_per_gib",
        unit: "s/GiB",
        decimals: 4,
        better: Better::Lower,
        combine: Combine::Median,
        of: |timing| Some(timing.cpu_seconds? * GIB as f64 / timing.passes.bytes() as f64),
    },
    // The standard deviation of the passes' lengths, over their mean.
    percent("spread", |timing| timing.passes.lengths().spread_percent()),
    // Half the width of the speed's 95% confidence interval.
    percent("margin", |timing| timing.passes.margin_percent()),
    speed("burst_speed", |timing| Some(timing.course?.burst_speed)),
    speed("steady_speed", |timing| timing.course?.steady_speed),
    Metric {
        name: "fall_after",
        unit: "GiB",
        decimals: 1,
        better: Better::Higher,
        combine: Combine::Median,
        of: |timing| timing.course?.fall_after_gib,
    },
];

const fn speed(name: &'static str, of: fn(&Timing) -> Option<f64>) -> Metric {
    Metric {
        name,
        unit: "GiB/s",
        decimals: 2,
        better: Better::Higher,
        combine: Combine::Median,
        of,
    }
}

const fn latency(name: &'static str, of: fn(&Timing) -> Option<f64>) -> Metric {
    Metric { name, unit: "us", decimals: 0, better: Better::Lower, combine: Combine::Median, of }
}

const fn percent(name: &'static str, of: fn(&Timing) -> Option<f64>) -> Metric {
    Metric { name, unit: "%", decimals: 1, better: Better::Lower, combine: Combine::Median, of }
}

impl Metric {
    /// The place in [`METRICS`] of the metric with this name, given without its direction.
    #[inline(always)]
    pub fn index_of(name: &str) -> Option<usize> {
        METRICS.iter().position(|metric| metric.name == name)
    }
}
