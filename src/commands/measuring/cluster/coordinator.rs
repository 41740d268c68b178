//! Rank 0's record of the ranks' failures, and its reply in each exchange.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::protocol::{Admission, Envelope, Hello, Log, Measured, RankFailure, Verdict};
use super::span::Span;
use crate::commands::Context;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::log_dir;
use crate::logs::folder::LogFolder;
use crate::model::prose::{counted, first_few};

const MOST_NAMED: usize = 10;

/// Ranks are kept by their index among the messages.
#[derive(Default)]
pub struct Coordinator {
    /// Of the first message: with `--sync none`, a rank gets only its own.
    first_rank: usize,
    keeps_going: bool,
    hosts: Vec<String>,
    /// The first failure of each rank.
    failures: BTreeMap<usize, RankFailure>,
    /// The same for logs that nobody could save, which do not end the job.
    unsaved: BTreeMap<usize, RankFailure>,
    /// Why nothing was started.
    refusal: Option<Failure>,
}

pub fn rank_folder(run: &Path, rank: usize) -> PathBuf {
    run.join(format!("rank-{rank:04}"))
}

impl Coordinator {
    pub fn new(first_rank: usize, keeps_going: bool) -> Self {
        Self { first_rank, keeps_going, ..Self::default() }
    }

    /// Checks that the ranks agree, and makes the job's log folder in `root`.
    pub fn admit(&mut self, hellos: &[Envelope<Hello>], root: &Path) -> Option<Admission> {
        self.hosts = hellos.iter().map(|hello| hello.body.host.clone()).collect();
        let plan = |index: usize| &hellos[index].body.plan;
        if let Some(other) = (1..hellos.len()).find(|index| plan(*index) != plan(0)) {
            let (name, difference) = (self.name(other), difference(plan(other), plan(0)));
            self.refusal = Some(Failure::refused(
                format!("{name} has another plan or version than rank 0: {difference}"),
                "give every rank the same aiobench and the same flags",
            ));
            return None;
        }
        self.may_go_on(hellos).then_some(())?;
        let folder = LogFolder::create_dated(root)
            .map_err(|cause| self.refusal = Some(log_dir::unwritable_logs(root, &cause)))
            .ok()?;
        let users = hellos.iter().flat_map(|hello| hello.body.drives.iter().unique()).counts();
        let shares = |hello: &Envelope<Hello>| hello.body.drives.iter().any(|it| users[it] > 1);
        Some(Admission {
            folder: folder.path().file_name()?.to_string_lossy().into_owned(),
            seed: fastrand::u64(..),
            sharing: hellos.iter().positions(shares).map(|rank| rank as u32).collect(),
        })
    }

    /// Records the ranks that failed.
    pub fn may_go_on<M>(&mut self, messages: &[Envelope<M>]) -> bool {
        for (index, message) in messages.iter().enumerate() {
            if let Some(failure) = &message.failure {
                self.failures.entry(index).or_insert_with(|| failure.clone());
            }
        }
        self.failures.is_empty() || (self.keeps_going && messages.iter().any(|it| !it.is_out))
    }

    /// `elapsed` is the time since the signal to start.
    pub fn judge(&mut self, reports: &[Envelope<Measured>], elapsed: Option<Duration>) -> Verdict {
        let may_repeat = self.may_go_on(reports) && reports.iter().all(|it| it.body.can_repeat);
        let (disturbed, codes): (Vec<_>, BTreeSet<_>) = (reports.iter().enumerate())
            .filter_map(|(index, report)| Some((index, report.body.disturbance.as_ref()?)))
            .unzip();
        let longest_own = reports.iter().filter_map(|it| it.body.seconds).fold(0.0, f64::max);
        Verdict {
            span: elapsed.map(|elapsed| Span { seconds: elapsed.as_secs_f64(), longest_own }),
            repeat_for: (may_repeat && !disturbed.is_empty())
                .then(|| format!("{} [{}]", self.names(&disturbed), codes.iter().format(" "))),
        }
    }

    /// Copies a rank's log to `run` if it is not visible there, and gives its file, if any.
    pub fn store_log(
        &mut self,
        run: &Path,
        index: usize,
        name: &str,
        log: &Log,
        context: &dyn Context,
    ) -> Option<PathBuf> {
        let (folder, text) = (rank_folder(run, self.first_rank + index), log.text.as_ref()?);
        let file = folder.join(name);
        if log.unsaved.is_none() && file.exists() {
            return Some(file);
        }
        match (LogFolder::open(&folder).and_then(|logs| logs.save(name, text)), &log.unsaved) {
            (Err(_), Some(failure)) => {
                self.unsaved.entry(index).or_insert_with(|| failure.clone());
                return None;
            }
            (Err(cause), None) if cause.kind() != std::io::ErrorKind::AlreadyExists => {
                context.warn(format_args!(
                    "{file:?} could not be copied to rank 0, so it is only on the node that wrote \
                     it: {cause}"
                ));
            }
            _ => {}
        }
        Some(file)
    }

    fn name(&self, index: usize) -> String {
        let rank = self.first_rank + index;
        let host = self.hosts.get(index);
        host.map_or(format!("rank {rank}"), |host| format!("rank {rank} on {host}"))
    }

    pub fn names(&self, indices: &[usize]) -> String {
        first_few(indices.iter().map(|index| self.name(*index)), MOST_NAMED, ", ")
    }

    /// Reports what went wrong on any rank, and gives the job's status.
    pub fn conclude(&self, has_started: bool, context: &dyn Context) -> Status {
        self.refusal.iter().for_each(|refusal| context.error(refusal));
        let have_all_failed = self.failures.len() == self.hosts.len();
        let other_fix = match self.keeps_going || have_all_failed {
            true => "",
            false => ", or add --keep-going to finish on the other nodes",
        };
        self.report(&self.failures, other_fix, context);
        self.report(&self.unsaved, "", context);
        match (&self.refusal, self.failures.is_empty()) {
            (None, true) if self.unsaved.is_empty() => Status::Done,
            (None, true) => Status::Failed,
            (None, false) if has_started || !have_all_failed => Status::Failed,
            _ => Status::Refused,
        }
    }

    /// Each cause once, with its ranks.
    fn report(
        &self,
        failures: &BTreeMap<usize, RankFailure>,
        other_fix: &str,
        context: &dyn Context,
    ) {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        failures.iter().for_each(|(index, it)| by_cause.entry(it).or_default().push(*index));
        for (RankFailure { cause, fix }, indices) in by_cause.iter().take(2 * MOST_NAMED) {
            let cause = format!("{}: {cause}", self.names(indices));
            context.error(&Failure::failed(cause, format!("{fix}{other_fix}")));
        }
        if by_cause.len() > 2 * MOST_NAMED {
            context.info(format_args!("error: {} failed in all", counted(failures.len(), "rank")));
        }
    }
}

/// Such as `it has --size 1M, and rank 0 has --size 2M`.
fn difference(plan: &str, of_rank_0: &str) -> String {
    let only_in =
        |one: &str, other: &str| one.lines().filter(|line| !other.lines().contains(line)).join(" ");
    match (&*only_in(plan, of_rank_0), &*only_in(of_rank_0, plan)) {
        (own, "") => format!("it also has {own}"),
        ("", theirs) => format!("it does not have {theirs}"),
        (own, theirs) => format!("it has {own}, and rank 0 has {theirs}"),
    }
}
