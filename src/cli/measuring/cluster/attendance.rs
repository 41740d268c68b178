//! One rank's way through a job. A failure is a message like any other, so that a rank that has
//! failed still attends each exchange, and rank 0 can name it.

use std::path::PathBuf;

use clap::ArgMatches;
use serde_json::{Value as Json, json};

use super::flags::Seat;
use super::roll_call::rank_folder;
use super::span;
use super::talk::Talk;
use crate::bench::{Halt, Rig};
use crate::cli::console;
use crate::cli::failure::{Failure, Status};
use crate::cli::measuring::harvest::SharedHarvest;
use crate::cli::measuring::watchdog::{self, Watchdog};
use crate::cli::measuring::{log_dir, preview, ready};
use crate::cluster::{Link, Lost};
use crate::host;
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::logs::write::log_text;
use crate::model::measurement::Membership;
use crate::model::row::Row;
use crate::model::workload::Effort;
use crate::plan::{Plan, Request, Step};

pub struct Attendance {
    talk: Talk,
    watchdog: Watchdog,
    /// As it was asked for.
    effort: Effort,
    /// The flags outside the plan that all ranks must agree on.
    terms: String,
    is_quiet: bool,
    run: PathBuf,
    /// `None` once this rank is out.
    work: Option<Work>,
    harvest: SharedHarvest,
    /// The steps that are done, and all.
    progress: (usize, Option<usize>),
    is_stuck: bool,
}

struct Work {
    plan: Plan,
    rig: Rig,
    folder: Option<LogFolder>,
}

impl Attendance {
    pub fn new(
        seat: Seat,
        watchdog: Watchdog,
        matches: &ArgMatches,
        effort: Effort,
    ) -> Result<Self, Failure> {
        let link = seat
            .way
            .clone()
            .map(|way| Link::open(way, seat.rank, seat.size, watchdog.stop.clone()));
        let link = link.transpose().map_err(Failure::no_thread)?;
        let is_quiet = matches.get_flag("quiet") || seat.rank > 0;
        let talk = Talk::new(seat, link, matches.get_flag("keep-going"));
        let gates = ["min-read", "min-write"]
            .into_iter()
            .filter_map(|flag| Some(format!("--{flag} {}\n", matches.get_one::<f64>(flag)?)));
        let terms = gates.chain(talk.keeps_going.then(|| "--keep-going\n".into())).collect();
        let (run, work, harvest, progress, is_stuck) = Default::default();
        Ok(Self { talk, watchdog, effort, terms, is_quiet, run, work, harvest, progress, is_stuck })
    }

    pub fn on_hang(&self, print: impl FnOnce(Vec<Row>) + Send + 'static) {
        let harvest = self.harvest.clone();
        self.watchdog.on_hang(move || print(harvest.take().rows));
    }

    pub fn take_rows(&self) -> Vec<Row> {
        self.watchdog.stand_down();
        self.harvest.take().rows
    }

    pub fn is_complete(&self) -> bool {
        self.progress.1 == Some(self.progress.0)
    }

    pub fn measure(&mut self, request: Request, refusal: Option<Failure>) -> Result<(), Lost> {
        let Some(seed) = self.join(request.clone(), refusal)? else { return Ok(()) };
        let steps = request.steps(&mut fastrand::Rng::with_seed(seed));
        self.progress.1 = Some(steps.len());
        for step in &steps {
            let place = request.points.iter().position(|point| *point == step.point).unwrap_or(0);
            if !self.take_step(step, place as u32)? {
                break;
            }
        }
        Ok(())
    }

