//! Where a command's logs go, and what becomes of those that are there: `--force` and `--resume`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::flags::LogArgs;
use super::scheduler::LogFile;
use crate::commands::Context;
use crate::commands::failure::{Failure, fix_for_writing};
use crate::logs::folder::{DEFAULT_ROOT, LogFolder};
use crate::logs::ledger::{self, Claim};
use crate::logs::name::{log_name, row_of_name};
use crate::logs::parse::rows_of_text;
use crate::logs::runs::runs_newest_first;
use crate::model::flaw::is_cut_short;
use crate::model::row::Row;
use crate::plan::{Identity, Plan, Step};

/// Where logs go without `--log-dir`.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultLogs {
    DatedFolder,
    Nowhere,
}

#[derive(Clone, Copy, PartialEq)]
enum OldLogs {
    Refuse,
    SetAside,
    Resume,
}

pub struct LogDir {
    path: Option<PathBuf>,
    default: DefaultLogs,
    old_logs: OldLogs,
    identity: Identity,
}

/// A folder that a plan has to itself.
pub struct Claimed {
    pub folder: Rc<LogFolder>,
    /// The logs that an interrupted run has finished, by their names.
    pub finished: HashMap<String, String>,
    _claim: Claim,
}

impl Claimed {
    pub fn file(&self, step: &Step) -> LogFile {
        (Rc::clone(&self.folder), name_of(step))
    }
}

impl LogDir {
    pub fn new(
        args: &LogArgs,
        resumes: bool,
        default: DefaultLogs,
        plan: &Plan,
    ) -> Result<Self, Failure> {
        let old_logs = match (args.force, resumes) {
            (true, _) => OldLogs::SetAside,
            (_, true) => OldLogs::Resume,
            _ => OldLogs::Refuse,
        };
        let mut path = args.log_dir.clone();
        if old_logs == OldLogs::Resume && path.is_none() {
            if default == DefaultLogs::Nowhere {
                return Err(Failure::refused(
                    "--resume needs the logs of the interrupted run",
                    "give the --log-dir that that run had",
                ));
            }
            // Those of `tune` and of a cluster have no plan, and cannot be resumed.
            let mut runs = runs_newest_first(Path::new(DEFAULT_ROOT)).into_iter();
            path = runs.find(|run| !ledger::plans_in(run).is_empty());
        }
        Ok(Self { path, default, old_logs, identity: plan.identity() })
    }

    /// Refuses what can be refused without making anything. `output` is the file of `--output`.
    pub fn check(&self, steps: &[Step], output: Option<&Path>) -> Result<(), Failure> {
        let Some(path) = &self.path else { return Ok(()) };
        LogFolder::could_open(path).map_err(|cause| unwritable_logs(path, &cause))?;
        self.check_plan(path)?;
        self.check_names(path, steps, output)
    }

    fn check_plan(&self, folder: &Path) -> Result<(), Failure> {
        if self.old_logs != OldLogs::Resume {
            return Ok(());
        }
        let plans: Vec<_> = ledger::plans_in(folder).into_iter().map(Identity).collect();
        match plans.first().filter(|_| !plans.contains(&self.identity)) {
            Some(earlier) => Err(Failure::refused(
                format!(
                    "the run in {folder:?} had a different plan: {}",
                    self.identity.difference_from(earlier)
                ),
                "repeat that run's DIRs and flags with --resume, or start a new run without it",
            )),
            None => Ok(()),
        }
    }

    fn check_names(
        &self,
        folder: &Path,
        steps: &[Step],
        output: Option<&Path>,
    ) -> Result<(), Failure> {
        let is_in_folder = |file: &&Path| {
            let parent =
                std::path::absolute(file).ok().and_then(|file| file.parent()?.canonicalize().ok());
            parent.is_some() && parent == folder.canonicalize().ok()
        };
        let output_name = output.filter(is_in_folder).and_then(|file| file.file_name());
        let fingerprint = self.identity.fingerprint();
        for name in steps.iter().map(name_of) {
            let path = folder.join(&name);
            let (cause, fix) = match self.old_logs {
                _ if output_name == Some(name.as_ref()) => {
                    return Err(Failure::overwrites("the log", &path));
                }
                _ if path.symlink_metadata().is_err() => continue,
                OldLogs::Refuse => (
                    format!("{path:?} already exists"),
                    "use another --log-dir, --resume to finish that run, or --force to replace \
                     its logs",
                ),
                OldLogs::Resume if ledger::log_of_plan(&path, &fingerprint).is_none() => (
                    format!("{path:?} is from a different plan"),
                    "use another --log-dir, or --force in place of --resume",
                ),
                OldLogs::Resume | OldLogs::SetAside => continue,
            };
            return Err(Failure::refused(cause, fix));
        }
        Ok(())
    }

