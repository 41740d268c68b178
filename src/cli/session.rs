//! Carries out a plan: the common part of every command that measures.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::failure::{Failure, Status};
use super::progress::Progress;
use super::signals::{self, Interrupt};
use super::{console, preview};
use crate::bench::{self, Halt, Rig, Setup};
use crate::host::{cpus, limits};
use crate::logs::folder::LogFolder;
use crate::logs::parse::rows_of_text;
use crate::logs::write::log_text;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::plan::{Plan, Request, Step};

/// Tries the folders, and refuses what cannot work.
pub fn plan(request: Request) -> Result<Plan, Failure> {
    signals::survive_file_size_limit();
    limits::lift_soft_limits();
    if let Some(asked) = &request.workload.cpus {
        cpus::confine_process(asked)?;
    }
    super::start_helper_threads()?;
    let survey = bench::survey(&request.dirs, &request.points, &request.workload)?;
    Ok(Plan::new(request, survey)?)
}

pub fn unwritable_logs(path: &Path, cause: &std::io::Error) -> Failure {
    let fix = match cause.kind() {
        std::io::ErrorKind::StorageFull => {
            "free some space, lower --size, or put --log-dir on another disk"
        }
        _ => "give --log-dir a folder that you may write to",
    };
    Failure::refused(format!("cannot write logs in {path:?}: {cause}"), fix)
}

/// Saves a log, with the failure that ends a session.
pub fn save(folder: &LogFolder, name: &str, text: &str) -> Result<PathBuf, Failure> {
    folder.save(name, text).map_err(|cause| {
        let cause = format!("cannot save the log {:?}: {cause}", folder.path().join(name));
        Failure::failed(cause, "make room there, or use another --log-dir")
    })
}

pub struct Session {
    rig: Rig,
    interrupt: Interrupt,
    is_quiet: bool,
}

/// What a session measured, and how it ended.
pub struct Results {
    pub rows: Vec<Row>,
    /// In GiB/s, for the points that did not fail.
    pub speeds: Vec<(Point, f64)>,
    pub ending: Ending,
}

pub struct Ending {
    done: usize,
    planned: usize,
    has_failed_point: bool,
    /// Why the rest of the plan was not measured.
    failure: Option<Failure>,
    signal: Option<u8>,
}

impl Session {
    /// Takes the disk space, which can still be refused.
    pub fn open(plan: &Plan, is_quiet: bool) -> Result<Self, Failure> {
        let interrupt = Interrupt::listen();
        let setup = Setup {
            survey: plan.survey.clone(),
            workload: plan.request.workload.clone(),
            geometry: plan.geometry,
            write_pass_cap: plan.cost.write_pass_cap,
            filling_cap: plan.cost.filling_cap,
            stop: Arc::clone(&interrupt.stop),
            continued: Arc::clone(&interrupt.continued),
        };
        Ok(Self { rig: Rig::open(setup, &plan.request.points)?, interrupt, is_quiet })
    }

    pub fn announce(&self, plan: &Plan, log_dir: Option<&Path>) {
        if !self.is_quiet {
            preview::summary(plan).iter().for_each(console::say);
            log_dir
                .iter()
                .for_each(|path| console::say(format_args!("logs:    {}", path.display())));
        }
    }

    /// `keep` gets each log as soon as it exists, and says where it put it.
    pub fn measure(
        mut self,
        steps: &[Step],
        mut keep: impl FnMut(&Step, &str) -> Result<Option<PathBuf>, Failure>,
    ) -> Results {
        let (mut rows, mut speeds) = (Vec::new(), Vec::new());
        let mut progress = Progress::new(steps.len(), self.is_quiet);
        let mut measure_all = || {
            for step in steps {
                let measurement = match self.rig.measure(&step.point, step.round) {
                    Ok(measurement) => measurement,
                    Err(Halt::Stopped) => break,
                    Err(halt) => {
                        return Err(Failure::failed(
                            halt,
                            "if the process does not end, look for drive errors in dmesg",
                        ));
                    }
                };
                progress.advance(&measurement);
                let text = log_text(&measurement);
                let kept = keep(step, &text);
                rows.extend(rows_of_text(kept.as_ref().ok().and_then(Option::as_deref), &text));
                speeds.extend(measurement.outcome.map(|timing| (step.point, timing.speed())));
                kept?;
            }
            Ok(())
        };
        let failure = measure_all().err();
        let (done, planned, signal) = (rows.len(), steps.len(), self.interrupt.signal());
        let ending =
            Ending { done, planned, has_failed_point: speeds.len() < done, failure, signal };
        Results { rows, speeds, ending }
    }
}

impl Ending {
    pub fn is_complete(&self) -> bool {
        self.done == self.planned
    }

    /// Says why the session ended early, if it did. Call it after printing the results.
    pub fn conclude(self) -> Status {
        self.failure.iter().for_each(console::failure);
        match self.signal.filter(|_| !self.is_complete()) {
            Some(signal) => {
                console::say(format_args!(
                    "interrupted after {} of {} points",
                    self.done, self.planned
                ));
                Status::Interrupted { signal }
            }
            None if self.has_failed_point || self.failure.is_some() => Status::Failed,
            None => Status::Done,
        }
    }
}
