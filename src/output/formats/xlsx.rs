//! A workbook: the rows in typed cells, a coloured grid for each operation, and the answer.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use itertools::Itertools;
use rust_xlsxwriter::{
    ConditionalFormat2ColorScale, ExcelDateTime, Format, Workbook, Worksheet, XlsxError,
};

use crate::analysis::columns::{Column, Kind};
use crate::analysis::pivot::{self, Grid};
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::metric::Better;
use crate::model::text::printable;
use crate::model::value::Value;
use crate::output::block::{Block, Paragraph};
use crate::output::chosen_columns::{self, MARK};
use crate::output::records::BRIEF;
use crate::output::settings::Settings;
use crate::output::{Document, Records, Report, flat_table, view};

/// Excel takes 32,767 characters in a cell.
const LONGEST_TEXT: usize = 32_000;
/// Black text reads on both, and on all between.
const WORST_AND_BEST: [u32; 2] = [0xFF_FF_FF, 0x63_BE_7B];

pub fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let bytes = workbook(document).map_err(|error| match error {
        XlsxError::RowColumnLimitError => io::Error::other("a sheet cannot hold so many cells"),
        other => io::Error::other(other),
    });
    out.write_all(&bytes?)
}

fn workbook(document: &Document) -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    write_rows(&rows(document), book.add_worksheet().set_name("rows")?)?;
    let mut answer = Vec::new();
    if let Some(report) = document.report().filter(|_| document.shows_report) {
        write_grids(report, &mut book)?;
        let (shared, verdicts) = view::headlines(report);
        answer.extend(verdicts.into_iter().chain(shared.map(Paragraph::from)));
    }
    let own = [Block::Text(answer), Block::Facts(document.origin_facts())];
    write_text(document.blocks.iter().chain(&own), book.add_worksheet().set_name("about")?)?;
    book.save_to_buffer()
}

/// Unless columns were chosen, the brief ones come before all the others.
fn rows(document: &Document) -> Records<'_> {
    let is_a_list = |it: &&Report| it.query.lists_lines() && document.records.is_none();
    let Some(report) = document.report().filter(is_a_list).filter(|_| document.columns.is_empty())
    else {
        return document.flat_table();
    };
    let brief = chosen_columns::of(report, &[BRIEF.into()]).into_iter().flatten();
    let all = brief.chain(flat_table::single_valued(report)).unique_by(|it| it.name.clone());
    Records::of_lines(all.collect(), report.selection.shown())
}

fn write_rows(table: &Records, sheet: &mut Worksheet) -> Result<(), XlsxError> {
    let (plain, bold) = (Format::new(), Format::new().set_bold());
    let date = Format::new().set_num_format("yyyy-mm-dd hh:mm:ss");
    let place = |name: &str| table.names().position(|own| own == name);
    let (mark, started) = (place(MARK), place(Fact::Started.name));
    for (column, name) in table.names().enumerate() {
        write_value(sheet, (0, column), &name.clone().into(), &bold)?;
        let width = if Some(column) == started { 19 } else { (name.len() + 4).clamp(10, 40) };
        sheet.set_column_width(column as u16, width as f64)?;
    }
    for row in 0..table.length {
        let mark = mark.map(|mark| table.cell(row, mark).to_string());
        let format = if mark.is_some_and(|mark| mark.contains("best")) { &bold } else { &plain };
        for (column, value) in table.row(row).enumerate() {
            let seconds = value.as_number().filter(|_| Some(column) == started);
            match seconds.and_then(|it| ExcelDateTime::from_timestamp(it as i64).ok()) {
                Some(time) => {
                    sheet.write_datetime_with_format(row as u32 + 1, column as u16, time, &date)?;
                }
                None => write_value(sheet, (row + 1, column), &value, format)?,
            }
        }
    }
    let last_column = table.names().count().saturating_sub(1) as u16;
    sheet.set_freeze_panes(1, 0)?.autofilter(0, 0, table.length as u32, last_column).map(drop)
}

