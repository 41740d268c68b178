//! `--sort`, such as `block_size:desc,read_speed`.

use rayon::prelude::*;

use super::columns::{Column, Kind};
use super::figure::Figure;
use super::key::Key;
use super::line::Line;
use super::{QueryError, catalog};
use crate::model::metric::Better;
use crate::model::op::Direction;
use crate::model::row::Row;

pub struct SortKey {
    pub column: Column,
    descends: bool,
}

impl SortKey {
    pub fn parse(text: &str, rows: &[Row], directions: &[Direction]) -> Result<Self, QueryError> {
        let (name, descends) = match (text.strip_prefix('-'), text.rsplit_once(':')) {
            (Some(name), _) => (name, Some(true)),
            (_, Some((name, "desc"))) => (name, Some(true)),
            (_, Some((name, "asc"))) => (name, Some(false)),
            (_, Some((name, order))) => {
                let cause = format!("{order:?} is not an order");
                return Err(QueryError { cause, fix: format!("use {name}:asc or {name}:desc") });
            }
            _ => (text, None),
        };
        let column = catalog::find(name, rows, directions)?;
        let best_first = matches!(column.kind, Kind::Measured(Better::Higher));
        Ok(Self { descends: descends.unwrap_or(best_first), column })
    }
}

/// Lines that failed come last, flawed figures after sound ones, and equal ones keep their order.
pub fn sort(lines: &mut [Line], keys: &[SortKey]) {
    if keys.is_empty() {
        return;
    }
    lines.par_sort_by_cached_key(|line| {
        let mut key = Key::with_capacity(16);
        for SortKey { column, descends } in keys {
            let figures = &column.figures;
            let is_flawed =
                |figure: &Figure| line.figure(*figure).and(line.flaw(*figure)).is_some();
            if !figures.is_empty() {
                let is_sound = column.flat(line).is_known() && !figures.iter().any(is_flawed);
                key.push(&u32::from(!is_sound).into());
            }
            let push = if *descends { Key::push_reversed } else { Key::push };
            push(&mut key, &column.flat(line));
        }
        (line.is_failed(), key)
    });
}
