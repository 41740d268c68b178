//! What a user asks of the logs, and the lines that answer it.

use itertools::Itertools;
use rayon::prelude::*;

use super::columns::{Column, Field, Kind};
use super::condition::Condition;
use super::figure::Figure;
use super::join::join;
use super::line::Line;
use super::sorting::{self, SortKey};
use super::{QueryError, cluster, order, pivot};
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;

/// The flags as typed. They are resolved later, since the logs' labels are columns too.
#[derive(Default)]
pub struct QueryRequest {
    pub figures: Vec<Figure>,
    pub conditions: Vec<String>,
    pub sort: Vec<String>,
    pub top: Option<usize>,
    pub pivot: Option<[String; 2]>,
    /// `None` leaves it to the format.
    pub summarises: Option<bool>,
    /// `None` leaves it to the logs and the other requests.
    pub sums_nodes: Option<bool>,
}

pub struct Query {
    /// Both speeds, unless others were named.
    pub figures: Vec<Figure>,
    pub names_figures: bool,
    pub summarises: bool,
    pub layout: Layout,
    /// Whether a table has a line per point, rather than per point and node.
    pub sums_nodes: bool,
    /// CSV keeps a row per log unless the user asked for the sums.
    pub asks_to_sum_nodes: bool,
    pub pivot: Option<[Column; 2]>,
    conditions: Vec<Condition>,
    sort: Vec<SortKey>,
    top: Option<usize>,
}

/// Where reads and writes go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// As the logs have them.
    AsLogged,
    /// Reads above writes, so a log with both speeds has two lines.
    Stacked,
    Joined,
}

pub struct Selection<'a> {
    /// Sorted by their settings.
    pub rows: &'a [Row],
    /// Each with all its repeats, even where they are listed. [`Line::point`] is a place here.
    pub points: Vec<Line<'a>>,
    /// In the order asked for, with those that `--top` leaves out.
    pub lines: Vec<Line<'a>>,
    top: usize,
}

impl Query {
    pub fn new(
        request: &QueryRequest,
        is_for_people: bool,
        rows: &[Row],
    ) -> Result<Self, QueryError> {
        let names_figures = !request.figures.is_empty();
        let figures = if names_figures {
            request.figures.clone()
        } else {
            Figure::both(Metric::Speed).into()
        };
        let ways = directions(&figures);
        let first = if ways.len() == 1 || !names_figures || figures[0].metric == figures[1].metric {
            figures[0].ranked_by().metric.name.to_owned()
        } else {
            figures[0].ranked_by().to_string()
        };
        let by_best = request.top.filter(|_| request.sort.is_empty()).map(|_| &first);
        let sort = request.sort.iter().chain(by_best);
        let pivot = request.pivot.as_ref().map(|names| pivot::axes(names, rows, &ways)).transpose();
        let pivot = pivot.map_err(|error| error.in_flag("--pivot"))?;
        let shows_rounds = (pivot.iter().flatten()).any(|column| {
            matches!(column.kind, Kind::Fact(Fact::Round) | Kind::Field(Field::File))
        });
        let conditions =
            each("--where", &request.conditions, |text| Condition::parse(text, rows, &ways))?;
        let tests_figures = conditions.iter().any(is_on_lines);
        if tests_figures && request.sums_nodes == Some(true) {
            return Err(QueryError {
                cause: "--where cannot test a figure of summarised nodes".into(),
                fix: "use --nodes list, or test only settings".into(),
            });
        }
        let asks_for_rows = pivot.is_some()
            || request.top.is_some()
            || !request.sort.is_empty()
            || request.summarises == Some(false)
            || figures.iter().any(|figure| figure.metric != Metric::Speed)
            || tests_figures;
        Ok(Self {
            conditions,
            sort: each("--sort", sort, |text| SortKey::parse(text, rows, &ways))?,
            // Among listed repeats, the top would be the luckiest ones.
            summarises: (request.summarises)
                .unwrap_or((is_for_people || request.top.is_some()) && !shows_rounds),
            layout: match (pivot.is_some(), names_figures && ways.len() > 1) {
                (false, true) => Layout::Joined,
                (false, false) if !is_for_people => Layout::AsLogged,
                _ => Layout::Stacked,
            },
            top: request.top,
            sums_nodes: request
                .sums_nodes
                .unwrap_or_else(|| !asks_for_rows && cluster::is_of_many_nodes(rows)),
            asks_to_sum_nodes: request.sums_nodes == Some(true),
            figures,
            names_figures,
            pivot,
        })
    }

