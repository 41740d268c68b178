//! `aiobench compare`: says what got slower or faster, beyond the noise.

mod comparison;
mod summary;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::comparison::Comparison;
use crate::analysis::figure::Figure;
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome, input};
use crate::model::prose::counted;
use crate::model::redact::redact;
use crate::output::{OutputArgs, remarks};

const EXAMPLES: &str = "\
Examples:
  aiobench compare last-week/ today/
  aiobench compare last-good/ tonight/ --fail-below 0.9";

/// One speed, or both.
type Figures = Vec<Figure>;

/// Say what got slower or faster between two runs, beyond the noise
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A log or a folder of logs, from aiobench, DeepSpeed or fio
    old: PathBuf,
    /// The same for the later run
    new: PathBuf,
    /// Exit with 3 if a point really fell below this share of its old speed, such as 0.9
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    fail_below: Option<f64>,
    /// Which speeds to compare
    #[arg(long, default_value = "speed", value_parser = speeds())]
    metric: Figures,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let format = context.open_output(&args.output)?;
    input::check_exists(&args.old).and(input::check_exists(&args.new))?;
    let [old, new] = [args.old, args.new].map(|path| input::load_logs(&[path], context));
    let (mut old, mut new) = (old?.rows, new?.rows);
    if format.is_redacted() {
        redact(old.iter_mut().chain(&mut new));
    }
    let rows = || old.iter().chain(&new);
    context.spare("the log", rows().filter_map(|row| row.file.as_deref()))?;
    let comparison = Comparison::of(&old, &new, &args.metric);
    let mut document = summary::document(&comparison, args.fail_below, format);
    document.remarks = remarks(&Vec::from_iter(rows().filter(|row| row.is_failed()).cloned()));
    Ok(Outcome::from(document).check(check(&comparison, args.fail_below)))
}

fn check(comparison: &Comparison, least: Option<f64>) -> Result<(), Failure> {
    if let Some(cause) = least.and_then(|least| regression(comparison, least)) {
        let fix = "look at what the runs differ in, and run aiobench doctor";
        return Err(Failure::of_gate(cause, fix));
    }
    let (cause, fix) = if comparison.matches.iter().all(|one| one.ratio().is_none()) {
        ("no point has a figure in both runs", "measure the same settings in both")
    } else if least.is_some() && comparison.overall().is_none() {
        (
            "the gate judged no point, since each was disturbed",
            "measure again when the drive is idle",
        )
    } else {
        return Ok(());
    };
    Err(Failure::failed(cause, fix))
}

fn regression(comparison: &Comparison, least: f64) -> Option<String> {
    match comparison.matches.iter().filter(|one| one.fails_below(least)).count() {
        0 => {
            let (way, ratio) = comparison.broad_drop(least)?;
            Some(format!("the {way}s together fell to {ratio:.2} of their old speed"))
        }
        count => Some(format!(
            "{} fell below {least} of the old speed, failed, or came from a cache",
            counted(count, "figure")
        )),
    }
}

fn speeds() -> impl TypedValueParser<Value = Figures> {
    PossibleValuesParser::new(["speed", "read_speed", "write_speed"])
        .map(|name| Figure::named(&name))
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = text.trim().strip_suffix('%').map_or_else(
        || text.trim().parse(),
        |digits| digits.parse().map(|percent: f64| percent / 100.0),
    );
    ratio
        .ok()
        .filter(|ratio| *ratio > 0.0 && *ratio <= 1.0)
        .ok_or("give a ratio above 0 and up to 1, such as 0.9 or 90%")
}
