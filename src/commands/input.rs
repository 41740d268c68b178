//! Which logs `report` and `compare` read, and what they say about those that they cannot.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use super::arg::switch;
use super::failure::Failure;
use super::stdin::{self, Stdin};
use super::threads;
use crate::cli::console::say;
use crate::logs::folder::DEFAULT_ROOT;
use crate::logs::load::{Loaded, Tally, load};
use crate::logs::read::STDIN;
use crate::logs::runs::runs_newest_first;
use crate::model::prose::counted;

/// More would bury the table.
const MOST_STRAYS_NAMED: usize = 20;

pub fn args() -> Vec<Arg> {
    let paths = |id| Arg::new(id).action(ArgAction::Append).value_parser(value_parser!(PathBuf));
    vec![
        paths("paths").value_name("PATH").help(format!(
            "Logs, folders to search, or - for standard input [default: what is piped in, or else \
             the newest run in {DEFAULT_ROOT}/]"
        )),
        paths("log-dir").long("log-dir").value_name("DIR").help("The same as a PATH"),
        switch("strict", "Exit with 1 if any file is skipped or unreadable, or any run failed"),
    ]
}

/// Yields at least one row.
pub fn read(matches: &ArgMatches) -> Result<Loaded, Failure> {
    let mut paths = given_paths(matches)?;
    if paths.is_empty() && logs_are_piped_in()? {
        paths.push(STDIN.into());
    }
    load_logs(&paths)
}

/// How `--strict` ends the command, once the results are out.
pub fn strict_verdict(matches: &ArgMatches, loaded: &Loaded) -> Result<(), Failure> {
    let failed = loaded.rows.iter().filter(|row| row.is_failed()).count();
    let skipped = loaded.strays.len() + loaded.problems.len();
    if !matches.get_flag("strict") || failed + skipped == 0 {
        return Ok(());
    }
    let (failed, skipped) = (counted(failed, "failed run"), counted(skipped, "skipped file"));
    let fix = "repair or remove those files, or leave out --strict";
    Err(Failure::failed(format!("--strict found {failed} and {skipped}"), fix))
}

fn logs_are_piped_in() -> Result<bool, Failure> {
    match stdin::peek() {
        Stdin::Silent if stdin::is_fed_by_a_program() => {
            say("waiting for logs on standard input; name a PATH to read that instead");
            // The newest run must not pass for the result of a program that died.
            let fix = "see why the program before the pipe printed nothing, or name a PATH";
            (stdin::wait() == Stdin::HasData)
                .then_some(true)
                .ok_or_else(|| Failure::failed("standard input ended with nothing sent", fix))
        }
        Stdin::Silent => {
            say("standard input is silent and is not read; give - as PATH to wait for it");
            Ok(false)
        }
        state => Ok(state == Stdin::HasData),
    }
}

fn given_paths(matches: &ArgMatches) -> Result<Vec<PathBuf>, Failure> {
    let given = ["paths", "log-dir"].into_iter().filter_map(|id| matches.get_many::<PathBuf>(id));
    given.flatten().map(existing).collect()
}

pub fn existing(path: &PathBuf) -> Result<PathBuf, Failure> {
    match path.metadata() {
        Err(error) if path.as_os_str() != STDIN => Err(Failure::refused(
            format!("cannot read {path:?}: {error}"),
            "name a log, or a folder that holds logs",
        )),
        _ => Ok(path.clone()),
    }
}

pub fn load_logs(paths: &[PathBuf]) -> Result<Loaded, Failure> {
    threads::start_helpers()?;
    let loaded = if paths.is_empty() { load_newest_run() } else { load(paths) };
    for problem in &loaded.problems {
        say(format_args!("warning: {problem}"));
    }
    warn_of_strays(&loaded);
    if loaded.has_tuples {
        say("note: the tuples are taken as speeds in GiB/s; they lack their logs' warnings");
    }
    say_what_was_settled(&loaded);
    if loaded.rows.is_empty() {
        let places: Vec<_> = paths.iter().map(|path| place(path)).collect();
        let places = if paths.is_empty() { format!("{DEFAULT_ROOT}/") } else { places.join(", ") };
        let fix = "run `aiobench sweep` first, or name a folder that holds logs";
        return Err(Failure::failed(format!("found no logs in {places}"), fix));
    }
    Ok(loaded)
}

fn warn_of_strays(loaded: &Loaded) {
    for (file, cause) in loaded.strays.iter().zip(&loaded.stray_causes).take(MOST_STRAYS_NAMED) {
        say(format_args!("warning: skipped {}: {cause}", place(file)));
    }
    if loaded.strays.len() > MOST_STRAYS_NAMED {
        say(format_args!(
            "warning: skipped {} files that are not logs in all",
            loaded.strays.len()
        ));
    }
}

fn say_what_was_settled(loaded: &Loaded) {
    let seen = |tally: &Tally| {
        let such_as = if tally.count > 1 { ", such as" } else { "" };
        format!("{}{such_as} in {}", counted(tally.count, "run"), place(&tally.first))
    };
    if let Some(copies) = &loaded.copies {
        say(format_args!(
            "note: copies of runs that were read already are left out ({})",
            seen(copies)
        ));
    }
    if let Some(assumed) = &loaded.assumed {
        say(format_args!(
            "note: with no args line to tell, t in a name is assumed to be threads and p procs; \
             DeepSpeed's sweeps before August 2024 meant the opposite ({})",
            seen(assumed)
        ));
    }
}

fn place(path: &Path) -> String {
    if path.as_os_str() == STDIN { "standard input".into() } else { format!("{path:?}") }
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