    pub fn directions(&self) -> Vec<Direction> {
        directions(&self.figures)
    }

    /// The first metric in each direction, which decides what is best.
    pub fn leading_figures(&self) -> Vec<Figure> {
        let leading = |way| self.figures.iter().copied().find(|figure| figure.direction == way);
        self.directions().into_iter().filter_map(leading).collect()
    }

    /// The columns that decide which lines are shown, and in what order.
    pub fn deciding_columns(&self) -> impl Iterator<Item = &Column> {
        let columns = self.sort.iter().map(|key| &key.column);
        columns.chain(self.conditions.iter().map(|condition| &condition.column))
    }

    /// Whether programs get a row for each line, and not a grid or the nodes' sums.
    pub fn lists_lines(&self) -> bool {
        self.pivot.is_none() && !self.asks_to_sum_nodes
    }

    pub fn reorders(&self) -> bool {
        !self.sort.is_empty()
    }

    /// Whether a log is, or may have been, of a direction that was asked for.
    pub fn concerns(&self, row: &Row) -> bool {
        self.figures.iter().any(|figure| row.goes(figure.direction))
            || !Direction::BOTH.iter().any(|way| row.goes(*way))
    }

    /// Applies the conditions on single logs. Those on figures wait for the lines: dropping a
    /// point's slow repeats would raise its median.
    pub fn admits(&self, row: &Row) -> bool {
        let line = Line::of_log(row);
        self.conditions.iter().all(|condition| is_on_lines(condition) || condition.holds(&line))
    }

    /// Only neighbours count as repeats of a point, so `rows` should be in [`order::sort`]'s order.
    pub fn select<'a>(&self, rows: &'a [Row]) -> Selection<'a> {
        let (mut points, mut lines) = (Vec::new(), Vec::new());
        let passes = |line: &Line| {
            self.conditions.iter().all(|condition| !is_on_lines(condition) || condition.holds(line))
        };
        for mut point in self.points(rows) {
            point.point = points.len();
            let before = lines.len();
            if self.summarises {
                lines.extend(Some(point).filter(passes));
            } else {
                lines.extend(point.listed().filter(passes));
            }
            points.extend((lines.len() > before).then_some(point));
        }
        sorting::sort(&mut lines, &self.sort);
        Selection { rows, points, top: self.top.unwrap_or(usize::MAX).min(lines.len()), lines }
    }

    fn points<'a>(&self, rows: &'a [Row]) -> Vec<Line<'a>> {
        // `par_chunk_by` cannot know its length, and would hold every point twice.
        let repeats = rows.par_windows(2).map(|pair| order::are_repeats(&pair[0], &pair[1]));
        let mut repeats = repeats.collect::<Vec<_>>().into_iter();
        let points = rows.chunk_by(|_, _| repeats.next() == Some(true)).map(Line::of).collect();
        match self.layout {
            Layout::AsLogged => points,
            Layout::Stacked => stack(&points, &self.directions()),
            Layout::Joined => join(points),
        }
    }
}

impl<'a> Selection<'a> {
    pub fn shown(&self) -> &[Line<'a>] {
        &self.lines[..self.top]
    }
}

impl QueryError {
    fn in_flag(self, flag: &str) -> Self {
        Self { cause: format!("{flag}: {}", self.cause), ..self }
    }
}

fn each<'a, T>(
    flag: &str,
    texts: impl IntoIterator<Item = &'a String>,
    parse: impl Fn(&str) -> Result<T, QueryError>,
) -> Result<Vec<T>, QueryError> {
    let parse =
        |text: &String| parse(text).map_err(|error| error.in_flag(&format!("{flag} {text:?}")));
    texts.into_iter().map(parse).collect()
}

fn is_on_lines(condition: &Condition) -> bool {
    matches!(condition.column.kind, Kind::Measured(_))
}

fn directions(figures: &[Figure]) -> Vec<Direction> {
    figures.iter().map(|figure| figure.direction).unique().collect()
}

fn stack<'a>(points: &[Line<'a>], directions: &[Direction]) -> Vec<Line<'a>> {
    let goes = |point: &Line, way| point.logs_in(way).next().is_some();
    let mut stacked = Vec::with_capacity(points.len());
    for &way in directions {
        for mut point in points.iter().copied().filter(|point| goes(point, way)) {
            point.direction = Some(way);
            stacked.push(point);
        }
    }
    stacked.par_extend(
        points.par_iter().filter(|point| !directions.iter().any(|way| goes(point, *way))),
    );
    stacked
}