/// A sheet for each figure of each operation, with its grids one below the other.
fn write_grids(report: &Report, book: &mut Workbook) -> Result<(), XlsxError> {
    let usual = [Axis::BlockSize, Axis::QueueDepth].map(Column::of_axis);
    let (axes, lines) = (report.query.pivot.as_ref().unwrap_or(&usual), report.selection.shown());
    let mut others = Settings::of(report).varying;
    others.retain(|it| !it.is_result() && axes.iter().all(|axis| axis.name != it.name));
    let mut sheets = BTreeMap::<_, Vec<Grid>>::new();
    for grid in pivot::grids(lines, axes, &others, &report.query.figures) {
        let mut ops =
            others.iter().zip(&grid.others).filter(|it| it.0.kind == Kind::Axis(Axis::Op));
        let is_mixed = ops.any(|(_, op)| op.to_string().starts_with("mixed"));
        let name = format!("{}{}", if is_mixed { "mixed " } else { "" }, grid.figure);
        sheets.entry(name).or_default().push(grid);
    }
    let marks = HashMap::<_, _>::from_iter(report.marks());
    for (name, grids) in sheets {
        let (sheet, figure) = (book.add_worksheet().set_name(name)?, grids[0].figure);
        let figures = grids.iter().flat_map(|grid| &grid.rows).flat_map(|row| row.cells.values());
        let figures = figures.filter_map(|place| lines[*place].figure(figure));
        let decimals = "0".repeat(view::most_decimals(figure.metric, figures));
        let number = Format::new().set_num_format(format!("0.{decimals}").trim_end_matches('.'));
        let (bold, best) = (Format::new().set_bold(), number.clone().set_bold());
        let (marks, mut top) = (marks.get(&figure), 0);
        for grid in &grids {
            let held =
                others.iter().zip(&grid.others).map(|(it, own)| format!(", {}={own}", it.name));
            let title = format!("{figure} ({}){}", figure.metric.unit, String::from_iter(held));
            write_value(sheet, (top, 0), &title.into(), &bold)?;
            // Headings are text, so that the colours go by the figures alone.
            let heading = |axis: usize, value| format!("{}={value}", axes[axis].name).into();
            for (column, across) in (1..).zip(&grid.across) {
                write_value(sheet, (top + 1, column), &heading(1, across), &bold)?;
            }
            for (at, row) in (top + 2..).zip(&grid.rows) {
                write_value(sheet, (at, 0), &heading(0, &row.down), &bold)?;
                for (column, across) in (1..).zip(&grid.across) {
                    let Some(line) = row.cells.get(across).map(|at| &lines[*at]) else { continue };
                    let value = match (line.figure(figure), line.flaw(figure)) {
                        (Some(_), Some(_)) => "not the drive's".into(),
                        (None, _) if line.is_failed() => "failed".into(),
                        (own, _) => own.into(),
                    };
                    let is_best = marks.and_then(|it| it.get(&line.point)) == Some(&"best");
                    write_value(
                        sheet,
                        (at, column),
                        &value,
                        if is_best { &best } else { &number },
                    )?;
                }
            }
            top += grid.rows.len() + 3;
        }
        let [worst, best] = WORST_AND_BEST;
        let (low, high) =
            if figure.metric.better == Better::Higher { (worst, best) } else { (best, worst) };
        let scale =
            ConditionalFormat2ColorScale::new().set_minimum_color(low).set_maximum_color(high);
        let widest = grids.iter().map(|grid| grid.across.len()).fold(1, usize::max) as u16;
        sheet.add_conditional_format(0, 1, top as u32, widest, &scale)?;
        sheet.set_column_range_width(0, widest, 18)?;
    }
    Ok(())
}

/// Tables and trees are left to the sheet of rows.
fn write_text<'a>(
    blocks: impl Iterator<Item = &'a Block<'a>>,
    sheet: &mut Worksheet,
) -> Result<(), XlsxError> {
    let mut lines = Vec::<[&str; 2]>::new();
    for block in blocks {
        match block {
            Block::Text(paragraphs) => paragraphs.iter().for_each(|paragraph| {
                lines.push([&paragraph.lead, ""]);
                lines.extend(paragraph.details.iter().map(|detail| ["", detail]));
            }),
            Block::Facts(facts) => facts.iter().for_each(|fact| {
                lines.push([fact.label, &fact.text]);
                lines.extend(fact.details.iter().chain(&fact.fix).map(|detail| ["", detail]));
            }),
            Block::Code(code) => lines.extend(code.lines().map(|line| [line, ""])),
            Block::Table(_) | Block::Tree(_) => {}
        }
    }
    for (row, line) in lines.iter().enumerate() {
        for (column, text) in line.iter().enumerate().filter(|(_, text)| !text.is_empty()) {
            write_value(sheet, (row, column), &(*text).to_owned().into(), &Format::new())?;
        }
    }
    sheet.set_column_width(0, 18).map(drop)
}

/// Text is stored as text, so that it never becomes a formula, a number or a date.
fn write_value(
    sheet: &mut Worksheet,
    (row, column): (usize, usize),
    value: &Value,
    format: &Format,
) -> Result<(), XlsxError> {
    let (row, column) = (row as u32, u16::try_from(column).unwrap_or(u16::MAX));
    if let Some(number) = value.as_number() {
        sheet.write_number_with_format(row, column, number, format)?;
    } else if let Some(text) = value.as_text() {
        let text: String = printable(text).chars().take(LONGEST_TEXT).collect();
        sheet.write_string_with_format(row, column, text, format)?;
    }
    Ok(())
}
