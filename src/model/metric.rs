//! Each figure of a measurement, declared once. Logs and columns walk [`METRICS`], and put the
//! direction in front of the name: `read_speed`, `write_iops`.

use super::declare::declare;
use super::measurement::Timing;

pub struct MetricSpec {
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

declare!(Metric: MetricSpec in METRICS {
    Speed => speed("speed", |timing| Some(timing.speed())),
    TaskSpeed => speed("task_speed", |timing| Some(timing.task_speed())),
    E2eLatency => MetricSpec {
        name: "e2e_latency",
        unit: "s",
        decimals: 3,
        better: Better::Lower,
        combine: Combine::MedianPerPass,
        of: |timing| Some(timing.passes.seconds()),
    },
    TaskLatency => MetricSpec {
        name: "task_latency",
        unit: "s",
        decimals: 3,
        better: Better::Lower,
        combine: Combine::MedianPerPass,
        of: |timing| Some(timing.task_seconds),
    },
    Iops => MetricSpec {
        name: "iops",
        unit: "1/s",
        decimals: 0,
        better: Better::Higher,
        combine: Combine::Median,
        of: |timing| Some(timing.requests() as f64 / timing.passes.seconds()),
    },
    LatencyMean => latency("latency_mean", |timing| timing.latency.mean_us()),
    LatencyP50 => latency("latency_p50", |timing| Some(timing.latency.quantile_us(0.5))),
    LatencyP99 => latency("latency_p99", |timing| Some(timing.latency.quantile_us(0.99))),
    LatencyP999 => latency("latency_p999", |timing| Some(timing.latency.quantile_us(0.999))),
    LatencyP9999 => latency("latency_p9999", |timing| Some(timing.latency.quantile_us(0.9999))),
    LatencyMax => MetricSpec {
        combine: Combine::Largest,
        ..latency("latency_max", |timing| Some(timing.latency.quantile_us(1.0)))
    },
    CpuPerGib => MetricSpec {
        name: "cpu_per_gib",
        unit: "s/GiB",
        decimals: 4,
        better: Better::Lower,
        combine: Combine::Median,
        of: Timing::cpu_per_gib,
    },
    /// The standard deviation of the passes' lengths, over their mean.
    Spread => percent("spread", |timing| timing.passes.lengths().spread_percent()),
    /// Half the width of the speed's 95% confidence interval.
    Margin => percent("margin", Timing::margin_percent),
    BurstSpeed => speed("burst_speed", |timing| timing.steady_state?.burst_speed),
    SteadySpeed => speed("steady_speed", |timing| timing.steady_state?.steady_speed),
    FallAfter => MetricSpec {
        name: "fall_after",
        unit: "GiB",
        decimals: 1,
        better: Better::Higher,
        combine: Combine::Median,
        of: |timing| timing.steady_state?.fall_after_gib,
    },
});

const fn speed(name: &'static str, of: fn(&Timing) -> Option<f64>) -> MetricSpec {
    MetricSpec {
        name,
        unit: "GiB/s",
        decimals: 2,
        better: Better::Higher,
        combine: Combine::Median,
        of,
    }
}

const fn latency(name: &'static str, of: fn(&Timing) -> Option<f64>) -> MetricSpec {
    MetricSpec {
        name,
        unit: "us",
        decimals: 0,
        better: Better::Lower,
        combine: Combine::Median,
        of,
    }
}

const fn percent(name: &'static str, of: fn(&Timing) -> Option<f64>) -> MetricSpec {
    MetricSpec { name, unit: "%", decimals: 1, better: Better::Lower, combine: Combine::Median, of }
}
