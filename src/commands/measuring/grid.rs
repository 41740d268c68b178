//! What `run` and `sweep` do with their flags: dry run, logs and output.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgMatches;

use super::cluster::legacy::{self as cluster, Seat, Start};
use super::gate::Gate;
use super::log_dir::{self, DefaultLogs, LogDir};
use super::results::Results;
use super::session::Session;
use super::{preview, ready};
use crate::cli::console;
use crate::cli::output::{self, Format, Output};
use crate::commands::failure::{Failure, Status};
use crate::logs::name::log_name;
use crate::model::row::Row;
use crate::plan::{Request, fio_job};

/// How a dry run's output starts, unlike any results.
const PLAN_AS_JSON: &str = "{\n  \"schema\": 1,\n  \"rows\": [],\n  \"plan\"";
const PLAN_AS_TEXT: &str = "storage: ";

pub fn carry_out(
    mut request: Request,
    matches: &ArgMatches,
    default_logs: DefaultLogs,
) -> Result<Status, Failure> {
    let only_prints = matches.get_flag("dry-run") || matches.get_flag("print-fio");
    match cluster::start(matches)? {
        Start::Together(seat) if !only_prints => return cluster::carry_out(seat, request, matches),
        Start::Together(Seat { rank: 1.., .. }) | Start::Idle => return Ok(Status::Done),
        Start::Together(_) => cluster::go_by_the_clock(&mut request),
        Start::Alone => {}
    }
    let output = Arc::new(Output::from_matches(matches)?);
    output.spare("the config", matches.get_one::<PathBuf>("config").map(AsRef::as_ref))?;
    let gate = Gate::from_matches(matches, &request.points)?;
    let (plan, watchdog) = ready::plan(request)?;
    if matches.get_flag("print-fio") {
        for flag in fio_job::left_out(&plan) {
            console::say(format_args!("warning: fio's job leaves out {flag}"));
        }
        return output.instead_of_results(&fio_job::text(&plan)?).map(|()| Status::Done);
    }
    let mut steps = plan.request.steps(&mut fastrand::Rng::new());
    let log_dir = LogDir::check(matches, default_logs, &plan, &steps)?;
    if matches.get_flag("dry-run") {
        let printed = match output.format() == Format::JSON {
            true => {
                output.keeping_old_file_unless_it_starts(PLAN_AS_JSON).text(&preview::json(&plan))
            }
            false => (output.keeping_old_file_unless_it_starts(PLAN_AS_TEXT))
                .instead_of_results(&preview::text(&plan)),
        };
        return printed.map(|()| Status::Done);
    }
    let session = Session::open(&plan, watchdog, matches.get_flag("quiet"))?;
    let mut results =
        Results { rows: Vec::new(), logs: (output.format() == Format::LOG).then(String::new) };
    let claimed = log_dir.open(&plan, &mut steps, &mut results)?;
    let folder = claimed.as_ref().map(|(folder, _)| folder);
    session.announce(&plan, folder.map(|folder| folder.path()));
    let spare = Arc::clone(&output);
    session.gather(results, move |results| {
        print(&spare, results).err().iter().for_each(console::failure)
    });
    let (results, ending) = session.measure(&steps, |measured, log| {
        let name = log_name(&measured.point, measured.round);
        folder.map(|folder| log_dir::save(folder, &name, log)).transpose()
    });
    let (mut rows, printed) = (results.rows.clone(), print(&output, results));
    let passed = if ending.is_complete() { gate.check(&mut rows) } else { Ok(()) };
    Ok(ending.conclude_after([printed, passed]))
}

fn print(output: &Output, results: Results) -> Result<(), Failure> {
    match results.logs {
        Some(logs) => {
            let has_figure = results.rows.iter().any(Row::is_an_answer);
            let printed = output.keeping_old_file_unless(has_figure).text(&logs);
            output::remarks(&results.rows);
            printed
        }
        None => output.rows(results.rows),
    }
}
