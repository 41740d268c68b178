//! The document of `swap`.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value as Json;

use super::forecast::Forecast;
use super::planning::Hardware;
use super::{buying, verdict};
use crate::analysis::line::Line;
use crate::commands::training::is_condition;
use crate::deepspeed::aio_block;
use crate::deepspeed::traffic::Phase;
use crate::model::fact::Fact;
use crate::model::flaw::Flaw;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::point::Pages;
use crate::model::prose::{counted, two_digits};
use crate::model::row::Row;
use crate::model::size::{GIB, Size};
use crate::output::block::{Labelled, Priority, Table, TableColumn};
use crate::output::view::{lasting, plus_or_minus};
use crate::output::{Document, Format};

const NOTHING_SWAPPED: &str = "Nothing is swapped: DeepSpeed keeps all of this in memory.";
const THE_REST: &str =
    "--format table shows the details, and aiobench tune finds the best aio block.";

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
    trained_parameters: u64,
    tensors: usize,
    largest_tensor: u64,
    guessed_shape: bool,
    ranks: u32,
    world_size: u64,
    sub_groups: usize,
    workload: String,
    aio: Json,
}

pub fn document(forecast: &Forecast, format: Format) -> Document {
    let (swapper, weights) = (&forecast.swapper, forecast.swapper.weights);
    let (step, flaw) = (step(forecast), forecast.voiding_flaw());
    let job = JobSection {
        parameters: weights.parameters(),
        trained_parameters: weights.trained_parameters(),
        tensors: weights.tensors.len(),
        largest_tensor: weights.largest(),
        guessed_shape: weights.is_guessed,
        ranks: forecast.ranks,
        world_size: swapper.world_size,
        sub_groups: swapper.sub_groups().len(),
        workload: forecast.title(),
        aio: aio_block::of(&swapper.config.aio),
    };
    let (purchase, life) = (forecast.purchase(), forecast.life());
    let document = Document::default()
        .text(verdict::headline(forecast))
        .text(flaw.map(|(_, warning)| format!("There is no step time: {}", warning.message)));
    let answers = (purchase.iter().map(|purchase| buying::target(forecast, purchase)))
        .chain(life.iter().map(|life| buying::life(forecast, life)));
    let nothing = step.phases.is_empty().then_some(NOTHING_SWAPPED);
    let document = if format == Format::Summary {
        let [verdict, needs] = [verdict::verdict, verdict::needs].map(|fact| fact(forecast));
        let will_run = forecast.needs.problems.is_empty();
        let has_room = purchase.is_none() && life.is_none();
        // The first problem is in the first line, which also counts the others.
        let facts = (time(forecast, false).into_iter().chain(answers))
            .chain(Some(verdict).filter(|it| will_run || !it.details.is_empty()))
            .chain([needs])
            .chain(will_run.then(|| bytes(forecast)))
            .chain(verdict::problems(forecast).skip(1).take(usize::from(has_room)));
        document.text(nothing).facts(facts).text([THE_REST])
    } else {
        let document = document.facts(setup(forecast, &job)).text(nothing);
        let outcome = [Some(bytes(forecast)), time(forecast, true), wear(forecast)];
        (if nothing.is_some() { document } else { document.table(table(forecast, &step.phases)) })
            .facts(outcome.into_iter().flatten())
            .facts(forecast.row.iter().filter(|_| flaw.is_none()).flat_map(requests))
            .facts(answers)
            .facts(verdict::facts(forecast))
    };
    // People find the others under the verdict.
    let warnings = forecast.job_warnings.iter();
    let warnings = warnings.filter(|it| !(is_condition(it) && format.is_for_people()));
    document
        .section("step", &step)
        .section("job", &job)
        .section("needs", &verdict::section(forecast))
        .section("target", &purchase)
        .section("life", &life)
        .section("warnings", &forecast.warnings())
        .warn(&warnings.cloned().collect_vec())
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
        estimate: forecast.is_estimate(),
        sampled_bytes: forecast.sampled.map(|size| size.0),
        steps: forecast.times.len(),
        phases: forecast.traffic.phases().iter().map(phase).collect(),
    }
}

fn setup(forecast: &Forecast, job: &JobSection) -> [Labelled; 4] {
    let JobSection { parameters, ranks, world_size, workload, .. } = job;
    let (tensors, groups) = (counted(job.tensors, "tensor"), counted(job.sub_groups, "sub-group"));
    let trained = (job.trained_parameters != *parameters)
        .then(|| format!(", of which {} are trained", job.trained_parameters));
    let (node, folders) = (forecast.node_name(), forecast.folders.iter().take(*ranks as usize));
    let aio = &forecast.swapper.config.aio;
    let settings = aio_block::TUNED_AXES.map(|axis| format!("{axis}={}", axis.of(aio)));
    [
        Labelled::new(
            "model",
            format!("{parameters} parameters in {tensors}{}", trained.unwrap_or_default()),
        ),
        Labelled::new(
            "job",
            format!("{ranks} of {world_size} ranks on {node}, each with {groups}; {workload}"),
        ),
        Labelled::new("aio", settings.join(" ")),
        match forecast.hardware.is_planned {
            true => Labelled::new("node", planned_node(&forecast.hardware)),
            false => Labelled::new("folder", folders.map(|dir| dir.display()).join(", ")),
        },
    ]
}

