//! What people are shown, in the terminal and in Markdown: the table and the text around it.
//! All text here is raw; each format escapes it.

mod context;
mod figures;
mod footnotes;
mod verdict;

use std::collections::HashMap;

use super::Report;
use crate::analysis::best::Ranking;
use crate::model::point::Direction;
use crate::model::row::Row;
use crate::model::value::Value;
use context::Context;
use footnotes::Footnotes;

pub struct View<'a> {
    pub above: Vec<String>,
    pub below: Vec<Paragraph>,
    entries: Vec<Entry<'a>>,
    fields: Vec<Field<'a>>,
}

pub struct Paragraph {
    pub lead: String,
    pub details: Vec<String>,
}

pub struct Heading {
    /// Never from a log.
    pub words: Vec<String>,
    pub is_number: bool,
}

/// A line of the table. A log with both speeds has two.
#[derive(Clone, Copy)]
struct Entry<'a> {
    row: &'a Row,
    /// Unknown only for a log that failed.
    direction: Option<Direction>,
}

/// A column of the table.
struct Field<'a> {
    heading: Heading,
    text: Box<dyn Fn(Entry) -> String + 'a>,
}

const NO_VALUE: &str = "-";

impl<'a> View<'a> {
    pub fn of(report: &Report<'a>) -> Self {
        let directions = report.direction.map_or(Direction::BOTH.to_vec(), |only| vec![only]);
        let entries = entries(report.rows, &directions);
        let (context, footnotes) = (Context::of(&entries), Footnotes::of(report.rows));
        let rankings: Vec<_> = (directions.iter())
            .filter_map(|&direction| Some((direction, Ranking::of(report.rows, direction)?)))
            .collect();

        let above = context.shared_line().into_iter().chain(footnotes.shared_line()).collect();
        let verdicts = rankings.iter().map(|(way, ranking)| verdict::of(*way, ranking, &context));
        let below = footnotes.legend().chain(verdicts).collect();

        let mut fields = context.into_fields(&entries);
        fields.extend(figures::fields(report.rows, &entries));
        fields.push(notes(&rankings, footnotes));
        Self { above, below, entries, fields }
    }

    pub fn headings(&self) -> impl Iterator<Item = &Heading> {
        self.fields.iter().map(|field| &field.heading)
    }

    /// Made one at a time, so that a format can stream them.
    pub fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let cells = |entry: &Entry| self.fields.iter().map(|field| (field.text)(*entry)).collect();
        self.entries.iter().map(cells)
    }
}

impl<'a> Field<'a> {
    fn new(heading: &[&str], is_number: bool, text: impl Fn(Entry) -> String + 'a) -> Self {
        let words = heading.iter().map(|word| (*word).to_owned()).collect();
        Self { heading: Heading { words, is_number }, text: Box::new(text) }
    }
}

fn entries<'a>(rows: &'a [Row], directions: &[Direction]) -> Vec<Entry<'a>> {
    let directed = directions.iter().flat_map(|&direction| {
        let going = rows.iter().filter(move |row| row.goes(direction));
        going.map(move |row| Entry { row, direction: Some(direction) })
    });
    let undirected = rows.iter().filter(|row| row.op().is_none());
    directed.chain(undirected.map(|row| Entry { row, direction: None })).collect()
}

/// The last column: `best` or `tie`, then the row's footnotes.
fn notes<'a>(rankings: &[(Direction, Ranking)], footnotes: Footnotes<'a>) -> Field<'a> {
    let mut marks = HashMap::new();
    for (direction, ranking) in rankings {
        let ties = ranking.ties().map(|point| (point, "tie"));
        for (point, mark) in ties.chain([(&ranking.best, "best")]) {
            let places = point.rows.iter().map(|row| (std::ptr::from_ref(*row), Some(*direction)));
            marks.extend(places.map(|place| (place, mark)));
        }
    }
    Field::new(&["note"], false, move |entry| {
        let mark = marks.get(&(std::ptr::from_ref(entry.row), entry.direction));
        let words = mark.map(|mark| (*mark).to_owned()).into_iter();
        words.chain(footnotes.references(entry.row)).collect::<Vec<_>>().join(" ")
    })
}

fn shown(value: Value) -> String {
    if value.is_known() { value.to_string() } else { NO_VALUE.to_owned() }
}
