//! Loads the logs that `report` and `compare` read, and warns of the files that are skipped.

use std::path::{Path, PathBuf};

use super::Context;
use super::failure::Failure;
use super::threads;
use crate::logs::folder::DEFAULT_ROOT;
use crate::logs::load::{Loaded, Occurrences, load};
use crate::logs::read::STDIN;
use crate::logs::runs::runs_newest_first;
use crate::model::prose::counted;

/// More would bury the table.
const MOST_STRAYS_NAMED: usize = 20;

pub fn check_exists(path: &Path) -> Result<(), Failure> {
    match path.metadata() {
        Err(error) if path.as_os_str() != STDIN => Err(Failure::refused(
            format!("cannot read {path:?}: {error}"),
            "name a log, or a folder that holds logs",
        )),
        _ => Ok(()),
    }
}

/// Yields at least one row. With no paths it reads the newest run.
pub fn load_logs(paths: &[PathBuf], context: &dyn Context) -> Result<Loaded, Failure> {
    threads::start_helpers()?;
    let loaded = if paths.is_empty() { load_newest_run(context) } else { load(paths) };
    for problem in &loaded.problems {
        context.warn(format_args!("{problem}"));
    }
    warn_of_strays(&loaded, context);
    if loaded.has_tuples {
        context.note(
            "this is the output of parse_aio_stats.py, so its numbers are read as speeds in \
             GiB/s; name the logs themselves to get their warnings too",
        );
    }
    note_assumptions(&loaded, context);
    if loaded.rows.is_empty() {
        let places: Vec<_> = paths.iter().map(|path| place(path)).collect();
        let places = if paths.is_empty() { format!("{DEFAULT_ROOT}/") } else { places.join(", ") };
        let fix = "run `aiobench sweep` first, or name a folder that holds logs";
        return Err(Failure::failed(format!("found no logs in {places}"), fix));
    }
    Ok(loaded)
}

fn warn_of_strays(loaded: &Loaded, context: &dyn Context) {
    for (file, cause) in loaded.strays.iter().zip(&loaded.stray_causes).take(MOST_STRAYS_NAMED) {
        context.warn(format_args!("skipped {}: {cause}", place(file)));
    }
    if loaded.strays.len() > MOST_STRAYS_NAMED {
        context
            .warn(format_args!("skipped {} files that are not logs in all", loaded.strays.len()));
    }
}

fn note_assumptions(loaded: &Loaded, context: &dyn Context) {
    let seen = |occurrences: &Occurrences| {
        let such_as = if occurrences.count > 1 { ", such as" } else { "" };
        format!("{}{such_as} in {}", counted(occurrences.count, "run"), place(&occurrences.first))
    };
    if let Some(copies) = &loaded.copies {
        context.note(format_args!(
            "some files are copies of runs that were already read, so they are left out ({})",
            seen(copies)
        ));
    }
    if let Some(assumed) = &loaded.assumed {
        context.note(format_args!(
            "some logs have no args line, so t in a name is assumed to be threads and p procs; \
             DeepSpeed's sweeps before August 2024 meant the opposite ({})",
            seen(assumed)
        ));
    }
}

fn place(path: &Path) -> String {
    if path.as_os_str() == STDIN { "standard input".into() } else { format!("{path:?}") }
}

fn load_newest_run(context: &dyn Context) -> Loaded {
    let root = Path::new(DEFAULT_ROOT);
    // The root itself holds the logs after `--log-dir aiobench-logs`.
    for run in runs_newest_first(root).into_iter().chain(root.is_dir().then(|| root.to_owned())) {
        let loaded = load(std::slice::from_ref(&run));
        // A run that cannot be read must not be passed over for an older one in silence.
        if !loaded.rows.is_empty() || !loaded.problems.is_empty() {
            context.info(format_args!("reading {}", run.display()));
            return loaded;
        }
    }
    Loaded::default()
}
