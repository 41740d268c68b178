//! A grid from a file: TOML with the flags' names, or DeepSpeed's sweep JSON.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use itertools::Itertools;
use serde_json::{Map, Value as Json};

use super::options::Options;
use crate::model::refusal::Refusal;
use crate::model::text::read_text;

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

#[derive(Debug)]
pub struct ConfigFile {
    path: PathBuf,
    options: Options,
    /// Our names for the keys that it sets.
    pub names: Vec<String>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self, Refusal> {
        parse(&text_of(path).map_err(|cause| bad_config(path, cause))?, path)
    }

    /// Its options, except where `flags` set them.
    pub fn overridden_by(self, flags: Options, dirs: usize) -> Result<Options, Refusal> {
        flags.check(dirs, |name| format!("--{name}"))?;
        let options = flags.or(self.options);
        options.check(dirs, |name| format!("{name} in {:?}", self.path))?;
        Ok(options)
    }
}

pub fn text_of(path: &Path) -> Result<String, String> {
    read_text(File::open(path).map_err(|error| error.to_string())?, LARGEST_CONFIG)
}

/// Each key goes through the parser of its flag, so both take the same values.
pub fn parse(text: &str, path: &Path) -> Result<ConfigFile, Refusal> {
    let (mut names, mut arguments) = (Vec::new(), vec!["aiobench".to_owned()]);
    for Entry { key, name, value } in entries(text).map_err(|cause| bad_config(path, cause))? {
        let refuse = |cause| Refusal::BadValue { origin: format!("{key} in {path:?}"), cause };
        arguments.extend(as_flag(&name, &value).map_err(refuse)?);
        names.push(name);
    }
    let options = Options::try_parse_from(arguments).expect("each flag has been parsed by itself");
    Ok(ConfigFile { path: path.to_owned(), options, names })
}

/// The checked flag that gives a setting this value; none for a switch that is off.
pub(super) fn as_flag(name: &str, value: &str) -> Result<Option<String>, String> {
    let flag = format!("--{}", name.replace('_', "-"));
    if Options::try_parse_from(["aiobench", &flag]).is_ok() {
        let is_on: bool = value.parse().map_err(|_| format!("{value:?} is not true or false"))?;
        return Ok(is_on.then_some(flag));
    }
    let flag = format!("{flag}={value}");
    match Options::try_parse_from(["aiobench", &flag]) {
        Ok(_) => Ok(Some(flag)),
        Err(error) => Err(error.source().map_or(error.kind().to_string(), ToString::to_string)),
    }
}

fn bad_config(path: &Path, cause: String) -> Refusal {
    Refusal::BadConfig { path: path.to_owned(), cause }
}

struct Entry {
    /// As the file spells it.
    key: String,
    name: String,
    /// A list has commas.
    value: String,
}

fn entries(text: &str) -> Result<Vec<Entry>, String> {
    let is_json = text.trim_start().starts_with('{');
    let table: Map<String, Json> = match is_json {
        true => serde_json::from_str(text).map_err(|error| format!("bad JSON: {error}"))?,
        false => toml::from_str(text).map_err(|error| toml_mistake(text, &error))?,
    };
    if table.is_empty() {
        return Err("it sets nothing".into());
    }
    let mut entries = Vec::<Entry>::new();
    for (key, value) in &table {
        let (name, switch) = meaning(&key.replace('-', "_"), is_json, &table)?;
        if entries.iter().any(|entry| entry.name == name) {
            return Err(format!("{key:?} sets {name} a second time"));
        }
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts: Option<Vec<_>> = items.iter().map(|item| item_text(item, switch)).collect();
        let wanted = if switch.is_some() { "true or false" } else { "a number or a string" };
        let texts = (texts.filter(|texts| !texts.is_empty()))
            .ok_or_else(|| format!("{key:?} is {value}, but takes {wanted}, or a list of them"))?;
        entries.push(Entry { key: key.clone(), name, value: texts.join(",") });
    }
    Ok(entries)
}

fn toml_mistake(text: &str, error: &toml::de::Error) -> String {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
    format!("bad TOML in line {}: {}", before.matches('\n').count() + 1, error.message())
}

