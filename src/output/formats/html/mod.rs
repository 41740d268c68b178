//! One page that works offline. Text from logs travels as JSON, and is only ever shown as text.

mod blocks;
mod history;
mod nodes;
mod paced;
mod point;
mod points;
mod summary;

use std::io::{self, Write};

use serde_json::{Map, Value as Json, json};

use crate::output::block::{Block, Labelled};
use crate::output::{Document, Report, shade, view};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: &[&str] = &[
    include_str!("common.js"),
    include_str!("summary.js"),
    include_str!("plot.js"),
    include_str!("charts.js"),
    include_str!("paced.js"),
    include_str!("time.js"),
    include_str!("nodes.js"),
    include_str!("filter.js"),
    include_str!("table.js"),
    include_str!("main.js"),
];

pub fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let (head, body) = PAGE.split_once("</head>").expect("the page has a head");
    let (top, of_report) = body.split_once("</h1>").expect("the page has a title");
    write!(out, "{head}<style>\n{STYLE}</style>\n</head>{top}</h1>")?;
    let chosen = view::chosen_table(document).map(Block::Table);
    let mut own = document.blocks.iter().chain(&chosen);
    own.try_for_each(|block| write!(out, "\n{}", blocks::html(block)))?;
    write!(out, "{}", blocks::html(&warnings(document)))?;
    match document.report().zip(document.provenance.as_ref()) {
        Some((report, provenance)) => {
            writeln!(out, "{of_report}")?;
            let mut data = summary::of(report, provenance, document.shows_report);
            data.extend(points::of(report, document.shows_report));
            write_scripts(report, data, out)?;
        }
        None => writeln!(out, "{}", blocks::html(&Block::Facts(document.origin_facts())))?,
    }
    writeln!(out, "</body>\n</html>")
}

/// Those about the request, which no row has. A page is read without its standard error.
fn warnings(document: &Document) -> Block<'static> {
    let all = document.sections.get("warnings").and_then(Json::as_array).into_iter().flatten();
    let fact = |warning: &Json| {
        let [message, code] = ["message", "code"].map(|key| warning[key].as_str().unwrap_or(""));
        Labelled::new("warning", format!("{message} [{code}]"))
    };
    Block::Facts(all.map(fact).collect())
}

fn write_scripts(
    report: &Report,
    mut data: Map<String, Json>,
    out: &mut dyn Write,
) -> io::Result<()> {
    data.insert("nodes".into(), nodes::of(report));
    data.insert("shades".into(), json!(shade::STOPS));
    // No text can then end the script element.
    let data = Json::from(data).to_string().replace('<', "\\u003c");
    // Plotly comes first, and then MathJax, which the page has no use for.
    let libraries = plotly::Plot::offline_js_sources();
    let plotly = libraries.split_inclusive("</script>").next().unwrap_or_default();
    writeln!(out, "<script type=\"application/json\" id=\"data\">{data}</script>\n{plotly}")?;
    writeln!(out, "<script>\n\"use strict\";\n{}</script>", SCRIPTS.join("\n"))
}
