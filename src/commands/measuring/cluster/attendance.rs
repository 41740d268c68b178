//! One rank's way through a job. A failure is a message like any other, so that a rank that has
//! failed still attends each exchange, and rank 0 can name it.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::ArgMatches;
use serde_json::{Value as Json, json};

use super::flags::Seat;
use super::roll_call::{rank_folder, trouble};
use super::span;
use super::talk::{Report, Talk};
use crate::cli::console;
use crate::cluster::{Link, Lost};
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::results::SharedResults;
use crate::commands::measuring::retries::Retries;
use crate::commands::measuring::watchdog::{self, Watchdog};
use crate::commands::measuring::{log_dir, preview, ready};
use crate::host;
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::logs::write::log_text;
use crate::measure::{RunError, Runner};
use crate::model::measurement::{Measurement, Membership};
use crate::model::row::Row;
use crate::model::run_options::RunLength;
use crate::model::warning::CUT_SHORT;
use crate::plan::{Plan, Request, Step};

pub struct Attendance {
    talk: Talk,
    watchdog: Watchdog,
    /// As it was asked for.
    length: RunLength,
    /// The flags outside the plan that all ranks must agree on.
    terms: String,
    is_quiet: bool,
    /// Whether `--force` is given.
    replaces_logs: bool,
    retries: Retries,
    run: PathBuf,
    /// `None` once this rank is out.
    work: Option<Work>,
    results: SharedResults,
    /// The steps that are done, and all.
    progress: (usize, Option<usize>),
    is_stuck: bool,
}

struct Work {
    plan: Plan,
    runner: Runner,
    folder: Option<LogFolder>,
}

struct Log {
    text: String,
    /// Why this rank could not save it.
    unsaved: Option<Failure>,
}

impl Work {
    /// Logs can be in the way only with `--sync none`, whose folder is named after the job.
    fn open_folder(&mut self, path: &Path, replaces_logs: bool) -> Result<(), Failure> {
        let unwritable = |cause| log_dir::unwritable_logs(path, &cause);
        let folder = LogFolder::open(path).map_err(unwritable)?;
        log_dir::refuse_if_shared(&folder)?;
        let steps = self.plan.request.steps(&mut fastrand::Rng::new());
        let mut names = steps.iter().map(|step| log_name(&step.point, step.round));
        if replaces_logs {
            folder.set_aside(names).map_err(unwritable)?;
        } else if let Some(name) = names.find(|name| path.join(name).symlink_metadata().is_ok()) {
            return Err(Failure::refused(
                format!("{:?} already exists", path.join(name)),
                "use another --run-id, or --force to replace that job's logs",
            ));
        }
        self.folder = Some(folder);
        Ok(())
    }
}

impl Attendance {
    pub fn new(
        seat: Seat,
        watchdog: Watchdog,
        matches: &ArgMatches,
        length: RunLength,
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
        let (run, work, results, progress, is_stuck) = Default::default();
        let (replaces_logs, retries) = (matches.get_flag("force"), Retries::few());
        Ok(Self {
            talk,
            watchdog,
            length,
            terms,
            is_quiet,
            replaces_logs,
            retries,
            run,
            work,
            results,
            progress,
            is_stuck,
        })
    }

    pub fn on_hang(&self, print: impl FnOnce(Vec<Row>) + Send + 'static) {
        let results = self.results.clone();
        self.watchdog.on_hang(move || print(results.take().rows));
    }

