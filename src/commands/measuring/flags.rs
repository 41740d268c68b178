//! The flags that the measuring commands share.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use itertools::Itertools;

use crate::commands::arg::flag;
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::refusal::Refusal;
use crate::plan::{OPTIONS, PlanOption, SWITCH, Settings};

// The flags of every command that keeps logs.
#[derive(clap::Args, Clone)]
pub struct LogArgs {
    #[arg(long, value_name = "DIR")]
    #[arg(help = "Put the logs into this folder [default: aiobench-logs/<UTC time>]")]
    pub log_dir: Option<PathBuf>,
    /// Replace logs that are already in --log-dir; they move to its .aiobench/
    #[arg(long)]
    pub force: bool,
    /// Your own tag, kept in each log; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Print no plan and no progress
    #[arg(long, short, overrides_with = "quiet")]
    pub quiet: bool,
}

impl LogArgs {
    pub fn labels(&self) -> Result<Vec<(String, String)>, Refusal> {
        let Some(key) = self.label.iter().map(|(key, _)| key).duplicates().next() else {
            return Ok(self.label.clone());
        };
        let cause = format!("the key {key:?} is given twice");
        Err(Refusal::BadValue { origin: "--label".into(), cause })
    }
}

fn label(text: &str) -> Result<(String, String), String> {
    let is_key = |key: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    match text.split_once('=').filter(|(key, _)| is_key(key)) {
        None => Err(format!("{text:?} is not KEY=VALUE with a key of letters, digits, _, - and .")),
        Some((key, _)) if text.len() > 1024 => {
            Err(format!("the label {key:?} is longer than 1024 bytes"))
        }
        Some((key, value)) => Ok((key.into(), value.trim().into())),
    }
}

pub fn dirs_arg(help: &'static str) -> Arg {
    let dirs = Arg::new("dirs").value_name("DIR").value_parser(value_parser!(PathBuf));
    dirs.action(ArgAction::Append).default_value(".").help(help)
}

pub fn dirs(matches: &ArgMatches) -> Vec<PathBuf> {
    matches.get_many("dirs").into_iter().flatten().cloned().collect()
}

pub fn label_arg() -> Arg {
    let label = flag("label", "KEY=VALUE").action(ArgAction::Append);
    label.help("Your own tag, kept in each log; may be repeated")
}

pub fn quiet_arg() -> Arg {
    let quiet = Arg::new("quiet").long("quiet").short('q').action(ArgAction::SetTrue);
    quiet.overrides_with("quiet").help("Print no plan and no progress")
}

fn option_arg(option: &PlanOption) -> Arg {
    let arg = Arg::new(option.name).long(option.name.replace('_', "-")).help(option.help);
    match option.value_name {
        SWITCH => arg.num_args(0).default_missing_value("true").action(ArgAction::Set),
        value_name => arg.value_name(value_name).allow_negative_numbers(true),
    }
}

/// Some of the axes and options, for a command that chooses the others itself.
pub fn some_args(names: &[&str]) -> impl Iterator<Item = Arg> {
    let axes = AXES.into_iter().map(|axis| axis_arg(axis).help(axis.help));
    let all = axes.chain(OPTIONS.iter().map(option_arg));
    all.filter(|arg| names.contains(&arg.get_id().as_str()))
}

/// The axes and options that were given as flags.
pub fn typed(matches: &ArgMatches) -> Settings {
    let mut typed = Settings::default();
    for name in
        AXES.into_iter().map(|axis| axis.name).chain(OPTIONS.iter().map(|option| option.name))
    {
        if matches.ids().any(|id| id == name)
            && let Some(lists) = matches.get_many::<String>(name)
        {
            let list = lists.map(String::as_str).join(",");
            typed.set(name, list, format!("--{}", name.replace('_', "-")));
        }
    }
    typed
}

fn axis_arg(axis: Axis) -> Arg {
    Arg::new(axis.name).long(axis.flag()).value_name("VALUE")
}

pub fn labels(matches: &ArgMatches) -> Result<Vec<(String, String)>, Refusal> {
    let refuse = |cause| Refusal::BadValue { origin: "--label".into(), cause };
    let is_key = |key: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    let mut labels: Vec<(String, String)> = Vec::new();
    for label in matches.get_many::<String>("label").into_iter().flatten() {
        let (key, value) =
            (label.split_once('=').filter(|(key, _)| is_key(key))).ok_or_else(|| {
                refuse(format!(
                    "{label:?} is not KEY=VALUE with a key of letters, digits, _, - and ."
                ))
            })?;
        if labels.iter().any(|(earlier, _)| earlier == key) {
            return Err(refuse(format!("the key {key:?} is given twice")));
        }
        if label.len() > 1024 {
            return Err(refuse(format!("the label {key:?} is longer than 1024 bytes")));
        }
        labels.push((key.into(), value.trim().into()));
    }
    Ok(labels)
}
