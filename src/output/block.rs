//! The parts of a document that people read. All text here is raw; each format escapes it.

use crate::model::finding::Finding;

pub enum Block<'a> {
    Text(Vec<Paragraph>),
    Facts(Vec<Labelled>),
    Table(Table<'a>),
    Tree(Tree),
    Code(String),
}

pub struct Paragraph {
    pub lead: String,
    pub details: Vec<String>,
}

/// A fact such as `time: 2 s per step`, with a line for each detail.
pub struct Labelled {
    pub label: &'static str,
    pub text: String,
    pub details: Vec<String>,
    pub fix: Option<String>,
}

/// A thing, its properties, and its parts.
pub struct Tree {
    pub title: String,
    pub properties: Vec<(String, String)>,
    pub children: Vec<Tree>,
}

/// Its cells are made on demand, so that a format can stream them.
pub struct Table<'a> {
    pub title: Option<String>,
    /// The keys come first.
    pub columns: Vec<TableColumn<'a>>,
    pub length: usize,
}

pub struct TableColumn<'a> {
    /// A terminal stacks these words, to keep the column narrow.
    pub heading: Vec<String>,
    pub is_number: bool,
    pub priority: Priority,
    /// For each row, from 0 for the worst figure to 1 for the best; empty if it has no shades.
    pub shades: Vec<Option<f64>>,
    cell: Box<dyn Fn(usize) -> String + Send + Sync + 'a>,
}

/// What may happen to a column on a narrow screen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Says which row this is, so it is always in sight.
    Key,
    Normal,
    /// Stays beside the column before it.
    Attached,
    /// May be left out.
    Extra,
}

impl Block<'_> {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Text(paragraphs) => paragraphs.is_empty(),
            Self::Facts(facts) => facts.is_empty(),
            Self::Table(table) => table.columns.is_empty(),
            Self::Tree(_) | Self::Code(_) => false,
        }
    }
}

impl<T: Into<String>> From<T> for Paragraph {
    fn from(lead: T) -> Self {
        Self { lead: lead.into(), details: Vec::new() }
    }
}

impl Labelled {
    pub fn new(label: &'static str, text: impl ToString) -> Self {
        Self { label, text: text.to_string(), details: Vec::new(), fix: None }
    }

    pub fn with_details(self, details: impl IntoIterator<Item = String>) -> Self {
        Self { details: details.into_iter().collect(), ..self }
    }

    pub fn of_finding(label: &'static str, Finding { code, message, fix }: &Finding) -> Self {
        Self { fix: Some(fix.clone()), ..Self::new(label, format!("{message} [{code}]")) }
    }
}

impl Table<'_> {
    /// Only these rows, in this order.
    pub fn with_rows(&self, rows: &[usize]) -> Table<'static> {
        let column = |column: &TableColumn| {
            let heading = Vec::from_iter(column.heading.iter().map(String::as_str));
            let cells = rows.iter().map(|row| column.cell(*row));
            TableColumn::of_cells(&heading, column.priority, cells).aligned(column.is_number)
        };
        let columns = self.columns.iter().map(column).collect();
        Table { title: self.title.clone(), columns, length: rows.len() }
    }
}

impl<'a> TableColumn<'a> {
    /// A column of numbers, unless [`Self::of_text`] follows.
    pub fn new(
        heading: &[&str],
        priority: Priority,
        cell: impl Fn(usize) -> String + Send + Sync + 'a,
    ) -> Self {
        let heading = heading.iter().map(|word| (*word).to_owned()).collect();
        Self { heading, is_number: true, priority, shades: Vec::new(), cell: Box::new(cell) }
    }

    pub fn of_cells(
        heading: &[&str],
        priority: Priority,
        cells: impl IntoIterator<Item = String>,
    ) -> Self {
        let cells: Vec<_> = cells.into_iter().collect();
        Self::new(heading, priority, move |row| cells[row].clone())
    }

    pub fn of_text(self) -> Self {
        self.aligned(false)
    }

    pub fn aligned(self, is_number: bool) -> Self {
        Self { is_number, ..self }
    }

    pub fn cell(&self, row: usize) -> String {
        (self.cell)(row)
    }

    pub fn is_key(&self) -> bool {
        self.priority == Priority::Key
    }
}
