//! The three kinds of long flag. Each is looked up by its own name.

use std::path::PathBuf;

use clap::{Arg, ArgAction, value_parser};

pub fn flag(name: &'static str, value_name: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value_name)
}

pub fn path_flag(name: &'static str, value_name: &'static str) -> Arg {
    flag(name, value_name).value_parser(value_parser!(PathBuf))
}

pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}
