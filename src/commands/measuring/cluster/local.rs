//! What a rank measures with on its own node: its plan, its runner and its log folder.

use std::path::Path;

use super::protocol::Log;
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::{log_dir, prepare};
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::logs::write::log_text;
use crate::measure::Runner;
use crate::model::measurement::Measurement;
use crate::plan::{Plan, Request};

pub struct LocalWork {
    pub plan: Plan,
    pub runner: Runner,
    folder: Option<LogFolder>,
}

impl LocalWork {
    pub fn open(request: Request, context: &dyn Context) -> Result<Self, Failure> {
        let plan = prepare::plan(request)?;
        let runner = Runner::open(prepare::setup(&plan, context), &plan.request.points)?;
        Ok(Self { plan, runner, folder: None })
    }

    /// Logs can be in the way only with `--sync none`, whose folder is named after the job.
    pub fn open_folder(&mut self, path: &Path, replaces_logs: bool) -> Result<(), Failure> {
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

    pub fn save(&self, name: &str, measurement: &Measurement) -> Option<Log> {
        let Request { points, rounds, .. } = &self.plan.request;
        let planned = Some(points.len() * *rounds as usize);
        let text = log_text(measurement, &self.plan.identity().fingerprint(), planned);
        let unsaved = log_dir::save(self.folder.as_ref()?, name, &text, false).err();
        Some(Log { text: Some(text), unsaved: unsaved.as_ref().map(Into::into) })
    }
}
