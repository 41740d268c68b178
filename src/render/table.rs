//! The table for a terminal.

use std::io::{self, Write};

use comfy_table::{CellAlignment, LineStyle, Table, TableStyle};

use super::view::View;
use crate::model::text::printable;

/// The text around the table is wrapped to this many characters.
const TEXT_WIDTH: usize = 96;
const STYLE: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('-'));

pub fn write(view: &View, out: &mut dyn Write) -> io::Result<()> {
    for line in &view.above {
        write_wrapped(line, "", out)?;
    }
    if !view.above.is_empty() {
        writeln!(out)?;
    }
    for line in table(view).lines() {
        writeln!(out, "{}", line.trim_end())?;
    }
    if !view.below.is_empty() {
        writeln!(out)?;
    }
    for paragraph in &view.below {
        write_wrapped(&paragraph.lead, "", out)?;
        for detail in &paragraph.details {
            write_wrapped(detail, "  ", out)?;
        }
    }
    Ok(())
}

fn table(view: &View) -> Table {
    let mut table = Table::new();
    table.force_no_tty().load_style(STYLE);
    // A heading's words are stacked, to keep its column narrow.
    table.set_header(view.headings().map(|heading| heading.words.join("\n")));
    for cells in view.lines() {
        table.add_row(cells.iter().map(|cell| printable(cell)));
    }
    for (index, (column, heading)) in table.column_iter_mut().zip(view.headings()).enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if heading.is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

fn write_wrapped(text: &str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut line = indent.to_owned();
    let text = printable(text);
    // Breaking at commas keeps a setting together with all its values.
    let words = text.split_inclusive(", ").flat_map(|clause| {
        let is_long = clause.len() > TEXT_WIDTH / 2;
        clause.split_inclusive(move |character| is_long && character == ' ')
    });
    for word in words {
        let width = line.chars().count() + word.trim_end().chars().count();
        if width > TEXT_WIDTH && !line.trim().is_empty() {
            writeln!(out, "{}", line.trim_end())?;
            line = format!("{indent}  ");
        }
        line += word;
    }
    writeln!(out, "{line}")
}
