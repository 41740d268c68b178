//! Carries out a request and prints its results: the common part of `run` and `sweep`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ArgMatches;

use super::failure::{Failure, Status};
use super::output::{Format, Output};
use super::progress::Progress;
use super::signals::{self, Interrupt};
use super::{console, preview};
use crate::bench::{self, Halt, Rig, Setup};
use crate::host::limits;
use crate::logs::folder::{DEFAULT_ROOT, LogFolder};
use crate::logs::name::log_name;
use crate::logs::parse::rows_of_text;
use crate::logs::write::log_text;
use crate::model::row::Row;
use crate::plan::{Plan, Request, Step};

/// Where logs go without `--log-dir`.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultLogs {
    DatedFolder,
    Nowhere,
}

#[derive(Default)]
struct Results {
    rows: Vec<Row>,
    /// Kept only if they are to be printed.
    logs: Option<String>,
    /// Why the rest of the plan was not measured.
    ending: Option<Failure>,
}

pub fn carry_out(
    request: Request,
    matches: &ArgMatches,
    default_logs: DefaultLogs,
) -> Result<Status, Failure> {
    signals::survive_file_size_limit();
    limits::lift_soft_limits();
    let output = Output::from_matches(matches)?;
    let survey = bench::survey(&request.dirs, &request.points)?;
    let plan = Plan::new(request, survey)?;
    let steps = plan.request.steps(&mut fastrand::Rng::new());
    let (log_dir, force) = (matches.get_one::<PathBuf>("log-dir"), matches.get_flag("force"));
    if let Some(log_dir) = log_dir.filter(|_| !force) {
        refuse_to_overwrite(log_dir, &steps)?;
    }
    if matches.get_flag("dry-run") {
        output.text(&if output.format() == Format::Json {
            preview::json(&plan)
        } else {
            preview::text(&plan)
        })?;
        return Ok(Status::Done);
    }

    let interrupt = Interrupt::listen();
    let mut rig = Rig::open(
        setup(&plan, &interrupt),
        &steps.iter().map(|step| step.point).collect::<Vec<_>>(),
    )?;
    let folder = open_log_folder(log_dir, force, default_logs)?;
    let is_quiet = matches.get_flag("quiet");
    if !is_quiet {
        preview::summary(&plan).iter().for_each(console::say);
        folder
            .iter()
            .for_each(|folder| console::say(format_args!("logs:    {}", folder.path().display())));
    }
    let mut results =
        Results { logs: (output.format() == Format::Log).then(String::new), ..Results::default() };
    results.ending = results
        .measure(&mut rig, &steps, folder.as_ref(), Progress::new(steps.len(), is_quiet))
        .err();
    results.print(&output, steps.len(), interrupt.signal())
}

fn setup(plan: &Plan, interrupt: &Interrupt) -> Setup {
    Setup {
        survey: plan.survey.clone(),
        workload: plan.request.workload.clone(),
        geometry: plan.geometry,
        write_pass_cap: plan.cost.write_pass_cap,
        stop: Arc::clone(&interrupt.stop),
    }
}

fn refuse_to_overwrite(log_dir: &Path, steps: &[Step]) -> Result<(), Failure> {
    let mut paths = steps.iter().map(|step| log_dir.join(log_name(&step.point, step.round)));
    match paths.find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => Err(Failure::refused(
            format!("{path:?} already exists"),
            "use another --log-dir, or --force to replace its logs",
        )),
        None => Ok(()),
    }
}

fn open_log_folder(
    log_dir: Option<&PathBuf>,
    force: bool,
    default: DefaultLogs,
) -> Result<Option<LogFolder>, Failure> {
    let path = log_dir.map_or(Path::new(DEFAULT_ROOT), PathBuf::as_path);
    let opened = match (log_dir, default) {
        (Some(_), _) => LogFolder::open(path, force),
        (None, DefaultLogs::DatedFolder) => LogFolder::create_dated(path),
        (None, DefaultLogs::Nowhere) => return Ok(None),
    };
    opened.map(Some).map_err(|cause: io::Error| {
        Failure::refused(
            format!("cannot write logs in {path:?}: {cause}"),
            "give --log-dir a folder that you may write to",
        )
    })
}

impl Results {
    fn measure(
        &mut self,
        rig: &mut Rig,
        steps: &[Step],
        folder: Option<&LogFolder>,
        mut progress: Progress,
    ) -> Result<(), Failure> {
        for Step { point, round } in steps {
            let measurement = match rig.measure(point, *round) {
                Ok(measurement) => measurement,
                Err(Halt::Stopped) => break,
                Err(halt) => {
                    return Err(Failure::failed(
                        halt,
                        "if the process does not end, look for drive errors in dmesg",
                    ));
                }
            };
            progress.advance(&measurement);
            let (name, text) = (log_name(point, *round), log_text(&measurement));
            let saved = folder.map(|folder| folder.save(&name, &text)).transpose();
            self.rows.extend(rows_of_text(saved.as_ref().ok().and_then(Option::as_deref), &text));
            self.logs.iter_mut().for_each(|logs| logs.push_str(&text));
            saved.map_err(|cause| {
                Failure::failed(
                    format!("cannot save the log {name}: {cause}"),
                    "free some space there, or use another --log-dir",
                )
            })?;
        }
        Ok(())
    }

    fn print(self, output: &Output, steps: usize, signal: Option<u8>) -> Result<Status, Failure> {
        let (done, has_failed) = (self.rows.len(), self.rows.iter().any(|row| row.error.is_some()));
        match &self.logs {
            Some(logs) => {
                output.text(logs)?;
                super::output::remarks(&self.rows);
            }
            None => output.rows(self.rows)?,
        }
        self.ending.iter().for_each(console::failure);
        Ok(match signal.filter(|_| done < steps) {
            Some(signal) => {
                console::say(format_args!("interrupted after {done} of {steps} points"));
                Status::Interrupted { signal }
            }
            None if has_failed || self.ending.is_some() => Status::Failed,
            None => Status::Done,
        })
    }
}
