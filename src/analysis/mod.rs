//! Sorts rows and picks the best.

pub mod best;
pub mod order;
pub mod tally;
