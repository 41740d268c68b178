//! The tables of `--pivot`.

use std::collections::HashMap;

use itertools::Itertools;

use super::figures::{figure_text, most_decimals};
use super::notes::Notes;
use super::{NO_VALUE, shown};
use crate::analysis::columns::Column;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::pivot::{Grid, GridRow};
use crate::model::value::Value;
use crate::output::Report;
use crate::output::block::{Priority, Table, TableColumn};
use crate::output::settings::Settings;
use crate::output::shade::Scale;

pub fn tables(
    report: &Report,
    axes: &[Column; 2],
    settings: Settings,
    notes: &Notes,
) -> Vec<Table<'static>> {
    let (others, grids) = settings.into_grids(report, axes);
    let scale = |figure: &Figure| {
        Scale::of(
            report.selection.shown().iter().filter_map(|line| line.figure(*figure)),
            figure.metric.better,
        )
    };
    let scales: HashMap<_, _> =
        report.query.figures.iter().map(|figure| (*figure, scale(figure))).collect();
    let table = |grid: Grid| {
        let down = grid.rows.iter().map(|row| shown(&row.down));
        let is_number = grid.rows.iter().all(|row| row.down.as_text().is_none());
        let mut columns =
            vec![TableColumn::of_cells(&[&axes[0].name], Priority::Key, down).aligned(is_number)];
        columns.extend(cells(&grid, report.selection.shown(), notes, &scales[&grid.figure]));
        Table { title: Some(title(&grid, &axes[1], &others)), columns, length: grid.rows.len() }
    };
    grids.into_iter().map(table).collect()
}

fn title(grid: &Grid, across: &Column, others: &[Column]) -> String {
    let lead = format!("{} ({}) by {}", grid.figure, grid.figure.metric.unit, across.name);
    let named =
        others.iter().zip(&grid.others).map(|(column, value)| format!("{}={value}", column.name));
    std::iter::once(lead).chain(named).join(", ")
}

/// A column of figures for each value across, and one of notes where it has any.
fn cells(grid: &Grid, lines: &[Line], notes: &Notes, scale: &Scale) -> Vec<TableColumn<'static>> {
    let places = grid.rows.iter().flat_map(|row| row.cells.values());
    let figures = places.filter_map(|place| lines[*place].figure(grid.figure));
    let decimals = most_decimals(grid.figure.metric, figures);
    let column = |across: &Value, empty: &str, text: &dyn Fn(&Line) -> String| -> Vec<_> {
        let cell =
            |row: &GridRow| row.cells.get(across).map_or(empty.into(), |at| text(&lines[*at]));
        grid.rows.iter().map(cell).collect()
    };
    let mut columns = Vec::new();
    for across in &grid.across {
        let figure =
            |line: &Line| figure_text(line.figure(grid.figure), decimals, || line.is_failed());
        let shade =
            |row: &GridRow| Some(scale.share(lines[*row.cells.get(across)?].figure(grid.figure)?));
        let cells = column(across, NO_VALUE, &figure);
        let mut figures = TableColumn::of_cells(&[&shown(across)], Priority::Normal, cells);
        figures.shades = grid.rows.iter().map(shade).collect();
        columns.push(figures);
        let notes = column(across, "", &|line| notes.of(line, Some(grid.figure)));
        if notes.iter().any(|note| !note.is_empty()) {
            columns.push(TableColumn::of_cells(&[""], Priority::Attached, notes).of_text());
        }
    }
    columns
}