    /// Gives the seed of the steps' order, unless the job is not to start.
    fn join(&mut self, request: Request, refusal: Option<Failure>) -> Result<Option<u64>, Lost> {
        let identity = request.identity().0 + &self.terms;
        let open = |plan: Plan| {
            Ok(Work {
                rig: Rig::open(ready::setup(&plan, &self.watchdog), &plan.request.points)?,
                plan,
                folder: None,
            })
        };
        let opened =
            refusal.map_or(Ok(()), Err).and_then(|()| ready::survey(request)).and_then(open);
        self.work = opened.map_err(|failure| self.talk.failure = Some(failure)).ok();
        let greeting = self.greeting(&identity);
        let (root, rank, keeps_going) =
            (self.talk.seat.root.clone(), self.talk.seat.rank, self.talk.keeps_going);
        let answer = match (&self.talk.link, &self.talk.seat.job) {
            // With no exchange, only the job's id can bring the ranks' logs together.
            (None, Some(job)) if self.work.is_some() => {
                json!({"folder": format!("job-{job}"), "seed": 0})
            }
            _ => self
                .talk
                .exchange(greeting, |roll, greetings| roll.admit(&greetings, &root, keeps_going))?,
        };
        let Some((name, seed)) = answer["folder"].as_str().zip(answer["seed"].as_u64()) else {
            return Ok(None);
        };
        self.run = root.join(name);
        let path = rank_folder(&self.run, rank as usize);
        if let Some(work) = &mut self.work {
            if answer["sharing"].as_array().is_some_and(|ranks| ranks.contains(&rank.into())) {
                work.rig.share_drives();
            }
            work.folder = LogFolder::open(&path)
                .map_err(|cause| self.talk.failure = Some(log_dir::unwritable_logs(&path, &cause)))
                .ok();
        }
        self.work.take_if(|work| work.folder.is_none());
        if !self.is_quiet {
            self.announce();
        }
        Ok(Some(seed))
    }

    fn greeting(&self, identity: &str) -> Json {
        let targets = self.work.iter().flat_map(|work| &work.plan.survey.targets);
        let drives: Vec<_> = targets
            .flat_map(|target| &target.drives)
            .map(|drive| (host::boot_id(), &drive.name))
            .collect();
        json!({
            "host": host::machine().host,
            "plan": identity,
            "drives": drives,
            "is_out": self.work.is_none(),
        })
    }

    fn announce(&self) {
        self.work.iter().flat_map(|work| preview::summary(&work.plan)).for_each(console::say);
        let how = self
            .talk
            .link
            .as_ref()
            .and_then(Link::name)
            .map_or("not synchronised, so there is no total".into(), |name| {
                format!("synchronised by {name}")
            });
        console::say(format_args!("ranks:   {}, each as above, {how}", self.talk.seat.size));
        console::say(format_args!("logs:    {}", self.run.display()));
    }

    /// Says whether the job goes on.
    fn take_step(&mut self, step: &Step, place: u32) -> Result<bool, Lost> {
        let (talk, effort, mut started) = (&mut self.talk, self.effort, None);
        let mut gate = |pass| match started.insert(talk.start(pass, effort, false)) {
            Ok(Some(time)) => Ok(*time),
            _ => Err(Halt::Stopped),
        };
        let measured = self
            .work
            .as_mut()
            .map(|work| work.rig.measure_with(&step.point, step.round, &mut gate));
        let log = match measured {
            Some(Ok(mut measurement)) => {
                let Seat { rank, size, .. } = self.talk.seat;
                let span_seconds = self.talk.link.as_ref().and_then(|_| span::of(&mut measurement));
                let run = self
                    .run
                    .file_name()
                    .filter(|_| self.talk.link.is_some() || self.talk.seat.job.is_some());
                let run =
                    run.map_or("unsynchronised".into(), |name| name.to_string_lossy().into_owned());
                measurement.membership =
                    Some(Membership { run, rank, ranks: size, point: place, span_seconds });
                self.talk.failure = measurement
                    .outcome
                    .as_ref()
                    .err()
                    .map(|cause| Failure::failed(cause, "run aiobench doctor there"));
                self.save(step, |plan| log_text(&measurement, plan))
            }
            Some(Err(Halt::Stuck(cause))) => {
                (self.talk.failure, self.is_stuck) =
                    (Some(Failure::failed(cause, "look for drive errors in dmesg there")), true);
                std::mem::forget(self.work.take());
                None
            }
            Some(Err(halt)) if !matches!(started, Some(Ok(None) | Err(_))) => {
                self.is_stuck = matches!(halt, Halt::Abandoned);
                return Err(Lost::Stopped);
            }
            Some(Err(_)) | None => None,
        };
        let is_out = self.work.is_none();
        if started.unwrap_or_else(|| self.talk.start(None, self.effort, is_out))?.is_none() {
            return Ok(false);
        }
        self.hand_in(step, log)
    }

