//! Writes, finds and parses logs.

mod clean;
pub mod find;
pub mod folder;
pub mod ledger;
mod limits;
pub mod load;
pub mod name;
pub mod parse;
pub mod read;
pub mod runs;
pub mod write;
