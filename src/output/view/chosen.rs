//! The table that `--columns` asks for, as people read it.

use std::sync::Arc;

use super::shown;
use crate::analysis::columns::speed_behind;
use crate::analysis::figure::Figure;
use crate::model::value::Value;
use crate::output::Document;
use crate::output::block::{Priority, Table, TableColumn};

/// So many of the first columns are repeated where a narrow screen splits the table.
const MOST_KEYS: usize = 5;

pub fn chosen_table(document: &Document) -> Option<Table<'_>> {
    let records = Arc::new((!document.columns.is_empty()).then(|| document.flat_table())?);
    let settings = records.names().take_while(|name| title_and_unit(name).1.is_none());
    let keys = settings.count().clamp(1, MOST_KEYS);
    let column = |(place, name): (usize, &String)| {
        let values = || (0..records.length).map(|row| records.cell(row, place));
        let (own, decimals) = (Arc::clone(&records), decimals(values()));
        let cell = move |row| match own.cell(row, place) {
            Value::Real(real) => format!("{real:.decimals$}"),
            other => shown(&other),
        };
        let priority = if place < keys { Priority::Key } else { Priority::Normal };
        let (title, unit) = title_and_unit(name);
        TableColumn::new(&Vec::from_iter(title.split('_').chain(unit)), priority, cell)
            .aligned(values().all(|value| value.as_text().is_none()))
    };
    let columns = records.names().enumerate().map(column).collect();
    Some(Table { title: None, columns, length: records.length })
}

fn title_and_unit(name: &str) -> (&str, Option<&str>) {
    match speed_behind(name) {
        Some(speed) => (speed, Some("MB/s")),
        None => (name, Figure::named(name).first().map(|figure| figure.metric.unit)),
    }
}

/// Enough for three digits of the least fraction.
fn decimals(values: impl Iterator<Item = Value>) -> usize {
    let fractions = values.filter_map(|value| value.as_number()).filter(|it| it.fract() != 0.0);
    let least = fractions.map(f64::abs).reduce(f64::min);
    least.map_or(0, |least| (2.0 - least.log10().floor()).clamp(0.0, 9.0) as usize)
}
