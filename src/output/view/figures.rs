//! The table's columns of figures.

use itertools::Itertools;
use rayon::prelude::*;

use super::NO_VALUE;
use crate::analysis::catalog::most_dirs;
use crate::analysis::columns::dir_speed;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::query::Layout;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::size::{KIB, Size};
use crate::model::stats::median;
use crate::output::Report;
use crate::output::block::{Priority, TableColumn};

/// What is shown beside a lone speed, the most important first.
const BESIDE_SPEED: [Metric; 4] =
    [Metric::Margin, Metric::Iops, Metric::LatencyP99, Metric::CpuPerGib];
/// Shown too where a speed fell or levelled, since its mean may describe neither end of the run.
const OF_A_LONG_RUN: [Metric; 3] = [Metric::BurstSpeed, Metric::SteadySpeed, Metric::FallAfter];
const SHORT_TITLES: [(Metric, &str); 3] =
    [(Metric::Iops, "IOPS"), (Metric::LatencyP99, "p99"), (Metric::CpuPerGib, "CPU")];

/// A metric in a fixed direction or, with none, in each line's own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ShownMetric {
    direction: Option<Direction>,
    metric: Metric,
}

pub fn columns<'a>(report: &'a Report) -> Vec<TableColumn<'a>> {
    let (lines, asked, has_repeats) =
        (report.selection.shown(), asked(report), has_repeats(report));
    let mut columns = Vec::new();
    for (place, shown) in asked.iter().enumerate() {
        let leads = asked[..place].iter().all(|earlier| earlier.direction != shown.direction);
        columns.push(shown.column(lines, Priority::Normal, leads));
        if leads && has_repeats {
            columns.extend(shown.repeats(lines));
        }
    }
    if let [speed] = asked[..]
        && speed.metric == Metric::Speed
    {
        let shown = |metric| ShownMetric { metric, ..speed };
        let is_known = |shown: &ShownMetric| lines.par_iter().any(|line| shown.of(line).is_some());
        if is_known(&shown(Metric::SteadySpeed)) {
            let known = OF_A_LONG_RUN.map(shown).into_iter().filter(is_known);
            columns.extend(known.map(|part| part.column(lines, Priority::Normal, false)));
        }
        let known = BESIDE_SPEED.map(shown).into_iter().filter(is_known);
        columns.extend(known.map(|extra| extra.column(lines, Priority::Extra, false)));
    }
    let dirs = Some(most_dirs(report.selection.rows)).filter(|count| *count > 1).unwrap_or(0);
    for speed in asked.iter().filter(|shown| shown.metric == Metric::Speed) {
        columns.extend((0..dirs).map(|dir| speed.of_dir(dir, lines)));
    }
    columns
}

pub fn has_repeats(report: &Report) -> bool {
    let repeats =
        |line: &Line| Direction::BOTH.iter().any(|way| line.logs_in(*way).nth(1).is_some());
    report.query.summarises && report.selection.shown().par_iter().any(repeats)
}

/// The metrics that were named, then those that chose or ordered the lines.
fn asked(report: &Report) -> Vec<ShownMetric> {
    let query = report.query;
    let deciding = query.deciding_columns().flat_map(|column| column.figures.iter().copied());
    let shown = query.figures.iter().copied().chain(deciding).map(|figure| ShownMetric {
        direction: (query.layout == Layout::Joined).then_some(figure.direction),
        metric: figure.metric,
    });
    shown.unique().collect()
}

impl ShownMetric {
    fn figure(self, line: &Line) -> Option<Figure> {
        Some(Figure { direction: self.direction.or(line.direction)?, metric: self.metric })
    }

    fn of(self, line: &Line) -> Option<f64> {
        line.figure(self.figure(line)?)
    }

    fn has_failed(self, line: &Line) -> bool {
        let Some(way) = self.direction.filter(|_| line.first().op().is_some()) else {
            return line.is_failed();
        };
        line.logs_in(way).next().is_some() && line.logs_in(way).all(|row| row.is_failed())
    }

