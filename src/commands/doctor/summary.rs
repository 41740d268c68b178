//! What `doctor` prints: a tree of facts, then each finding with its fix.

use serde_json::{Map, Value as Json, json};

use crate::model::checkup::{Checkup, Facts, Layer};
use crate::model::size::{GIB, Size};
use crate::model::text::printable;
use crate::model::value::Value;
use crate::output::json_text::{self, of_findings, of_value};

pub fn text(checkup: &Checkup) -> String {
    let mut lines = vec!["machine".to_owned()];
    lines.extend(fact_lines(&checkup.machine, "  "));
    for dir in &checkup.dirs {
        lines.push(String::new());
        add_layer(dir, "", &mut lines);
    }
    lines.push(String::new());
    for finding in &checkup.findings {
        lines.push(format!("finding: {} [{}]", finding.message, finding.code));
        lines.push(format!("    fix: {}", finding.fix));
    }
    lines.extend(checkup.findings.is_empty().then(|| "no findings".to_owned()));
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}

fn add_layer(layer: &Layer, indent: &str, lines: &mut Vec<String>) {
    lines.push(format!("{indent}{}{}", if indent.is_empty() { "" } else { "on " }, layer.name));
    let inner = format!("{indent}  ");
    lines.extend(fact_lines(&layer.facts, &inner));
    layer.below.iter().for_each(|lower| add_layer(lower, &inner, lines));
}

fn fact_lines(facts: &Facts, indent: &str) -> impl Iterator<Item = String> {
    facts.iter().map(move |(name, value)| {
        let shown = match value {
            Value::Bytes(size) if *size >= Size(GIB) => size.rounded(),
            other => other.to_string(),
        };
        format!("{indent}{:21}{shown}", name.replace('_', " "))
    })
}

pub fn json(checkup: &Checkup) -> String {
    json_text::text(json!({
        "machine": object(&checkup.machine),
        "dirs": checkup.dirs.iter().map(|dir| layer(dir, "path")).collect::<Json>(),
        "findings": of_findings(&checkup.findings),
    }))
}

fn object(facts: &Facts) -> Map<String, Json> {
    facts.iter().map(|(name, value)| ((*name).to_owned(), of_value(value.clone()))).collect()
}

fn layer(own: &Layer, name_key: &str) -> Json {
    let mut fields = Map::from_iter([(name_key.to_owned(), own.name.clone().into())]);
    fields.extend(object(&own.facts));
    fields.insert("devices".into(), own.below.iter().map(|lower| layer(lower, "name")).collect());
    fields.into()
}
