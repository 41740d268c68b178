//! What decides a comparison's exit status, and the error lines that say so.

use itertools::Itertools;

use super::JudgeArgs;
use super::comparison::{Comparison, Match};
use crate::commands::failure::Failure;
use crate::model::fact::Fact;
use crate::model::prose::{counted, first_few};
use crate::model::text::printable;

const MOST_NAMED: usize = 8;

pub fn of(comparison: &Comparison, args: &JudgeArgs) -> Vec<Failure> {
    let gate = [regression(comparison), incomplete(comparison)].into_iter().flatten().collect_vec();
    if gate.is_empty() { Vec::from_iter(unjudged(comparison, args)) } else { gate }
}

fn regression(comparison: &Comparison) -> Option<Failure> {
    let least = comparison.fail_below?;
    let failing = comparison.matches.iter().filter(|one| one.fails_gate).collect_vec();
    let mut names = failing.iter().map(|one| one.quantity.name()).unique().peekable();
    names.peek()?;
    let what = match names.join(", ").as_str() {
        "speed" => format!("fell below {least} of the old speed"),
        names => format!("({names}) got worse by more than a factor of {:.2}", 1.0 / least),
    };
    let hosts = comparison.matches.iter().map(|one| one.new_log().fact(Fact::Host));
    let has_several_hosts = !hosts.filter(|host| host.is_known()).all_equal();
    let nodes = failing.iter().filter_map(|one| node(one, has_several_hosts)).sorted().dedup();
    let nodes = first_few(nodes.map(|(_, name)| name), MOST_NAMED, ", ");
    let place = if nodes.is_empty() { nodes } else { format!(": {nodes}") };
    let figures = counted(failing.len(), "figure");
    Some(Failure::of_gate(
        format!("{figures} {what}, failed, or came from a cache{place}"),
        "look at what the runs differ in, and run aiobench doctor",
    ))
}

/// Such as `rank 3 on node2`, after the rank to sort by.
fn node(one: &Match, has_several_hosts: bool) -> Option<(Option<u32>, String)> {
    let host = printable(one.new_log().fact(Fact::Host).as_text()?);
    match one.rank() {
        Some(rank) => Some((Some(rank), format!("rank {rank} on {host}"))),
        None => has_several_hosts.then(|| (None, format!("host {host}"))),
    }
}

fn incomplete(comparison: &Comparison) -> Option<Failure> {
    (comparison.fail_below.is_some() && !comparison.gaps.is_empty()).then(|| {
        let gaps = first_few(&comparison.gaps, MOST_NAMED, "; ");
        Failure::of_gate(
            format!("the new run is incomplete: {}", printable(&gaps)),
            "finish it with --resume, or measure again",
        )
    })
}

fn unjudged(comparison: &Comparison, args: &JudgeArgs) -> Option<Failure> {
    let judged = || comparison.matches.iter().filter(|one| one.ratio.is_some());
    let mut asked = args.quantities().into_iter().map(|quantity| quantity.name());
    let lacking = asked.find(|name| judged().all(|one| one.quantity.name() != *name));
    if let Some(name) = lacking.filter(|_| args.names_metrics()) {
        let fix = "measure the same settings in both, or choose a --metric that their logs have";
        Some(Failure::failed(format!("no point has a figure in both runs for {name}"), fix))
    } else if judged().next().is_none() {
        let fix = "measure the same settings in both";
        Some(Failure::failed("no point has a figure in both runs", fix))
    } else if comparison.fail_below.is_some() && comparison.overall().is_none() {
        let fix = "measure again when the drive is idle";
        Some(Failure::failed(
            "no point could be judged, since other I/O or a pause disturbed every one",
            fix,
        ))
    } else {
        None
    }
}
