//! Selects, summarises, joins, sorts and pivots rows, and picks the best.

pub mod best;
pub mod catalog;
pub mod cluster;
pub mod columns;
pub mod compare;
mod condition;
pub mod figure;
pub mod history;
mod join;
mod key;
pub mod line;
pub mod nodes;
pub mod order;
pub mod pivot;
pub mod query;
mod sorting;
pub mod tally;

/// A question that these logs cannot answer.
#[derive(Debug)]
pub struct Mistake {
    pub cause: String,
    pub fix: String,
}