    pub fn take_rows(&self) -> Vec<Row> {
        self.watchdog.stand_down();
        self.results.take().rows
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
                runner: Runner::open(ready::setup(&plan, &self.watchdog), &plan.request.points)?,
                plan,
                folder: None,
            })
        };
        let opened =
            refusal.map_or(Ok(()), Err).and_then(|()| ready::survey(request)).and_then(open);
        self.work = opened.map_err(|failure| self.talk.failure = Some(failure)).ok();
        let (root, rank, keeps_going) =
            (self.talk.seat.root.clone(), self.talk.seat.rank, self.talk.keeps_going);
        // With no exchange, only the job's id can bring the ranks' logs together.
        let job = self.talk.seat.job.as_ref().filter(|_| self.talk.link.is_none());
        let named = job.map(|job| root.join(format!("job-{job}")));
        let answer = if named.is_some_and(|run| self.enter(run)) {
            json!({"seed": 0})
        } else {
            self.talk.exchange(self.greeting(&identity), |roll, greetings| {
                roll.admit(&greetings, &root, keeps_going)
            })?
        };
        let Some(seed) = answer["seed"].as_u64() else { return Ok(None) };
        if let Some(name) = answer["folder"].as_str() {
            self.enter(root.join(name));
        }
        if answer["sharing"].as_array().is_some_and(|ranks| ranks.contains(&rank.into())) {
            self.work.iter_mut().for_each(|work| work.runner.share_drives());
        }
        if !self.is_quiet {
            self.announce();
        }
        Ok(Some(seed))
    }

    /// Opens this rank's folder in `run`, and says whether it is still in the job.
    fn enter(&mut self, run: PathBuf) -> bool {
        let path = rank_folder(&run, self.talk.seat.rank as usize);
        self.run = run;
        if let Some(work) = &mut self.work
            && let Err(failure) = work.open_folder(&path, self.replaces_logs)
        {
            (self.talk.failure, self.work) = (Some(failure), None);
        }
        self.work.is_some()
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
        let (name, mut last) = (log_name(&step.point, step.round), None);
        let measured = self.measure_undisturbed(step, place, &mut last);
        let log = last.and_then(|measurement| self.save(&name, &measurement));
        let is_whole = matches!(measured, Ok(true));
        let goes_on = if is_whole { self.hand_in(&name, log.as_ref()) } else { measured };
        if let Some(Log { text, unsaved: Some(failure) }) = log {
            let was_handed_in = is_whole && goes_on.is_ok();
            if !was_handed_in {
                console::failure(&failure);
            }
            // Unless rank 0 has the figure, nobody else can print it.
            match (self.talk.seat.rank, was_handed_in) {
                (0, true) => {}
                (0, false) => self.results.lock().add(None, &text),
                (_, true) if self.talk.link.is_some() => {}
                _ => console::print(&text).err().iter().for_each(console::failure),
            }
        }
        goes_on
    }

    /// Leaves the last try that ended in `last`, and says whether all ranks got through the point.
    /// They repeat it together, since a total needs all of them at once.
    fn measure_undisturbed(
        &mut self,
        step: &Step,
        place: u32,
        last: &mut Option<Measurement>,
    ) -> Result<bool, Lost> {
        for tries in 1.. {
            let began = Instant::now();
            if !self.try_once(step, place, last)? {
                return Ok(false);
            }
            let verdict = self.talk.finish(&self.report(last.as_ref(), tries))?;
            if let Some((measurement, span)) = last.as_mut().zip(verdict.span) {
                let seconds = span::of(measurement, span);
                measurement.membership.iter_mut().for_each(|it| it.span_seconds = seconds);
            }
            let Some(reason) = verdict.again else { break };
            if !self.is_quiet {
                let name = log_name(&step.point, step.round);
                let name = name.trim_end_matches(".txt");
                console::say(format_args!("note: measuring {name} again, for {reason}"));
            }
            self.retries.wait(tries, began, &self.watchdog.stop);
        }
        Ok(true)
    }

    /// Says whether rank 0 let the point start. A rank whose point has failed sits it out.
    fn try_once(
        &mut self,
        step: &Step,
        place: u32,
        last: &mut Option<Measurement>,
    ) -> Result<bool, Lost> {
        let (talk, length, mut started) = (&mut self.talk, self.length, None);
        let mut gate = |pass| match started.insert(talk.start(pass, length, false)) {
            Ok(Some(time)) => Ok(*time),
            _ => Err(RunError::Stopped),
        };
        let has_failed = last.as_ref().is_some_and(|last| last.outcome.is_err());
        let measured = (self.work.as_mut().filter(|_| !has_failed))
            .map(|work| work.runner.measure_with(&step.point, step.round, &mut gate));
        match measured {
            Some(Ok(measurement)) => {
                self.talk.failure = (measurement.outcome.as_ref().err())
                    .map(|cause| Failure::failed(cause, "run aiobench doctor there"));
                *last =
                    Some(Measurement { membership: Some(self.membership(place)), ..measurement });
            }
            Some(Err(RunError::Stuck(cause))) => {
                (self.talk.failure, self.is_stuck) =
                    (Some(Failure::failed(cause, "look for drive errors in dmesg there")), true);
                std::mem::forget(self.work.take());
                *last = None;
            }
            Some(Err(halt)) if !matches!(started, Some(Ok(None) | Err(_))) => {
                self.is_stuck = matches!(halt, RunError::Abandoned);
                return Err(Lost::Stopped);
            }
            Some(Err(_)) | None => {}
        }
        let is_out = self.work.is_none();
        Ok(started.unwrap_or_else(|| self.talk.start(None, self.length, is_out))?.is_some())
    }

    fn membership(&self, point: u32) -> Membership {
        let Seat { rank, size, ref job, .. } = self.talk.seat;
        let run = self.run.file_name().filter(|_| self.talk.link.is_some() || job.is_some());
        let run = run.map_or("unsynchronised".into(), |name| name.to_string_lossy().into_owned());
        Membership { run, rank, ranks: size, point, span_seconds: None }
    }

    fn report(&self, measurement: Option<&Measurement>, tries: u32) -> Report {
        let warnings = measurement.map_or(&[][..], |measurement| &measurement.warnings);
        let is_capped = self.work.as_ref().is_some_and(|it| it.plan.request.max_write.is_some());
        Report {
            own_seconds: measurement.and_then(|it| Some(it.outcome.as_ref().ok()?.span_seconds)),
            disturbance: self.retries.reason(warnings, tries).map(|it| it.code.to_string()),
            is_final: warnings.iter().any(|warning| warning.code == CUT_SHORT)
                || measurement.is_some_and(|it| is_capped && it.point.op.writes()),
            is_out: self.work.is_none(),
        }
    }

    fn save(&self, name: &str, measurement: &Measurement) -> Option<Log> {
        let Work { plan, folder, .. } = self.work.as_ref()?;
        let text = log_text(measurement, &plan.identity().fingerprint());
        Some(Log { unsaved: log_dir::save(folder.as_ref()?, name, &text).err(), text })
    }

    /// Each log travels, since a network file system may show it to rank 0 only much later.
    fn hand_in(&mut self, name: &str, log: Option<&Log>) -> Result<bool, Lost> {
        let (run, results, keeps_going) = (&self.run, &self.results, self.talk.keeps_going);
        let message = json!({
            "log": log.map(|log| &log.text),
            "unsaved": trouble(log.and_then(|log| log.unsaved.as_ref())),
            "is_out": self.work.is_none(),
        });
        let answer = self.talk.exchange(message, |roll, messages| {
            for (place, message) in messages.iter().enumerate() {
                if let Some(log) = message["log"].as_str() {
                    let file = roll.file_log(run, place, name, message);
                    results.lock().add(file.as_deref(), log);
                }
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
        outcomes: [Result<(), Failure>; 3],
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
