//! A document's blocks as static HTML.

use itertools::Itertools;

use crate::model::text::printable;
use crate::output::block::{Block, Labelled, Paragraph, Table, Tree};

pub fn html(block: &Block) -> String {
    match block {
        Block::Text(paragraphs) => paragraphs.iter().map(paragraph).collect(),
        Block::Facts(facts) => format!("<dl>{}</dl>", facts.iter().map(fact).format("")),
        Block::Table(own) => table(own),
        Block::Tree(own) => tree(own),
        Block::Code(code) => format!("<pre>{}</pre>", code.lines().map(escape).format("\n")),
    }
}

fn paragraph(Paragraph { lead, details }: &Paragraph) -> String {
    let items: String = details.iter().map(|detail| element("li", detail)).collect();
    element("p", lead) + &if items.is_empty() { items } else { format!("<ul>{items}</ul>") }
}

fn fact(fact: &Labelled) -> String {
    let fix = fact.fix.iter().map(|fix| format!("fix: {fix}"));
    let lines = [fact.text.clone()].into_iter().chain(fact.details.iter().cloned()).chain(fix);
    format!("<dt>{}</dt><dd>{}</dd>", fact.label, lines.map(|line| escape(&line)).format("<br>"))
}

fn tree(own: &Tree) -> String {
    let property = |(name, value): &(String, String)| element("dt", name) + &element("dd", value);
    format!(
        "<section class=\"tree\">{}<dl>{}</dl>{}</section>",
        element("h2", &own.title),
        own.properties.iter().map(property).format(""),
        own.children.iter().map(tree).format("")
    )
}

fn table(table: &Table) -> String {
    let row = |tag: &str, cell: &dyn Fn(usize) -> String| {
        let cells = table.columns.iter().enumerate().map(|(place, column)| {
            let side = if column.is_number { "right" } else { "left" };
            format!("<{tag} style=\"text-align: {side}\">{}</{tag}>", escape(&cell(place)))
        });
        format!("<tr>{}</tr>\n", cells.format(""))
    };
    let caption = table.title.iter().map(|title| element("caption", title)).join("");
    let head = row("th", &|column| table.columns[column].heading.join(" "));
    let body = (0..table.length).map(|place| row("td", &|at| table.columns[at].cell(place)));
    format!("<div class=\"scroll\"><table>{caption}{head}{}</table></div>", body.format(""))
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}

/// For text between tags; no text goes into an attribute.
fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
