//! Marks the rows whose fallbacks or warnings set them apart from the others.

use std::collections::BTreeSet;

use crate::analysis::line::Line;
use crate::model::row::Row;
use crate::output::block::Paragraph;

/// The kind, `fallback` or `warning`, and the code.
type Remark<'a> = (&'static str, &'a str);

pub struct Footnotes<'a> {
    shared: Vec<Remark<'a>>,
    /// Sorted, and numbered from 1.
    numbered: Vec<Remark<'a>>,
}

impl<'a> Footnotes<'a> {
    pub fn of(lines: &[Line<'a>]) -> Self {
        let done = || lines.iter().flat_map(Line::logs).filter(|row| !row.is_failed());
        let all: BTreeSet<_> = done().flat_map(remarks).collect();
        let (shared, numbered) = (all.into_iter())
            .partition(|remark| done().all(|row| remarks(row).any(|own| own == *remark)));
        Self { shared, numbered }
    }

    pub fn shared_line(&self) -> Option<String> {
        let remarks: Vec<_> = self.shared.iter().map(text).collect();
        (!remarks.is_empty()).then(|| format!("Every figure has: {}", remarks.join(", ")))
    }

    /// Such as `(1,3)`.
    pub fn references(&self, line: &Line) -> Option<String> {
        let places: BTreeSet<_> = line
            .logs()
            .flat_map(remarks)
            .filter_map(|remark| self.numbered.binary_search(&remark).ok())
            .collect();
        let numbers: Vec<_> = places.iter().map(|place| (place + 1).to_string()).collect();
        (!numbers.is_empty()).then(|| format!("({})", numbers.join(",")))
    }

    pub fn legend(&self) -> impl Iterator<Item = Paragraph> {
        (1..).zip(&self.numbered).map(|(number, remark)| Paragraph {
            lead: format!("({number}) {}", text(remark)),
            details: Vec::new(),
        })
    }
}

fn remarks(row: &Row) -> impl Iterator<Item = Remark<'_>> {
    let fallbacks = row.fallbacks.iter().map(|fallback| ("fallback", &*fallback.code));
    fallbacks.chain(row.warnings.iter().map(|warning| ("warning", &*warning.code)))
}

fn text((kind, code): &Remark) -> String {
    format!("{kind} {code}")
}
