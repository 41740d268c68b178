//! Whether this process is one rank of many, by its launcher and by its flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Arg, ArgMatches, value_parser};

use crate::cli::console;
use crate::cluster::{self, Found, Member, Role, Way};
use crate::commands::arg::{flag, switch};
use crate::commands::failure::Failure;
use crate::logs::folder::{BOOKKEEPING, DEFAULT_ROOT};
use crate::model::axis::count;
use crate::model::duration;

const MOST_RANKS: u32 = 100_000;
const LONGEST_JOB_NAME: usize = 100;
const BY_FLAGS: &str = "give --rank and --world-size, or --world-size 1 for a plain run";

pub enum Start {
    Alone,
    /// It has nothing to measure.
    Bystander,
    Together(Seat),
}

pub struct Seat {
    pub rank: u32,
    pub size: u32,
    /// Fit for a file's name.
    pub job: Option<String>,
    /// Holds the runs.
    pub root: PathBuf,
    /// `None` where the ranks do not wait for each other.
    pub way: Option<Way>,
    pub patience: Duration,
}

pub fn args() -> [Arg; 6] {
    [
        switch("keep-going", "List the nodes that fail, finish on the others, and exit with 1"),
        (flag("sync", "HOW").value_parser(["auto", "folder", "none"]).default_value("auto")).help(
            "How ranks wait for each other: by PMI or PMIx if there is one, by the log folder, or \
             not at all",
        ),
        (flag("sync-timeout", "TIME").value_parser(duration::parse).default_value("60s"))
            .help("How long to wait for another rank, beyond 20 times one's own work"),
        flag("rank", "N")
            .value_parser(value_parser!(u32))
            .help("This process's number, from 0 [default: the launcher's]"),
        flag("world-size", "N")
            .value_parser(count)
            .help("How many there are [default: the launcher's]"),
        flag("run-id", "NAME").help(
            "Tells this job from others that use the log folder at the same time [default: the \
             launcher's]",
        ),
    ]
    .map(|arg| arg.help_heading("Under srun, mpirun and other launchers"))
}

pub fn start(matches: &ArgMatches) -> Result<Start, Failure> {
    let (own_rank, own_size) =
        (matches.get_one::<u32>("rank").copied(), matches.get_one::<u32>("world-size").copied());
    let (role, conflict) = match cluster::role() {
        Ok(Found { role, conflict }) => (Ok(role), conflict),
        Err(cause) => (Err(cause), None),
    };
    let found = match role {
        _ if own_size == Some(1) && own_rank.is_none_or(|rank| rank == 0) => {
            return Ok(Start::Alone);
        }
        Ok(Role::Member(member)) => Some(member),
        _ if own_rank.is_some() && own_size.is_some() => None,
        Ok(Role::Alone) if own_rank.is_none() && own_size.is_none() => return Ok(Start::Alone),
        Ok(Role::Alone) => None,
        Ok(Role::Bystander) => return Ok(Start::Bystander),
        Err(cause) => {
            return Err(Failure::refused(
                format!("cannot tell this process's rank: {cause}"),
                BY_FLAGS,
            ));
        }
    };
    let rank = own_rank
        .or(found.as_ref().map(|member| member.rank))
        .ok_or_else(|| Failure::refused("no launcher gives this process a rank", BY_FLAGS))?;
    let size = own_size
        .or(found.as_ref().and_then(|member| member.size))
        .ok_or_else(|| Failure::refused("no launcher says how many ranks there are", BY_FLAGS))?;
    // An inherited value is the same on all ranks, so it is at odds with one of the first two.
    if let Some(conflict) = conflict.filter(|_| rank < 2 && own_rank.is_none()) {
        console::say(format_args!("warning: {conflict}; --rank and --world-size overrule both"));
    }
    if rank >= size || size > MOST_RANKS {
        return Err(Failure::refused(
            format!(
                "rank {rank} of {size} cannot be: ranks count from 0, and the limit is \
                 {MOST_RANKS}"
            ),
            BY_FLAGS,
        ));
    } else if size == 1 {
        return Ok(Start::Alone);
    }
    // The launcher's barrier and id are for its own ranks only.
    let launched =
        found.filter(|member| member.rank == rank && member.size.is_none_or(|own| own == size));
    let job = job_name(matches, launched.as_ref());
    let root = matches
        .get_one::<PathBuf>("log-dir")
        .map_or(Path::new(DEFAULT_ROOT), PathBuf::as_path)
        .to_owned();
    let hall = root.join(BOOKKEEPING).join(format!("job-{}", job.as_deref().unwrap_or("unnamed")));
    let way = way(matches, launched.as_ref(), hall);
    let patience = *matches.get_one("sync-timeout").expect("it has a default");
    Ok(Start::Together(Seat { rank, size, job, root, way, patience }))
}

fn job_name(matches: &ArgMatches, launched: Option<&Member>) -> Option<String> {
    let name = matches.get_one::<String>("run-id").or_else(|| launched?.job.as_ref())?;
    let harmless =
        |sign: char| if sign.is_ascii_alphanumeric() || sign == '.' { sign } else { '-' };
    Some(name.chars().take(LONGEST_JOB_NAME).map(harmless).collect())
}

/// `hall` is the folder to meet in where the launcher offers nothing better.
fn way(matches: &ArgMatches, launched: Option<&Member>, hall: PathBuf) -> Option<Way> {
    let asked = matches.get_one::<String>("sync").expect("it has a default").as_str();
    let socket = std::env::var("PMI_FD").ok().and_then(|number| number.parse().ok());
    let has_pmix = std::env::var_os("PMIX_RANK").is_some();
    match (asked, launched.map(|member| member.launcher), socket) {
        ("none", ..) => None,
        ("auto", Some("pmi"), Some(socket)) => Some(Way::Pmi(socket)),
        ("auto", Some("openmpi" | "srun" | "pmi"), _) if has_pmix => Some(Way::Pmix(hall)),
        _ => Some(Way::Folder(hall)),
    }
}