    fn save(&mut self, step: &Step, log: impl FnOnce(&str) -> String) -> Option<String> {
        let work = self.work.as_ref()?;
        let log = log(&work.plan.identity().fingerprint());
        let saved = log_dir::save(work.folder.as_ref()?, &log_name(&step.point, step.round), &log);
        saved
            .map(|_| log)
            .map_err(|failure| (self.talk.failure, self.work) = (Some(failure), None))
            .ok()
    }

    /// Each log travels, since a network file system may show it to rank 0 only much later.
    fn hand_in(&mut self, step: &Step, log: Option<String>) -> Result<bool, Lost> {
        let (name, keeps_going, own) = (
            log_name(&step.point, step.round),
            self.talk.keeps_going,
            self.talk.seat.rank as usize,
        );
        let (run, harvest, is_out) = (&self.run, &self.harvest, self.work.is_none());
        let answer =
            self.talk.exchange(json!({"log": log, "is_out": is_out}), |roll, messages| {
                for (rank, log) in (own..)
                    .zip(&messages)
                    .filter_map(|(rank, message)| Some((rank, message["log"].as_str()?)))
                {
                    let folder = rank_folder(run, rank);
                    let file = folder.join(&name);
                    let copied = if file.exists() {
                        Ok(())
                    } else {
                        LogFolder::open(&folder).and_then(|logs| logs.save(&name, log)).map(drop)
                    };
                    if let Some(cause) = copied
                        .err()
                        .filter(|error| error.kind() != std::io::ErrorKind::AlreadyExists)
                    {
                        console::say(format_args!(
                            "warning: {file:?} is only on its own node: {cause}"
                        ));
                    }
                    harvest.lock().add(Some(&file), log);
                }
                roll.may_go_on(&messages, keeps_going).into()
            })?;
        self.progress.0 += 1;
        if !self.is_quiet {
            console::say(format_args!(
                "[{}/{}] {}",
                self.progress.0,
                self.progress.1.unwrap_or(0),
                name.trim_end_matches(".txt")
            ));
        }
        Ok(answer == true)
    }

    /// After the results are out. Every rank ends with rank 0's status.
    pub fn conclude(
        mut self,
        measured: Result<(), Lost>,
        outcomes: [Result<(), Failure>; 2],
    ) -> Status {
        let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        failures.iter().for_each(console::failure);
        let (work, talk) = (self.work.take(), &mut self.talk);
        let own = talk.roll.conclude(self.progress.1.is_some(), talk.keeps_going);
        let code = failures.iter().map(|failure| failure.status.code()).fold(own.code(), u8::max);
        let agreed = measured.and_then(|()| talk.exchange(json!({}), |_, _| code.into()));
        let status = match agreed {
            Ok(code) => {
                talk.link.take().into_iter().for_each(Link::leave);
                [Status::Done, Status::Refused, Status::GateFailed]
                    .into_iter()
                    .find(|status| code == status.code())
                    .unwrap_or(Status::Failed)
            }
            Err(lost) => talk.give_up(&lost, &self.watchdog, self.progress),
        };
        if self.is_stuck {
            watchdog::leave_despite_the_kernel(status);
        }
        self.watchdog.leave(status, work)
    }
}
