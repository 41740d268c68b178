//! The document of `swap`.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value as Json;

use crate::analysis::line::Line;
use crate::commands::swap::forecast::Forecast;
use crate::commands::swap::swapper::Offload;
use crate::commands::swap::traffic::Phase;
use crate::deepspeed::aio_block;
use crate::model::fact::Fact;
use crate::model::finding::Finding;
use crate::model::flaw::Flaw;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::model::size::{GIB, Size};
use crate::output::block::{Labelled, Priority, Table, TableColumn};
use crate::output::view::{lasting, plus_or_minus};
use crate::output::{Document, Format};

#[derive(Serialize)]
struct StepSection {
    read_bytes: u64,
    write_bytes: u64,
    seconds: Option<f64>,
    margin: Option<f64>,
    compute_seconds: f64,
    io_seconds: Option<f64>,
    tb_written_per_day: Option<f64>,
    estimate: bool,
    sampled_bytes: Option<u64>,
    steps: usize,
    phases: Vec<PhaseSection>,
}

#[derive(Serialize)]
struct PhaseSection {
    name: &'static str,
    op: &'static str,
    bytes: u64,
    io_seconds: Option<f64>,
}

#[derive(Serialize)]
struct JobSection {
    parameters: u64,
    tensors: usize,
    ranks: u32,
    world_size: u64,
    sub_groups: usize,
    workload: String,
    aio: Json,
}

#[derive(Serialize)]
struct NeedsSection<'a> {
    will_run: bool,
    disk_judged: bool,
    disk_bytes: u64,
    locked_memory_bytes: u64,
    buffer_count: u64,
    buffer_size: u64,
    sub_group_size: Option<u64>,
    problems: &'a [Finding],
}

pub fn document(forecast: &Forecast, format: Format) -> Document {
    let Forecast { swapper, needs, .. } = forecast;
    let (step, flaw) = (step(forecast), forecast.voiding_flaw());
    let job = JobSection {
        parameters: swapper.parameters(),
        tensors: swapper.tensors.len(),
        ranks: forecast.ranks,
        world_size: swapper.world_size,
        sub_groups: swapper.sub_groups().len(),
        workload: forecast.title(),
        aio: aio_block::of(&swapper.config.aio),
    };
    let needs = NeedsSection {
        will_run: needs.problems.is_empty(),
        disk_judged: forecast.is_disk_judged,
        disk_bytes: needs.disk.0,
        locked_memory_bytes: needs.locked_memory.0,
        buffer_count: needs.buffer_count,
        buffer_size: needs.buffer_size,
        sub_group_size: needs.sub_group_size,
        problems: &needs.problems,
    };
    let document = Document::default()
        .text(flaw.map(|(_, warning)| format!("There is no step time: {}", warning.message)))
        .facts(setup(forecast, &job));
    let document = match step.phases.is_empty() {
        true => document.text(["Nothing is swapped: DeepSpeed keeps all of this in memory."]),
        false => document.table(table(forecast, &step.phases)),
    };
    document
        .facts(outcome(forecast))
        .facts(forecast.row.iter().filter(|_| flaw.is_none()).flat_map(requests))
        .facts(verdict(forecast))
        .section("step", &step)
        .section("job", &job)
        .section("needs", &needs)
        .section("warnings", &forecast.warnings())
        .warn(&forecast.job_warnings)
        .with_figure(!forecast.row.as_ref().is_some_and(Row::is_failed))
        .attach_rows(Vec::from_iter(forecast.row.clone()), format)
}

fn step(forecast: &Forecast) -> StepSection {
    let (seconds, compute_seconds) = (forecast.seconds(), forecast.traffic.compute_seconds());
    let phase = |phase: &Phase| PhaseSection {
        name: phase.name,
        op: phase.direction.word(),
        bytes: forecast.phase_bytes(phase),
        io_seconds: forecast.io_seconds(phase),
    };
    StepSection {
        read_bytes: forecast.bytes(Direction::Read),
        write_bytes: forecast.bytes(Direction::Write),
        seconds,
        margin: forecast.steps().margin_percent(),
        compute_seconds,
        io_seconds: seconds.map(|whole| (whole - compute_seconds).max(0.0)),
        tb_written_per_day: forecast.terabytes_per_day(),
        estimate: forecast.sampled.is_some(),
        sampled_bytes: forecast.sampled.map(|size| size.0),
        steps: forecast.times.len(),
        phases: forecast.traffic.phases().iter().map(phase).collect(),
    }
}

fn setup(forecast: &Forecast, job: &JobSection) -> [Labelled; 4] {
    let JobSection { parameters, ranks, world_size, workload, .. } = job;
    let (tensors, groups) = (counted(job.tensors, "tensor"), counted(job.sub_groups, "sub-group"));
    let aio = &forecast.swapper.config.aio;
    let settings = aio_block::TUNED_AXES.map(|axis| format!("{axis}={}", axis.of(aio)));
    [
        Labelled::new("model", format!("{parameters} parameters in {tensors}")),
        Labelled::new(
            "job",
            format!("{ranks} of {world_size} ranks on this node, each with {groups}; {workload}"),
        ),
        Labelled::new("aio", settings.join(" ")),
        Labelled::new(
            "folder",
            forecast.folders.iter().take(*ranks as usize).map(|dir| dir.display()).join(", "),
        ),
    ]
}

