//! What `run` and `sweep` do with their flags: logs, dry run and output.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use super::session::{self, Session};
use super::{console, preview};
use crate::logs::folder::{DEFAULT_ROOT, LogFolder};
use crate::logs::name::log_name;
use crate::plan::{Request, Step, fio_job};

/// Where logs go without `--log-dir`.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultLogs {
    DatedFolder,
    Nowhere,
}

pub fn carry_out(
    request: Request,
    matches: &ArgMatches,
    default_logs: DefaultLogs,
) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let plan = session::plan(request)?;
    if matches.get_flag("print-fio") {
        return output.text(&fio_job::text(&plan)?).map(|()| Status::Done);
    }
    let steps = plan.request.steps(&mut fastrand::Rng::new());
    let (log_dir, force) = (matches.get_one::<PathBuf>("log-dir"), matches.get_flag("force"));
    if let Some(log_dir) = log_dir {
        check_log_dir(log_dir, force, &steps, matches.get_one("output"))?;
    }
    if matches.get_flag("dry-run") {
        output.text(&if output.format() == Format::Json {
            preview::json(&plan)
        } else {
            preview::text(&plan)
        })?;
        return Ok(Status::Done);
    }

    let session = Session::open(&plan, matches.get_flag("quiet"))?;
    let folder = open_log_folder(log_dir, force, default_logs)?;
    if let Some(folder) = folder.as_ref().filter(|_| force) {
        set_old_rounds_aside(folder, &plan.request)?;
    }
    session.announce(&plan, folder.as_ref().map(LogFolder::path));
    let mut logs = (output.format() == Format::Log).then(String::new);
    let results = session.measure(&steps, |step, text| {
        logs.iter_mut().for_each(|logs| logs.push_str(text));
        let name = log_name(&step.point, step.round);
        folder.as_ref().map(|folder| session::save(folder, &name, text)).transpose()
    });
    match logs {
        Some(logs) => {
            output.text(&logs)?;
            output::remarks(&results.rows);
        }
        None => output.rows(results.rows)?,
    }
    Ok(results.ending.conclude())
}

fn check_log_dir(
    log_dir: &Path,
    force: bool,
    steps: &[Step],
    output: Option<&PathBuf>,
) -> Result<(), Failure> {
    LogFolder::could_open(log_dir).map_err(|cause| session::unwritable_logs(log_dir, &cause))?;
    let is_in_log_dir = |file: &&PathBuf| {
        let folder =
            std::path::absolute(file).ok().and_then(|file| file.parent()?.canonicalize().ok());
        folder.is_some() && folder == log_dir.canonicalize().ok()
    };
    let output_name = output.filter(is_in_log_dir).and_then(|file| file.file_name());
    for name in steps.iter().map(|step| log_name(&step.point, step.round)) {
        let path = log_dir.join(&name);
        if output_name == Some(name.as_ref()) {
            return Err(Failure::refused(
                format!("--output would overwrite the log {path:?}"),
                "name another file",
            ));
        }
        if !force && path.symlink_metadata().is_ok() {
            return Err(Failure::refused(
                format!("{path:?} already exists"),
                "use another --log-dir, or --force to replace its logs",
            ));
        }
    }
    Ok(())
}

/// A report would take the further rounds of a replaced run for repeats of the new one.
fn set_old_rounds_aside(folder: &LogFolder, request: &Request) -> Result<(), Failure> {
    let old_rounds = |point| {
        let names = (request.rounds + 1..).map(move |round| log_name(point, round));
        names.take_while(|name| folder.path().join(name).exists())
    };
    let moved = folder.set_aside(request.points.iter().flat_map(old_rounds));
    if let Some(archive) = moved.map_err(|cause| session::unwritable_logs(folder.path(), &cause))? {
        console::say(format_args!(
            "note: the replaced run's further rounds are now in {}",
            archive.display()
        ));
    }
    Ok(())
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
    opened.map(Some).map_err(|cause| session::unwritable_logs(path, &cause))
}
