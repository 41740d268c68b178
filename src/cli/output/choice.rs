//! `--format`, or without it the format that `--output`'s extension stands for.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches};
use itertools::Itertools;

use crate::cli::console;
use crate::commands::arg::flag;
use crate::output::formats::Format;

const SPREADSHEETS: [&str; 3] = ["xlsx", "xls", "ods"];

#[derive(Clone)]
struct Choice {
    word: String,
    offered: Vec<Format>,
}

/// The first format is the default.
pub fn arg(formats: &[Format]) -> Arg {
    let offered = formats.to_vec();
    let words = PossibleValuesParser::new(formats.iter().map(|format| format.word));
    flag("format", "FORMAT")
        .value_parser(words.map(move |word| Choice { word, offered: offered.clone() }))
        .default_value(formats[0].word)
        .help("How to print the results; --output's extension can imply it")
}

pub fn from_matches(matches: &ArgMatches) -> Format {
    let Choice { word, offered } = matches.get_one("format").expect("it has a default");
    let named = *offered.iter().find(|format| format.word == word).expect("clap checked it");
    let is_default = matches.value_source("format") == Some(ValueSource::DefaultValue);
    let file = matches.get_one::<PathBuf>("output").filter(|_| is_default);
    let Some(extension) = file.and_then(|file| Some(file.extension()?.to_str()?.to_lowercase()))
    else {
        return named;
    };
    let implied = |formats: &[Format]| {
        formats.iter().copied().find(|format| format.extension == Some(&extension))
    };
    if let Some(format) = implied(offered) {
        return format;
    }
    if implied(Format::ALL).is_some() || SPREADSHEETS.contains(&extension.as_str()) {
        let extensions = offered.iter().filter_map(|format| format.extension).join(", .");
        console::say(format_args!(
            "warning: this command writes no .{extension}, so the file will hold plain text; it \
             knows .{extensions}"
        ));
    }
    named
}
