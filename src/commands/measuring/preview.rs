//! Tells what a plan will do, and what that costs.

use std::path::Path;

use itertools::Itertools;
use serde_json::json;

use crate::commands::Context;
use crate::logs::name::log_name;
use crate::model::axis::AXES;
use crate::model::duration;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::model::text::printable;
use crate::output::{Document, Format};
use crate::plan::Plan;
use crate::plan::duration::{REFERENCE_LATENCY, REFERENCE_SPEED};

pub fn storage(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for target in &plan.storage.targets {
        let device = target.device.as_deref().unwrap_or("an unknown device");
        let file_system = target.file_system.as_deref().unwrap_or("unknown file system");
        let node = target
            .place
            .node
            .map(|node| format!(", workers on NUMA node {node}"))
            .unwrap_or_default();
        lines.push(format!("storage: {} on {device} ({file_system}){node}", target.path.display()));
    }
    lines
}

/// Shows the plan as progress, before the work.
pub fn announce(
    plan: &Plan,
    log_dir: Option<&Path>,
    sampled_seconds: Option<f64>,
    context: &dyn Context,
) {
    let logs = log_dir.map(|path| format!("logs:    {}", path.display()));
    summary(plan, sampled_seconds).into_iter().chain(logs).for_each(|line| context.progress(line));
}

pub fn summary(plan: &Plan, sampled_seconds: Option<f64>) -> Vec<String> {
    let (request, mut lines) = (&plan.request, storage(plan));
    let points = match (request.points.len(), request.rounds) {
        (1, 1) => "1 point".to_owned(),
        (points, 1) => format!("{points} points"),
        (1, rounds) => format!("1 point in {rounds} rounds"),
        (points, rounds) => format!("{points} points in {rounds} rounds"),
    };
    let padding = match plan.geometry.tensor.0 - request.options.size.0 {
        0 => String::new(),
        bytes => format!(" plus {bytes} bytes of padding"),
    };
    let time = match sampled_seconds {
        Some(seconds) => format!("{}, going by a short sample", duration::rounded(seconds)),
        None => {
            let time = duration::rounded(plan.seconds(|point| plan.reference_pass(point)));
            let latency = format!(" and {REFERENCE_LATENCY} us for each request");
            let latency = if plan.is_bound_by_latency() { &latency } else { "" };
            format!("{time} at {REFERENCE_SPEED} GiB/s{latency}")
        }
    };
    let size = request.options.size;
    lines.push(format!("plan:    {points} with a tensor of {size}{padding}, about {time}"));
    lines.push(needs(plan));
    lines.push(format!("writes:  {}", written(plan)));
    if request.options.verify {
        lines.push("verify:  the drive rests during each check, which can raise its speeds".into());
    }
    lines
}

pub fn needs(Plan { cost, storage, .. }: &Plan) -> String {
    let disk = Size(cost.disk_per_dir.0 * storage.targets.len() as u64);
    format!("needs:   {} of memory, {} of disk space", cost.memory.rounded(), disk.rounded())
}

fn written(plan: &Plan) -> String {
    let least = plan.cost.least_written;
    let hint = if plan.request.max_write.is_some() { "" } else { " (--max-write caps this)" };
    match (plan.cost.most_written, plan.request.options.length) {
        (Some(most), _) if most == least => least.rounded(),
        (Some(most), RunLength::Loops(_)) => {
            format!("{} to {}{hint}", least.rounded(), most.rounded())
        }
        (Some(most), _) => {
            format!("{} to {}, more on a faster drive{hint}", least.rounded(), most.rounded())
        }
        (None, length) => {
            let seconds = if let RunLength::Time(time) = length { time.as_secs_f64() } else { 0.0 };
            let time = duration::rounded(seconds * plan.cost.write_steps as f64);
            format!("at least {}, and as much as the drive takes in {time}{hint}", least.rounded())
        }
    }
}

/// The results of `--dry-run`.
pub fn document(plan: &Plan, format: Format) -> Document {
    of_lines(&lines(plan, format), &json(plan))
}

/// Any command's plan, for people and for programs.
pub fn of_lines(lines: &[String], json: &serde_json::Value) -> Document {
    let text = lines.iter().map(|line| printable(line)).join("\n");
    Document::of_text(format!("{text}\n")).code(text).section("plan", json).as_plan()
}

/// The summary, the grid and each point by the name of its log.
fn lines(plan: &Plan, format: Format) -> Vec<String> {
    let points = &plan.request.points;
    let mut lines = summary(plan, None);
    lines.push(String::new());
    lines.extend(plan.request.grid_as_flags());
    lines.push(String::new());
    if format == Format::Summary {
        lines.push("Nothing was measured. --format table lists every point.".into());
        return lines;
    }
    lines.extend(
        (1..=plan.request.rounds)
            .flat_map(|round| points.iter().map(move |point| log_name(point, round))),
    );
    lines
}

pub fn json(plan: &Plan) -> serde_json::Value {
    let cost = &plan.cost;
    let point = |point| {
        AXES.into_iter().map(|axis| (axis.name.to_owned(), json!(axis.of(point)))).collect()
    };
    let points: Vec<serde_json::Map<_, _>> = plan.request.points.iter().map(point).collect();
    json!({
        "points": points,
        "rounds": plan.request.rounds,
        "memory_bytes": cost.memory.0,
        "disk_bytes_per_dir": cost.disk_per_dir.0,
        "least_written_bytes": cost.least_written.0,
        "most_written_bytes": cost.most_written.map(|most| most.0),
    })
}
