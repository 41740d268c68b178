//! What the table shows, and the machine and the command, for a ticket or a wiki.

use std::io::{self, Write};

use itertools::Itertools;

use crate::model::text::printable;
use crate::output::block::{Block, Table, Tree};
use crate::output::{Document, chunks, view};

pub fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let mut of_report = view::blocks(document);
    of_report.extend(Some(Block::Facts(document.origin_facts())).filter(|it| !it.is_empty()));
    for (index, block) in document.blocks.iter().chain(&of_report).enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_block(block, out)?;
    }
    Ok(())
}

fn write_block(block: &Block, out: &mut dyn Write) -> io::Result<()> {
    match block {
        Block::Text(paragraphs) => {
            for (index, paragraph) in paragraphs.iter().enumerate() {
                let gap = if index > 0 { "\n" } else { "" };
                writeln!(out, "{gap}{}", escape(&paragraph.lead))?;
                paragraph.details.iter().try_for_each(|detail| write_item(0, detail, out))?;
            }
            Ok(())
        }
        Block::Facts(facts) => facts.iter().try_for_each(|fact| {
            writeln!(out, "- **{}:** {}", fact.label, escape(&fact.text))?;
            fact.details.iter().try_for_each(|detail| write_item(1, detail, out))?;
            fact.fix.iter().try_for_each(|fix| write_item(1, &format!("fix: {fix}"), out))
        }),
        Block::Table(table) => write_table(table, out),
        Block::Tree(tree) => write_tree(tree, 0, out),
        Block::Code(code) => writeln!(out, "```\n{code}\n```"),
    }
}

fn write_item(depth: usize, text: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}- {}", "  ".repeat(depth), escape(text))
}

fn write_tree(tree: &Tree, depth: usize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}- **{}**", "  ".repeat(depth), escape(&tree.title))?;
    for (name, value) in &tree.properties {
        write_item(depth + 1, &format!("{name}: {value}"), out)?;
    }
    tree.children.iter().try_for_each(|child| write_tree(child, depth + 1, out))
}

fn write_table(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    if let Some(title) = &table.title {
        writeln!(out, "{}\n", escape(title))?;
    }
    let columns = || table.columns.iter();
    write_line(columns().map(|column| escape(&column.heading.join(" "))), out)?;
    write_line(columns().map(|column| if column.is_number { "---:" } else { "---" }.into()), out)?;
    chunks::write(table.length, out, |mut places, text| {
        places.try_for_each(|place| {
            write_line(columns().map(|column| escape(&column.cell(place))), text)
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
