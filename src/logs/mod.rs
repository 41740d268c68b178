//! Writes, finds and parses logs.

pub mod folder;
pub mod name;
pub mod write;
