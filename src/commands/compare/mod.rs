//! `aiobench compare`: says what got slower or faster, beyond the noise.

mod comparison;
mod failures;
mod flags;
mod gaps;
mod summary;

use std::path::PathBuf;

use self::comparison::Comparison;
pub use self::flags::{JudgeArgs, least_ratio};
pub use self::summary::empty as empty_document;
use crate::analysis::figure::Figure;
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome, input};
use crate::model::redact::redact;
use crate::model::row::Row;
use crate::output::{Format, OutputArgs, remarks};

const EXAMPLES: &str = "\
Examples:
  aiobench compare last-week/ today/
  aiobench compare last-week/ last-good/ tonight/ --fail-below 0.9
  aiobench compare last-week/ today/ --metric speed,latency_p99";

/// Did anything get slower since earlier runs?
///
/// It judges each figure of the new run against the noise of the earlier ones.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Logs or folders of logs, from aiobench, DeepSpeed or fio; several runs show the noise
    #[arg(required = true)]
    old: Vec<PathBuf>,
    /// A log or a folder of the run to judge
    new: PathBuf,
    #[command(flatten)]
    judge: JudgeArgs,
    /// NEW repeats a run that failed the gate, so noise no longer excuses a mean below it
    #[arg(long, requires = "fail_below")]
    confirming: bool,
    #[command(flatten)]
    output: OutputArgs,
}

/// A figure's ratio, as measured in pairs of turns.
pub struct Paired {
    /// New over old.
    pub ratio: f64,
    /// It allows for the number of points, and for stopping early.
    pub interval: Option<[f64; 2]>,
}

pub fn run(mut args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    args.judge.is_confirming = args.confirming;
    let format = context.open_output(&args.output)?;
    args.old.iter().chain([&args.new]).try_for_each(|path| input::check_exists(path))?;
    context.spare("the input", args.old.iter().chain([&args.new]).map(AsRef::as_ref))?;
    let [old, new] =
        [&args.old, std::slice::from_ref(&args.new)].map(|paths| input::load_logs(paths, context));
    let (old, new) = redacted(old?.rows, new?.rows, format);
    context.spare("the log", old.iter().chain(&new).filter_map(|row| row.file.as_deref()))?;
    let mut comparison = Comparison::of_runs([&old, &new], &args.judge);
    comparison.gaps = gaps::of(&args.new, &new);
    Ok(outcome(&comparison, [&old, &new], &args.judge, format))
}

/// The rows, verdicts and gate of `compare`, for ratios whose noise the caller has measured.
/// `paired` is called with a log of the new side.
pub fn of_pairs(
    old: Vec<Row>,
    new: Vec<Row>,
    paired: &dyn Fn(&Row, Figure) -> Option<Paired>,
    args: &JudgeArgs,
    format: Format,
) -> Outcome {
    let (old, new) = redacted(old, new, format);
    outcome(&Comparison::of_pairs([&old, &new], paired, args), [&old, &new], args, format)
}

fn redacted(mut old: Vec<Row>, mut new: Vec<Row>, format: Format) -> (Vec<Row>, Vec<Row>) {
    if format.is_redacted() {
        redact(old.iter_mut().chain(&mut new));
    }
    (old, new)
}

fn outcome(
    comparison: &Comparison,
    rows: [&[Row]; 2],
    args: &JudgeArgs,
    format: Format,
) -> Outcome {
    let mut document =
        summary::document(comparison, format).measured_as(rows.into_iter().flatten(), format);
    let failed = rows.into_iter().flatten().filter(|row| row.is_failed());
    document.remarks = remarks(&Vec::from_iter(failed.cloned()));
    Outcome { failures: failures::of(comparison, args), ..document.into() }
}
