//! `aiobench swap`: replays a model's swap traffic, and gives the time per step.

mod extent;
mod training;

use std::collections::HashMap;
use std::path::PathBuf;

use clap::{ArgMatches, Command};

use self::training::Training;
use crate::bench::replay::Replay;
use crate::cli::console;
use crate::cli::failure::{Failure, Status};
use crate::cli::measuring::{ending, flags, preview, ready};
use crate::cli::output::{self, Format, Output};
use crate::deepspeed::forecast::Forecast;
use crate::deepspeed::needs::{Needs, Node};
use crate::host::{limits, memory, mount};
use crate::model::duration;
use crate::model::size::Size;
use crate::model::traffic::{StepTime, Traffic};
use crate::model::warning::Warning;
use crate::plan::Plan;
use crate::render;

const EXAMPLES: &str = "\
Examples:
  aiobench swap /nvme --params 7B --ranks 8
  aiobench swap /nvme --model llama/ --ds-config ds_config.json --ranks 8 --world-size 32 --dry-run
  aiobench swap /nvme --params 70B --ranks 8 --pipeline both --compute-time 2s";

pub fn command() -> Command {
    Command::new("swap")
        .about("Replay a model's ZeRO-Infinity traffic, and give the time per step")
        .arg(flags::dirs_arg("The folder that training will swap to"))
        .args(training::args())
        .args(output::args(&[Format::TABLE, Format::JSON]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let job = Training::from_matches(matches)?;
    output.spare("the model or its config", job.inputs.iter().map(AsRef::as_ref))?;
    let folders = job.request.dirs.iter().map(|dir| mount::existing_folder(dir));
    let folders = folders.collect::<Result<_, _>>()?;
    let (swapper, node) = (job.swapper(), node(&job));
    let traffic = swapper.traffic();
    let forecast = Forecast {
        ranks: job.ranks,
        folders,
        traffic: &traffic,
        needs: Needs::of(&swapper, traffic.disk_bytes, &node),
        sampled: None,
        times: Vec::new(),
        warnings: job.warnings.clone(),
        swapper,
    };
    if matches.get_flag("dry-run") || traffic.moved_bytes() == 0 {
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
    let mut replay = Replay::open(ready::setup(&plan, &watchdog), job.point, played, job.ranks)?;
    if !is_quiet {
        preview::storage(&plan).iter().for_each(console::say);
        console::say(format_args!("writes:  {}", extent::written(job, played, steps).rounded()));
    }
    let replayed = replay.run(steps, |time: &StepTime| {
        forecast.times.push(time.clone());
        if !is_quiet {
            console::say(format_args!(
                "[{}/{steps}] {} per step",
                forecast.times.len(),
                duration::rounded(time.seconds)
            ));
        }
    });
    watchdog.stand_down();
    let status = match replayed {
        Ok(warnings) => {
            forecast.warnings.extend(warnings);
            print(&forecast, output)?
        }
        // Without the self-check, which comes at the end, no figure is given.
        Err(halt) => {
            ending::explain(&halt, &watchdog, format!("{} of {steps} steps", forecast.times.len()))
        }
    };
    Ok(watchdog.leave(status, replay))
}

fn print(forecast: &Forecast, output: &Output) -> Result<Status, Failure> {
    console::warn(&forecast.warnings);
    output
        .text_or_json(forecast, render::forecast::text, render::forecast::json)
        .map(|()| Status::Done)
}

fn node(job: &Training) -> Node {
    Node {
        ranks: job.ranks.into(),
        memory: memory::available().map(|(room, _)| room),
        lock_limit: limits::locked_memory().filter(|_| !limits::may_lock_any_amount()),
        free_disk: room_on_disk(&job.request.dirs, job.ranks),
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
    let sector = plan.geometry.alignment.0;
    let unit = sector * u64::from(job.point.threads);
    let is_odd = traffic.file_sizes().any(|size| !size.is_multiple_of(unit));
    let message = format!(
        "some of DeepSpeed's requests for this model would not be whole {sector}-byte sectors, \
         which O_DIRECT refuses; use a file system on 512-byte sectors"
    );
    (sector > 1024 && is_odd).then(|| Warning::new("odd-slices", message))
}
