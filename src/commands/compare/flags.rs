//! The flags that say what is judged, and against which gate.

use clap::builder::TypedValueParser;
use itertools::Itertools;

use super::comparison::Quantity;
use crate::analysis::catalog::metric_choices;
use crate::analysis::figure::Figure;
use crate::model::completed::Completed;
use crate::model::fact::Fact;
use crate::model::metric::{METRICS, Metric};
use crate::model::op::Direction;

const SPEEDS: [Figure; 2] = [
    Figure { direction: Direction::Read, metric: Metric::Speed },
    Figure { direction: Direction::Write, metric: Metric::Speed },
];

#[derive(clap::Args)]
pub struct JudgeArgs {
    /// Exit with 3 if a speed fell below this share of the old one, such as 0.9, or another
    /// metric got worse by the same factor
    #[arg(long, value_name = "RATIO", value_parser = least_ratio)]
    pub fail_below: Option<f64>,
    /// What to compare, by comma: any metric of report, such as read_speed, latency_p99 or
    /// cpu_per_gib, or swap's step_seconds [default: speed, and step_seconds where logs have it]
    #[arg(long, value_parser = metric_parser(), hide_possible_values = true)]
    metric: Option<Metrics>,
    /// Set by `compare --confirming`.
    #[arg(skip)]
    pub(super) is_confirming: bool,
}

#[derive(Clone, Default)]
struct Metrics {
    figures: Vec<Figure>,
    has_step: bool,
}

impl JudgeArgs {
    pub fn figures(&self) -> &[Figure] {
        self.metric.as_ref().map_or(&SPEEDS, |metrics| &metrics.figures)
    }

    pub(super) fn quantities(&self) -> Vec<Quantity> {
        let step = self.metric.as_ref().is_none_or(|metrics| metrics.has_step);
        let figures = self.figures().iter().copied().map(Quantity::Figure);
        figures.chain(step.then_some(Quantity::Step)).collect()
    }

    pub(super) fn names_metrics(&self) -> bool {
        self.metric.is_some()
    }

    #[cfg(test)]
    pub(super) fn gated(least: f64) -> Self {
        Self { fail_below: Some(least), metric: None, is_confirming: false }
    }
}

fn metric_parser() -> impl TypedValueParser<Value = Metrics> {
    let names = METRICS.into_iter().map(|metric| metric.name).chain([Fact::StepSeconds.name]);
    let words = names.map(str::to_owned).chain(Figure::all().map(|figure| figure.to_string()));
    Completed { parser: metrics, words: words.collect() }
}

fn metrics(names: &str) -> Result<Metrics, String> {
    let (mut all, step) = (Metrics::default(), Fact::StepSeconds.name);
    for name in names.split(',') {
        match Figure::named(name) {
            figures if !figures.is_empty() => all.figures.extend(figures),
            _ if name.trim().replace('-', "_").eq_ignore_ascii_case(step) => all.has_step = true,
            _ => return Err(format!("use {step}, or one of {}", metric_choices())),
        }
    }
    Ok(Metrics { figures: all.figures.into_iter().unique().collect(), ..all })
}

pub fn least_ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = text.trim().strip_suffix('%').map_or_else(
        || text.trim().parse(),
        |digits| digits.parse().map(|percent: f64| percent / 100.0),
    );
    ratio
        .ok()
        .filter(|ratio| *ratio > 0.0 && *ratio <= 1.0)
        .ok_or("give a ratio above 0 and up to 1, such as 0.9 or 90%")
}
