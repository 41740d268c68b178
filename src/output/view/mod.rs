//! Lays out a report for people: its tables, and the text around them.

mod best;
mod chosen;
mod cluster;
mod figures;
mod footnotes;
mod grid;
mod heat_map;
mod lasting;
mod notes;
mod summary;

use rayon::prelude::*;

pub(super) use self::chosen::chosen_table;
pub use self::figures::{figure_text, most_decimals, plus_or_minus, with_unit};
use self::footnotes::Footnotes;
pub use self::lasting::lasting;
use self::notes::Notes;
pub(super) use self::summary::summary_blocks;
use super::block::{Block, Paragraph, Priority, Table, TableColumn};
use super::keys::KeyColumn;
use super::settings::Settings;
use super::{Document, Report, effective};
use crate::analysis::columns::Column;
use crate::analysis::line::Line;
use crate::analysis::query::Layout;
use crate::model::metric::Combine;
use crate::model::value::Value;

pub const NO_VALUE: &str = "-";
/// A summary fits a terminal of this width.
pub const SCREEN_WIDTH: usize = 80;

/// The blocks of the document's report, if people are to see it, or of its chosen columns.
pub(super) fn blocks(document: &Document) -> Vec<Block<'_>> {
    let chosen = chosen_table(document);
    let Some(report) = document.report().filter(|_| document.shows_report) else {
        return chosen.into_iter().map(Block::Table).collect();
    };
    let (above, tables, below) = match chosen {
        Some(table) => {
            let (shared, verdicts) = headlines(report);
            let text = Block::Text(shared.into_iter().map(Paragraph::from).collect());
            let blocks = [text, Block::Table(table), Block::Text(verdicts)];
            return blocks.into_iter().filter(|block| !block.is_empty()).collect();
        }
        None if report.query.sums_nodes => cluster::of(report),
        None => of_lines(report),
    };
    let above = best::no_drive(report.selection.rows).into_iter().chain(above);
    let blocks = [Block::Text(above.map(Paragraph::from).collect())]
        .into_iter()
        .chain(tables.into_iter().map(Block::Table))
        .chain([Block::Text(below)]);
    blocks.filter(|block| !block.is_empty()).collect()
}

/// The text above the tables, the tables, and the text below them.
type Parts<'a> = (Vec<String>, Vec<Table<'a>>, Vec<Paragraph>);

fn of_lines<'a>(report: &'a Report<'a>) -> Parts<'a> {
    let Report { query, selection, .. } = report;
    let (settings, footnotes) = (Settings::of(report), Footnotes::of(selection.shown()));
    let rankings = report.rankings();

    let shared = settings.shared_line().into_iter().chain(footnotes.shared_line());
    let above = shared.chain(extent(report)).collect();
    let verdicts = rankings.iter().map(|ranking| best::of(ranking, &settings));
    let below = footnotes.legend().chain(verdicts).collect();

    let notes = Notes::new(&rankings, footnotes, query.layout == Layout::Joined);
    let tables = match &query.pivot {
        Some(axes) => grid::tables(report, axes, settings, &notes),
        None => vec![list(report, settings, notes)],
    };
    (above, tables, below)
}

/// What all lines share, and the best of them.
pub fn headlines(report: &Report) -> (Option<String>, Vec<Paragraph>) {
    let settings = Settings::of(report);
    let verdicts = match report.query.sums_nodes {
        true => cluster::findings(&report.summaries()),
        false => report.rankings().iter().map(|ranking| best::of(ranking, &settings)).collect(),
    };
    let no_drive = best::no_drive(report.selection.rows).map(Paragraph::from);
    (settings.shared_line(), no_drive.into_iter().chain(verdicts).collect())
}

pub fn key_column(key: &KeyColumn) -> TableColumn<'static> {
    let heading: Vec<_> = key.name.split('_').collect();
    let cells = (0..key.values.len())
        .map(|place| key.effective[place].clone().unwrap_or_else(|| shown(&key.values[place])));
    TableColumn::of_cells(&heading, Priority::Key, cells)
        .aligned(key.values.iter().all(|value| value.as_text().is_none()))
}

fn setting_column<'a>(column: Column, lines: &'a [Line]) -> TableColumn<'a> {
    let name = column.name.clone();
    let is_number = lines.par_iter().all(|line| column.flat(line).as_text().is_none());
    let heading: Vec<_> = name.split('_').collect();
    let cell = move |place: usize| {
        let line = &lines[place];
        effective::text(line, column.kind).unwrap_or_else(|| shown(&column.flat(line)))
    };
    TableColumn::new(&heading, Priority::Key, cell).aligned(is_number)
}

fn list<'a>(report: &'a Report, settings: Settings, notes: Notes<'a>) -> Table<'a> {
    let lines = report.selection.shown();
    let keys = settings.varying.into_iter().map(|column| setting_column(column, lines));
    let note = move |place: usize| notes.of(&lines[place], None);
    let note = TableColumn::new(&["note"], Priority::Attached, note).of_text();
    let columns = keys.chain(figures::columns(report)).chain([note]);
    Table { title: None, columns: columns.collect(), length: lines.len() }
}

/// Says where a table shows less than each log.
fn extent(report: &Report) -> impl Iterator<Item = String> {
    let (shown, all) = (report.selection.shown().len(), report.selection.lines.len());
    let has_largest = report.query.figures.iter().any(|it| it.metric.combine == Combine::Largest);
    let but = if has_largest { ", but a maximum is the largest of them" } else { "" };
    let medians =
        figures::has_repeats(report).then(|| format!("Figures are medians over repeats{but}"));
    let has_less = report.query.pivot.is_none()
        && report
            .selection
            .shown()
            .par_iter()
            .any(|line| line.logs().any(effective::ran_with_less));
    (medians.into_iter().chain(has_less.then(|| effective::LEGEND.into())))
        .chain((shown < all).then(|| format!("The first {shown} of {all} rows")))
}

fn shown(value: &Value) -> String {
    if value.is_known() { value.to_string() } else { NO_VALUE.to_owned() }
}
