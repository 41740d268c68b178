//! Settings as they were typed, each with where it came from.

use std::collections::HashMap;

use crate::model::axis::AXES;
use crate::model::point::Point;
use crate::model::refusal::Refusal;

/// A setting that holds for every point. Flags and config files both take each of these.
pub struct PlanOption {
    pub name: &'static str,
    /// [`SWITCH`] for a flag that takes no value, and in a config is true or false.
    pub value_name: &'static str,
    pub help: &'static str,
}

pub const SWITCH: &str = "";

pub const OPTIONS: &[PlanOption] = &[
    PlanOption { name: "size", value_name: "SIZE", help: "The tensor per worker [default: 400M]" },
    PlanOption {
        name: "file_size",
        value_name: "SIZE",
        help: "The file per worker; each pass takes its next region [default: --size]",
    },
    PlanOption {
        name: "loops",
        value_name: "N",
        help: "Timed passes per point [default: 0.6 s at the warm-up's speed, at least 3]",
    },
    PlanOption {
        name: "time",
        value_name: "TIME",
        help: "Timed I/O per point, such as 2s, in whole passes",
    },
    PlanOption {
        name: "steady",
        value_name: SWITCH,
        help: "End a point once its speed has levelled, or at --time [default: 10m]",
    },
    PlanOption {
        name: "fsync",
        value_name: SWITCH,
        help: "End each write pass with a flush, on the clock",
    },
    PlanOption {
        name: "fresh_file",
        value_name: SWITCH,
        help: "Make each write pass allocate its blocks, instead of overwriting",
    },
    PlanOption {
        name: "verify",
        value_name: SWITCH,
        help: "Check every byte, outside the timed part",
    },
    PlanOption {
        name: "warmup",
        value_name: "N",
        help: "Untimed passes before each point [default: 1]",
    },
    PlanOption {
        name: "rounds",
        value_name: "N",
        help: "Go through the points N times in shuffled order, so that drift shows as spread",
    },
    PlanOption {
        name: "max_write",
        value_name: "SIZE",
        help: "Write no more than this in all, such as 50G",
    },
    PlanOption {
        name: "timeout",
        value_name: "TIME",
        help: "Stop the whole command after this long, and print what is done",
    },
    PlanOption { name: "cpus", value_name: "LIST", help: "Run only on these CPUs, such as 0-7,16" },
    PlanOption {
        name: "numa",
        value_name: "NODES",
        help: "Where workers and tensors go: auto (each drive's node), off, a node, or one for \
               each DIR [default: auto]",
    },
];

#[derive(Clone, Debug, Default)]
pub struct Settings(HashMap<&'static str, Typed>);

#[derive(Clone, Debug)]
struct Typed {
    text: String,
    origin: String,
}

impl Settings {
    /// A list is given with commas.
    pub fn set(&mut self, name: &'static str, text: String, origin: String) {
        self.0.insert(name, Typed { text, origin });
    }

    /// For a value that the program chooses.
    pub fn choose(&mut self, name: &'static str, text: &str) {
        self.set(name, text.into(), format!("the default {name}"));
    }

    /// With every axis as this point has it.
    pub fn of_point(point: &Point, origin: &str) -> Self {
        let mut settings = Self::default();
        for axis in AXES {
            settings.set(axis.name, (axis.get)(point).to_string(), origin.into());
        }
        settings
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.0.keys().copied().collect::<Vec<_>>().into_iter()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn is_on(&self, switch: &str) -> Result<bool, Refusal> {
        let parse = |text: &str| text.parse().map_err(|_| format!("{text:?} is not true or false"));
        Ok(self.parse(switch, parse)?.unwrap_or(false))
    }

    pub fn overridden_by(mut self, other: Settings) -> Settings {
        // A count of passes and a span of time answer one question, so either replaces the other.
        if other.has("loops") {
            self.0.retain(|name, _| !matches!(*name, "time" | "steady"));
        }
        if other.has("time") || other.is_on("steady").unwrap_or(false) {
            self.0.remove("loops");
        }
        self.0.extend(other.0);
        self
    }

    pub fn parse<T>(
        &self,
        name: &str,
        parser: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Refusal> {
        let parse = |typed: &Typed| {
            parser(&typed.text)
                .map_err(|cause| Refusal::BadValue { origin: typed.origin.clone(), cause })
        };
        self.0.get(name).map(parse).transpose()
    }
}

impl super::Request {
    pub fn new(
        dirs: Vec<std::path::PathBuf>,
        settings: &Settings,
        labels: Vec<(String, String)>,
    ) -> Result<Self, Refusal> {
        let mut flags = vec!["aiobench".to_owned()];
        for name in settings.names() {
            flags
                .extend(settings.parse(name, |text| super::config::as_flag(name, text))?.flatten());
        }
        Self::resolve(dirs, clap::Parser::parse_from(flags), labels)
    }
}
