//! The columns that these logs have, and finding one by the name that a user typed.

use itertools::Itertools;

use super::QueryError;
use super::columns::{self, Column, DIR_FIELDS, Field, Kind, label_text, spaced};
use super::figure::Figure;
use super::frequency::frequencies;
use crate::model::metric::METRICS;
use crate::model::op::Direction;
use crate::model::row::Row;

/// Names that each hold a time or a job number would otherwise bring a column per log.
const MOST_LABEL_COLUMNS: usize = 200;

/// `directions` are those in which a metric named without one is looked for.
pub fn find(name: &str, rows: &[Row], directions: &[Direction]) -> Result<Column, QueryError> {
    let typed = name.trim();
    let usual = typed.replace('-', "_").to_lowercase();
    let metrics = METRICS.into_iter().map(|metric| Column::of_metric(metric, directions.to_vec()));
    let mut fixed: Vec<_> = (columns::all().into_iter().chain(metrics))
        .chain(columns::of_merged_lines(&Figure::all().collect::<Vec<_>>()))
        .chain([Column::of_field(Field::Folder)])
        .chain(per_dir(rows))
        .collect();
    let speed = columns::speed_behind(&usual);
    if let Some(place) = fixed.iter().position(|column| column.name == speed.unwrap_or(&usual)) {
        let column = fixed.swap_remove(place);
        return Ok(if speed.is_some() { column.in_megabytes() } else { column });
    }
    let mut flags = per_feature(rows).into_iter().chain(per_fallback(rows));
    if let Some(column) = flags.find(|column| column.name == typed) {
        return Ok(column);
    }
    let keys = label_keys(rows);
    let bare = ["label_", "label."].iter().find_map(|prefix| typed.strip_prefix(prefix));
    match bare.into_iter().chain([typed]).find(|key| keys.contains(key)) {
        Some(key) => Ok(Column::of_label(key)),
        None => Err(no_such_column(typed, &keys)),
    }
}

fn no_such_column(typed: &str, labels: &[&str]) -> QueryError {
    let plain =
        columns::all().into_iter().filter(|column| !matches!(column.kind, Kind::Measured(_)));
    let labels = labels.iter().take(20).map(|key| format!("label_{key}"));
    let names: Vec<_> =
        plain.map(|column| column.name).chain(["folder".into()]).chain(labels).collect();
    QueryError {
        cause: format!("there is no column or label {typed:?}"),
        fix: format!("use {}, or a metric: {}", names.join(", "), metric_choices()),
    }
}

pub fn metric_choices() -> String {
    let names: Vec<_> = METRICS.into_iter().map(|metric| metric.name).collect();
    format!("{}, alone or with a direction, as in read_speed and write_speed", names.join(", "))
}

/// The commonest first.
fn label_keys(rows: &[Row]) -> Vec<&str> {
    let keys = frequencies(rows, |row| row.labels.iter().map(|(key, _)| key.as_str()));
    keys.into_iter().map(|frequency| frequency.item).collect()
}

pub fn per_label(rows: &[Row]) -> Vec<Column> {
    let mut keys: Vec<_> = label_keys(rows).into_iter().map(str::to_owned).collect();
    let has_more = keys.len() > MOST_LABEL_COLUMNS;
    keys.truncate(MOST_LABEL_COLUMNS);
    keys.sort_unstable();
    let mut columns: Vec<_> = keys.iter().map(|key| Column::of_label(key)).collect();
    columns.extend(has_more.then(|| {
        Column::plain("other_labels", Kind::Item, move |line| {
            let rare =
                line.first().labels.iter().filter(|(key, _)| keys.binary_search(key).is_err());
            spaced(rare.map(label_text))
        })
    }));
    columns
}

/// `dirs` spread out, as in `dir_2_read_speed`.
pub fn per_dir(rows: &[Row]) -> impl Iterator<Item = Column> + use<> {
    (0..most_dirs(rows)).flat_map(|index| {
        DIR_FIELDS.iter().map(move |&(field, kind, get)| {
            Column::plain(format!("dir_{}_{field}", index + 1), kind, move |line| get(line, index))
        })
    })
}

pub fn most_dirs(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.dirs.len()).max().unwrap_or(0)
}

/// Such as `feature_sqpoll`: 1 where all of a line's logs had it.
pub fn per_feature(rows: &[Row]) -> Vec<Column> {
    let lists = frequencies(rows, |row| row.features.as_deref());
    let words = lists.iter().flat_map(|list| list.item.split_whitespace()).unique();
    let column = |word: String| {
        Column::plain(format!("feature_{word}"), Kind::Item, move |line| {
            let has =
                |list: &String| u32::from(list.split_ascii_whitespace().any(|own| own == word));
            line.logs().filter_map(|row| row.features.as_deref().map(has)).min().into()
        })
    };
    words.map(str::to_owned).map(column).collect()
}

/// Such as `fallback_small_pages`: 1 where any of a line's logs had it.
pub fn per_fallback(rows: &[Row]) -> Vec<Column> {
    let codes = frequencies(rows, |row| row.fallbacks.iter().map(|fallback| &*fallback.code));
    let column = |code: String| {
        Column::plain(format!("fallback_{code}"), Kind::Item, move |line| {
            u32::from(
                line.logs().flat_map(|row| &row.fallbacks).any(|fallback| fallback.code == code),
            )
            .into()
        })
    };
    codes.iter().map(|frequency| column(frequency.item.to_owned())).collect()
}
