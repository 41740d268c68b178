//! The flags that `run` and `sweep` share.

use std::path::PathBuf;

use clap::builder::StringValueParser;
use clap::{Arg, ArgAction, ArgMatches, value_parser};
use itertools::Itertools;

use super::{cluster, gate};
use crate::commands::arg::{Completed, flag, path_flag, switch};
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::point::Poll;
use crate::model::refusal::Refusal;
use crate::model::value::Value;
use crate::plan::{OPTIONS, PlanOption, Request, SWITCH, Settings, config};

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

/// Whether the axes take one value each or lists.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Point,
    Grid,
}

pub fn args(scope: Scope) -> Vec<Arg> {
    let options = OPTIONS.iter().map(option_arg);
    let measuring = [
        switch("sqpoll", "Short for --poll sqpoll").conflicts_with("poll"),
        switch("iopoll", "Short for --poll iopoll").conflicts_with("poll"),
        switch("print-fio", "Print the equivalent fio job file, and measure nothing")
            .conflicts_with("dry-run"),
        path_flag("config", "FILE")
            .help("Take settings from TOML or DeepSpeed's sweep JSON; flags win"),
        switch("dry-run", "Print the plan and its cost, and measure nothing"),
    ];
    let logging = [
        path_flag("log-dir", "DIR").help(match scope {
            Scope::Point => "Also save the log in this folder",
            Scope::Grid => {
                "Put the logs into this folder; a job of several ranks adds a dated one [default: \
                 aiobench-logs/<UTC time>]"
            }
        }),
        switch("force", "Replace logs that are already in --log-dir; they move to its .aiobench/"),
        switch("resume", "Finish the same plan's interrupted run, in --log-dir or else the newest")
            .conflicts_with("force"),
        label_arg(),
        quiet_arg(),
    ];
    let mut args = vec![dirs_arg("Folders on the storage under test, measured at the same time")];
    args.extend(AXES.into_iter().map(|axis| axis_arg(axis, scope)));
    args.extend(options.chain(measuring).map(|arg| arg.help_heading("Measuring")));
    args.extend(logging.map(|arg| arg.help_heading("Logs")));
    args.extend(gate::args());
    args.extend(cluster::legacy::args());
    args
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
    let axes = AXES.into_iter().map(|axis| axis_arg(axis, Scope::Point).help(axis.help));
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

fn axis_arg(axis: Axis, scope: Scope) -> Arg {
    let value_name = match axis.default_value() {
        Value::Count(_) => "N".into(),
        Value::Bytes(_) => "SIZE".into(),
        _ => axis.choices.join("|"),
    };
    let arg =
        Arg::new(axis.name).long(axis.flag()).value_name(value_name).allow_negative_numbers(true);
    let arg = arg.help(format!("{} [default: {}]", axis.help, default_of(axis, scope)));
    let words = axis.choices.iter().map(ToString::to_string).collect();
    let arg = arg
        .value_parser(Completed { parser: StringValueParser::new(), words })
        .hide_possible_values(true);
    match scope {
        Scope::Point => arg.help_heading("The point"),
        Scope::Grid => {
            arg.action(ArgAction::Append).help_heading("The grid (each takes a comma list)")
        }
    }
}

fn default_of(axis: Axis, scope: Scope) -> String {
    let swept = Some(crate::plan::Grid::of_sweep().points().iter().map(axis.get).unique().join(",")).filter(|_| scope == Scope::Grid);
    swept.unwrap_or_else(|| axis.default_value().to_string())
}

pub fn request(matches: &ArgMatches, scope: Scope) -> Result<Request, Refusal> {
    let (mut settings, mut typed) = (Settings::default(), typed(matches));
    for axis in AXES {
        settings.choose(axis.name, &default_of(axis, scope));
    }
    if let Some(path) = matches.get_one::<PathBuf>("config") {
        settings = settings.overridden_by({ let _ = config::ConfigFile::read(path)?; Settings::default() });
    }
    match (matches.get_flag("sqpoll"), matches.get_flag("iopoll")) {
        (true, true) => typed.choose("poll", Poll::Both.word()),
        (true, false) => typed.choose("poll", Poll::Submissions.word()),
        (false, true) => typed.choose("poll", Poll::Device.word()),
        (false, false) => {}
    }
    Request::new(dirs(matches), &settings.overridden_by(typed), labels(matches)?)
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