    fn column<'a>(
        self,
        lines: &'a [Line],
        priority: Priority,
        says_failed: bool,
    ) -> TableColumn<'a> {
        let metric = self.metric;
        let short = SHORT_TITLES.iter().find(|(own, _)| *own == metric);
        let title = short.map_or(metric.name, |(_, title)| title);
        let decimals = most_decimals(metric, least(lines, |line| self.of(line)));
        self.headed(title, metric.unit, priority, move |place| {
            let line = &lines[place];
            let figure =
                figure_text(self.of(line), decimals, || says_failed && self.has_failed(line));
            match self.merged_size(line) {
                Some(size) => format!("{figure} (merged to {size})"),
                None => figure,
            }
        })
    }

    /// Where the kernel merged requests, the size that reached the drive.
    fn merged_size(self, line: &Line) -> Option<Size> {
        let iops = self.figure(line).filter(|figure| figure.metric == Metric::Iops)?;
        let merged = line.sources(iops).filter(|row| row.is_merged());
        let bytes = median(merged.filter_map(|row| row.fact(Fact::DriveRequestSize).as_number()))?;
        Some(Size(bytes as u64).round_up(Size(KIB)))
    }

    fn repeats<'a>(self, lines: &'a [Line]) -> [TableColumn<'a>; 2] {
        let count = move |place: usize| {
            self.figure(&lines[place]).map_or(0, |figure| lines[place].count(figure)).to_string()
        };
        let spread = move |place: usize| {
            figure_text(
                self.figure(&lines[place]).and_then(|figure| lines[place].spread(figure)),
                1,
                || false,
            )
        };
        [
            self.headed("count", "", Priority::Attached, count),
            self.headed("spread", "%", Priority::Attached, spread),
        ]
    }

    fn of_dir<'a>(self, dir: usize, lines: &'a [Line]) -> TableColumn<'a> {
        let metric = self.metric;
        let speed = move |line: &Line| dir_speed(line, dir, self.figure(line)?.direction);
        let decimals = most_decimals(metric, least(lines, speed));
        self.headed(&format!("dir {}", dir + 1), metric.unit, Priority::Normal, move |place| {
            figure_text(speed(&lines[place]), decimals, || false)
        })
    }

    fn headed<'a>(
        self,
        title: &str,
        unit: &str,
        priority: Priority,
        text: impl Fn(usize) -> String + Send + Sync + 'a,
    ) -> TableColumn<'a> {
        let words = self.direction.map(Direction::word).into_iter().chain(title.split('_'));
        let words: Vec<_> = words.chain([unit]).filter(|word| !word.is_empty()).collect();
        TableColumn::new(&words, priority, text)
    }
}

fn least(lines: &[Line], figure: impl Fn(&Line) -> Option<f64> + Send + Sync) -> Option<f64> {
    lines.par_iter().filter_map(figure).filter(|figure| *figure > 0.0).reduce_with(f64::min)
}

pub fn figure_text(figure: Option<f64>, decimals: usize, has_failed: impl Fn() -> bool) -> String {
    match figure {
        Some(figure) => format!("{figure:.decimals$}"),
        None if has_failed() => "failed".to_owned(),
        None => NO_VALUE.to_owned(),
    }
}

pub fn with_unit(metric: Metric, figure: f64) -> String {
    format!("{figure:.*} {}", most_decimals(metric, [figure]), metric.unit)
}

/// What follows a figure, such as ` ±0.6%`; nothing where the margin is unknown.
pub fn plus_or_minus(margin: Option<f64>) -> String {
    margin.map(|percent| format!(" ±{percent:.1}%")).unwrap_or_default()
}

/// Enough for two significant digits, so that a slow disk never reads as 0.00.
pub fn most_decimals(metric: Metric, figures: impl IntoIterator<Item = f64>) -> usize {
    const MOST: f64 = 12.0;
    match figures.into_iter().filter(|figure| *figure > 0.0).reduce(f64::min) {
        Some(least) if metric.unit != "%" => {
            metric.decimals.max((1.0 - least.log10().floor()).clamp(0.0, MOST) as usize)
        }
        _ => metric.decimals,
    }
}
