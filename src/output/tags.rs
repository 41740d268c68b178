//! A line's settings as the labels of a monitoring system.

use std::collections::BTreeMap;

use crate::analysis::columns::spaced;
use crate::analysis::nodes::Nodes;
use crate::model::axis::AXES;
use crate::model::row::Row;
use crate::model::text::printable;
use crate::model::value::Value;

/// Keys have only ASCII letters, digits and `_`; sizes are in bytes.
pub fn of(row: &Row, nodes: &Nodes) -> BTreeMap<String, String> {
    let axes = (AXES.into_iter().filter(|axis| !axis.is_rare() || row.departs_in(*axis)))
        .map(|axis| (axis.name, row.setting(axis).clone()));
    let facts = row.known_facts().filter(|(fact, _)| fact.is_identity());
    let dirs = spaced(row.dir_paths());
    let local_rank = nodes.local_rank(row).map(|place| place as u64).into();
    let all = axes
        .chain(facts.map(|(fact, value)| (fact.name, value.clone())))
        .chain([("dirs", dirs), ("local_rank", local_rank)]);
    let spelled = |value: Value| {
        if let Value::Bytes(size) = value {
            size.0.to_string()
        } else {
            printable(&value.to_string()).into()
        }
    };
    let mut tags: BTreeMap<_, _> = all
        .filter(|(_, value)| value.is_known())
        .map(|(key, value)| (key.to_owned(), spelled(value)))
        .collect();
    for (key, value) in &row.labels {
        let mut key =
            format!("label_{}", key.replace(|sign: char| !sign.is_ascii_alphanumeric(), "_"));
        while tags.contains_key(&key) {
            key.push('_');
        }
        tags.insert(key, if value.is_empty() { "yes".into() } else { printable(value).into() });
    }
    tags
}