    pub fn open(
        self,
        plan: &Plan,
        steps: &[Step],
        context: &dyn Context,
    ) -> Result<Option<Claimed>, Failure> {
        let path = self.path.as_deref().unwrap_or(Path::new(DEFAULT_ROOT));
        let unwritable = |cause| unwritable_logs(path, &cause);
        let folder = match (&self.path, self.default) {
            (Some(_), _) => LogFolder::open(path),
            (None, DefaultLogs::DatedFolder) => LogFolder::create_dated(path),
            (None, DefaultLogs::Nowhere) => return Ok(None),
        };
        let (folder, fingerprint) = (folder.map_err(unwritable)?, self.identity.fingerprint());
        let claim = ledger::claim(&folder, &fingerprint, &self.identity.0).map_err(unwritable)?;
        let claim = claim.ok_or_else(|| {
            Failure::refused(
                format!("another aiobench is running the same measurement in {path:?}"),
                "wait for it to end, or use another --log-dir",
            )
        })?;
        let mut finished = HashMap::new();
        let in_the_way = match self.old_logs {
            OldLogs::Refuse => Vec::new(),
            OldLogs::SetAside => {
                refuse_if_shared(&folder)?;
                steps.iter().map(name_of).chain(further_rounds(&folder, plan)).collect()
            }
            OldLogs::Resume => {
                finished = finished_logs(&folder, &fingerprint, steps);
                let (done, planned, path) = (finished.len(), steps.len(), folder.path().display());
                context.note(format_args!("{done} of {planned} points are done already in {path}"));
                steps.iter().map(name_of).filter(|name| !finished.contains_key(name)).collect()
            }
        };
        if let Some(archive) = folder.set_aside(in_the_way.into_iter()).map_err(unwritable)? {
            context.note(format_args!(
                "the logs that this run replaces are now in {}",
                archive.display()
            ));
        }
        Ok(Some(Claimed { folder: folder.into(), finished, _claim: claim }))
    }
}

/// Which names the trials will take is not known, so no log at all may be there.
pub fn open_for_trials(given: Option<&PathBuf>, force: bool) -> Result<LogFolder, Failure> {
    let path = given.map_or(Path::new(DEFAULT_ROOT), PathBuf::as_path);
    let unwritable = |cause| unwritable_logs(path, &cause);
    let folder =
        if given.is_some() { LogFolder::open(path) } else { LogFolder::create_dated(path) }
            .map_err(unwritable)?;
    refuse_if_shared(&folder)?;
    let entries = folder.path().read_dir().map_err(unwritable)?.flatten();
    let logs = entries.filter(|entry| row_of_name(&entry.path()).is_some());
    let names: Vec<_> = logs.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    if !names.is_empty() && !force {
        return Err(Failure::refused(
            format!("{path:?} already holds logs"),
            "use another --log-dir, or --force to replace them",
        ));
    }
    folder.set_aside(names.into_iter()).map_err(unwritable)?;
    Ok(folder)
}

/// For a run that replaces logs, which would move the other run's away or mix with them.
pub fn refuse_if_shared(folder: &LogFolder) -> Result<(), Failure> {
    match folder.is_shared() {
        true => Err(Failure::refused(
            format!("another aiobench is writing logs in {:?}", folder.path()),
            "wait for it to end, or use another --log-dir",
        )),
        false => Ok(()),
    }
}

pub fn unwritable_logs(path: &Path, cause: &std::io::Error) -> Failure {
    let fix = fix_for_writing(cause, "--log-dir");
    Failure::refused(format!("cannot write logs in {path:?}: {cause}"), fix)
}

/// Only a log that `is_ours` already is replaced.
pub fn save(folder: &LogFolder, name: &str, text: &str, is_ours: bool) -> Result<PathBuf, Failure> {
    let saved = if is_ours { folder.save_again(name, text) } else { folder.save(name, text) };
    saved.map_err(|cause| {
        let fix = fix_for_writing(&cause, "--log-dir");
        Failure::failed(format!("cannot save the log {:?}: {cause}", folder.path().join(name)), fix)
    })
}

fn name_of(step: &Step) -> String {
    log_name(&step.point, step.round)
}

/// A point that failed, was cut short or was disturbed is measured again.
fn finished_logs(folder: &LogFolder, fingerprint: &str, steps: &[Step]) -> HashMap<String, String> {
    let needs_repeating =
        |row: &Row| row.is_failed() || row.is_disturbed() || is_cut_short(&row.warnings);
    let log = |name: String| {
        let path = folder.path().join(&name);
        let is_whole = |log: &String| !rows_of_text(Some(&path), log).iter().any(needs_repeating);
        Some((name, ledger::log_of_plan(&path, fingerprint).filter(is_whole)?))
    };
    steps.iter().map(name_of).filter_map(log).collect()
}

/// A report would take the further rounds of a replaced run for repeats of the new one.
fn further_rounds(folder: &LogFolder, plan: &Plan) -> Vec<String> {
    let of_point = |point| {
        let names = (plan.request.rounds + 1..).map(move |round| log_name(point, round));
        names.take_while(|name| folder.path().join(name).exists())
    };
    plan.request.points.iter().flat_map(of_point).collect()
}