fn planned_node(hardware: &Hardware) -> String {
    let speeds = Direction::BOTH.into_iter().filter_map(|way| {
        let speed = Some(hardware.speeds?[way as usize]).filter(|speed| speed.is_finite())?;
        Some(format!("{way}s at {:.2} GiB/s", speed / GIB as f64))
    });
    let sizes = [(hardware.node.free_disk, "disk space"), (hardware.node.memory, "memory")];
    let sizes =
        sizes.into_iter().filter_map(|(size, of)| Some(format!("{} of {of}", size?.rounded())));
    [counted(hardware.drives as usize, "drive")].into_iter().chain(speeds).chain(sizes).join(", ")
}

fn table(forecast: &Forecast, phases: &[PhaseSection]) -> Table<'static> {
    let column = |heading, priority, cell: &dyn Fn(&PhaseSection) -> String| {
        TableColumn::of_cells(&[heading], priority, phases.iter().map(cell))
    };
    let mut columns = vec![
        column("phase", Priority::Key, &|phase| phase.name.into()).of_text(),
        column("bytes", Priority::Normal, &|phase| Size(phase.bytes).rounded()),
    ];
    if phases.iter().all(|phase| phase.io_seconds.is_some()) {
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

fn bytes(forecast: &Forecast) -> Labelled {
    let [read, written] = Direction::BOTH.map(|way| Size(forecast.bytes(way)).rounded());
    let node = forecast.node_name();
    Labelled::new("per step", format!("{read} read and {written} written on {node}"))
}

fn time(forecast: &Forecast, has_room: bool) -> Option<Labelled> {
    let seconds = forecast.seconds().filter(|_| forecast.traffic.moved_bytes() > 0)?;
    let margin = plus_or_minus(forecast.steps().margin_percent());
    let compute = Some(forecast.traffic.compute_seconds()).filter(|seconds| *seconds > 0.0);
    let compute = compute
        .map_or("all of it I/O".into(), |seconds| format!("with {seconds:.2} s of computing"));
    let codes = forecast.warnings().iter().map(|it| format!(" [{}]", it.code)).unique().join("");
    let is_cached = Flaw::among(&forecast.warnings(), false).is_some();
    let through = if is_cached { " through a cache that aiobench cannot see" } else { "" };
    let about = if forecast.is_estimate() { "about " } else { "" };
    let seconds = spelled(forecast, seconds);
    let time = format!("{about}{seconds} s{margin} per step{through}, {compute}{codes}");
    Some(Labelled::new("time", time).with_details(caveats(forecast, has_room)))
}

fn wear(forecast: &Forecast) -> Option<Labelled> {
    let terabytes = forecast.terabytes_per_day().filter(|terabytes| *terabytes > 0.0)?;
    let wear = format!(
        "{terabytes:.1} TB written per day, if the steps run back to back with no time on the \
         GPUs"
    );
    Some(Labelled::new("wear", wear))
}

/// What was counted in each direction, also in a step that was stopped.
fn requests(row: &Row) -> Vec<Labelled> {
    let side = |direction: &Direction| {
        let figure = |metric| row.figure(*direction, metric);
        let (speed, median, tail) =
            (figure(Metric::Speed)?, figure(Metric::LatencyP50)?, figure(Metric::LatencyP99)?);
        let text = format!(
            "{speed:.2} GiB/s while requests were in flight; a request took {median:.0} us (p99 \
             {tail:.0} us)"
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

fn spelled(forecast: &Forecast, seconds: f64) -> String {
    if forecast.is_estimate() { two_digits(seconds) } else { format!("{seconds:.3}") }
}

/// Without room, those that only explain a figure are left out.
fn caveats(forecast: &Forecast, has_room: bool) -> impl Iterator<Item = String> {
    let sample = forecast.sampled.map(|size| {
        format!(
            "this is an estimate from a sample of {}, which a drive's cache can make too short",
            size.rounded()
        )
    });
    let margin = (has_room && forecast.times.len() > 1).then(|| {
        format!(
            "the margin is that of these {} steps; another run may differ by more",
            forecast.times.len()
        )
    });
    let planned = forecast.hardware.is_planned.then(|| {
        "this is computed from the given speeds, which the job reaches only with a good aio \
         block"
            .into()
    });
    let ranks = (has_room && forecast.ranks > 1 && planned.is_none())
        .then(|| "the phases are means over the ranks; a step waits for the slowest".into());
    let has_normal_pages = forecast.swapper.config.aio.pages == Pages::Normal;
    let pages = (has_normal_pages && planned.is_none()).then(|| {
        "start the job with GLIBC_TUNABLES=glibc.malloc.hugetlb=1, or fragmented memory can slow \
         it down"
            .into()
    });
    let lasting = forecast.row.iter().flat_map(|row| {
        let note = |way: &Direction| {
            Some(format!("{way}s: {}", lasting(Line::of_log(row), [row].into_iter(), *way)?))
        };
        row.directions().iter().filter_map(note).collect::<Vec<_>>()
    });
    (sample.into_iter().chain(planned).chain(lasting)).chain(margin).chain(ranks).chain(pages)
}
