//! `aiobench swap`: replays a model's swap traffic, and gives the time per step.

mod extent;
mod forecast;
mod needs;
mod summary;
pub mod swapper;
pub mod traffic;
mod training;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Instant;

use clap::{ArgMatches, Command};

use self::training::Training;
use crate::cli::console;
use crate::cli::output::{self, Format, Output};
use crate::commands::ds_config;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::retries::Retries;
use crate::commands::measuring::{ending, preview, ready};
use crate::commands::swap::forecast::Forecast;
use crate::commands::swap::needs::{Needs, Node};
use crate::commands::swap::traffic::{StepTime, Traffic};
use crate::host::{limits, memory, mount};
use crate::measure::replay::Replay;
use crate::model::duration;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::plan::Plan;

const EXAMPLES: &str = "\
Examples:
  aiobench swap /nvme --params 7B --ranks 8
  aiobench swap /nvme --model llama/ --ds-config ds_config.json --ranks 8 --world-size 32 --dry-run
  aiobench swap /nvme --params 70B --ranks 8 --pipeline both --compute-time 2s";

pub fn command() -> Command {
    Command::new("swap")
        .about("Replay a model's ZeRO-Infinity traffic, and give the time per step")
        .arg(ds_config::dirs_arg())
        .args(training::args())
        .args(output::args(&[Format::TABLE, Format::JSON]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let job = Training::from_matches(matches)?;
    output.spare("the model or its config", job.inputs.iter().map(AsRef::as_ref))?;
    let is_dry = matches.get_flag("dry-run");
    let folders = job.request.dirs.iter().map(|dir| mount::existing_folder(dir));
    let (folders, is_disk_judged) = match ds_config::missing_folder(matches, &job.config) {
        Some(_) if is_dry => (job.request.dirs.clone(), false),
        Some(refusal) => return Err(refusal),
        None => (folders.collect::<Result<_, _>>()?, true),
    };
    let (swapper, node) = (job.swapper(), node(&job, is_disk_judged));
    let traffic = swapper.traffic();
    let forecast = Forecast {
        ranks: job.ranks,
        folders,
        is_disk_judged,
        traffic: &traffic,
        needs: Needs::of(&swapper, traffic.disk_bytes, &node),
        sampled: None,
        times: Vec::new(),
        warnings: job.warnings.clone(),
        swapper,
    };
    if is_dry || traffic.moved_bytes() == 0 {
        return print(&forecast, &output);
    }
    replay(&job, forecast, &node, &output, matches.get_flag("quiet"))
}

fn replay(
    job: &Training,
    mut forecast: Forecast,
    node: &Node,
    output: &Output,
    is_quiet: bool,
) -> Result<Status, Failure> {
    let traffic = forecast.traffic;
    let sample = extent::sample(job, traffic, &forecast.needs, node);
    let played = sample.as_ref().unwrap_or(traffic);
    let moved = played.moved_bytes().saturating_mul(job.ranks.into());
    forecast.sampled = sample.is_some().then_some(Size(moved));
    let steps = extent::steps(job, played);
    let (plan, watchdog) = ready::plan(extent::request(job, played))?;
    extent::check_room(job, played, steps)?;
    forecast.swapper.config.aio.engine = plan.survey.resolve(job.point.engine);
    forecast.warnings.extend(odd_slices(job, traffic, &plan));
    forecast.warnings.extend(extent::small_sample(job, traffic, played));
    let open = || Replay::open(ready::setup(&plan, &watchdog), job.point, played, job.ranks);
    let (mut replay, mut retries, mut tries) = (open()?, Retries::few(), 1);
    let written = extent::written(job, played, steps);
    let progress = |line: &dyn Display| (!is_quiet).then(|| console::say(line));
    preview::storage(&plan).iter().for_each(|line| _ = progress(line));
    progress(&format_args!("writes:  {}", written.rounded()));
    let replayed = loop {
        let began = Instant::now();
        let replayed = replay.run(steps, |time: &StepTime| {
            forecast.times.push(time.clone());
            let (done, time) = (forecast.times.len(), duration::rounded(time.seconds));
            progress(&format_args!("[{done}/{steps}] {time} per step"));
        });
        let may_write =
            job.request.max_write.is_none_or(|cap| cap.0 / written.0.max(1) > tries.into());
        let warnings = replayed.as_deref().unwrap_or_default();
        let Some(reason) = retries.reason(warnings, tries).filter(|_| may_write) else {
            break replayed;
        };
        progress(&format_args!("note: replaying it again [{}]", reason.code));
        retries.wait(tries, began, &watchdog.stop);
        // Its disk space and memory are needed for the next.
        drop(replay);
        (replay, tries) = (open()?, tries + 1);
        forecast.times.clear();
    };
    watchdog.stand_down();
    let printed = match replayed {
        Ok(warnings) => {
            forecast.warnings.extend(warnings);
            print(&forecast, output)
        }
        // Without the self-check, which comes at the end, no figure is given.
        Err(halt) => Ok(ending::explain(
            &halt,
            &watchdog,
            format!("{} of {steps} steps", forecast.times.len()),
        )),
    };
    let status = printed.unwrap_or_else(|failure| {
        console::failure(&failure);
        failure.status
    });
    Ok(watchdog.leave(status, replay))
}

fn print(forecast: &Forecast, output: &Output) -> Result<Status, Failure> {
    output.write(summary::document(forecast))?;
    let flaw = forecast.voiding_flaw();
    flaw.map_or(Ok(Status::Done), |(flaw, _)| Err(ending::not_of_a_drive(flaw)))
}

fn node(job: &Training, is_disk_judged: bool) -> Node {
    Node {
        ranks: job.ranks.into(),
        memory: memory::available().map(|(room, _)| room),
        lock_limit: limits::locked_memory().filter(|_| !limits::may_lock_any_amount()),
        free_disk: room_on_disk(&job.request.dirs, job.ranks).filter(|_| is_disk_judged),
    }
}

/// For all ranks, which take turns among the folders. The most crowded file system decides.
fn room_on_disk(dirs: &[PathBuf], ranks: u32) -> Option<Size> {
    let mut crowds = HashMap::new();
    for dir in dirs.iter().cycle().take(ranks as usize) {
        crowds.entry(mount::file_system_id(dir)).or_insert((dir, 0)).1 += 1;
    }
    let per_rank = |(dir, crowd): &(&PathBuf, u64)| Some(mount::free_space(dir)?.0 / crowd);
    crowds.values().filter_map(per_rank).min().map(|bytes| Size(bytes.saturating_mul(ranks.into())))
}

/// DeepSpeed pads each thread's slice to 1024 bytes only, and the replay to whole sectors.
fn odd_slices(job: &Training, traffic: &Traffic, plan: &Plan) -> Option<Warning> {
    let sector = plan.survey.sector().0;
    let unit = sector * u64::from(job.point.threads);
    let is_odd = traffic.file_sizes().any(|size| !size.is_multiple_of(unit));
    let message = format!(
        "some of DeepSpeed's requests for this model would not be whole {sector}-byte sectors, \
         which O_DIRECT refuses; use a file system on 512-byte sectors"
    );
    (sector > 1024 && is_odd).then(|| Warning::new("odd-slices", message))
}
