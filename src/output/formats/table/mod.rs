//! Plain text for a terminal.

mod layout;

use std::io::{self, BufRead, Write};

use anstyle::AnsiColor;
use comfy_table::{CellAlignment, ColumnConstraint, TableStyle, Width};
use itertools::Itertools;
use textwrap::WordSplitter;

use self::layout::{GAP, Layout, SizedColumn};
use crate::model::text::printable;
use crate::output::block::{Block, Labelled, Table, Tree};
use crate::output::{Document, Replaces, chunks, shade, view};

/// The text around the table is wrapped to this many characters, even on a wider screen.
const TEXT_WIDTH: usize = 96;
/// The last line of 24 is left to the prompt.
const SUMMARY_LINES: usize = 23;
const BEST: anstyle::Style = AnsiColor::Green.on_default();
const FAILED: anstyle::Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy)]
pub struct Screen {
    /// `None` for no limit.
    pub width: Option<usize>,
    pub has_colour: bool,
}

pub fn write(document: &Document, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    write_with(document, &view::blocks(document), (screen, "  ", usize::MAX), out)
}

/// With as much detail as fits a usual screen.
pub fn write_summary(document: &Document, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let write = |width, most, out: &mut dyn Write| {
        let screen = Screen { width: Some(width), ..screen };
        write_with(document, &view::summary_blocks(document, most), (screen, "", most), out)
    };
    let fits = |most: &usize| {
        let mut text = Vec::new();
        write(view::SCREEN_WIDTH, *most, &mut text).is_ok() && text.lines().count() <= SUMMARY_LINES
    };
    let most = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
    write(screen.width.unwrap_or(view::SCREEN_WIDTH), most, out)
}

/// The first few, unless that would leave out only one.
fn first_details(details: &[String], most: usize) -> impl Iterator<Item = &str> {
    let is_cut = details.len() - most.min(details.len()) > 1;
    let kept = if is_cut { &details[..most] } else { details };
    kept.iter().map(String::as_str).chain(is_cut.then_some("... (--format table has more)"))
}

/// `hang` indents the further lines of a paragraph, which whole sentences do not need.
fn write_with(
    document: &Document,
    of_report: &[Block],
    (screen, hang, most_details): (Screen, &str, usize),
    out: &mut dyn Write,
) -> io::Result<()> {
    match (&document.verbatim, screen.width) {
        (Some(plan), Some(width)) if document.replaces == Replaces::Plan => {
            return plan.lines().try_for_each(|it| writeln!(out, "{}", wrap(it, "", "  ", width)));
        }
        (Some(text), _) => return out.write_all(text.as_bytes()),
        (None, _) => {}
    }
    let most = screen.width.map_or(TEXT_WIDTH, |width| width.min(TEXT_WIDTH));
    let labels = document.blocks.iter().flat_map(|block| match block {
        Block::Facts(facts) => &facts[..],
        _ => &[],
    });
    let label_width = labels.map(|fact| fact.label.len() + 1).max().unwrap_or(0);
    for (index, block) in document.blocks.iter().chain(of_report).enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        match block {
            Block::Text(paragraphs) => paragraphs.iter().try_for_each(|paragraph| {
                write_wrapped(&paragraph.lead, ["", hang], most, out)?;
                let mut details = first_details(&paragraph.details, most_details);
                details.try_for_each(|text| write_wrapped(text, ["  ", hang], most, out))
            }),
            Block::Facts(facts) => facts
                .iter()
                .try_for_each(|fact| write_fact(fact, (label_width, most_details), screen, out)),
            Block::Table(table) => write_table(table, screen, most, out),
            Block::Tree(tree) => write_tree(tree, "", out),
            Block::Code(code) => writeln!(out, "{code}"),
        }?;
    }
    Ok(())
}

