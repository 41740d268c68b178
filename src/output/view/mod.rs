//! What people are shown, in the terminal and in Markdown: the tables and the text around them.
//! All text here is raw; each format escapes it.

mod cluster;
pub mod comparison;
mod figures;
mod footnotes;
mod grid;
mod notes;
mod verdict;

use rayon::prelude::*;

pub use self::figures::{plus_or_minus, with_unit};
use self::footnotes::Footnotes;
use self::notes::Notes;
use super::context::Context;
use super::{Report, effective};
use crate::analysis::best::Ranking;
use crate::analysis::columns::Column;
use crate::analysis::line::Line;
use crate::analysis::query::Layout;
use crate::model::metric::Combine;
use crate::model::row::Row;
use crate::model::value::Value;

pub struct View<'a> {
    pub above: Vec<String>,
    pub sheets: Vec<Sheet<'a>>,
    pub below: Vec<Paragraph>,
}

pub struct Paragraph {
    pub lead: String,
    pub details: Vec<String>,
}

/// A table whose cells are made on demand, so that a format can stream them.
pub struct Sheet<'a> {
    pub title: Option<String>,
    /// The keys come first.
    pub fields: Vec<Field<'a>>,
    pub length: usize,
}

/// A column of a table.
pub struct Field<'a> {
    pub heading: Vec<String>,
    pub is_number: bool,
    pub need: Need,
    /// For each place, from 0 for the worst figure to 1 for the best; empty if it has no shades.
    pub shades: Vec<Option<f64>>,
    text: Box<dyn Fn(usize) -> String + Sync + 'a>,
}

/// What may happen to a column on a narrow screen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Says which line this is, so it is always in sight.
    Key,
    Asked,
    /// Stays beside the column before it.
    Attached,
    /// May be left out.
    Extra,
}

const NO_VALUE: &str = "-";

impl<'a> View<'a> {
    pub fn of(report: &'a Report<'a>) -> Self {
        let Report { query, answer, .. } = report;
        if query.sums_nodes {
            let mut view = cluster::of(report);
            view.above.splice(..0, verdict::no_drive(answer.rows));
            return view;
        }
        let (context, footnotes) = (Context::of(report), Footnotes::of(answer.shown()));
        let leading = query.leading_figures().into_iter();
        let rankings: Vec<_> =
            leading.filter_map(|figure| Ranking::of(&answer.points, figure)).collect();

        let above = (verdict::no_drive(answer.rows).into_iter())
            .chain(context.shared_line())
            .chain(footnotes.shared_line())
            .chain(extent(report))
            .collect();
        let verdicts = rankings.iter().map(|ranking| verdict::of(ranking, &context));
        let below = footnotes.legend().chain(verdicts).collect();

        let notes = Notes::new(&rankings, footnotes, query.layout == Layout::Joined);
        let sheets = match &query.pivot {
            Some(axes) => grid::sheets(report, axes, context, &notes),
            None => vec![list(report, context, notes)],
        };
        Self { above, sheets, below }
    }
}

/// What all lines share, and the best of them.
pub fn headlines(report: &Report) -> (Option<String>, Vec<Paragraph>) {
    let (context, leading) = (Context::of(report), report.query.leading_figures().into_iter());
    let rankings = leading.filter_map(|figure| Ranking::of(&report.answer.points, figure));
    let verdicts = match report.query.sums_nodes {
        true => cluster::findings(&report.summaries()),
        false => rankings.map(|ranking| verdict::of(&ranking, &context)).collect(),
    };
    let no_drive = verdict::no_drive(report.answer.rows);
    let first = no_drive.map(|lead| Paragraph { lead, details: Vec::new() });
    (context.shared_line(), first.into_iter().chain(verdicts).collect())
}

impl<'a> Field<'a> {
    fn new(heading: &[&str], need: Need, text: impl Fn(usize) -> String + Sync + 'a) -> Self {
        let heading = heading.iter().map(|word| (*word).to_owned()).collect();
        Self { heading, is_number: true, need, shades: Vec::new(), text: Box::new(text) }
    }

    /// `logs` has a log for each value, which says whether less than that ran.
    fn of_key<'b>(name: &str, values: Vec<Value>, logs: impl Iterator<Item = &'b Row>) -> Self {
        let is_number = values.iter().all(|value| value.as_text().is_none());
        let heading: Vec<_> = name.split('_').collect();
        let cell = |(value, log)| effective::of_log(log, name).unwrap_or_else(|| shown(value));
        let cells: Vec<_> = values.iter().zip(logs).map(cell).collect();
        Self { is_number, ..Self::new(&heading, Need::Key, move |place| cells[place].clone()) }
    }

    fn of_column(column: Column, need: Need, lines: &'a [Line]) -> Self {
        let name = column.name.clone();
        let is_number = lines.par_iter().all(|line| column.flat(line).as_text().is_none());
        let heading: Vec<_> = name.split('_').collect();
        let text = move |place: usize| {
            let line = &lines[place];
            effective::text(line, &column.name).unwrap_or_else(|| shown(&column.flat(line)))
        };
        Self { is_number, ..Self::new(&heading, need, text) }
    }

    pub fn text(&self, place: usize) -> String {
        (self.text)(place)
    }

    pub fn is_key(&self) -> bool {
        self.need == Need::Key
    }
}

fn list<'a>(report: &'a Report, context: Context, notes: Notes<'a>) -> Sheet<'a> {
    let lines = report.answer.shown();
    let keys = context.varying.into_iter().map(|column| Field::of_column(column, Need::Key, lines));
    let note = Field::new(&["note"], Need::Attached, move |place| notes.of(&lines[place], None));
    let fields = keys.chain(figures::fields(report)).chain([Field { is_number: false, ..note }]);
    Sheet { title: None, fields: fields.collect(), length: lines.len() }
}

/// Says where a table shows less than each log.
fn extent(report: &Report) -> impl Iterator<Item = String> {
    let (shown, all) = (report.answer.shown().len(), report.answer.lines.len());
    let has_largest = report.query.figures.iter().any(|it| it.metric.combine == Combine::Largest);
    let but = if has_largest { ", but a maximum is the largest of them" } else { "" };
    let medians =
        figures::has_repeats(report).then(|| format!("Figures are medians over repeats{but}"));
    let has_less = report.query.pivot.is_none()
        && report.answer.shown().par_iter().any(|line| line.logs().any(effective::ran_with_less));
    (medians.into_iter().chain(has_less.then(|| effective::LEGEND.into())))
        .chain((shown < all).then(|| format!("The first {shown} of {all} rows")))
}

fn shown(value: &Value) -> String {
    if value.is_known() { value.to_string() } else { NO_VALUE.to_owned() }
}