fn table(forecast: &Forecast, phases: &[PhaseSection]) -> Table<'static> {
    let column = |heading, priority, cell: &dyn Fn(&PhaseSection) -> String| {
        TableColumn::of_cells(&[heading], priority, phases.iter().map(cell))
    };
    let mut columns = vec![
        column("phase", Priority::Key, &|phase| phase.name.into()).of_text(),
        column("bytes", Priority::Normal, &|phase| Size(phase.bytes).rounded()),
    ];
    if !forecast.sound_times().is_empty() {
        let seconds = |phase: &PhaseSection| phase.io_seconds.unwrap_or(f64::NAN);
        columns.extend([
            column("I/O s", Priority::Normal, &|phase| spelled(forecast, seconds(phase))),
            column("GiB/s", Priority::Normal, &|phase| {
                format!("{:.2}", phase.bytes as f64 / GIB as f64 / seconds(phase))
            }),
        ]);
    }
    Table { title: None, columns, length: phases.len() }
}

fn outcome(forecast: &Forecast) -> Vec<Labelled> {
    let [read, written] = Direction::BOTH.map(|way| Size(forecast.bytes(way)).rounded());
    let mut facts =
        vec![Labelled::new("per step", format!("{read} read and {written} written on this node"))];
    let Some(seconds) = forecast.seconds().filter(|_| !forecast.times.is_empty()) else {
        return facts;
    };
    let margin = plus_or_minus(forecast.steps().margin_percent());
    let compute = Some(forecast.traffic.compute_seconds()).filter(|seconds| *seconds > 0.0);
    let compute =
        compute.map_or("all of it I/O".into(), |seconds| format!("{seconds:.2} s of it computing"));
    let codes: String =
        forecast.warnings().iter().map(|warning| format!(" [{}]", warning.code)).collect();
    let is_cached = Flaw::among(&forecast.warnings(), false).is_some();
    let through = if is_cached { " through a cache that cannot be watched" } else { "" };
    let about = if forecast.sampled.is_some() { "about " } else { "" };
    let seconds = spelled(forecast, seconds);
    let time = format!("{about}{seconds} s{margin} per step{through}, {compute}{codes}");
    facts.push(Labelled::new("time", time).with_details(caveats(forecast)));
    if let Some(terabytes) = forecast.terabytes_per_day().filter(|terabytes| *terabytes > 0.0) {
        let wear = format!(
            "{terabytes:.1} TB written per day, if step follows step with no time on the GPUs"
        );
        facts.push(Labelled::new("wear", wear));
    }
    facts
}

/// What was counted in each direction, also in a step that was stopped.
fn requests(row: &Row) -> Vec<Labelled> {
    let side = |direction: &Direction| {
        let figure = |metric| row.figure(*direction, metric);
        let (speed, median, tail) =
            (figure(Metric::Speed)?, figure(Metric::LatencyP50)?, figure(Metric::LatencyP99)?);
        let text = format!(
            "{speed:.2} GiB/s while under way; a request took {median:.0} us (p99 {tail:.0} us)"
        );
        Some(Labelled::new(if *direction == Direction::Read { "reads" } else { "writes" }, text))
    };
    let [cpu, seconds] = [Fact::CpuSeconds, Fact::Seconds].map(|fact| row.fact(fact).as_number());
    let cpu = cpu.zip(seconds).map(|(cpu, seconds)| format!("{cpu:.2} s in {seconds:.2} s of I/O"));
    row.directions()
        .iter()
        .filter_map(side)
        .chain(cpu.map(|cpu| Labelled::new("CPU", cpu)))
        .collect()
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
    let lasting = forecast.row.iter().flat_map(|row| {
        let note = |way: &Direction| {
            Some(format!("{way}s: {}", lasting(Line::of_log(row), [row].into_iter(), *way)?))
        };
        row.directions().iter().filter_map(note).collect::<Vec<_>>()
    });
    [sample, margin, ranks].into_iter().flatten().chain(lasting)
}

fn verdict(forecast: &Forecast) -> Vec<Labelled> {
    let (needs, workload) = (&forecast.needs, forecast.swapper.workload);
    let [disk, memory] = [needs.disk, needs.locked_memory].map(Size::rounded);
    let room = format!("{disk} of disk space and {memory} of locked memory on this node");
    let mut facts = vec![Labelled::new("needs", room)];
    if workload != Offload::Checkpoint {
        let group = match needs.sub_group_size {
            Some(size) => format!("sub_group_size {size}"),
            None => "no sub_group_size is small enough by itself".into(),
        };
        let fits = format!(
            "{group}, offload_optimizer.buffer_count {}, offload_param.buffer_size {}",
            needs.buffer_count, needs.buffer_size
        );
        let size = forecast.swapper.config.parameter_buffer_size;
        let abort = (workload == Offload::Optimizer && needs.buffer_size > size).then(|| {
            format!("with offload_param on NVMe, DeepSpeed would abort at a buffer_size of {size}")
        });
        facts.push(Labelled::new("fits", fits).with_details(abort));
    }
    let verdict = match (needs.problems.is_empty(), forecast.is_disk_judged) {
        (true, true) => "it will run on this node",
        (true, false) => "it will run on this node, if its disk has room",
        (false, _) => "it will not run on this node",
    };
    let unjudged = (!forecast.is_disk_judged)
        .then(|| "the disk was not judged, since nvme_path is not on this node".into());
    facts.push(Labelled::new("verdict", verdict).with_details(unjudged));
    facts.extend(needs.problems.iter().map(|problem| Labelled::of_finding("problem", problem)));
    facts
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
