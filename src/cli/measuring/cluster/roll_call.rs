//! What rank 0 knows of the others, and decides for all.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::cli::console;
use crate::cli::failure::{Failure, Status};
use crate::cli::measuring::log_dir;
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
            if let [Json::String(cause), Json::String(fix)] =
                message["trouble"].as_array().map_or(&[][..], Vec::as_slice)
            {
                self.troubles.entry(rank).or_insert_with(|| (cause.clone(), fix.clone()));
            }
        }
        let is_anyone_left = messages.iter().any(|message| message["is_out"] != true);
        self.troubles.is_empty() || (keeps_going && is_anyone_left)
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

    /// Says each cause once, with its ranks.
    pub fn conclude(&self, has_started: bool, keeps_going: bool) -> Status {
        self.refusal.iter().for_each(console::failure);
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        self.troubles
            .iter()
            .for_each(|(rank, trouble)| by_cause.entry(trouble).or_default().push(*rank));
        let is_everyone = self.troubles.len() == self.hosts.len();
        let or_else = if keeps_going || is_everyone {
            ""
        } else {
            ", or add --keep-going to finish on the other nodes"
        };
        for ((cause, fix), ranks) in by_cause.iter().take(2 * MOST_NAMED) {
            console::failure(&Failure::failed(
                format!("{}: {cause}", self.names(ranks)),
                format!("{fix}{or_else}"),
            ));
        }
        if by_cause.len() > 2 * MOST_NAMED {
            console::say(format_args!(
                "error: {} failed in all",
                counted(self.troubles.len(), "rank")
            ));
        }
        match (&self.refusal, self.troubles.is_empty()) {
            (None, true) => Status::Done,
            (None, false) if has_started || !is_everyone => Status::Failed,
            _ => Status::Refused,
        }
    }
}
