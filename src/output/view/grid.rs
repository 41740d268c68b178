//! The tables of `--pivot`.

use std::collections::HashMap;

use itertools::Itertools;

use super::figures::{most_decimals, text};
use super::notes::Notes;
use super::{Field, NO_VALUE, Need, Sheet, shown};
use crate::analysis::columns::Column;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::pivot::{Grid, Strip};
use crate::model::value::Value;
use crate::output::Report;
use crate::output::context::Context;
use crate::output::shade::Scale;

pub fn sheets(
    report: &Report,
    axes: &[Column; 2],
    context: Context,
    notes: &Notes,
) -> Vec<Sheet<'static>> {
    let (others, grids) = context.into_grids(report, axes);
    let scale = |figure: &Figure| {
        Scale::of(
            report.answer.shown().iter().filter_map(|line| line.figure(*figure)),
            figure.metric.better,
        )
    };
    let scales: HashMap<_, _> =
        report.query.figures.iter().map(|figure| (figure.to_string(), scale(figure))).collect();
    let sheet = |grid: Grid| {
        let down = grid.strips.iter().map(|strip| shown(&strip.down)).collect();
        let is_number = grid.strips.iter().all(|strip| strip.down.as_text().is_none());
        let mut fields = vec![Field { is_number, ..stored(&axes[0].name, Need::Key, down) }];
        fields.extend(cells(
            &grid,
            report.answer.shown(),
            notes,
            &scales[&grid.figure.to_string()],
        ));
        Sheet { title: Some(title(&grid, &axes[1], &others)), fields, length: grid.strips.len() }
    };
    grids.into_iter().map(sheet).collect()
}

fn title(grid: &Grid, across: &Column, others: &[Column]) -> String {
    let lead = format!("{} ({}) by {}", grid.figure, grid.figure.metric.unit, across.name);
    let named =
        others.iter().zip(&grid.others).map(|(column, value)| format!("{}={value}", column.name));
    std::iter::once(lead).chain(named).join(", ")
}

/// A column of figures for each value across, and one of notes where it has any.
fn cells(grid: &Grid, lines: &[Line], notes: &Notes, scale: &Scale) -> Vec<Field<'static>> {
    let places = grid.strips.iter().flat_map(|strip| strip.cells.values());
    let figures = places.filter_map(|place| lines[*place].figure(grid.figure));
    let decimals = most_decimals(grid.figure.metric, figures);
    let column = |across: &Value, empty: &str, text: &dyn Fn(&Line) -> String| -> Vec<_> {
        let cell =
            |strip: &Strip| strip.cells.get(across).map_or(empty.into(), |at| text(&lines[*at]));
        grid.strips.iter().map(cell).collect()
    };
    let mut fields = Vec::new();
    for across in &grid.across {
        let figure = |line: &Line| text(line.figure(grid.figure), decimals, || line.is_failed());
        let shade = |strip: &Strip| {
            Some(scale.share(lines[*strip.cells.get(across)?].figure(grid.figure)?))
        };
        let shades = grid.strips.iter().map(shade).collect();
        fields.push(Field {
            shades,
            ..stored(&shown(across), Need::Asked, column(across, NO_VALUE, &figure))
        });
        let notes = column(across, "", &|line| notes.of(line, Some(grid.figure)));
        if notes.iter().any(|note| !note.is_empty()) {
            fields.push(Field { is_number: false, ..stored("", Need::Attached, notes) });
        }
    }
    fields
}

fn stored(heading: &str, need: Need, cells: Vec<String>) -> Field<'static> {
    Field::new(&[heading], need, move |place| cells[place].clone())
}
