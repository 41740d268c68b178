//! One rank's part in a job: it joins, and measures each point in step with the others.

use std::path::PathBuf;
use std::time::Instant;

use super::communicator::Communicator;
use super::coordinator::rank_folder;
use super::local::LocalWork;
use super::protocol::{Hello, Log, Measured};
use super::span;
use crate::cluster::{Link, LinkError};
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::preview;
use crate::commands::measuring::results::SharedResults;
use crate::commands::measuring::scheduler::Retries;
use crate::host;
use crate::logs::name::log_name;
use crate::measure::RunError;
use crate::measure::workload::Extent;
use crate::model::flaw::is_cut_short;
use crate::model::measurement::{Measurement, Membership};
use crate::model::run_options::RunLength;
use crate::plan::{Request, Step};

pub struct RankRun<'a> {
    pub communicator: Communicator,
    /// `None` once this rank is out.
    pub work: Option<LocalWork>,
    /// Only rank 0 collects any, or with `--sync none` each rank its own.
    pub results: SharedResults,
    pub steps_done: usize,
    /// `None` until the job has started.
    pub steps_planned: Option<usize>,
    /// Whether a thread hangs in the kernel.
    pub is_stuck: bool,
    context: &'a dyn Context,
    /// As the user gave it.
    length: RunLength,
    replaces_logs: bool,
    retries: Retries,
    /// Holds a log folder for each rank.
    job_folder: PathBuf,
}

impl<'a> RankRun<'a> {
    pub fn new(
        communicator: Communicator,
        length: RunLength,
        replaces_logs: bool,
        context: &'a dyn Context,
    ) -> Self {
        Self {
            communicator,
            work: None,
            results: SharedResults::default(),
            steps_done: 0,
            steps_planned: None,
            is_stuck: false,
            context,
            length,
            replaces_logs,
            retries: Retries::few(),
            job_folder: PathBuf::new(),
        }
    }

    /// `identity` is what all ranks must agree on. A rank whose `work` was refused joins as well.
    pub fn measure(
        &mut self,
        request: &Request,
        identity: String,
        work: Result<LocalWork, Failure>,
    ) -> Result<(), LinkError> {
        self.work = work.map_err(|failure| self.drop_out(failure)).ok();
        let Some(seed) = self.join(identity)? else { return Ok(()) };
        let steps = request.steps(&mut fastrand::Rng::with_seed(seed));
        self.steps_planned = Some(steps.len());
        for step in &steps {
            let index = request.points.iter().position(|point| *point == step.point).unwrap_or(0);
            if !self.take_step(step, index as u32)? {
                break;
            }
        }
        Ok(())
    }

    fn drop_out(&mut self, failure: Failure) {
        (self.communicator.failure, self.communicator.is_out) = (Some(failure), true);
        self.work = None;
    }

    /// Gives the seed of the steps' order, unless the job is not to start.
    fn join(&mut self, plan: String) -> Result<Option<u64>, LinkError> {
        let info = self.communicator.info.clone();
        // With no exchange, only the job's id can bring the ranks' logs together.
        let job = info.job.filter(|_| info.transport.is_none());
        if job.is_some_and(|job| self.open_folder(info.log_root.join(format!("job-{job}")))) {
            self.announce();
            return Ok(Some(0));
        }
        let targets = self.work.iter().flat_map(|work| &work.plan.storage.targets);
        let drives = targets.flat_map(|target| &target.drives);
        let drives = drives.map(|drive| (host::boot_id(), drive.name.clone())).collect();
        let hello = Hello { host: host::machine().host, plan, drives };
        let admission = (self.communicator)
            .exchange(hello, |coordinator, hellos, _| coordinator.admit(hellos, &info.log_root))?;
        let Some(admission) = admission else { return Ok(None) };
        self.open_folder(info.log_root.join(admission.folder));
        if admission.sharing.contains(&info.rank) {
            self.work.iter_mut().for_each(|work| work.runner.share_drives());
        }
        self.announce();
        Ok(Some(admission.seed))
    }

    /// Opens this rank's log folder, and says whether the rank is still in the job.
    fn open_folder(&mut self, job_folder: PathBuf) -> bool {
        let path = rank_folder(&job_folder, self.communicator.info.rank as usize);
        self.job_folder = job_folder;
        if let Some(work) = &mut self.work
            && let Err(failure) = work.open_folder(&path, self.replaces_logs)
        {
            self.drop_out(failure);
        }
        self.work.is_some()
    }

    fn announce(&self) {
        let summary = self.work.iter().flat_map(|work| preview::summary(&work.plan, None));
        summary.for_each(|line| self.context.progress(line));
        let how = match self.communicator.link.as_ref().and_then(Link::transport) {
            Some(transport) => format!("synchronised by {}", transport.name()),
            None => "the ranks are not synchronised, so their speeds cannot be added up".into(),
        };
        let size = self.communicator.info.size;
        self.context.progress(format_args!("ranks:   {size}, each as above, {how}"));
        self.context.progress(format_args!("logs:    {}", self.job_folder.display()));
    }

