//! Rows, and the lines that a query makes of them.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::analysis::best::Ranking;
use crate::analysis::cluster::{Summary, summaries};
use crate::analysis::columns::{self, Column};
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::query::{Layout, Query, Selection};
use crate::model::row::Row;

pub struct Report<'a> {
    pub query: &'a Query,
    pub selection: Selection<'a>,
    /// The files that gave no row. DeepSpeed's parser lists them too.
    pub left_out: &'a [PathBuf],
}

type Inputs = (Query, Vec<Row>, Vec<PathBuf>);

self_cell::self_cell!(
    /// Lines borrow their rows, and 100,000 rows are too many to copy or to group twice.
    pub(super) struct OwnedReport {
        owner: Inputs,
        #[covariant]
        dependent: Report,
    }
);

impl OwnedReport {
    /// The lines follow the order of `rows`, unless the query sorts them.
    pub fn of(query: Query, rows: Vec<Row>, left_out: Vec<PathBuf>) -> Self {
        Self::new((query, rows, left_out), |(query, rows, left_out)| Report {
            query,
            selection: query.select(rows),
            left_out,
        })
    }
}

impl Report<'_> {
    pub fn has_figure(&self) -> bool {
        let has = |line: &Line| self.query.figures.iter().any(|it| line.figure(*it).is_some());
        self.selection.lines.iter().any(has)
    }

    /// For each direction, by its first figure.
    pub(super) fn rankings(&self) -> Vec<Ranking<'_>> {
        let leading = self.query.leading_figures().into_iter();
        leading.filter_map(|figure| Ranking::of(&self.selection.points, figure)).collect()
    }

    /// `best` or `tie` by [`Line::point`]. The best of a cluster is a sum, and no node's own point.
    pub(super) fn marks(&self) -> Vec<(Figure, HashMap<usize, &'static str>)> {
        let rankings = if self.query.sums_nodes { Vec::new() } else { self.rankings() };
        rankings.iter().map(|ranking| (ranking.figure, ranking.marks())).collect()
    }

    pub(super) fn summaries(&self) -> Vec<Summary<'_>> {
        summaries(self.selection.rows, &self.query.figures)
    }

    /// The columns of the formats that programs read.
    pub(super) fn columns(&self) -> Vec<Column> {
        let mut all = columns::all();
        if self.query.summarises || self.query.layout == Layout::Joined {
            all.extend(columns::of_merged_lines(&self.query.figures));
        }
        all
    }
}
