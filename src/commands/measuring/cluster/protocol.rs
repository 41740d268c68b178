//! The messages that each rank sends to rank 0, in their order, and its replies.
//!
//! A rank that has failed still takes part in every exchange, so that rank 0 can name it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::span::Span;
use crate::commands::failure::Failure;

pub trait Message: Serialize + DeserializeOwned {
    type Reply: Serialize + DeserializeOwned;
}

/// A message with the state of its sender.
#[derive(Serialize, Deserialize)]
pub struct Envelope<M> {
    /// What failed since the last exchange.
    pub failure: Option<RankFailure>,
    /// Whether the rank can measure no more.
    #[serde(default)]
    pub is_out: bool,
    #[serde(flatten)]
    pub body: M,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RankFailure {
    pub cause: String,
    pub fix: String,
}

impl From<&Failure> for RankFailure {
    fn from(failure: &Failure) -> Self {
        Self { cause: failure.cause.clone(), fix: failure.fix.clone() }
    }
}

/// Its fields must stay as they are, so that a rank of another version is refused by name.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub host: String,
    /// A line for each thing that all ranks must agree on, the version among them.
    pub plan: String,
    /// Each as the node's boot id and the drive's name.
    pub drives: Vec<(Option<String>, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Admission {
    /// The name of the job's new log folder.
    pub folder: String,
    /// For the order of the steps.
    pub seed: u64,
    /// The ranks that share a drive with another.
    pub sharing: Vec<u32>,
}

impl Message for Hello {
    /// `None` if the job is not to start.
    type Reply = Option<Admission>;
}

/// The barrier before a point.
#[derive(Serialize, Deserialize)]
pub struct Ready {
    /// How long a warm-up pass took.
    pub pass_seconds: Option<f64>,
}

impl Message for Ready {
    /// The longest `pass_seconds`, or `None` if the job ends.
    type Reply = Option<f64>;
}

/// The barrier after a point.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    /// From the rank's own start until its last completion.
    pub seconds: Option<f64>,
    /// The code of the warning for which it wants to measure again.
    pub disturbance: Option<String>,
    pub can_repeat: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    /// `None` with `--sync none`.
    pub span: Option<Span>,
    /// Why all are to measure the point again.
    pub repeat_for: Option<String>,
}

impl Message for Measured {
    type Reply = Verdict;
}

/// A point's log. It is sent, since a network file system may show it to rank 0 only much later.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Log {
    pub text: Option<String>,
    /// Why the rank could not save it.
    pub unsaved: Option<RankFailure>,
}

impl Message for Log {
    /// Whether the job goes on.
    type Reply = bool;
}

/// Sent after rank 0 has printed the results.
#[derive(Serialize, Deserialize)]
pub struct Goodbye {}

impl Message for Goodbye {
    /// The exit code of every rank.
    type Reply = u8;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_and_last_message_of_version_0_1_are_understood() {
        let hello =
            r#"{"host":"n1","plan":"p","drives":[["b","sda"]],"is_out":false,"trouble":null}"#;
        assert_eq!(serde_json::from_str::<Envelope<Hello>>(hello).unwrap().body.host, "n1");
        assert!(serde_json::from_str::<Envelope<Goodbye>>(r#"{"trouble":null}"#).is_ok());
    }
}
