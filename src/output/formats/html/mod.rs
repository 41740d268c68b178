//! One page that works offline. Text from logs travels as JSON, and is only ever shown as text.

mod blocks;
mod history;
mod nodes;
mod point;
mod points;
mod summary;

use std::io::{self, Write};

use serde_json::json;

use crate::output::{Document, Report, shade};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: &[&str] = &[
    include_str!("common.js"),
    include_str!("summary.js"),
    include_str!("plot.js"),
    include_str!("charts.js"),
    include_str!("time.js"),
    include_str!("nodes.js"),
    include_str!("table.js"),
    include_str!("main.js"),
];

pub fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let (head, body) = PAGE.split_once("</head>").expect("the page has a head");
    let (top, of_report) = body.split_once("</h1>").expect("the page has a title");
    write!(out, "{head}<style>\n{STYLE}</style>\n</head>{top}</h1>")?;
    document.blocks.iter().try_for_each(|block| write!(out, "\n{}", blocks::html(block)))?;
    if let Some(report) = document.report() {
        writeln!(out, "{of_report}")?;
        write_scripts(report, document.shows_report, out)?;
    }
    writeln!(out, "</body>\n</html>")
}

fn write_scripts(report: &Report, has_verdicts: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut data = summary::of(report, has_verdicts);
    data.extend(points::of(report));
    data.insert("nodes".into(), nodes::of(report));
    data.insert("shades".into(), json!(shade::STOPS));
    // No text can then end the script element.
    let data = serde_json::Value::from(data).to_string().replace('<', "\\u003c");
    // Plotly comes first, and then MathJax, which the page has no use for.
    let libraries = plotly::Plot::offline_js_sources();
    let plotly = libraries.split_inclusive("</script>").next().unwrap_or_default();
    writeln!(out, "<script type=\"application/json\" id=\"data\">{data}</script>\n{plotly}")?;
    writeln!(out, "<script>\n\"use strict\";\n{}</script>", SCRIPTS.join("\n"))
}