/// Wrapped only on a screen, so that grep finds the whole fact.
fn write_fact(
    fact: &Labelled,
    (width, most_details): (usize, usize),
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut line = |label: &str, text| {
        let (label, text) = (format!("{label:width$} "), printable(text));
        match screen.width {
            Some(most) => writeln!(out, "{}", wrap(&text, &label, &" ".repeat(width + 3), most)),
            None => writeln!(out, "{label}{text}"),
        }
    };
    line(&format!("{}:", fact.label), &fact.text)?;
    first_details(&fact.details, most_details).try_for_each(|detail| line("", detail))?;
    fact.fix.iter().try_for_each(|fix| line("    fix:", fix))
}

fn write_tree(tree: &Tree, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{indent}{}", printable(&tree.title))?;
    let indent = format!("{indent}  ");
    for (name, value) in &tree.properties {
        writeln!(out, "{indent}{name:21}{}", printable(value))?;
    }
    tree.children.iter().try_for_each(|child| write_tree(child, &indent, out))
}

fn write_table(table: &Table, screen: Screen, most: usize, out: &mut dyn Write) -> io::Result<()> {
    let Layout { blocks, dropped } = Layout::of(table, screen.width);
    if let Some(title) = &table.title {
        write_wrapped(title, ["", "  "], most, out)?;
    }
    for (index, slots) in blocks.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        // A heading's words are stacked, to keep its column narrow.
        let heading =
            |slot: &SizedColumn| slot.column.heading.iter().map(|word| printable(word)).join("\n");
        write_multiline(&slots.iter().map(heading).collect::<Vec<_>>(), slots, out)?;
        writeln!(out, "{}", "-".repeat(layout::total_width(slots)))?;
        chunks::write(table.length, out, |mut places, text| {
            places.try_for_each(|place| write_line(place, slots, screen.has_colour, text))
        })?;
    }
    if !dropped.is_empty() {
        writeln!(out)?;
        write_wrapped(
            &format!("Left out to fit the width: {}", dropped.join(", ")),
            ["", "  "],
            most,
            out,
        )?;
    }
    Ok(())
}

/// A row that needs no wrapping is only padded: comfy-table is too slow for 100,000 rows.
fn write_line(
    place: usize,
    slots: &[SizedColumn],
    has_colour: bool,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let cells = || slots.iter().map(|slot| layout::cell(slot.column, place));
    let start = out.len();
    for (index, (cell, slot)) in cells().zip(slots).enumerate() {
        let Some(spare) = slot.width.checked_sub(layout::width_of(&cell)) else {
            out.truncate(start);
            return write_multiline(&cells().collect::<Vec<_>>(), slots, out);
        };
        let before = if slot.column.is_number { spare } else { 0 };
        out.resize(out.len() + before + if index == 0 { 0 } else { GAP }, b' ');
        let shade = || slot.column.shades.get(place).copied().flatten().map(shade::on_a_terminal);
        match (has_colour && !slot.column.is_key())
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
fn write_multiline(cells: &[String], slots: &[SizedColumn], out: &mut dyn Write) -> io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.force_no_tty().load_style(TableStyle::new()).add_row(cells);
    for (index, (column, slot)) in table.column_iter_mut().zip(slots).enumerate() {
        let gap = if index == 0 { 0 } else { GAP };
        let width = Width::Fixed(u16::try_from(slot.width + gap).unwrap_or(u16::MAX));
        column.set_padding((gap as u16, 0)).set_constraint(ColumnConstraint::Absolute(width));
        if slot.column.is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

fn write_wrapped(
    text: &str,
    [indent, hang]: [&str; 2],
    most: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{}", wrap(&printable(text), indent, &format!("{indent}{hang}"), most))
}

/// At spaces, with these indents for the first line and the others.
pub fn wrap(text: &str, first: &str, hanging: &str, most: usize) -> String {
    // A long path breaks where it must, but a number stays whole.
    const LONGEST_NUMBER: usize = 24;
    let options = textwrap::Options::new(most.max(hanging.len() + LONGEST_NUMBER))
        .initial_indent(first)
        .subsequent_indent(hanging)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}
