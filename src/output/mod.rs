//! Turns results into text. `formats` has a file per format for rows; `advice`, `checkup`,
//! `comparison` and `forecast` are what other commands print; the rest is what they share.

mod chunks;
mod cluster;
pub mod comparison;
mod context;
mod effective;
pub mod formats;
pub mod json_text;
mod shade;
mod tags;
pub mod view;

use std::path::PathBuf;

use crate::analysis::cluster::{Summary, summaries};
use crate::analysis::columns::{self, Column};
use crate::analysis::line::Line;
use crate::analysis::query::{Answer, Layout, Query};

pub struct Report<'a> {
    pub query: &'a Query,
    pub answer: Answer<'a>,
    /// The files that gave no row. DeepSpeed's parser lists them too.
    pub left_out: &'a [PathBuf],
}

impl Report<'_> {
    pub fn has_figure(&self) -> bool {
        let has = |line: &Line| self.query.figures.iter().any(|it| line.figure(*it).is_some());
        self.answer.lines.iter().any(has)
    }

    fn summaries(&self) -> Vec<Summary<'_>> {
        summaries(self.answer.rows, &self.query.figures)
    }

    /// The columns of the formats that programs read.
    fn columns(&self) -> Vec<Column> {
        let mut all = columns::all();
        if self.query.summarises || self.query.layout == Layout::Joined {
            all.extend(columns::of_merged_lines(&self.query.figures));
        }
        all
    }
}
