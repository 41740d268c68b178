//! Writes, finds and parses logs.

mod clean;
mod copies;
pub mod find;
pub mod folder;
pub mod ledger;
mod letters;
pub mod limits;
pub mod load;
pub mod name;
pub mod parse;
pub mod read;
pub mod runs;
pub mod write;
