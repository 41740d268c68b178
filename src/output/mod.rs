//! Turns results into text. A command returns a [`Document`], and each file in `formats` renders
//! any document. `view` lays out rows for people.

pub mod args;
pub mod block;
mod chunks;
mod cluster;
mod context;
mod document;
mod effective;
pub mod formats;
pub mod json_text;
mod remarks;
mod report;
mod shade;
mod tags;
pub mod view;

pub use self::args::OutputArgs;
pub use self::document::{Document, Record, Replaces};
pub use self::formats::Format;
pub use self::remarks::remarks;
pub use self::report::Report;
