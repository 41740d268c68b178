//! Lays lines out in grids: one column's values down, and another's across.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::Column;
use super::figure::Figure;
use super::line::Line;
use super::{QueryError, catalog};
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::value::Value;

/// A grid can have this many cells for each log, so the limit bounds its memory.
const MOST_ACROSS: usize = 256;

pub struct Grid {
    pub figure: Figure,
    /// The values of all else that varies.
    pub others: Vec<Value>,
    pub across: Vec<Value>,
    pub rows: Vec<GridRow>,
}

pub struct GridRow {
    pub down: Value,
    /// For each value across, the place of its line among those given.
    pub cells: BTreeMap<Value, usize>,
}

pub(super) fn axes(
    names: &[String; 2],
    rows: &[Row],
    directions: &[Direction],
) -> Result<[Column; 2], QueryError> {
    let [down, across] = names.each_ref().map(|name| catalog::find(name, rows, directions));
    let [down, across] = [down?, across?];
    let example = "name two settings, as in --pivot block_size,queue_depth";
    if let Some(result) = [&down, &across].into_iter().find(|column| column.is_result()) {
        let fix = format!("{example}; --metric chooses what fills the grid");
        return Err(QueryError {
            cause: format!("{} is a result, not a setting", result.name),
            fix,
        });
    } else if down.name == across.name {
        return Err(QueryError {
            cause: format!("{} is named twice", down.name),
            fix: example.into(),
        });
    }
    let values = rows.iter().map(|row| across.of_log(row));
    match values.collect::<BTreeSet<_>>().len() {
        0..=MOST_ACROSS => Ok([down, across]),
        count => Err(QueryError {
            cause: format!(
                "{} has {count} values, and at most {MOST_ACROSS} go across",
                across.name
            ),
            fix: "name it first, so that its values go down".into(),
        }),
    }
}

/// A grid for each figure and each combination of `others`.
pub fn grids(
    lines: &[Line],
    axes: &[Column; 2],
    others: &[Column],
    figures: &[Figure],
) -> Vec<Grid> {
    let mut groups: BTreeMap<Vec<Value>, Vec<usize>> = BTreeMap::new();
    for (place, line) in lines.iter().enumerate() {
        groups
            .entry(others.iter().map(|column| column.flat(line)).collect())
            .or_default()
            .push(place);
    }
    let mut grids = Vec::new();
    for (others, places) in groups {
        for &figure in figures {
            let faces =
                |place: &usize| lines[*place].direction.is_none_or(|way| way == figure.direction);
            let rows = rows(places.iter().copied().filter(faces), lines, axes);
            let across: BTreeSet<_> = rows.iter().flat_map(|row| row.cells.keys()).collect();
            let across: Vec<_> = across.into_iter().cloned().collect();
            if !rows.is_empty() {
                grids.push(Grid { figure, others: others.clone(), across, rows });
            }
        }
    }
    grids
}

/// Two lines that would share a cell get a row each, so that neither hides the other.
fn rows(places: impl Iterator<Item = usize>, lines: &[Line], axes: &[Column; 2]) -> Vec<GridRow> {
    let mut taken: BTreeMap<[Value; 2], usize> = BTreeMap::new();
    let mut rows: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for place in places {
        let cell = axes.each_ref().map(|axis| axis.flat(&lines[place]));
        let occupants = taken.entry(cell.clone()).or_default();
        let [down, across] = cell;
        rows.entry((down, *occupants)).or_default().insert(across, place);
        *occupants += 1;
    }
    rows.into_iter().map(|((down, _), cells)| GridRow { down, cells }).collect()
}
