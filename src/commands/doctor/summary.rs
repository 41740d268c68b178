//! The document of `doctor`: a tree of facts, then each finding with its fix.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::inspection::{Facts, Inspection, Layer};
use crate::model::prose::{counted, first_few};
use crate::model::size::{GIB, Size};
use crate::model::value::Value;
use crate::output::block::{Labelled, Tree};
use crate::output::{Document, Format};

/// Each takes about four lines.
const FINDINGS_ON_A_SCREEN: usize = 4;

pub fn document(inspection: &Inspection, format: Format) -> Document {
    let Inspection { machine, dirs, findings } = inspection;
    (if format == Format::Summary { on_one_screen(inspection) } else { whole(inspection) })
        .section("machine", &Object(machine))
        .section("dirs", &Vec::from_iter(dirs.iter().map(|dir| Named("path", dir))))
        .section("findings", findings)
}

fn on_one_screen(Inspection { dirs, findings, .. }: &Inspection) -> Document {
    let folders = first_few(dirs.iter().map(|dir| &dir.name), 3, ", ");
    let answer = match findings.len() {
        0 => format!("Nothing was found that limits {folders}, or would make a measurement wrong."),
        count => {
            format!("{} may limit {folders}, or make a measurement wrong.", counted(count, "thing"))
        }
    };
    let rest = match findings.len().saturating_sub(FINDINGS_ON_A_SCREEN) {
        0 => "the machine and its drives".into(),
        more => format!("{}, the machine and its drives", counted(more, "more finding")),
    };
    let shown = findings.iter().take(FINDINGS_ON_A_SCREEN);
    Document::default()
        .text([answer])
        .facts(shown.map(|finding| Labelled::of_finding("finding", finding)))
        .text([format!("--format table shows {rest}. aiobench sweep measures them.")])
}

fn whole(inspection: &Inspection) -> Document {
    let Inspection { machine, dirs, findings } = inspection;
    let mut document = Document::default().tree(tree("machine".into(), machine, &[]));
    for dir in dirs {
        document = document.tree(tree(dir.name.clone(), &dir.facts, &dir.below));
    }
    document
        .facts(findings.iter().map(|finding| Labelled::of_finding("finding", finding)))
        .text(findings.is_empty().then_some("no findings"))
}

fn tree(title: String, facts: &Facts, below: &[Layer]) -> Tree {
    let property = |(name, value): &(&str, Value)| {
        let shown = match value {
            Value::Bytes(size) if *size >= Size(GIB) => size.rounded(),
            other => other.to_string(),
        };
        (name.replace('_', " "), shown)
    };
    let child = |layer: &Layer| tree(format!("on {}", layer.name), &layer.facts, &layer.below);
    Tree {
        title,
        properties: facts.iter().map(property).collect(),
        children: below.iter().map(child).collect(),
    }
}

struct Object<'a>(&'a Facts);

/// A layer, and the key of its name.
struct Named<'a>(&'static str, &'a Layer);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(key, layer), mut map) = (self, serializer.serialize_map(None)?);
        map.serialize_entry(key, &layer.name)?;
        layer.facts.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        let devices = layer.below.iter().map(|lower| Named("name", lower));
        map.serialize_entry("devices", &Vec::from_iter(devices))?;
        map.end()
    }
}
