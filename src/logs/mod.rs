//! Writes, finds and parses logs.

pub mod find;
pub mod folder;
pub mod load;
pub mod name;
pub mod parse;
pub mod write;
