//! Selects, summarises, joins, sorts and pivots rows, and picks the best.

pub mod best;
pub mod catalog;
pub mod cluster;
pub mod columns;
mod condition;
pub mod each_dir;
pub mod figure;
pub mod frequency;
pub mod history;
mod join;
mod key;
pub mod line;
pub mod nodes;
pub mod order;
pub mod pivot;
pub mod query;
mod sorting;

/// A query that makes no sense for these logs.
#[derive(Debug)]
pub struct QueryError {
    pub cause: String,
    pub fix: String,
}
