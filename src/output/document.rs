//! What every command returns, and every format renders.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::block::{Block, Labelled, Paragraph, Table, Tree};
use super::format::Format;
use super::records::Records;
use super::remarks::remarks;
use super::report::{OwnedReport, Report};
use crate::analysis::order;
use crate::analysis::query::{Query, QueryRequest};
use crate::model::redact::redact;
use crate::model::row::Row;
use crate::model::warning::Warning;

/// Formats for people show the blocks; JSON has the rows and the sections; CSV has the rows, or
/// without any the sections' fields.
#[derive(Default)]
pub struct Document {
    pub(super) blocks: Vec<Block<'static>>,
    pub(super) sections: Map<String, Json>,
    report: Option<OwnedReport>,
    /// Whether people get the report's table, after the blocks. A page charts it either way.
    pub(super) shows_report: bool,
    pub(super) records: Option<Records>,
    /// Printed as it is, in place of the table.
    pub(super) verbatim: Option<String>,
    /// For standard error, before the results.
    pub warnings: Vec<Warning>,
    /// Lines for standard error, after the results.
    pub remarks: Vec<String>,
    pub replaces: Replaces,
    /// Whether it can be made again from logs, so that nothing is lost if it cannot be saved.
    pub is_from_logs: bool,
}

/// Which old `--output` file a document may replace.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replaces {
    #[default]
    Any,
    /// It has no figure of a drive, and the old file may have some.
    None,
    /// It is the plan of a dry run.
    Plan,
}

impl Document {
    /// Measured reads and writes together.
    pub fn of_rows(rows: Vec<Row>, format: Format) -> Self {
        let has_answer = rows.iter().any(Row::is_an_answer);
        let query = default_query(&QueryRequest::default(), &rows, format);
        let document = Self::of_report(query, rows, Vec::new(), format).with_figure(has_answer);
        Self { shows_report: true, is_from_logs: false, ..document }
    }

    /// `left_out` are the files that gave no row.
    pub fn of_report(
        query: Query,
        mut rows: Vec<Row>,
        left_out: Vec<PathBuf>,
        format: Format,
    ) -> Self {
        if format.is_redacted() {
            redact(&mut rows);
        }
        order::sort(&mut rows);
        let (remarks, owned) = (remarks(&rows), OwnedReport::of(query, rows, left_out));
        let report = owned.borrow_dependent();
        let has_lines = !report.selection.lines.is_empty();
        // A monitor that kept the last good file would never learn that the drive has failed.
        let has_figure = report.has_figure() || (format == Format::Prometheus && has_lines);
        // With no lines, programs still get a document that they can read.
        let shows_report = has_lines || !format.is_for_people();
        Self { report: Some(owned), shows_report, remarks, is_from_logs: true, ..Self::default() }
            .with_figure(has_figure)
    }

    /// Text with no other form, such as a job file. With sections, it has JSON too.
    pub fn of_text(text: String) -> Self {
        Self::default().with_text(text)
    }

    pub fn with_text(self, text: String) -> Self {
        Self { verbatim: Some(text), ..self }
    }

    /// The measurements behind the blocks: rows for programs, in the order given, and charts.
    pub fn attach_rows(mut self, mut rows: Vec<Row>, format: Format) -> Self {
        if format.is_redacted() {
            redact(&mut rows);
        }
        self.remarks.extend(remarks(&rows));
        if format.is_for_people() {
            order::sort(&mut rows);
        }
        let request = QueryRequest { sums_nodes: Some(false), ..QueryRequest::default() };
        let query = default_query(&request, &rows, format);
        let report = (!rows.is_empty()).then(|| OwnedReport::of(query, rows, Vec::new()));
        Self { report, ..self }
    }

    pub fn records(self, records: Records) -> Self {
        Self { records: Some(records), ..self }
    }

    /// A field of the JSON, after the rows.
    pub fn section(mut self, name: &str, value: &impl Serialize) -> Self {
        let value = serde_json::to_value(value).expect("no section has a map with other keys");
        self.sections.insert(name.to_owned(), value);
        self
    }

    pub fn text(self, paragraphs: impl IntoIterator<Item = impl Into<Paragraph>>) -> Self {
        self.block(Block::Text(paragraphs.into_iter().map(Into::into).collect()))
    }

    pub fn facts(self, facts: impl IntoIterator<Item = Labelled>) -> Self {
        self.block(Block::Facts(facts.into_iter().collect()))
    }

    pub fn table(self, table: Table<'static>) -> Self {
        self.block(Block::Table(table))
    }

    pub fn tree(self, tree: Tree) -> Self {
        self.block(Block::Tree(tree))
    }

    /// Text to copy, such as part of a config.
    pub fn code(self, code: String) -> Self {
        self.block(Block::Code(code))
    }

    fn block(mut self, block: Block<'static>) -> Self {
        self.blocks.extend((!block.is_empty()).then_some(block));
        self
    }

    pub fn warn(mut self, warnings: &[Warning]) -> Self {
        self.warnings.extend_from_slice(warnings);
        self
    }

    /// Without a figure of a drive, it leaves an old `--output` file alone.
    pub fn with_figure(self, has_figure: bool) -> Self {
        if has_figure { self } else { Self { replaces: Replaces::None, ..self } }
    }

    #[expect(clippy::wrong_self_convention, reason = "a builder step")]
    pub fn as_plan(self) -> Self {
        Self { replaces: Replaces::Plan, ..self }
    }

    pub fn report(&self) -> Option<&Report<'_>> {
        self.report.as_ref().map(OwnedReport::borrow_dependent)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
            && self.sections.is_empty()
            && !self.shows_report
            && self.records.is_none()
            && self.verbatim.is_none()
    }

    /// False for plain text in a format that its file's name would promise, such as CSV.
    pub fn has_form(&self, format: Format) -> bool {
        let is_plain = self.verbatim.is_some() && self.report.is_none();
        !is_plain
            || format.extension().is_none()
            || (format == Format::Json && !self.sections.is_empty())
    }
}

fn default_query(request: &QueryRequest, rows: &[Row], format: Format) -> Query {
    Query::new(request, format.is_for_people(), rows).expect("it names no column")
}
