//! The table's columns of figures.

use super::{Entry, Field, NO_VALUE};
use crate::model::metric::{METRICS, Metric};
use crate::model::row::Row;
use crate::render::columns::dirs_to_list;

/// The metrics that fit beside the speed, and their headings.
const BESIDE_SPEED: [(&str, &str); 4] =
    [("margin", "margin"), ("iops", "IOPS"), ("latency_p99", "p99"), ("cpu_per_gib", "CPU")];

pub fn fields<'a>(rows: &[Row], entries: &[Entry]) -> Vec<Field<'a>> {
    let mut fields = vec![field("speed", "speed", entries, |it| it.row.speed(it.direction?))];
    for (metric, title) in BESIDE_SPEED {
        let figure = move |entry: Entry| entry.row.figure(entry.direction?, metric);
        if entries.iter().any(|entry| figure(*entry).is_some()) {
            fields.push(field(metric, title, entries, figure));
        }
    }
    fields.extend((0..dirs_to_list(rows)).map(|index| {
        let speed = move |it: Entry| it.row.dirs.get(index)?.speeds[it.direction? as usize];
        field("speed", &format!("dir {}", index + 1), entries, speed)
    }));
    fields
}

pub fn speed_text(speed: f64) -> String {
    format!("{speed:.*} GiB/s", decimals(declared("speed"), speed))
}

fn field<'a>(
    metric: &str,
    title: &str,
    entries: &[Entry],
    figure: impl Fn(Entry) -> Option<f64> + 'a,
) -> Field<'a> {
    let metric = declared(metric);
    let figures = entries.iter().filter_map(|entry| figure(*entry));
    let decimals = figures.map(|figure| decimals(metric, figure)).max().unwrap_or_default();
    let says_failed = title == "speed";
    Field::new(&[title, metric.unit], true, move |entry| match figure(entry) {
        Some(figure) => format!("{figure:.decimals$}"),
        None if says_failed => "failed".to_owned(),
        None => NO_VALUE.to_owned(),
    })
}

/// Enough for two significant digits, so that a slow disk never reads as 0.00.
fn decimals(metric: &Metric, figure: f64) -> usize {
    const MOST: f64 = 12.0;
    if figure <= 0.0 || metric.unit == "%" {
        return metric.decimals;
    }
    metric.decimals.max((1.0 - figure.log10().floor()).clamp(0.0, MOST) as usize)
}

fn declared(metric: &str) -> &'static Metric {
    &METRICS[Metric::index_of(metric).expect("a declared metric")]
}
