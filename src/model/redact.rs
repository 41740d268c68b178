//! Takes serial numbers and the names of servers out of rows that are to be passed on.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::row::{Dir, ORIGIN_KEYS, Origin, Row};

/// Any other value of a mount option may be an address, a user or a path.
const HARMLESS_OPTIONS: [&str; 16] = [
    "allocsize",
    "barrier",
    "cache",
    "commit",
    "compress",
    "compress-force",
    "data",
    "dax",
    "discard",
    "errors",
    "nconnect",
    "proto",
    "rsize",
    "stripe",
    "vers",
    "wsize",
];

/// Each becomes a name such as `hidden 2`, so that two drives or servers can still be told apart.
pub fn redact<'a>(rows: impl IntoIterator<Item = &'a mut Row>) {
    let mut names = Pseudonyms::default();
    let mut origins = HashMap::<Arc<Origin>, Arc<Origin>>::new();
    let mut last = None::<[Arc<Origin>; 2]>;
    for row in rows {
        let is_remote = row.warnings.iter().any(|warning| warning.code == "remote-cache");
        for Dir { device, .. } in &mut row.dirs {
            let is_source = |name: &&mut String| is_remote || name.contains([':', '@', '/', '\\']);
            device.iter_mut().filter(is_source).for_each(|name| *name = names.of(name));
        }
        let Some(origin) = &mut row.origin else { continue };
        // The logs of a run share one, which spares the hashing.
        if !last.as_ref().is_some_and(|[plain, _]| Arc::ptr_eq(plain, origin)) {
            let hidden = origins.entry(origin.clone()).or_insert_with(|| names.in_origin(origin));
            last = Some([origin.clone(), hidden.clone()]);
        }
        last.iter().for_each(|[_, hidden]| *origin = hidden.clone());
    }
}

#[derive(Default)]
struct Pseudonyms(HashMap<String, usize>);

impl Pseudonyms {
    fn of(&mut self, name: &str) -> String {
        let next = self.0.len() + 1;
        format!("hidden {}", self.0.entry(name.to_owned()).or_insert(next))
    }

    fn in_origin(&mut self, origin: &Origin) -> Arc<Origin> {
        let mut origin = origin.clone();
        for ((key, _), values) in ORIGIN_KEYS.iter().zip(&mut origin) {
            let each = values.split_terminator("; ");
            *values = match *key {
                "serial" => each.map(|serial| self.of(serial)).join("; "),
                "mount_options" => each.map(harmless_options).join("; "),
                _ => continue,
            };
        }
        Arc::new(origin)
    }
}

pub fn harmless_options(options: &str) -> String {
    let is_harmless = |option: &&str| {
        option.split_once('=').is_none_or(|(key, _)| HARMLESS_OPTIONS.contains(&key))
    };
    options.split(',').filter(is_harmless).join(",")
}

/// What may be passed on of a value of [`ORIGIN_KEYS`].
pub fn harmless_origin(key: &str, row: &Row) -> Option<String> {
    let value = row.origin_of(key)?;
    match key {
        "serial" => None,
        "mount_options" => Some(value.split("; ").map(harmless_options).join("; ")),
        _ => Some(value.to_owned()),
    }
}
