//! What `run` and `sweep` do with their flags: logs, dry run and output.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use super::preview;
use super::session::{self, Session};
use crate::logs::folder::{DEFAULT_ROOT, LogFolder};
use crate::logs::name::log_name;
use crate::plan::{Request, Step};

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

    let session = Session::open(&plan, matches.get_flag("quiet"))?;
    let folder = open_log_folder(log_dir, force, default_logs)?;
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
    opened.map(Some).map_err(|cause| session::unwritable_logs(path, &cause))
}
