//! Reads Hjson, as DeepSpeed does, and notes the keys that stand twice.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value as Json};

/// Real configs have a few dozen. The parser takes a stack frame for each that is open.
const MOST_BRACKETS: usize = 1000;

#[derive(Default)]
pub struct Parsed {
    /// Of a key that stands twice, it has the last value.
    pub json: Json,
    /// Each with the sections above it.
    pub repeated: Vec<Vec<String>>,
}

pub fn parse(text: &str) -> Result<Parsed, String> {
    if text.matches(['{', '[']).count() > MOST_BRACKETS {
        return Err(format!("it has more than {MOST_BRACKETS} objects and lists"));
    }
    // The parser panics where a syntax error is at a character that is not ASCII.
    of_hjson(&text.replace(|letter: char| !letter.is_ascii(), "x"))?;
    of_hjson(text)
}

fn of_hjson(text: &str) -> Result<Parsed, String> {
    // The line break ends a last value that has no quotes.
    let Top(parsed) = deser_hjson::from_str(&format!("{text}\n")).map_err(|error| match error {
        deser_hjson::Error::Syntax { line, col, .. } => format!(
            "bad JSON at or just before line {line}, column {col}; in Hjson, text needs quotes if \
             it starts like a number, true, false or null"
        ),
        other => format!("bad JSON: {other}"),
    })?;
    Ok(parsed)
}

/// An object, which needs no braces.
struct Top(Parsed);

impl<'de> Deserialize<'de> for Top {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Parsed::default()).map(Self)
    }
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Self::default())
    }
}

macro_rules! plain_values {
    ($($visit:ident: $kind:ty),*) => {$(
        fn $visit<E: Error>(self, value: $kind) -> Result<Self, E> {
            Ok(Self { json: value.into(), ..self })
        }
    )*};
}

impl<'de> Visitor<'de> for Parsed {
    type Value = Self;

    plain_values!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    plain_values!(visit_str: &str);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_none<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        let items = std::iter::from_fn(|| list.next_element::<Json>().transpose());
        Ok(Self { json: items.collect::<Result<_, _>>()?, ..self })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let mut section = Map::new();
        while let Some((key, Self { json, repeated })) = entries.next_entry::<String, Self>()? {
            let own = section.insert(key.clone(), json).map(|_| Vec::new());
            let below = repeated.into_iter().chain(own);
            self.repeated.extend(below.map(|path| [vec![key.clone()], path].concat()));
        }
        Ok(Self { json: section.into(), ..self })
    }
}
