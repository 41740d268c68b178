//! Why a job will not run, and the change to its config that mends that.

use serde_json::{Value as Json, json};

use crate::model::finding::Finding;
use crate::model::warning::Warning;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub finding: Finding,
    /// The fix as a JSON merge patch (RFC 7386). `None` where no change to the config is one.
    pub patch: Option<Json>,
}

impl Problem {
    pub fn as_warning(&self) -> Warning {
        let Finding { code, message, fix } = &self.finding;
        Warning::new(code.clone(), format!("{message}; {fix}"))
    }
}

impl From<Finding> for Problem {
    fn from(finding: Finding) -> Self {
        Self { finding, patch: None }
    }
}

/// The patch that sets each key, given with the sections above it. A null removes the key.
pub fn patch<'a>(changes: impl IntoIterator<Item = (Vec<&'a str>, Json)>) -> Json {
    let mut patch = json!({});
    for (path, value) in changes {
        *path.into_iter().fold(&mut patch, |section, key| {
            if !section.is_object() {
                *section = json!({});
            }
            &mut section[key]
        }) = value;
    }
    patch
}

pub fn apply(patch: &Json, config: &mut Json) {
    let Json::Object(changes) = patch else { return config.clone_from(patch) };
    let mut section = if let Json::Object(old) = config.take() { old } else { Default::default() };
    for (key, change) in changes {
        match change {
            Json::Null => _ = section.shift_remove(key),
            _ => apply(change, section.entry(key).or_insert(Json::Null)),
        }
    }
    *config = section.into();
}