/// Our name for a key, and for one of DeepSpeed's switches the words for true and false.
type Meaning = (String, Option<[&'static str; 2]>);

fn meaning(key: &str, is_json: bool, table: &Map<String, Json>) -> Result<Meaning, String> {
    let is_deepspeeds = |key: &str| DEEPSPEED_KEYS.iter().any(|(theirs, ..)| key == *theirs);
    if key == "threads" && (is_json || table.keys().any(|key| is_deepspeeds(key))) {
        let shared = ["threads", "block_size", "queue_depth", "loops"];
        return match table.keys().find(|key| !is_deepspeeds(key) && !shared.contains(&key.as_str()))
        {
            None => Ok(("procs".into(), None)),
            Some(other) => Err(format!(
                "\"threads\" means processes to DeepSpeed, but {other:?} is not DeepSpeed's; say \
                 io_parallel or procs"
            )),
        };
    }
    let ours = Options::command().get_arguments().map(|arg| arg.get_id().to_string()).collect_vec();
    match DEEPSPEED_KEYS.iter().find(|(theirs, ..)| key == *theirs) {
        Some((_, name, switch)) => Ok((name.to_string(), *switch)),
        None if ours.iter().any(|name| name == key) => Ok((key.into(), None)),
        None => Err(format!("{key:?} is not one of {}", ours.join(", "))),
    }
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

    #[track_caller]
    fn assert_means(config: &str, flags: &str) {
        let flags = Options::parse_from(["aiobench"].into_iter().chain(flags.split(' ')));
        assert_eq!(parse(config, Path::new("test")).unwrap().options, flags);
    }

    #[test]
    fn deepspeeds_keys_get_their_meaning() {
        let old = r#"{"threads": [1, 4], "io_parallel": 2, "overlap_events": [true, "False"]}"#;
        assert_means(old, "--procs 1,4 --threads 2 --mode overlap,sequential");
        let new = r#"{"sequential_requests": [true], "single_submit": [false]}"#;
        assert_means(new, "--mode sequential --submit block");
    }

    #[test]
    fn toml_has_the_flags_names_and_meanings() {
        let config = "threads = [1, 4]\nblock-size = \"128K,1M\"\nsize = 1e9";
        assert_means(config, "--threads 1,4 --block-size 128K,1M --size 1000000000");
        assert_means("verify = true\nfsync = false", "--verify");
    }

    #[test]
    fn a_conflict_is_blamed_on_the_flags_or_the_file_that_has_it() {
        let refusal = |config, flags: &[&str]| {
            let (file, flags) = (parse(config, Path::new("test")), Options::parse_from(flags));
            file.unwrap().overridden_by(flags, 1).unwrap_err().to_string()
        };
        assert!(refusal("loops = 1\ntime = 1", &[""]).starts_with("loops in \"test\": "));
        assert!(refusal("numa = [0, 1]", &["", "--loops=1"]).starts_with("numa in \"test\": "));
        assert!(refusal("loops = 1", &["", "--loops=1", "--steady"]).starts_with("--loops: "));
    }

    #[test]
    fn mistakes_are_named() {
        for (config, cause) in [
            ("", "sets nothing"),
            ("\n\nblock_size = 1M", "line 3"),
            ("depth = 3", "\"depth\" is not one of"),
            ("threads = [1, 0]", "threads in \"test\": \"0\" is not a whole number"),
            (r#"{"io_size": ""}"#, "io_size in \"test\": \"\" is not a size"),
            ("verify = 1", "verify in \"test\": \"1\" is not true or false"),
            ("help = true", "\"help\" is not one of"),
            ("threads = []", "a list of them"),
            (r#"{"single_submit": [1]}"#, "true or false"),
            (r#"{"threads": 2, "op": "read"}"#, "io_parallel or procs"),
            (r#"{"overlap_events": true, "sequential_requests": true}"#, "second time"),
        ] {
            let error = parse(config, Path::new("test")).unwrap_err().to_string();
            assert!(error.contains(cause), "{config}: {error}");
        }
    }
}
