//! The two sides of `ab`: a plan and a log folder for each, and what both cost together.

use std::path::Path;

use super::pairs::{BUDGET, renews_files};
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::flags::LogArgs;
use crate::commands::measuring::log_dir::{self, Claimed, DefaultLogs, LogDir};
use crate::commands::measuring::{prepare, preview};
use crate::logs::folder::DEFAULT_ROOT;
use crate::logs::runs::new_dated_folder;
use crate::model::duration;
use crate::model::placement::Numa;
use crate::model::prose::counted;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::output::Document;
use crate::plan::{Plan, Request, Step};

pub struct Sides {
    pub plans: [Plan; 2],
    /// As if both were measured at once, since both have their memory and files at once.
    both: Plan,
    length: RunLength,
}

impl Sides {
    pub fn plan(request: &Request) -> Result<Self, Failure> {
        let (mut request, length) = (request.clone(), request.options.length);
        request.options.skips_warmup = false;
        if length == RunLength::Auto {
            request.options.length = RunLength::Time(BUDGET / 2);
        }
        let side = |side: usize| {
            let mut own = request.clone();
            (own.dirs, own.max_write) =
                (vec![own.dirs.remove(side)], own.max_write.map(|it| Size(it.0 / 2)));
            if let Numa::Nodes(nodes) = &mut own.options.numa {
                *nodes = vec![nodes[side]];
            }
            prepare::plan(own)
        };
        Ok(Self { both: prepare::plan(request.clone())?, plans: [side(0)?, side(1)?], length })
    }

    /// The most timed passes of a side that writes. Half of `--max-write` is left for making the
    /// files anew, unless `--loops` needs it.
    pub fn cap(&self) -> Option<u64> {
        self.plans[0].cost.write_pass_cap.map(|passes| passes.div_ceil(2))
    }

    /// `None` where the speed decides it. Each pass may come with a lead-in and new files.
    fn most_written(&self) -> Option<Size> {
        let Plan { cost, request, .. } = &self.both;
        let renews = renews_files(&request.options);
        let batches = match self.length {
            _ if !renews => Some(0),
            RunLength::Loops(loops) => Some(u64::from(loops) * u64::from(request.rounds)),
            RunLength::Time(_) | RunLength::Auto => None,
        };
        let most = cost.most_written.zip(batches).map(|(most, batches)| {
            let files = cost.disk_per_dir.0.saturating_mul(2 * request.points.len() as u64);
            let lead_ins = if cost.write_steps > 0 { most.0 } else { 0 };
            Size(files.saturating_mul(batches).saturating_add(most.0).saturating_add(lead_ins))
        });
        most.into_iter().chain(request.max_write).min()
    }

    fn lines(&self) -> Vec<String> {
        let Plan { request, cost, .. } = &self.both;
        let each = match self.length {
            RunLength::Auto => "until its ratio is known, or for about 20 s".to_owned(),
            RunLength::Time(time) => {
                format!("for {} on each side", duration::rounded(time.as_secs_f64()))
            }
            RunLength::Loops(loops) => format!("for {loops} timed passes on each side"),
        };
        let steps = counted(request.points.len() * request.rounds as usize, "point");
        let mut lines = preview::storage(&self.both);
        lines.push(format!(
            "plan:    {steps} with a tensor of {}, each {each}",
            request.options.size
        ));
        lines.push(preview::needs(&self.both));
        lines.push(match self.most_written() {
            Some(most) => format!("writes:  up to {}", most.rounded()),
            None if cost.write_steps == 0 => {
                "writes:  the scratch files, which are filled again about twice a second \
                 (--max-write caps this)"
                    .into()
            }
            None => {
                "writes:  about as much as the drives take meanwhile (--max-write caps this)".into()
            }
        });
        lines
    }

    /// The results of `--dry-run`.
    pub fn preview(&self) -> Document {
        let mut plan = preview::json(&self.both);
        plan["most_written_bytes"] = self.most_written().map(|most| most.0).into();
        preview::of_lines(&self.lines(), &plan)
    }

    /// Makes a folder for each side, and announces the plan.
    pub fn open_logs(
        &self,
        args: &LogArgs,
        steps: &[Step],
        context: &dyn Context,
    ) -> Result<Vec<Claimed>, Failure> {
        let default = Path::new(DEFAULT_ROOT);
        let dated =
            || new_dated_folder(default).map_err(|it| log_dir::unwritable_logs(default, &it));
        let root = args.log_dir.clone().map_or_else(dated, Ok)?;
        let mut log_dirs = Vec::new();
        for (plan, name) in self.plans.iter().zip(["a", "b"]) {
            let args = LogArgs { log_dir: Some(root.join(name)), ..args.clone() };
            let log_dir = LogDir::new(&args, false, DefaultLogs::Nowhere, plan)?;
            log_dir.check(steps, None)?;
            log_dirs.push((log_dir, plan));
        }
        let opened = log_dirs.into_iter().map(|(log_dir, plan)| log_dir.open(plan, steps, context));
        let folders = opened.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let logs = format!("logs:    {}", root.display());
        self.lines().iter().chain([&logs]).for_each(|line| context.progress(line));
        Ok(folders)
    }
}
