//! Turns results into text. A command returns a [`Document`], and each file in `formats` renders
//! any document. `view` lays out rows for people.

mod args;
pub mod block;
mod chosen_columns;
mod chunks;
mod cluster;
mod document;
mod effective;
mod flat_table;
mod format;
pub mod formats;
pub mod keys;
mod provenance;
mod records;
mod remarks;
mod report;
mod settings;
mod shade;
mod tags;
pub mod view;

pub use self::args::OutputArgs;
pub use self::document::{Document, Replaces};
pub use self::format::Format;
pub use self::records::Records;
pub use self::remarks::remarks;
pub use self::report::Report;
