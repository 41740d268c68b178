//! The table for a terminal.

mod fit;

use std::io::{self, Write};

use anstyle::AnsiColor;
use comfy_table::{CellAlignment, ColumnConstraint, Table, TableStyle, Width};
use itertools::Itertools;

use self::fit::{Fit, GAP, Slot};
use super::Style;
use crate::model::text::printable;
use crate::output::view::{Sheet, View};
use crate::output::{Report, chunks, shade};

/// The text around the table is wrapped to this many characters, even on a wider screen.
const TEXT_WIDTH: usize = 96;
const BEST: anstyle::Style = AnsiColor::Green.on_default();
const FAILED: anstyle::Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy)]
pub struct Screen {
    /// `None` for no limit.
    pub width: Option<usize>,
    pub has_colour: bool,
}

pub fn write(report: &Report, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    write_view(&View::of(report), style.screen, out)
}

pub fn write_view(view: &View, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let most = screen.width.map_or(TEXT_WIDTH, |width| width.min(TEXT_WIDTH));
    for line in &view.above {
        write_wrapped(line, "", most, out)?;
    }
    for (index, sheet) in view.sheets.iter().enumerate() {
        if index > 0 || !view.above.is_empty() {
            writeln!(out)?;
        }
        write_sheet(sheet, screen, most, out)?;
    }
    if !view.below.is_empty() {
        writeln!(out)?;
    }
    for paragraph in &view.below {
        write_wrapped(&paragraph.lead, "", most, out)?;
        for detail in &paragraph.details {
            write_wrapped(detail, "  ", most, out)?;
        }
    }
    Ok(())
}

fn write_sheet(sheet: &Sheet, screen: Screen, most: usize, out: &mut dyn Write) -> io::Result<()> {
    let Fit { blocks, dropped } = Fit::of(sheet, screen.width);
    if let Some(title) = &sheet.title {
        write_wrapped(title, "", most, out)?;
    }
    for (index, slots) in blocks.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        // A heading's words are stacked, to keep its column narrow.
        let heading =
            |slot: &Slot| slot.field.heading.iter().map(|word| printable(word)).join("\n");
        write_tall(&slots.iter().map(heading).collect::<Vec<_>>(), slots, out)?;
        writeln!(out, "{}", "-".repeat(fit::total_width(slots)))?;
        chunks::write(sheet.length, out, |mut places, text| {
            places.try_for_each(|place| write_line(place, slots, screen.has_colour, text))
        })?;
    }
    if !dropped.is_empty() {
        writeln!(out)?;
        write_wrapped(
            &format!("Left out to fit the width: {}", dropped.join(", ")),
            "",
            most,
            out,
        )?;
    }
    Ok(())
}

/// A line that needs no wrapping needs only padding, which is many times as fast as a layout.
fn write_line(place: usize, slots: &[Slot], has_colour: bool, out: &mut Vec<u8>) -> io::Result<()> {
    let cells = || slots.iter().map(|slot| fit::cell(slot.field, place));
    let start = out.len();
    for (index, (cell, slot)) in cells().zip(slots).enumerate() {
        let Some(spare) = slot.width.checked_sub(fit::width_of(&cell)) else {
            out.truncate(start);
            return write_tall(&cells().collect::<Vec<_>>(), slots, out);
        };
        let before = if slot.field.is_number { spare } else { 0 };
        out.resize(out.len() + before + if index == 0 { 0 } else { GAP }, b' ');
        let shade = || slot.field.shades.get(place).copied().flatten().map(shade::on_a_terminal);
        match (has_colour && !slot.field.is_key())
            .then(|| shade().or_else(|| colour(&cell)))
            .flatten()
        {
            Some(style) => write!(out, "{style}{cell}{style:#}")?,
            None => out.extend_from_slice(cell.as_bytes()),
        }
        out.resize(out.len() + spare - before, b' ');
    }
    out.truncate(start + out[start..].trim_ascii_end().len());
    writeln!(out)
}

fn colour(cell: &str) -> Option<anstyle::Style> {
    if cell.contains("failed") { Some(FAILED) } else { cell.contains("best").then_some(BEST) }
}

/// Cells of several lines, or too long for their columns.
fn write_tall(cells: &[String], slots: &[Slot], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new();
    table.force_no_tty().load_style(TableStyle::new()).add_row(cells);
    for (index, (column, slot)) in table.column_iter_mut().zip(slots).enumerate() {
        let gap = if index == 0 { 0 } else { GAP };
        let width = Width::Fixed(u16::try_from(slot.width + gap).unwrap_or(u16::MAX));
        column.set_padding((gap as u16, 0)).set_constraint(ColumnConstraint::Absolute(width));
        if slot.field.is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

fn write_wrapped(text: &str, indent: &str, most: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut line = indent.to_owned();
    let text = printable(text);
    // Breaking at commas keeps a setting together with all its values.
    let words = text.split_inclusive(", ").flat_map(|clause| {
        let is_long = clause.len() > most / 2;
        clause.split_inclusive(move |character| is_long && character == ' ')
    });
    for word in words.flat_map(|word| pieces(word, most.saturating_sub(indent.len() + 2))) {
        let width = line.chars().count() + word.trim_end().chars().count();
        if width > most && !line.trim().is_empty() {
            writeln!(out, "{}", line.trim_end())?;
            line = format!("{indent}  ");
        }
        line += word;
    }
    writeln!(out, "{line}")
}

/// A long path breaks where it must, but a number stays whole.
fn pieces(word: &str, most: usize) -> impl Iterator<Item = &str> {
    const LONGEST_NUMBER: usize = 24;
    let (most, mut length) = (most.max(LONGEST_NUMBER), 0);
    word.split_inclusive(move |_| {
        length += 1;
        length % most == 0
    })
}
