//! `aiobench swap`: replays a model's swap traffic, and gives the time per step.

mod account;
mod job;

use clap::{ArgMatches, Command};

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use super::{console, ds_config, flags, preview, session};
use crate::bench::replay::{self, Replay, StepTime};
use crate::deepspeed::needs::{Needs, Node};
use crate::host::{limits, memory, mount};
use crate::model::duration;
use crate::model::point::{Direction, Point};
use crate::model::refusal::Refusal;
use crate::model::size::{GIB, MIB, Size};
use crate::model::traffic::Traffic;
use crate::model::warning::Warning;
use crate::plan::{Plan, Request};
use account::Account;
use job::Job;

const EXAMPLES: &str = "\
Examples:
  aiobench swap /nvme --params 7B --ranks 8
  aiobench swap /nvme --model llama/ --ds-config ds_config.json --ranks 8 --world-size 32 --dry-run
  aiobench swap /nvme --params 70B --ranks 8 --pipeline both --compute-time 2s";
const DEFAULT_SAMPLE: u64 = 4 * GIB;
/// Leaves room for the logs of whatever else runs there.
const USABLE_DISK: f64 = 0.9;
/// A step that moves more than this runs once by default, to spare time and the drive.
const LONG_STEP: u64 = 64 * GIB;

pub fn command() -> Command {
    Command::new("swap")
        .about("Replay a model's ZeRO-Infinity traffic, and give the time per step")
        .arg(flags::dirs_arg("The folder that training will swap to"))
        .args(job::args())
        .args(output::args(&[Format::Table, Format::Json]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let job = Job::from_matches(matches)?;
    if output.would_replace(job.inputs.iter().map(AsRef::as_ref)).is_some() {
        return Err(Failure::refused(
            "--output would overwrite the model or its config",
            "name another file",
        ));
    }
    let (swapper, node) = (job.swapper(), node(&job)?);
    let traffic = swapper.traffic();
    let needs = Needs::of(&swapper, traffic.disk_bytes, &node);
    let mut account = Account {
        job: &job,
        traffic: &traffic,
        needs,
        sampled: None,
        times: Vec::new(),
        warnings: job.warnings.clone(),
    };
    let print = |account: &Account| {
        ds_config::warn(&account.warnings);
        output.text(&if output.format() == Format::Json { account.json() } else { account.text() })
    };
    if matches.get_flag("dry-run") || traffic.moved_bytes() == 0 {
        return print(&account).map(|()| Status::Done);
    }
    let sample = sample(&job, &traffic, &account.needs, &node);
    let played = sample.as_ref().unwrap_or(&traffic);
    let moved = played.moved_bytes().saturating_mul(job.ranks.into());
    account.sampled = sample.is_some().then_some(Size(moved));
    let steps = job.steps.unwrap_or(if moved > LONG_STEP { 1 } else { 3 });
    let (plan, watchdog) = session::plan(request(&job, played))?;
    check_room(&job, played, steps)?;
    account.warnings.extend(odd_slices(&job, &plan));
    account.warnings.extend(small_sample(&job, &traffic, played));
    let mut replay = Replay::open(session::setup(&plan, &watchdog), job.point, played, job.ranks)?;
    let is_quiet = matches.get_flag("quiet");
    if !is_quiet {
        preview::storage(&plan).iter().for_each(console::say);
        console::say(format_args!("writes:  {}", written(&job, played, steps).rounded()));
    }
    let mut done = 0;
    let replayed = replay.run(steps, |time: &StepTime| {
        account.times.push(time.clone());
        done += 1;
        if !is_quiet {
            console::say(format_args!(
                "[{done}/{steps}] {} per step",
                duration::rounded(time.seconds)
            ));
        }
    });
    watchdog.stand_down();
    let status = match replayed {
        Ok(warnings) => {
            account.warnings.extend(warnings);
            print(&account).map(|()| Status::Done)?
        }
        // Without the self-check, which comes at the end, no figure is given.
        Err(halt) => session::explain(&halt, &watchdog, format!("{done} of {steps} steps")),
    };
    Ok(watchdog.leave(status, replay))
}

fn node(job: &Job) -> Result<Node, Refusal> {
    let dirs = &job.request.dirs;
    if let Some(dir) = dirs.iter().find(|dir| !dir.is_dir()) {
        return Err(Refusal::NotAFolder { dir: dir.clone() });
    }
    let file_systems: std::collections::HashSet<_> =
        dirs.iter().map(|dir| mount::file_system_id(dir)).collect();
    let least_free = dirs.iter().filter_map(|dir| mount::free_space(dir)).min();
    Ok(Node {
        ranks: job.ranks.into(),
        memory: memory::available().map(|(room, _)| room),
        lock_limit: limits::locked_memory().filter(|_| !limits::may_lock_any_amount()),
        free_disk: least_free.map(|free| Size(free.0.saturating_mul(file_systems.len() as u64))),
    })
}

/// `None` where the whole step is replayed.
fn sample(job: &Job, traffic: &Traffic, needs: &Needs, node: &Node) -> Option<Traffic> {
    let room = node.free_disk.map_or(u64::MAX, |free| (free.0 as f64 * USABLE_DISK) as u64);
    let is_too_big =
        needs.disk.0 > room || needs.problems.iter().any(|it| it.code == "locked-memory");
    let cap = job.request.max_write.map_or(u64::MAX, |cap| cap.0);
    let steps = job.steps.unwrap_or(3);
    let needs_sample = is_too_big || written(job, traffic, steps).0 > cap;
    let fitting = || {
        DEFAULT_SAMPLE
            .min(room / 2)
            .min(cap / (u64::from(steps) + 2))
            .min(traffic.moved_bytes() / 2 * node.ranks)
    };
    let bytes = job.sample.map(|size| size.0).or_else(|| needs_sample.then(fitting))? / node.ranks;
    (bytes < traffic.moved_bytes()).then(|| traffic.sample(bytes.max(MIB)))
}

fn small_sample(job: &Job, whole: &Traffic, played: &Traffic) -> Option<Warning> {
    let point = &job.point;
    let in_flight =
        point.block_size.0.saturating_mul(u64::from(point.threads) * u64::from(point.queue_depth));
    let largest = played.file_sizes().max()?;
    (largest < in_flight.min(whole.file_sizes().max()? / 2)).then(|| {
let message = format!("the sample's files of up to {} cannot fill the queue, so the time may be far too long; raise --sample or --max-write", Size(largest).rounded());
Warning::new("small-sample", message)
})
}

fn written(job: &Job, played: &Traffic, steps: u32) -> Size {
    let filling = if played.starts_empty { 0 } else { played.disk_bytes };
    let per_rank =
        played.bytes(Direction::Write).saturating_mul(steps.into()).saturating_add(filling);
    Size(per_rank.saturating_mul(job.ranks.into()))
}

/// Stands in for the replay in the checks of engines, alignment, threads and AIO slots.
fn request(job: &Job, played: &Traffic) -> Request {
    let procs =
        job.ranks.div_ceil(job.request.dirs.len() as u32) * played.largest_files().len() as u32;
    Request { points: vec![Point { procs, ..job.point }], max_write: None, ..job.request.clone() }
}

fn check_room(job: &Job, played: &Traffic, steps: u32) -> Result<(), Failure> {
    let needed = Size(replay::memory_needed(played, &job.point).0.saturating_mul(job.ranks.into()));
    if let Some((available, limiter)) = memory::available().filter(|(room, _)| needed > *room) {
        let cause = format!(
            "the replay's buffers need {} of memory, but {limiter} leaves {}",
            needed.rounded(),
            available.rounded()
        );
        return Err(Failure::refused(cause, "give a smaller --sample, such as 1G"));
    }
    match job.request.max_write.filter(|cap| written(job, played, steps) > *cap) {
        Some(cap) => Err(Failure::refused(
            format!(
                "this would write {}, over --max-write {cap}",
                written(job, played, steps).rounded()
            ),
            "raise it, or lower --sample or --steps",
        )),
        None => Ok(()),
    }
}

/// DeepSpeed pads each thread's slice to 1024 bytes only, and the replay to whole sectors.
fn odd_slices(job: &Job, plan: &Plan) -> Option<Warning> {
    let (sector, swapper) = (plan.geometry.alignment.0, job.swapper());
    let unit = sector * u64::from(job.point.threads);
    let is_odd = swapper.traffic().file_sizes().any(|size| !size.is_multiple_of(unit));
    let message = format!(
        "some of DeepSpeed's requests for this model would not be whole {sector}-byte sectors, which O_DIRECT refuses; use a file system on 512-byte sectors"
    );
    (sector > 1024 && is_odd).then(|| Warning::new("odd-slices", message))
}
