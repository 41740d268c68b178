//! The `aio` block of a DeepSpeed config.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value as Json, json};

use crate::model::axis::Axis;
use crate::model::engine::Engine;
use crate::model::point::{Mode, Pages, Point, Submit};

/// The axes that the block sets, then those that DeepSpeed leaves no choice in.
pub const TUNED_AXES: [Axis; 7] = [
    Axis::Threads,
    Axis::QueueDepth,
    Axis::BlockSize,
    Axis::Submit,
    Axis::Mode,
    Axis::Engine,
    Axis::Pages,
];

/// With real booleans: the runtime takes the string `"false"` for true.
pub fn of(point: &Point) -> Json {
    json!({
        "single_submit": point.submit == Submit::Single,
        "overlap_events": point.mode == Mode::Overlap,
        // DeepSpeed reads the first since 0.16.4 and the second before, and ignores the other.
        "intra_op_parallelism": point.threads,
        "thread_count": point.threads,
        "queue_depth": point.queue_depth,
        "block_size": point.block_size.0,
    })
}

/// What the runtime does without an `aio` block, and how it does all its I/O.
pub fn defaults() -> Point {
    Point { queue_depth: 8, engine: Engine::Libaio, pages: Pages::Normal, ..Point::default() }
}

pub struct Edit {
    pub text: String,
    /// Such as `queue_depth 8 -> 32`.
    pub changes: Vec<String>,
}

/// The config with this point in its `aio` block. All other text stays as it is.
pub fn put_into(config: &str, point: &Point) -> Result<Edit, String> {
    let (mark, text) = config.split_at(if config.starts_with('\u{feff}') { 3 } else { 0 });
    let root =
        CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())?;
    let block = root.object_value().ok_or("it is not a JSON object")?.object_value_or_set("aio");
    let mut changes = Vec::new();
    for (key, value) in of(point).as_object().into_iter().flatten() {
        // Of a key that stands twice, Python takes the last.
        let mut named = block.properties();
        named.retain(|old| {
            old.name().is_some_and(|name| name.decoded_value().is_ok_and(|name| name == *key))
        });
        let old = named.last().and_then(|old| old.value()?.to_serde_value());
        if old.as_ref() == Some(value) {
            continue;
        }
        changes.push(format!(
            "{key} {} -> {value}",
            old.map_or("unset".into(), |old| old.to_string())
        ));
        let input = value
            .as_bool()
            .map_or_else(|| CstInputValue::Number(value.to_string()), CstInputValue::Bool);
        match named.last() {
            Some(old) => old.set_value(input),
            None => _ = block.append(key, input),
        }
    }
    Ok(Edit { text: format!("{mark}{root}"), changes })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deepspeed::config::ConfigFile;

    #[test]
    fn of_a_repeated_key_the_one_that_counts_is_changed() {
        let config = r#"{"aio": {"queue_depth": 8, "queue_depth": 1}}"#;
        let edit = put_into(config, &defaults()).unwrap();
        assert!(edit.changes.contains(&"queue_depth 1 -> 8".into()));
        assert_eq!(
            ConfigFile::parse(&edit.text, |_| unreachable!()).unwrap().config.aio,
            defaults()
        );
    }

    #[test]
    fn only_the_blocks_own_keys_change() {
        let head = "\u{feff}{\r\n\t\"zero_optimization\": {\"aio\": {\"queue_depth\": 1}, \
                    \"size\": 1e9}, // mine\r\n";
        let config = format!(
            "{head}\t\"aio\": {{\r\n\t\t\"use_gds\": true,\r\n\t\t\"queue_depth\": \
             \"auto\"\r\n\t}}\r\n}}"
        );
        let Edit { text: updated, changes } = put_into(&config, &defaults()).unwrap();
        assert!(changes.len() == 6 && changes.contains(&r#"queue_depth "auto" -> 8"#.into()));
        assert!(
            updated.starts_with(head)
                && updated.contains("\"use_gds\": true,\r\n\t\t\"queue_depth\": 8,\r\n"),
            "{updated}"
        );
        assert_eq!(updated.matches('\n').count(), updated.matches("\r\n").count());
        let again = put_into(&updated, &defaults()).unwrap();
        assert_eq!((again.text, again.changes.len()), (updated, 0));
        let added: Json =
            serde_json::from_str(&put_into("{\"a\":1}", &defaults()).unwrap().text).unwrap();
        assert_eq!(added, json!({"a": 1, "aio": of(&defaults())}));
    }
}