    /// Says whether the job goes on.
    fn take_step(&mut self, step: &Step, index: u32) -> Result<bool, LinkError> {
        let (name, mut last) = (log_name(&step.point, step.round), None);
        let measured = self.measure_undisturbed(step, index, &mut last);
        let log = last.and_then(|it| self.work.as_ref()?.save(&name, &it)).unwrap_or_default();
        let is_whole = matches!(measured, Ok(true));
        let goes_on = if is_whole { self.send_log(&name, log.clone()) } else { measured };
        if let Log { text: Some(text), unsaved: Some(failure) } = log {
            let was_sent = is_whole && goes_on.is_ok();
            if !was_sent {
                self.context.error(&Failure::failed(failure.cause, failure.fix));
            }
            // Unless rank 0 has the figure, nobody else can print it.
            match (self.communicator.info.rank, was_sent) {
                (0, true) => {}
                (0, false) => self.results.lock().add(None, &text),
                (_, true) if self.communicator.link.is_some() => {}
                _ => self.context.print(&text).unwrap_or_else(|it| self.context.error(&it)),
            }
        }
        goes_on
    }

    /// Leaves the last try that ended in `last`, and says whether all ranks got through the point.
    /// They repeat it together, since a total needs all of them at once.
    fn measure_undisturbed(
        &mut self,
        step: &Step,
        index: u32,
        last: &mut Option<Measurement>,
    ) -> Result<bool, LinkError> {
        for tries in 1.. {
            let began = Instant::now();
            if !self.try_once(step, index, last)? {
                return Ok(false);
            }
            // Nothing slow may come before this exchange, since it stops the job's clock.
            let report = self.report(last.as_ref(), tries);
            let verdict = (self.communicator)
                .exchange(report, |coordinator, all, elapsed| coordinator.judge(all, elapsed))?;
            if let Some((measurement, span)) = last.as_mut().zip(verdict.span) {
                let seconds = span::logged_seconds(measurement, span);
                measurement.membership.iter_mut().for_each(|it| it.span_seconds = seconds);
            }
            let Some(reason) = verdict.repeat_for else { break };
            let name = log_name(&step.point, step.round);
            let name = name.trim_end_matches(".txt");
            self.context.progress(format_args!("note: measuring {name} again, for {reason}"));
            self.retries.wait(tries, began, &self.context.signals().stop);
        }
        Ok(true)
    }

    /// Says whether rank 0 let the point start. A rank whose point has failed only waits.
    fn try_once(
        &mut self,
        step: &Step,
        index: u32,
        last: &mut Option<Measurement>,
    ) -> Result<bool, LinkError> {
        let (communicator, length, mut started) = (&mut self.communicator, self.length, None);
        let mut barrier = |pass| match started.insert(communicator.start_point(pass, length)) {
            Ok(Some(go)) => Ok(go.time),
            _ => Err(RunError::Stopped),
        };
        let has_failed = last.as_ref().is_some_and(|last| last.outcome.is_err());
        let measured = (self.work.as_mut().filter(|_| !has_failed)).map(
            |LocalWork { plan, runner, .. }| {
                let whole = Extent::whole(&plan.request.options);
                runner.measure_with(&step.point, step.round, whole, &mut barrier)
            },
        );
        match measured {
            Some(Ok(measurement)) => {
                self.communicator.failure = (measurement.outcome.as_ref().err())
                    .map(|cause| Failure::failed(cause, "run aiobench doctor there"));
                *last =
                    Some(Measurement { membership: Some(self.membership(index)), ..measurement });
            }
            Some(Err(RunError::Stuck(cause))) => {
                // Dropping the runner would wait for the stuck thread.
                std::mem::forget(self.work.take());
                self.drop_out(Failure::failed(cause, "look for drive errors in dmesg there"));
                (self.is_stuck, *last) = (true, None);
            }
            Some(Err(error)) if !matches!(started, Some(Ok(None) | Err(_))) => {
                self.is_stuck = matches!(error, RunError::Abandoned);
                return Err(LinkError::Stopped);
            }
            Some(Err(_)) | None => {}
        }
        Ok(started.unwrap_or_else(|| self.communicator.start_point(None, length))?.is_some())
    }

    fn membership(&self, point: u32) -> Membership {
        let info = &self.communicator.info;
        let is_shared = info.transport.is_some() || info.job.is_some();
        let run = self.job_folder.file_name().filter(|_| is_shared);
        let run = run.map_or("unsynchronised".into(), |name| name.to_string_lossy().into_owned());
        Membership { run, rank: info.rank, ranks: info.size, point, span_seconds: None }
    }

    fn report(&self, measurement: Option<&Measurement>, tries: u32) -> Measured {
        let warnings = measurement.map_or(&[][..], |measurement| &measurement.warnings);
        let is_capped = self.work.as_ref().is_some_and(|it| it.plan.request.max_write.is_some());
        Measured {
            seconds: measurement.and_then(|it| Some(it.outcome.as_ref().ok()?.span_seconds)),
            disturbance: self.retries.reason(warnings, tries).map(|it| it.code.to_string()),
            can_repeat: !is_cut_short(warnings)
                && !measurement.is_some_and(|it| is_capped && it.point.op.writes()),
        }
    }

    /// Says whether the job goes on.
    fn send_log(&mut self, name: &str, log: Log) -> Result<bool, LinkError> {
        let goes_on = self.communicator.exchange(log, |coordinator, messages, _| {
            for (index, log) in messages.iter().map(|message| &message.body).enumerate() {
                let file = coordinator.store_log(&self.job_folder, index, name, log, self.context);
                log.text.iter().for_each(|text| self.results.lock().add(file.as_deref(), text));
            }
            coordinator.may_go_on(messages)
        })?;
        self.steps_done += 1;
        let (done, all) = (self.steps_done, self.steps_planned.unwrap_or(0));
        self.context.progress(format_args!("[{done}/{all}] {}", name.trim_end_matches(".txt")));
        Ok(goes_on)
    }
}
