//! What rank 0 knows of the others, and decides for all.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::cli::console;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::log_dir;
use crate::logs::folder::LogFolder;
use crate::model::prose::{counted, first_few};
use crate::plan::Identity;

const MOST_NAMED: usize = 10;

#[derive(Default)]
pub struct Roll {
    /// A rank with no link hears only of itself.
    first_rank: usize,
    hosts: Vec<String>,
    /// The first cause and fix of each rank that failed.
    troubles: BTreeMap<usize, (String, String)>,
    /// The same for each rank that has a log which nobody could save. The job goes on.
    unsaved: BTreeMap<usize, (String, String)>,
    /// Why nothing was started.
    refusal: Option<Failure>,
}

pub fn rank_folder(run: &Path, rank: usize) -> PathBuf {
    run.join(format!("rank-{rank:04}"))
}

/// A failure, as it travels.
pub fn trouble(failure: Option<&Failure>) -> Json {
    failure.map(|failure| json!([failure.cause, failure.fix])).into()
}

fn cause_and_fix(trouble: &Json) -> Option<(String, String)> {
    Some((trouble[0].as_str()?.to_owned(), trouble[1].as_str()?.to_owned()))
}

impl Roll {
    pub fn starting_at(first_rank: usize) -> Self {
        Self { first_rank, ..Self::default() }
    }

    /// The answer to the ranks' greetings: null if the job is not to start.
    pub fn admit(&mut self, greetings: &[Json], root: &Path, keeps_going: bool) -> Json {
        let text = |json: &Json| json.as_str().unwrap_or("unknown").to_owned();
        self.hosts = greetings.iter().map(|greeting| text(&greeting["host"])).collect();
        let plans: Vec<_> =
            greetings.iter().map(|greeting| Identity(text(&greeting["plan"]))).collect();
        if let Some(other) = plans.iter().position(|plan| *plan != plans[0]) {
            let cause = format!(
                "{} has another plan or version than rank 0: {}",
                self.name(other),
                plans[0].difference_from(&plans[other])
            );
            self.refusal = Some(Failure::refused(
                cause.replace("it had", "it has").replace("this has", "rank 0 has"),
                "give every rank the same aiobench and the same flags",
            ));
            return Json::Null;
        }
        if !self.may_go_on(greetings, keeps_going) {
            return Json::Null;
        }
        let folder = LogFolder::create_dated(root)
            .map_err(|cause| self.refusal = Some(log_dir::unwritable_logs(root, &cause)));
        let Ok(folder) = folder else { return Json::Null };
        let drives = |greeting: &Json| {
            greeting["drives"]
                .as_array()
                .into_iter()
                .flatten()
                .map(Json::to_string)
                .collect::<std::collections::HashSet<_>>()
        };
        let mut users = HashMap::<_, u32>::new();
        greetings.iter().flat_map(drives).for_each(|drive| *users.entry(drive).or_default() += 1);
        let sharing = greetings
            .iter()
            .enumerate()
            .filter(|(_, greeting)| drives(greeting).iter().any(|drive| users[drive] > 1));
        json!({
            "folder": folder.path().file_name().map(|name| name.to_string_lossy()),
            "seed": fastrand::u64(..),
            "sharing": sharing.map(|(rank, _)| rank).collect::<Json>(),
        })
    }

    /// Takes note of the ranks that failed.
    pub fn may_go_on(&mut self, messages: &[Json], keeps_going: bool) -> bool {
        for (rank, message) in messages.iter().enumerate() {
            if let Some(trouble) = cause_and_fix(&message["trouble"]) {
                self.troubles.entry(rank).or_insert(trouble);
            }
        }
        let is_anyone_left = messages.iter().any(|message| message["is_out"] != true);
        self.troubles.is_empty() || (keeps_going && is_anyone_left)
    }

    /// Which ranks were disturbed and by what, if all are to measure the point again.
    pub fn reason_to_repeat(&mut self, reports: &[Json], keeps_going: bool) -> Option<String> {
        let may_repeat = self.may_go_on(reports, keeps_going)
            && reports.iter().all(|report| report["is_final"] != true);
        let (ranks, codes): (Vec<_>, BTreeSet<_>) = (reports.iter().enumerate())
            .filter_map(|(rank, report)| Some((rank, report["disturbance"].as_str()?)))
            .unzip();
        (may_repeat && !ranks.is_empty())
            .then(|| format!("{} [{}]", self.names(&ranks), codes.iter().format(" ")))
    }

    /// Copies a rank's log to `run` if it is not to be seen there, and gives its file, if any.
    pub fn file_log(
        &mut self,
        run: &Path,
        place: usize,
        name: &str,
        message: &Json,
    ) -> Option<PathBuf> {
        let (folder, log) = (rank_folder(run, self.first_rank + place), message["log"].as_str()?);
        let (file, unsaved) = (folder.join(name), cause_and_fix(&message["unsaved"]));
        if unsaved.is_none() && file.exists() {
            return Some(file);
        }
        match (LogFolder::open(&folder).and_then(|logs| logs.save(name, log)), unsaved) {
            (Err(_), Some(trouble)) => {
                self.unsaved.entry(place).or_insert(trouble);
                return None;
            }
            (Err(cause), None) if cause.kind() != std::io::ErrorKind::AlreadyExists => {
                console::say(format_args!("warning: {file:?} is only on its own node: {cause}"));
            }
            _ => {}
        }
        Some(file)
    }

    fn name(&self, place: usize) -> String {
        let rank = self.first_rank + place;
        self.hosts
            .get(place)
            .map_or(format!("rank {rank}"), |host| format!("rank {rank} on {host}"))
    }

    pub fn names(&self, ranks: &[usize]) -> String {
        first_few(ranks.iter().map(|rank| self.name(*rank)), MOST_NAMED, ", ")
    }

    /// Says what went wrong.
    pub fn conclude(&self, has_started: bool, keeps_going: bool) -> Status {
        self.refusal.iter().for_each(console::failure);
        let is_everyone = self.troubles.len() == self.hosts.len();
        let or_else = if keeps_going || is_everyone {
            ""
        } else {
            ", or add --keep-going to finish on the other nodes"
        };
        self.say(&self.troubles, or_else);
        self.say(&self.unsaved, "");
        match (&self.refusal, self.troubles.is_empty()) {
            (None, true) if self.unsaved.is_empty() => Status::Done,
            (None, true) => Status::Failed,
            (None, false) if has_started || !is_everyone => Status::Failed,
            _ => Status::Refused,
        }
    }

    /// Each cause once, with its ranks.
    fn say(&self, troubles: &BTreeMap<usize, (String, String)>, or_else: &str) {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        troubles.iter().for_each(|(rank, it)| by_cause.entry(it).or_default().push(*rank));
        for ((cause, fix), ranks) in by_cause.iter().take(2 * MOST_NAMED) {
            console::failure(&Failure::failed(
                format!("{}: {cause}", self.names(ranks)),
                format!("{fix}{or_else}"),
            ));
        }
        if by_cause.len() > 2 * MOST_NAMED {
            console::say(format_args!("error: {} failed in all", counted(troubles.len(), "rank")));
        }
    }
}
