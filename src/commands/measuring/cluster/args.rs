//! Whether this process is one rank of many, by its launcher and by its flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cluster::{self, Detection, Launcher, Role, Transport};
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::logs::folder::{BOOKKEEPING, DEFAULT_ROOT};
use crate::model::axis::count;
use crate::model::duration;

const MOST_RANKS: u32 = 100_000;
const LONGEST_JOB_NAME: usize = 100;
const BY_FLAGS: &str = "give --rank and --world-size, or --world-size 1 for a plain run";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Under srun, mpirun and other launchers")]
pub struct Args {
    /// List the nodes that fail, finish on the others, and exit with 1
    #[arg(long)]
    keep_going: bool,
    /// How ranks wait for each other: by PMI or PMIx if there is one, by the log folder, or not at
    /// all
    #[arg(long, value_name = "HOW", default_value = "auto")]
    sync: SyncMethod,
    /// How long to wait for another rank, beyond 20 times one's own work
    #[arg(long, value_name = "TIME", value_parser = duration::parse, default_value = "60s")]
    sync_timeout: Duration,
    /// This process's number, from 0 [default: the launcher's]
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// How many there are [default: the launcher's]
    #[arg(long, value_name = "N", value_parser = count)]
    world_size: Option<u32>,
    /// Tells this job from others that use the log folder at the same time [default: the
    /// launcher's]
    #[arg(long, value_name = "NAME")]
    run_id: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SyncMethod {
    Auto,
    Folder,
    None,
}

pub enum Start {
    Alone,
    /// It has nothing to measure.
    Idle,
    Together(RankInfo),
}

#[derive(Clone)]
pub struct RankInfo {
    pub rank: u32,
    pub size: u32,
    /// The job's id, fit for a file's name.
    pub job: Option<String>,
    /// Holds the jobs' log folders.
    pub log_root: PathBuf,
    /// `None` with `--sync none`.
    pub transport: Option<Transport>,
    pub timeout: Duration,
    pub keeps_going: bool,
}

pub fn start(args: &Args, log_dir: Option<&Path>, context: &dyn Context) -> Result<Start, Failure> {
    let (own_rank, own_size) = (args.rank, args.world_size);
    let (role, conflict) = match cluster::role() {
        Ok(Detection { role, conflict }) => (Ok(role), conflict),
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
        Ok(Role::Idle) => return Ok(Start::Idle),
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
    // An inherited value is the same on all ranks, so it disagrees on rank 0 or on rank 1.
    if let Some(conflict) = conflict.filter(|_| rank < 2 && own_rank.is_none()) {
        context.warn(format_args!("{conflict}; --rank and --world-size overrule both"));
    }
    if rank >= size || size > MOST_RANKS {
        return Err(Failure::refused(
            format!(
                "there can be no rank {rank} in a job of {size}: ranks count from 0, and a job \
                 has at most {MOST_RANKS}"
            ),
            BY_FLAGS,
        ));
    } else if size == 1 {
        return Ok(Start::Alone);
    }
    // The launcher's barrier and id are for its own ranks only.
    let launched =
        found.filter(|member| member.rank == rank && member.size.is_none_or(|own| own == size));
    let job = args.run_id.as_ref().or_else(|| launched.as_ref()?.job.as_ref());
    let job = job.map(|id| as_file_name(id));
    let log_root = log_dir.unwrap_or(Path::new(DEFAULT_ROOT)).to_owned();
    let rendezvous =
        log_root.join(BOOKKEEPING).join(format!("job-{}", job.as_deref().unwrap_or("unnamed")));
    let transport = transport(args.sync, launched.map(|member| member.launcher), rendezvous);
    let (timeout, keeps_going) = (args.sync_timeout, args.keep_going);
    Ok(Start::Together(RankInfo { rank, size, job, log_root, transport, timeout, keeps_going }))
}

fn as_file_name(id: &str) -> String {
    let safe = |it: char| if it.is_ascii_alphanumeric() || it == '.' { it } else { '-' };
    id.chars().take(LONGEST_JOB_NAME).map(safe).collect()
}

/// `rendezvous` is the folder to use where the launcher offers nothing better.
fn transport(
    method: SyncMethod,
    launcher: Option<Launcher>,
    rendezvous: PathBuf,
) -> Option<Transport> {
    let socket = std::env::var("PMI_FD").ok().and_then(|number| number.parse().ok());
    let has_pmix = std::env::var_os("PMIX_RANK").is_some()
        && matches!(launcher, Some(Launcher::OpenMpi | Launcher::Srun | Launcher::Pmi));
    match (method, launcher, socket) {
        (SyncMethod::None, ..) => None,
        (SyncMethod::Auto, Some(Launcher::Pmi), Some(socket)) => Some(Transport::Pmi(socket)),
        (SyncMethod::Auto, ..) if has_pmix => Some(Transport::Pmix(rendezvous)),
        _ => Some(Transport::Folder(rendezvous)),
    }
}
