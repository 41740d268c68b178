//! The three kinds of long flag. Each is looked up by its own name.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, ArgAction, Command, value_parser};

pub fn flag(name: &'static str, value_name: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value_name)
}

pub fn path_flag(name: &'static str, value_name: &'static str) -> Arg {
    flag(name, value_name).value_parser(value_parser!(PathBuf))
}

pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

/// Takes all that `parser` does, such as a list, and gives shells `words` to complete.
#[derive(Clone)]
pub struct Completed<P> {
    pub parser: P,
    pub words: Vec<String>,
}

impl<P: TypedValueParser> TypedValueParser for Completed<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        self.parser.parse_ref(command, arg, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        (!self.words.is_empty()).then(|| Box::new(self.words.iter().map(PossibleValue::new)) as _)
    }
}
