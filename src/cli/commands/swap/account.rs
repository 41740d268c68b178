//! What `swap` prints.

use comfy_table::{CellAlignment, Table, TableStyle};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::training::Training;
use crate::bench::replay::StepTime;
use crate::deepspeed::aio_block;
use crate::deepspeed::needs::Needs;
use crate::deepspeed::swapper::Offload;
use crate::model::op::Direction;
use crate::model::prose::counted;
use crate::model::size::{GIB, Size};
use crate::model::stats::Moments;
use crate::model::text::printable;
use crate::model::traffic::{Phase, Traffic};
use crate::model::warning::Warning;
use crate::render::document::{self, of_findings, of_warnings};

const DAY: f64 = 86_400.0;

pub struct Account<'a> {
    pub job: &'a Training,
    /// Of one rank, in full.
    pub traffic: &'a Traffic,
    pub needs: Needs,
    /// What a step really moved, if that was only a sample.
    pub sampled: Option<Size>,
    /// Empty where nothing was replayed.
    pub times: Vec<StepTime>,
    pub warnings: Vec<Warning>,
}

impl Account<'_> {
    pub fn text(&self) -> String {
        let Training { ranks, world_size, point, .. } = self.job;
        let groups = counted(self.job.swapper().sub_groups().len(), "sub-group");
        let folders = self.job.request.dirs.iter().map(|dir| {
            printable(&dir.canonicalize().as_ref().unwrap_or(dir).to_string_lossy()).into_owned()
        });
        let settings = aio_block::AXIS_NAMES.map(|axis| format!("{axis}={}", point.setting(axis)));
        let mut lines = vec![
            format!(
                "model:    {} parameters in {}",
                self.job.weights.parameters(),
                counted(self.job.weights.tensors.len(), "tensor")
            ),
            format!(
                "job:      {ranks} of {world_size} ranks on this node, each with {groups}; {}",
                self.title()
            ),
            format!("aio:      {}", settings.join(" ")),
            format!("folder:   {}", folders.format(", ")),
            String::new(),
        ];
        lines.extend(self.table());
        lines.extend(self.outcome());
        lines.push(String::new());
        lines.extend(self.verdict());
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    pub fn json(&self) -> String {
        let (job, needs, seconds) = (self.job, &self.needs, self.seconds());
        let compute_seconds = self.traffic.compute_seconds();
        let phase = |phase: &Phase| {
            json!({
                "name": phase.name,
                "op": phase.direction.word(),
                "bytes": self.for_the_node(phase.bytes),
                "io_seconds": self.io_seconds(phase),
            })
        };
        document::text(json!({
            "rows": [],
            "step": {
                "read_bytes": self.bytes(Direction::Read),
                "write_bytes": self.bytes(Direction::Write),
                "seconds": seconds,
                "margin": self.steps().margin_percent(),
                "compute_seconds": compute_seconds,
                "io_seconds": seconds.map(|whole| (whole - compute_seconds).max(0.0)),
                "tb_written_per_day": self.terabytes_per_day(),
                "estimate": self.sampled.is_some(),
                "sampled_bytes": self.sampled.map(|size| size.0),
                "steps": self.times.len(),
                "phases": self.traffic.phases().iter().map(phase).collect::<Json>(),
            },
            "job": {
                "parameters": job.weights.parameters(),
                "tensors": job.weights.tensors.len(),
                "ranks": job.ranks,
                "world_size": job.world_size,
                "sub_groups": job.swapper().sub_groups().len(),
                "workload": self.title(),
                "aio": aio_block::of(&job.point),
            },
            "needs": {
                "will_run": needs.problems.is_empty(),
                "disk_bytes": needs.disk.0,
                "locked_memory_bytes": needs.locked_memory.0,
                "buffer_count": needs.buffer_count,
                "buffer_size": needs.buffer_size,
                "sub_group_size": needs.sub_group_size,
                "problems": of_findings(&needs.problems),
            },
            "warnings": of_warnings(&self.warnings),
        }))
    }

    fn title(&self) -> String {
        let what = match self.job.workload {
            Offload::Optimizer => "optimizer offload",
            Offload::Parameters { and_optimizer: true } => "parameter and optimizer offload",
            Offload::Parameters { and_optimizer: false } => "parameter offload",
            Offload::Inference => "inference",
            Offload::Checkpoint => "checkpoint",
        };
        let is_pipelined = self.job.config.pipeline_read || self.job.config.pipeline_write;
        format!(
            "{what}{}",
            if is_pipelined && self.job.workload.swaps_optimizer() { ", pipelined" } else { "" }
        )
    }

    fn for_the_node(&self, bytes: u64) -> u64 {
        bytes.saturating_mul(self.job.ranks.into())
    }

    fn bytes(&self, direction: Direction) -> u64 {
        self.for_the_node(self.traffic.bytes(direction))
    }

    fn steps(&self) -> Moments {
        self.times.iter().map(|time| time.seconds).collect()
    }

    fn seconds(&self) -> Option<f64> {
        match self.traffic.moved_bytes() {
            0 => Some(self.traffic.compute_seconds()),
            _ => (!self.times.is_empty()).then(|| self.steps().mean()),
        }
    }

    fn io_seconds(&self, phase: &Phase) -> Option<f64> {
        let each: Moments =
            self.times.iter().filter_map(|time| time.phases.get(phase.name).copied()).collect();
        (each.count() > 0).then(|| each.mean())
    }

    /// In the decimal unit of a drive's rated endurance.
    fn terabytes_per_day(&self) -> Option<f64> {
        let seconds = self
            .seconds()
            .filter(|seconds| *seconds > 0.0 && self.job.workload != Offload::Checkpoint)?;
        Some(self.bytes(Direction::Write) as f64 / 1e12 * DAY / seconds)
    }

    fn table(&self) -> Vec<String> {
        let phases = self.traffic.phases();
        if phases.is_empty() {
            return vec!["Nothing is swapped: DeepSpeed keeps all of this in memory.".into()];
        }
        let mut table = Table::new();
        let columns = if self.times.is_empty() { 2 } else { 4 };
        table
            .force_no_tty()
            .load_style(TableStyle::new())
            .add_row(&["phase", "bytes", "I/O s", "GiB/s"][..columns]);
        for phase in &phases {
            let (bytes, seconds) =
                (self.for_the_node(phase.bytes), self.io_seconds(phase).unwrap_or(f64::NAN));
            let cells = [
                phase.name.into(),
                Size(bytes).rounded(),
                self.spelled(seconds),
                format!("{:.2}", bytes as f64 / GIB as f64 / seconds),
            ];
            table.add_row(&cells[..columns]);
        }
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2)).set_cell_alignment(if index == 0 {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        table.lines().chain([String::new()]).collect()
    }

    fn outcome(&self) -> Vec<String> {
        let [read, written] = Direction::BOTH.map(|way| Size(self.bytes(way)).rounded());
        let mut lines = vec![format!("per step: {read} read and {written} written on this node")];
        let Some(seconds) = self.seconds().filter(|_| !self.times.is_empty()) else { return lines };
        let margin = self
            .steps()
            .margin_percent()
            .map(|margin| format!(" ±{margin:.1}%"))
            .unwrap_or_default();
        let compute = Some(self.traffic.compute_seconds()).filter(|seconds| *seconds > 0.0);
        let compute = compute
            .map_or("all of it I/O".into(), |seconds| format!("{seconds:.2} s of it computing"));
        let codes: String =
            self.warnings.iter().map(|warning| format!(" [{}]", warning.code)).collect();
        let about = if self.sampled.is_some() { "about " } else { "" };
        let seconds = self.spelled(seconds);
        lines.push(format!("time:     {about}{seconds} s{margin} per step, {compute}{codes}"));
        lines.extend(self.caveats().map(|caveat| format!("          {caveat}")));
        let wear = self.terabytes_per_day().filter(|terabytes| *terabytes > 0.0);
        lines.extend(wear.map(|terabytes| {
            format!(
                "wear:     {terabytes:.1} TB written per day, if step follows step with no time \
                 on the GPUs"
            )
        }));
        lines
    }

    /// An estimate is good for two digits at best.
    fn spelled(&self, seconds: f64) -> String {
        match self.sampled {
            Some(_) => two_digits(seconds),
            None => format!("{seconds:.3}"),
        }
    }

    fn caveats(&self) -> impl Iterator<Item = String> {
        let sample = self.sampled.map(|size| {
            format!(
                "an estimate, from a sample of {} per step; a drive's cache can flatter it",
                size.rounded()
            )
        });
        let margin = (self.times.len() > 1).then(|| {
            format!(
                "the margin is that of these {} steps; another run may differ by more",
                self.times.len()
            )
        });
        let ranks = (self.job.ranks > 1)
            .then(|| "the phases are means over the ranks; a step waits for the slowest".into());
        [sample, margin, ranks].into_iter().flatten()
    }

    fn verdict(&self) -> Vec<String> {
        let (needs, workload) = (&self.needs, self.job.workload);
        let mut lines = vec![format!(
            "needs:    {} of disk space and {} of locked memory on this node",
            needs.disk.rounded(),
            needs.locked_memory.rounded()
        )];
        if workload != Offload::Checkpoint {
            let group = needs
                .sub_group_size
                .map_or("no sub_group_size is small enough by itself".into(), |size| {
                    format!("sub_group_size {size}")
                });
            lines.push(format!(
                "fits:     {group}, offload_optimizer.buffer_count {}, offload_param.buffer_size \
                 {}",
                needs.buffer_count, needs.buffer_size
            ));
        }
        let size = self.job.config.parameter_buffer_size;
        if workload == Offload::Optimizer && needs.buffer_size > size {
            lines.push(format!(
                "          with offload_param on NVMe, DeepSpeed would abort at a buffer_size of \
                 {size}"
            ));
        }
        lines.push(format!(
            "verdict:  it will {}run on this node",
            if needs.problems.is_empty() { "" } else { "not " }
        ));
        for problem in &needs.problems {
            lines.extend([
                format!("problem:  {} [{}]", problem.message, problem.code),
                format!("    fix:  {}", problem.fix),
            ]);
        }
        lines
    }
}

fn two_digits(figure: f64) -> String {
    let rounded: f64 = format!("{figure:.1e}").parse().unwrap_or(figure);
    let decimals = (1.0 - rounded.log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{rounded:.decimals$}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_estimate_has_two_digits() {
        let spelled = [138.267, 94.189, 9.97, 2.04, 0.0456].map(super::two_digits);
        assert_eq!(spelled, ["140", "94", "10", "2.0", "0.046"]);
    }
}
