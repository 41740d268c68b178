//! `aiobench report`: turns logs into a sorted table.

mod flags;
mod stdin;

use std::path::PathBuf;

use self::flags::QueryArgs;
use crate::analysis::query::Query;
use crate::commands::datasheet::Promises;
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome, input};
use crate::logs::folder::DEFAULT_ROOT;
use crate::logs::load::Loaded;
use crate::logs::read::STDIN;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::output::{Document, Format, OutputArgs, Report};

const EXAMPLES: &str = "\
Examples:
  aiobench report --metric read_speed
  aiobench report --columns brief -o speeds.xlsx
  aiobench report old/ new/ -o report.html
  aiobench report logs/ --pivot block_size,queue_depth --where threads=4";

/// What do these logs say, as a table, spreadsheet or page?
///
/// It reads the logs of aiobench, DeepSpeed and fio, and its own JSON.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("format", Format::offer_all))]
pub struct Args {
    #[arg(value_name = "PATH", help = paths_help())]
    paths: Vec<PathBuf>,
    /// The same as a PATH
    #[arg(long, value_name = "DIR")]
    log_dir: Vec<PathBuf>,
    /// Exit with 1 if any file is skipped or unreadable, or any run failed
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    query: QueryArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    promises: Promises,
}

fn paths_help() -> String {
    format!(
        "Logs, folders to search, or - for standard input [default: what is piped in, or else the \
         newest run in {DEFAULT_ROOT}/]"
    )
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let format = context.open_output(&args.output)?;
    let request = args.query.request(format)?;
    args.promises.check(None)?;
    if args.promises.are_given() && format.needs_logs() {
        let cause =
            format!("--format {} has no place for the verdicts of --promised", format.name());
        return Err(Failure::refused(cause, "use another format, such as table, json or html"));
    }
    let mut paths = [args.paths, args.log_dir].concat();
    paths.iter().try_for_each(|path| input::check_exists(path))?;
    if paths.is_empty() && stdin::has_logs(context)? {
        paths.push(STDIN.into());
    }
    context.spare("the input", paths.iter().map(AsRef::as_ref))?;
    let loaded = input::load_logs(&paths, context)?;
    let strict = if args.strict { check_strict(&loaded) } else { Ok(()) };
    let Loaded { mut rows, strays: mut left_out, .. } = loaded;
    context.spare("the log", rows.iter().filter_map(|row| row.file.as_deref()))?;
    let query = Query::new(&request, format.is_for_people(), &rows)?;
    left_out.extend(rows.extract_if(.., |row| !query.concerns(row)).filter_map(|row| row.file));
    let has_direction = !rows.is_empty();
    rows.retain(|row| query.admits(row));
    if args.promises.are_given() {
        let (document, passed) = args.promises.judge(rows, format);
        return Ok(Outcome::from(document).check(passed.and(strict)));
    }
    let document = Document::of_report(query, rows, left_out, format)
        .with_next_step("Without --format summary, this command shows every row.".into());
    let usable = document.report().map_or(Ok(()), |report| check_usable(report, has_direction));
    Ok(Outcome::from(document).check(usable.and(strict)))
}

fn check_strict(loaded: &Loaded) -> Result<(), Failure> {
    let failed = loaded.rows.iter().filter(|row| row.is_failed()).count();
    let skipped = loaded.strays.len() + loaded.problems.len();
    if failed + skipped == 0 {
        return Ok(());
    }
    let (failed, skipped) = (counted(failed, "failed run"), counted(skipped, "skipped file"));
    let fix = "repair or remove those files, or leave out --strict";
    Err(Failure::failed(format!("--strict found {failed} and {skipped}"), fix))
}

fn check_usable(report: &Report, has_direction: bool) -> Result<(), Failure> {
    let (lines, rows, figure) =
        (&report.selection.lines, report.selection.rows, report.query.figures[0]);
    let (cause, fix) = if !has_direction {
        let cause =
            format!("none of the logs is of a {}, so none has a {figure}", figure.direction);
        (cause, "leave out --metric to see the speeds that they have")
    } else if lines.is_empty() {
        ("no row meets every --where".to_owned(), "loosen or leave out a condition")
    } else if rows.iter().all(Row::is_failed) {
        let cause = format!("no usable log: {} failed", counted(rows.len(), "log"));
        (cause, "remove the causes above, and measure again")
    } else if report.query.names_figures && !report.has_figure() {
        (format!("none of the logs has a {figure}"), "name another metric, such as speed")
    } else {
        return Ok(());
    };
    Err(Failure::failed(cause, fix))
}
