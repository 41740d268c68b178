//! What `swap` prints.

use comfy_table::{CellAlignment, Table, TableStyle};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::commands::swap::forecast::Forecast;
use crate::commands::swap::swapper::{Offload, Swapper};
use crate::commands::swap::traffic::Phase;
use crate::deepspeed::aio_block;
use crate::model::flaw::Flaw;
use crate::model::op::Direction;
use crate::model::prose::counted;
use crate::model::size::{GIB, Size};
use crate::model::text::printable;
use crate::output::json_text::{self, of_findings, of_warnings};
use crate::output::view::plus_or_minus;

pub fn text(forecast: &Forecast) -> String {
    let Forecast { swapper, ranks, .. } = forecast;
    let Swapper { world_size, tensors, config, .. } = swapper;
    let groups = counted(swapper.sub_groups().len(), "sub-group");
    let folders = forecast.folders.iter().map(|dir| printable(&dir.to_string_lossy()).into_owned());
    let settings = aio_block::TUNED_AXES.map(|axis| format!("{axis}={}", axis.of(&config.aio)));
    let mut lines = vec![
        format!(
            "model:    {} parameters in {}",
            swapper.parameters(),
            counted(tensors.len(), "tensor")
        ),
        format!(
            "job:      {ranks} of {world_size} ranks on this node, each with {groups}; {}",
            title(swapper)
        ),
        format!("aio:      {}", settings.join(" ")),
        format!("folder:   {}", folders.format(", ")),
        String::new(),
    ];
    if let Some((_, warning)) = forecast.voiding_flaw() {
        let cause = printable(&warning.message);
        lines.splice(..0, [format!("There is no step time: {cause}"), String::new()]);
    }
    lines.extend(table(forecast));
    lines.extend(outcome(forecast));
    lines.push(String::new());
    lines.extend(verdict(forecast));
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

pub fn json(forecast: &Forecast) -> String {
    let (Forecast { swapper, needs, .. }, seconds) = (forecast, forecast.seconds());
    let compute_seconds = forecast.traffic.compute_seconds();
    let phase = |phase: &Phase| {
        json!({
            "name": phase.name,
            "op": phase.direction.word(),
            "bytes": forecast.for_the_node(phase.bytes),
            "io_seconds": forecast.io_seconds(phase),
        })
    };
    json_text::text(json!({
        "rows": [],
        "step": {
            "read_bytes": forecast.bytes(Direction::Read),
            "write_bytes": forecast.bytes(Direction::Write),
            "seconds": seconds,
            "margin": forecast.steps().margin_percent(),
            "compute_seconds": compute_seconds,
            "io_seconds": seconds.map(|whole| (whole - compute_seconds).max(0.0)),
            "tb_written_per_day": forecast.terabytes_per_day(),
            "estimate": forecast.sampled.is_some(),
            "sampled_bytes": forecast.sampled.map(|size| size.0),
            "steps": forecast.times.len(),
            "phases": forecast.traffic.phases().iter().map(phase).collect::<Json>(),
        },
        "job": {
            "parameters": swapper.parameters(),
            "tensors": swapper.tensors.len(),
            "ranks": forecast.ranks,
            "world_size": swapper.world_size,
            "sub_groups": swapper.sub_groups().len(),
            "workload": title(swapper),
            "aio": aio_block::of(&swapper.config.aio),
        },
        "needs": {
            "will_run": needs.problems.is_empty(),
            "disk_judged": forecast.is_disk_judged,
            "disk_bytes": needs.disk.0,
            "locked_memory_bytes": needs.locked_memory.0,
            "buffer_count": needs.buffer_count,
            "buffer_size": needs.buffer_size,
            "sub_group_size": needs.sub_group_size,
            "problems": of_findings(&needs.problems),
        },
        "warnings": of_warnings(&forecast.warnings),
    }))
}

fn title(Swapper { workload, config, .. }: &Swapper) -> String {
    let what = match workload {
        Offload::Optimizer => "optimizer offload",
        Offload::Parameters { and_optimizer: true } => "parameter and optimizer offload",
        Offload::Parameters { and_optimizer: false } => "parameter offload",
        Offload::Inference => "inference",
        Offload::Checkpoint => "checkpoint",
    };
    let is_pipelined = workload.swaps_optimizer() && config.is_pipelined();
    format!("{what}{}", if is_pipelined { ", pipelined" } else { "" })
}

fn table(forecast: &Forecast) -> Vec<String> {
    let phases = forecast.traffic.phases();
    if phases.is_empty() {
        return vec!["Nothing is swapped: DeepSpeed keeps all of this in memory.".into()];
    }
    let mut table = Table::new();
    let columns = if forecast.sound_times().is_empty() { 2 } else { 4 };
    table
        .force_no_tty()
        .load_style(TableStyle::new())
        .add_row(&["phase", "bytes", "I/O s", "GiB/s"][..columns]);
    for phase in &phases {
        let (bytes, seconds) =
            (forecast.for_the_node(phase.bytes), forecast.io_seconds(phase).unwrap_or(f64::NAN));
        let cells = [
            phase.name.into(),
            Size(bytes).rounded(),
            spelled(forecast, seconds),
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

fn outcome(forecast: &Forecast) -> Vec<String> {
    let [read, written] = Direction::BOTH.map(|way| Size(forecast.bytes(way)).rounded());
    let mut lines = vec![format!("per step: {read} read and {written} written on this node")];
    let Some(seconds) = forecast.seconds().filter(|_| !forecast.times.is_empty()) else {
        return lines;
    };
    let margin = plus_or_minus(forecast.steps().margin_percent());
    let compute = Some(forecast.traffic.compute_seconds()).filter(|seconds| *seconds > 0.0);
    let compute =
        compute.map_or("all of it I/O".into(), |seconds| format!("{seconds:.2} s of it computing"));
    let codes: String =
        forecast.warnings.iter().map(|warning| format!(" [{}]", warning.code)).collect();
    let is_cached = Flaw::among(&forecast.warnings, false).is_some();
    let through = if is_cached { " through a cache that cannot be watched" } else { "" };
    let about = if forecast.sampled.is_some() { "about " } else { "" };
    let seconds = spelled(forecast, seconds);
    lines.push(format!("time:     {about}{seconds} s{margin} per step{through}, {compute}{codes}"));
    lines.extend(caveats(forecast).map(|caveat| format!("          {caveat}")));
    let wear = forecast.terabytes_per_day().filter(|terabytes| *terabytes > 0.0);
    lines.extend(wear.map(|terabytes| {
        format!(
            "wear:     {terabytes:.1} TB written per day, if step follows step with no time \
                 on the GPUs"
        )
    }));
    lines
}

/// An estimate is good for two digits at best.
fn spelled(forecast: &Forecast, seconds: f64) -> String {
    match forecast.sampled {
        Some(_) => two_digits(seconds),
        None => format!("{seconds:.3}"),
    }
}

fn caveats(forecast: &Forecast) -> impl Iterator<Item = String> {
    let sample = forecast.sampled.map(|size| {
        format!(
            "an estimate, from a sample of {} per step; a drive's cache can flatter it",
            size.rounded()
        )
    });
    let margin = (forecast.times.len() > 1).then(|| {
        format!(
            "the margin is that of these {} steps; another run may differ by more",
            forecast.times.len()
        )
    });
    let ranks = (forecast.ranks > 1)
        .then(|| "the phases are means over the ranks; a step waits for the slowest".into());
    [sample, margin, ranks].into_iter().flatten()
}

fn verdict(forecast: &Forecast) -> Vec<String> {
    let (needs, workload) = (&forecast.needs, forecast.swapper.workload);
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
    let size = forecast.swapper.config.parameter_buffer_size;
    if workload == Offload::Optimizer && needs.buffer_size > size {
        lines.push(format!(
            "          with offload_param on NVMe, DeepSpeed would abort at a buffer_size of \
                 {size}"
        ));
    }
    lines.push(format!(
        "verdict:  it will {}run on this node{}",
        if needs.problems.is_empty() { "" } else { "not " },
        if needs.problems.is_empty() && !forecast.is_disk_judged {
            ", if its disk has room"
        } else {
            ""
        }
    ));
    if !forecast.is_disk_judged {
        lines.push("          the disk was not judged, since nvme_path is not on this node".into());
    }
    for problem in &needs.problems {
        lines.extend([
            format!("problem:  {} [{}]", problem.message, problem.code),
            format!("    fix:  {}", problem.fix),
        ]);
    }
    lines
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
