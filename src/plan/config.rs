//! A grid from a file: TOML with the flags' names, or DeepSpeed's sweep JSON.

use std::fs::File;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Map, Value as Json};

use super::settings::{OPTIONS, Settings};
use crate::model::axis::AXES;
use crate::model::refusal::Refusal;
use crate::model::text::decoded;

const LARGEST_CONFIG: u64 = 1 << 20;

/// DeepSpeed's key, our axis, and for a switch the words for true and false.
const DEEPSPEED_KEYS: [(&str, &str, Option<[&str; 2]>); 6] = [
    ("io_size", "size", None),
    ("warmup_loops", "warmup", None),
    ("io_parallel", "threads", None),
    ("single_submit", "submit", Some(["single", "block"])),
    ("sequential_requests", "mode", Some(["sequential", "overlap"])),
    ("overlap_events", "mode", Some(["overlap", "sequential"])),
];

pub fn read(path: &Path) -> Result<Settings, Refusal> {
    text_of(path)
        .and_then(|text| parse(&text, &format!("{path:?}")))
        .map_err(|cause| Refusal::BadConfig { path: path.to_owned(), cause })
}

pub fn text_of(path: &Path) -> Result<String, String> {
    decoded(File::open(path).map_err(|error| error.to_string())?, LARGEST_CONFIG)
}

pub fn parse(text: &str, source: &str) -> Result<Settings, String> {
    let is_json = text.trim_start().starts_with('{');
    let table: Map<String, Json> = match is_json {
        true => serde_json::from_str(text).map_err(|error| format!("bad JSON: {error}"))?,
        false => toml::from_str(text).map_err(|error| toml_mistake(text, &error))?,
    };
    if table.is_empty() {
        return Err("it sets nothing".into());
    }
    let mut settings = Settings::default();
    for (key, value) in &table {
        let (name, switch) = meaning(&key.replace('-', "_"), is_json, &table)?;
        if settings.has(name) {
            return Err(format!("{key:?} sets {name} a second time"));
        }
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts: Option<Vec<_>> = items.iter().map(|item| item_text(item, switch)).collect();
        let wanted = if switch.is_some() { "true or false" } else { "a number or a string" };
        let texts = (texts.filter(|texts| !texts.is_empty()))
            .ok_or_else(|| format!("{key:?} is {value}, but takes {wanted}, or a list of them"))?;
        settings.set(name, texts.join(","), format!("{key} in {source}"));
    }
    Ok(settings)
}

fn toml_mistake(text: &str, error: &toml::de::Error) -> String {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
    format!("bad TOML in line {}: {}", before.matches('\n').count() + 1, error.message())
}

type Meaning = (&'static str, Option<[&'static str; 2]>);

fn meaning(key: &str, is_json: bool, table: &Map<String, Json>) -> Result<Meaning, String> {
    let is_deepspeeds = |key: &str| DEEPSPEED_KEYS.iter().any(|(theirs, ..)| key == *theirs);
    if key == "threads" && (is_json || table.keys().any(|key| is_deepspeeds(key))) {
        let shared = ["threads", "block_size", "queue_depth", "loops"];
        return match table.keys().find(|key| !is_deepspeeds(key) && !shared.contains(&key.as_str()))
        {
            None => Ok(("procs", None)),
            Some(other) => Err(format!(
                "\"threads\" means processes to DeepSpeed, but {other:?} is not DeepSpeed's; say \
                 io_parallel or procs"
            )),
        };
    }
    let ours =
        || AXES.into_iter().map(|axis| axis.name).chain(OPTIONS.iter().map(|option| option.name));
    let theirs = DEEPSPEED_KEYS.iter().find(|(theirs, ..)| key == *theirs);
    (theirs.map(|(_, name, switch)| (*name, *switch)))
        .or_else(|| ours().find(|name| *name == key).map(|name| (name, None)))
        .ok_or_else(|| format!("{key:?} is not one of {}", ours().join(", ")))
}

fn item_text(item: &Json, switch: Option<[&str; 2]>) -> Option<String> {
    let text = match item {
        Json::String(text) => text.clone(),
        // Rust prints 1e9 and 32.0 as whole numbers.
        Json::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        Json::Number(_) | Json::Bool(_) => item.to_string(),
        Json::Null | Json::Array(_) | Json::Object(_) => return None,
    };
    match switch {
        Some([on, off]) => {
            text.to_lowercase().parse().ok().map(|is_on| if is_on { on } else { off }.into())
        }
        None => Some(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(config: &str, name: &str) -> Option<String> {
        parse(config, "test").unwrap().parse(name, |text| Ok(text.to_owned())).unwrap()
    }

    #[test]
    fn deepspeeds_keys_get_their_meaning() {
        let old = r#"{"threads": [1, 4], "io_parallel": 2, "overlap_events": [true, "False"]}"#;
        assert_eq!(value(old, "procs").unwrap(), "1,4");
        assert_eq!(value(old, "threads").unwrap(), "2");
        assert_eq!(value(old, "mode").unwrap(), "overlap,sequential");
        let new = r#"{"sequential_requests": [true], "single_submit": [false]}"#;
        assert_eq!(value(new, "mode").unwrap(), "sequential");
        assert_eq!(value(new, "submit").unwrap(), "block");
    }

    #[test]
    fn toml_has_the_flags_names_and_meanings() {
        let config = "threads = [1, 4]\nblock-size = \"128K,1M\"\nsize = 1e9";
        assert_eq!(value(config, "threads").unwrap(), "1,4");
        assert_eq!(value(config, "block_size").unwrap(), "128K,1M");
        assert_eq!(value(config, "size").unwrap(), "1000000000");
    }

    #[test]
    fn mistakes_are_named() {
        for (config, cause) in [
            ("", "sets nothing"),
            ("\n\nblock_size = 1M", "line 3"),
            ("depth = 3", "\"depth\" is not one of"),
            ("threads = []", "a list of them"),
            (r#"{"single_submit": [1]}"#, "true or false"),
            (r#"{"threads": 2, "op": "read"}"#, "io_parallel or procs"),
            (r#"{"overlap_events": true, "sequential_requests": true}"#, "second time"),
        ] {
            let error = parse(config, "test").unwrap_err();
            assert!(error.contains(cause), "{config}: {error}");
        }
    }
}
