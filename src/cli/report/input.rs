//! Which logs `report` reads, and what it says about those that it cannot.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use crate::cli::console::say;
use crate::cli::failure::Failure;
use crate::logs::find::runs_newest_first;
use crate::logs::folder::DEFAULT_ROOT;
use crate::logs::load::{Loaded, load};

pub fn args() -> Vec<Arg> {
    let paths = |id| Arg::new(id).action(ArgAction::Append).value_parser(value_parser!(PathBuf));
    vec![
        paths("paths").value_name("PATH").help(format!(
            "Logs, or folders to search for logs [default: the newest run in {DEFAULT_ROOT}/]"
        )),
        paths("log-dir").long("log-dir").value_name("DIR").help("The same as a PATH"),
    ]
}

/// Yields at least one row.
pub fn read(matches: &ArgMatches) -> Result<Loaded, Failure> {
    load_logs(&given_paths(matches)?)
}

fn given_paths(matches: &ArgMatches) -> Result<Vec<PathBuf>, Failure> {
    let given = ["paths", "log-dir"].into_iter().filter_map(|id| matches.get_many::<PathBuf>(id));
    let check = |path: &PathBuf| match path.metadata() {
        Ok(_) => Ok(path.clone()),
        Err(error) => Err(Failure::refused(
            format!("cannot read {path:?}: {error}"),
            "name a log, or a folder that holds logs",
        )),
    };
    given.flatten().map(check).collect()
}

fn load_logs(paths: &[PathBuf]) -> Result<Loaded, Failure> {
    let loaded = if paths.is_empty() { load_newest_run() } else { load(paths) };
    for problem in &loaded.problems {
        say(format_args!("warning: {problem}"));
    }
    match &loaded.strays[..] {
        [] => {}
        [only] => say(format_args!("warning: skipped {}, which is not a log", only.display())),
        all @ [first, ..] => say(format_args!(
            "warning: skipped {} files that are not logs, such as {}",
            all.len(),
            first.display()
        )),
    }
    if loaded.rows.is_empty() {
        let places: Vec<_> = paths.iter().map(|path| format!("{path:?}")).collect();
        let places = if paths.is_empty() { format!("{DEFAULT_ROOT}/") } else { places.join(", ") };
        let fix = "run `aiobench sweep` first, or name a folder that holds logs";
        return Err(Failure::failed(format!("found no logs in {places}"), fix));
    }
    Ok(loaded)
}

fn load_newest_run() -> Loaded {
    let root = Path::new(DEFAULT_ROOT);
    // The root itself holds the logs after `--log-dir aiobench-logs`.
    for run in runs_newest_first(root).into_iter().chain(root.is_dir().then(|| root.to_owned())) {
        let loaded = load(std::slice::from_ref(&run));
        // A run that cannot be read must not be passed over for an older one in silence.
        if !loaded.rows.is_empty() || !loaded.problems.is_empty() {
            say(format_args!("reading {}", run.display()));
            return loaded;
        }
    }
    Loaded::default()
}
