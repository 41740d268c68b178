//! What every command returns, and every format renders.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::block::{Block, Labelled, Paragraph, Table, Tree};
use super::flat_table;
use super::format::Format;
use super::provenance::Provenance;
use super::records::Records;
use super::remarks::{fallbacks, remarks};
use super::report::{OwnedReport, Report};
use crate::analysis::figure::Figure;
use crate::analysis::query::{Query, QueryRequest};
use crate::analysis::{QueryError, order};
use crate::model::metric::Metric;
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
    pub(super) records: Option<Records<'static>>,
    /// What `--columns` names, once it has been checked.
    pub(super) columns: Vec<String>,
    pub(super) provenance: Option<Provenance>,
    /// The command line that made this document.
    pub(super) command: Option<String>,
    /// The last lines of a summary of rows: what to do next, and where the rest is.
    pub(super) next_step: Option<String>,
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
        let mut request = QueryRequest::default();
        // The speed of a paced load is the one that was asked for.
        if format == Format::Summary && rows.iter().any(order::is_paced) {
            request.figures = [Metric::LatencyP99, Metric::Speed].map(Figure::both).concat();
        }
        let query = default_query(&request, &rows, format);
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
        let mut document = Self::default().measured_as(&rows, format);
        document.remarks = remarks(&rows);
        if format == Format::Summary {
            document.remarks.extend(fallbacks(&rows));
        }
        let owned = OwnedReport::of(query, rows, left_out);
        let report = owned.borrow_dependent();
        let has_lines = !report.selection.lines.is_empty();
        // A monitor that kept the last good file would never learn that the drive has failed.
        let has_figure = report.has_figure() || (format == Format::Prometheus && has_lines);
        // With no lines, programs still get a document that they can read.
        let shows_report = has_lines || !format.is_for_people();
        Self { report: Some(owned), shows_report, is_from_logs: true, ..document }
            .with_figure(has_figure)
    }

    /// Text with no other form, such as a job file. Sections give it JSON, and blocks a page.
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
        self = self.remarking_on(&rows);
        if format.is_for_people() {
            order::sort(&mut rows);
        }
        let request = QueryRequest { sums_nodes: Some(false), ..QueryRequest::default() };
        let query = default_query(&request, &rows, format);
        self = self.measured_as(&rows, format);
        let report = (!rows.is_empty()).then(|| OwnedReport::of(query, rows, Vec::new()));
        Self { report, ..self }
    }

    /// Names these rows' machines and runs, in the formats that stand alone.
    pub fn measured_as<'a>(self, rows: impl IntoIterator<Item = &'a Row>, format: Format) -> Self {
        Self { provenance: format.stands_alone().then(|| Provenance::of(rows)), ..self }
    }

    pub fn remarking_on(mut self, rows: &[Row]) -> Self {
        self.remarks.extend(remarks(rows));
        self
    }

    pub fn made_by(self, command: &str) -> Self {
        Self { command: Some(command.to_owned()), ..self }
    }

    pub fn with_next_step(self, next_step: String) -> Self {
        Self { next_step: Some(next_step), ..self }
    }

    /// The machine, the runs and the command, for people.
    pub(super) fn origin_facts(&self) -> Vec<Labelled> {
        let runs = self.provenance.iter().flat_map(|provenance| &provenance.runs);
        let is_named = runs.take(1).any(|run| run.command == self.command);
        let command = self.command.iter().filter(|_| !is_named);
        (self.provenance.iter().flat_map(Provenance::facts))
            .chain(command.map(|command| Labelled::new("command", command)))
            .collect()
    }

    pub fn records(self, records: Records<'static>) -> Self {
        Self { records: Some(records), ..self }
    }

    /// From now on, a table of these columns takes the place of its own.
    pub fn choose_columns(&mut self, names: &[String]) -> Result<(), QueryError> {
        if !names.is_empty() && !self.is_empty() && self.replaces != Replaces::Plan {
            self.flat_table_of(names)?;
            self.columns = names.to_vec();
            self.blocks.retain(|block| !matches!(block, Block::Table(_)));
            self.verbatim.take_if(|_| self.report.is_some());
        }
        Ok(())
    }

    /// With the chosen columns, or else all.
    pub(super) fn flat_table(&self) -> Records<'_> {
        self.flat_table_of(&self.columns).expect("the names were checked")
    }

    fn flat_table_of(&self, names: &[String]) -> Result<Records<'_>, QueryError> {
        flat_table::of((self.records.as_ref(), self.report(), &self.sections), names)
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
        match format {
            _ if !is_plain || format.extension().is_none() => true,
            Format::Json => !self.sections.is_empty(),
            Format::Html | Format::Markdown => !self.blocks.is_empty(),
            _ => false,
        }
    }
}

fn default_query(request: &QueryRequest, rows: &[Row], format: Format) -> Query {
    Query::new(request, format.is_for_people(), rows).expect("it names no column")
}
