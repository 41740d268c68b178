//! The entry points of commands that do not yet return a document.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::{Destination, Failure, Format, Output, Reader, console};
use crate::model::row::Row;
use crate::output::{Document, OutputArgs};

pub fn args(formats: &[Format]) -> Vec<Arg> {
    let mut command = OutputArgs::augment_args(Command::new("x"));
    if formats[0] == Format::Log {
        command = command.mut_arg("format", Format::offer_log);
    } else if formats.len() == Format::ALL.len() {
        command = command.mut_arg("format", Format::offer_all);
    }
    command.get_arguments().map(|arg| arg.clone().display_order(999)).collect()
}

pub fn remarks(rows: &[Row]) {
    crate::output::remarks(rows).iter().for_each(console::say);
}

impl Output {
    pub fn from_matches(matches: &ArgMatches) -> Result<Self, Failure> {
        Self::open(&OutputArgs::from_arg_matches(matches).expect("clap checked them"))
    }

    pub fn text(&self, text: &str) -> Result<(), Failure> {
        let mut plain = self.clone();
        plain.style.format = Format::Table;
        plain.write(Document::of_text(text.to_owned()))
    }

    pub fn keeping_old_file_unless(&self, has_figure: bool) -> Self {
        self.for_document(&Document::default().with_figure(has_figure))
    }

    pub fn keeping_old_file_unless_it_starts(&self, head: &str) -> Self {
        let starts =
            |file| Reader::new(false).read(file).is_ok_and(|old| old.starts_with(head.as_bytes()));
        self.keeping_old_file_unless(Destination::old_file(&self.destination).is_none_or(starts))
    }

    pub fn instead_of_results(&self, text: &str) -> Result<(), Failure> {
        self.write(Document::of_text(text.to_owned()))
    }

    pub fn rows(&self, rows: Vec<Row>) -> Result<(), Failure> {
        self.write(Document::of_rows(rows, self.format()))
    }
}
