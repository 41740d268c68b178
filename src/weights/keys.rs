//! The numbers in a model's `config.json`, with those that its family lets it leave out.

use serde_json::Value as Json;

/// Far above any model's sizes and counts, and low enough that no product of two overflows.
const LARGEST_NUMBER: u64 = 1 << 26;

/// What a config may leave out. A switch is 0 or 1.
pub(super) type Defaults = &'static [(&'static str, u64)];

#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub config: &'a Json,
    pub defaults: Defaults,
}

impl Keys<'_> {
    pub fn optional(&self, key: &str) -> Result<Option<u64>, String> {
        match self.config.get(key) {
            None => Ok(self.defaults.iter().find(|it| it.0 == key).map(|it| it.1)),
            Some(Json::Null) => Ok(None),
            Some(Json::Bool(is_on)) => Ok(Some((*is_on).into())),
            Some(value) => match value.as_u64() {
                Some(number @ ..=LARGEST_NUMBER) => Ok(Some(number)),
                _ => Err(format!("{key} is {value}, not a whole number up to {LARGEST_NUMBER}")),
            },
        }
    }

    pub fn number(&self, key: &str) -> Result<u64, String> {
        self.optional(key)?.ok_or_else(|| format!("it lacks {key}"))
    }

    pub fn is_on(&self, key: &str) -> Result<bool, String> {
        Ok(self.optional(key)? > Some(0))
    }

    /// Of a size that families call by different names, the first that the config has.
    pub fn size(&self, names: &[&str]) -> Result<Option<u64>, String> {
        let key = names.iter().find(|key| !self.config[key].is_null()).unwrap_or(&names[0]);
        match self.optional(key)? {
            Some(0) => Err(format!("{key} is 0")),
            size => Ok(size),
        }
    }

    pub fn needed_size(&self, names: &[&str]) -> Result<u64, String> {
        self.size(names)?.ok_or_else(|| format!("it lacks {}", names[0]))
    }
}
