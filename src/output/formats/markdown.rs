//! The terminal's table, for a ticket or a wiki.

use std::io::{self, Write};

use itertools::Itertools;

use super::Style;
use crate::model::text::printable;
use crate::output::view::{Sheet, View};
use crate::output::{Report, chunks};

pub fn write(report: &Report, _: &Style, out: &mut dyn Write) -> io::Result<()> {
    write_view(&View::of(report), out)
}

pub fn write_view(view: &View, out: &mut dyn Write) -> io::Result<()> {
    for line in &view.above {
        writeln!(out, "{}\n", escape(line))?;
    }
    for (index, sheet) in view.sheets.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_sheet(sheet, out)?;
    }
    for paragraph in &view.below {
        writeln!(out, "\n{}", escape(&paragraph.lead))?;
        for detail in &paragraph.details {
            writeln!(out, "- {}", escape(detail))?;
        }
    }
    Ok(())
}

fn write_sheet(sheet: &Sheet, out: &mut dyn Write) -> io::Result<()> {
    if let Some(title) = &sheet.title {
        writeln!(out, "{}\n", escape(title))?;
    }
    let fields = || sheet.fields.iter();
    write_line(fields().map(|field| escape(&field.heading.join(" "))), out)?;
    write_line(fields().map(|field| if field.is_number { "---:" } else { "---" }.into()), out)?;
    chunks::write(sheet.length, out, |mut places, text| {
        places.try_for_each(|place| {
            write_line(fields().map(|field| escape(&field.text(place))), text)
        })
    })
}

fn write_line(mut cells: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "| {} |", cells.join(" | "))
}

/// No text from a log can end a cell, or become a tag, link, image or emphasis.
fn escape(text: &str) -> String {
    let (mut escaped, mut previous) = (String::new(), ' ');
    let text = printable(text);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let in_word = previous.is_alphanumeric()
            && characters.peek().is_some_and(|next| next.is_alphanumeric());
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '_' if in_word => escaped.push('_'),
            '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
        previous = character;
    }
    escaped
}
