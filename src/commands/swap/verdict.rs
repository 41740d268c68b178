//! Says whether the job will run, and what it needs.

use serde::Serialize;

use super::forecast::Forecast;
use crate::commands::failure::Failure;
use crate::commands::training::is_condition;
use crate::deepspeed::VERSION;
use crate::deepspeed::problem::Problem;
use crate::deepspeed::swapper::Activity;
use crate::model::prose::counted;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::output::block::{Labelled, Paragraph};

#[derive(Serialize)]
pub struct NeedsSection<'a> {
    will_run: bool,
    deepspeed_version: &'static str,
    disk_judged: bool,
    memory_judged: bool,
    disk_bytes: u64,
    memory_bytes: u64,
    locked_memory_bytes: u64,
    buffer_count: u64,
    parameter_buffer_count: u64,
    buffer_size: u64,
    sub_group_size: Option<u64>,
    problems: &'a [Problem],
    conditions: Vec<&'a Warning>,
}

pub fn section<'a>(forecast: &'a Forecast) -> NeedsSection<'a> {
    let (needs, node) = (&forecast.needs, &forecast.hardware.node);
    NeedsSection {
        will_run: needs.problems.is_empty(),
        deepspeed_version: VERSION,
        disk_judged: node.free_disk.is_some(),
        memory_judged: node.memory.is_some(),
        disk_bytes: needs.disk.0,
        memory_bytes: needs.memory.0,
        locked_memory_bytes: needs.locked_memory.0,
        buffer_count: needs.buffer_count,
        parameter_buffer_count: needs.parameter_buffer_count,
        buffer_size: needs.buffer_size,
        sub_group_size: needs.sub_group_size,
        problems: &needs.problems,
        conditions: forecast.job_warnings.iter().filter(|it| is_condition(it)).collect(),
    }
}

/// The first line of the answer, for a job that will not run.
pub fn headline(forecast: &Forecast) -> Option<Paragraph> {
    let (first, others) = forecast.needs.problems.split_first()?;
    let more = match others.len() {
        0 => String::new(),
        count => format!(" (and {})", counted(count, "more problem")),
    };
    let lead = format!("Will not run: {}{more}.", first.finding.message);
    Some(Paragraph { lead, details: vec![format!("fix: {}", first.finding.fix)] })
}

/// It stops a launch script.
pub fn failure(forecast: &Forecast) -> Option<Failure> {
    let first = &forecast.needs.problems.first()?.finding;
    Some(Failure::of_gate(format!("the job will not run: {}", first.message), &first.fix))
}

pub fn facts(forecast: &Forecast) -> Vec<Labelled> {
    let first = [Some(needs(forecast)), fits(forecast), Some(verdict(forecast))];
    first.into_iter().flatten().chain(problems(forecast)).collect()
}

pub fn needs(forecast: &Forecast) -> Labelled {
    let (needs, node) = (&forecast.needs, forecast.node_name());
    let [disk, memory, locked] = [needs.disk, needs.memory, needs.locked_memory].map(Size::rounded);
    let held = if memory == locked { String::new() } else { format!(", of {memory} in all,") };
    let room = format!("{disk} of disk space and {locked} of locked memory{held} on {node}");
    Labelled::new("needs", room)
}

pub fn problems(forecast: &Forecast) -> impl Iterator<Item = Labelled> {
    forecast.needs.problems.iter().map(|it| Labelled::of_finding("problem", &it.finding))
}

fn fits(forecast: &Forecast) -> Option<Labelled> {
    let Forecast { needs, swapper, .. } = forecast;
    let group = match needs.sub_group_size {
        Some(size) => format!("sub_group_size {size}, "),
        None => String::new(),
    };
    let count = match swapper.swaps_weights() {
        true => format!(" and buffer_count {}", needs.parameter_buffer_count),
        false => String::new(),
    };
    let fits = format!(
        "{group}offload_optimizer.buffer_count {}, offload_param.buffer_size {}{count}",
        needs.buffer_count, needs.buffer_size
    );
    let size = swapper.config.parameter_buffer_size;
    let abort = (!swapper.swaps_weights() && needs.buffer_size > size).then(|| {
        format!(
            "if you offload the parameters too, raise offload_param.buffer_size from {size} to \
             that, or DeepSpeed aborts"
        )
    });
    let guess = (swapper.weights.is_guessed && !swapper.swaps_weights())
        .then(|| "that buffer_size is a guess; --model config.json gives the real one".into());
    let fits = Labelled::new("fits", fits).with_details(abort.into_iter().chain(guess));
    (swapper.activity != Activity::Checkpoint).then_some(fits)
}

pub fn verdict(forecast: &Forecast) -> Labelled {
    let (section, is_planned) = (section(forecast), forecast.hardware.is_planned);
    let (will, proviso) = match (section.will_run, section.disk_judged, section.memory_judged) {
        (false, ..) => ("will not", ""),
        (_, true, true) => ("will", ""),
        (_, false, true) => ("will", ", if its disk has room"),
        (_, true, false) => ("will", ", if its memory has room"),
        (_, false, false) => ("will", ", if its disk and its memory have room"),
    };
    let unjudged = [
        (
            !section.disk_judged && !is_planned,
            "the disk space was not checked, since nvme_path is not on this node",
        ),
        (
            !section.disk_judged && is_planned,
            "the disk space was not checked; add --disk-size for that",
        ),
        (!section.memory_judged && is_planned, "the memory was not checked; add --ram for that"),
    ];
    let unjudged = unjudged.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    let conditions = section.conditions.iter().map(|it| format!("{} [{}]", it.message, it.code));
    let node = forecast.node_name();
    let verdict = format!("it {will} run on {node}{proviso}, by the rules of DeepSpeed {VERSION}");
    Labelled::new("verdict", verdict).with_details(unjudged.chain(conditions))
}
