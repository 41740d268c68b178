//! The settings that refusals name, and what each command calls them.

use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Dirs,
    Points,
    Rounds,
    Size,
    FileSize,
    Procs,
    Threads,
    BlockSize,
    QueueDepth,
    Engine,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Flag(&'static str),
    ConfigKey(&'static str),
    /// The command gives the user no way to change it.
    Fixed,
}

/// The names that a command has in place of those of `aiobench sweep`.
#[derive(Clone, Copy, Default)]
pub struct Spelling(pub &'static [(Setting, Name)]);

impl Spelling {
    pub fn get(self, setting: Setting) -> Option<Name> {
        self.0.iter().find(|(own, _)| *own == setting).map(|(_, name)| *name)
    }

    pub fn name(self, setting: Setting) -> String {
        let usual = match setting {
            Setting::Dirs => "DIRs",
            Setting::Points => "points",
            Setting::Rounds => "--rounds",
            Setting::Size => "--size",
            Setting::FileSize => "--file-size",
            Setting::Procs => "--procs",
            Setting::Threads => "--threads",
            Setting::BlockSize => "--block-size",
            Setting::QueueDepth => "--queue-depth",
            Setting::Engine => "--engine",
        };
        match self.get(setting) {
            Some(Name::Flag(flag)) => flag.into(),
            Some(Name::ConfigKey(key)) => format!("the config's {key}"),
            Some(Name::Fixed) | None => usual.into(),
        }
    }

    /// Such as `--size, --file-size or --procs`. Settings that share a name are named once.
    pub fn list(self, settings: &[Setting], conjunction: &str) -> String {
        let names = settings.iter().map(|setting| self.name(*setting)).unique().collect_vec();
        match names.split_last() {
            Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
            _ => names.concat(),
        }
    }

    /// Such as `--procs x --threads`.
    pub fn product(self, settings: &[Setting]) -> String {
        settings.iter().map(|setting| self.name(*setting)).join(" x ")
    }

    /// Such as `use --block-size 4K`.
    pub fn set(self, setting: Setting, value: impl std::fmt::Display) -> String {
        match self.get(setting) {
            Some(Name::ConfigKey(_)) => format!("set {} to {value}", self.name(setting)),
            _ => format!("use {} {value}", self.name(setting)),
        }
    }
}
