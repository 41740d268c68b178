//! A plan as a job file for fio, so that a doubter can check a figure.

use std::path::Path;

use super::Plan;
use crate::host::limits;
use crate::model::engine::Engine;
use crate::model::geometry::Geometry;
use crate::model::op::Direction;
use crate::model::point::{Mode, Pages, Pattern, Point, Submit};
use crate::model::refusal::Refusal;
use crate::model::run_options::RunLength;
use crate::model::target::Target;

const HEAD: &str = "\
; Run it with: fio --output-format=json FILE
; fio leaves its files, aiobench-fio-*.data, in each folder: delete them afterwards.
; It reuses a few small buffers where aiobench moves a whole tensor, has no warm-up, does not
; keep its threads on the same pass, and skips a last block that is not whole.
[global]
direct=1
thread=1
overwrite=1
group_reporting=1
";

/// The flags of this plan that its job file does nothing for.
pub fn left_out(plan: &Plan) -> Vec<&'static str> {
    let request = &plan.request;
    let flags = [
        (request.max_write.is_some(), "--max-write"),
        (request.timeout.is_some(), "--timeout"),
        (request.rounds > 1, "--rounds"),
        (request.options.verify, "--verify"),
        (request.options.steady, "--steady"),
    ];
    flags.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag)).collect()
}

pub fn text(plan: &Plan) -> Result<String, Refusal> {
    let folders: Vec<_> = plan
        .storage
        .targets
        .iter()
        .map(|target| spelled_for_fio(&target.path))
        .collect::<Result<_, _>>()?;
    let mut text: String =
        left_out(plan).iter().map(|flag| format!("; This job leaves out {flag}.\n")).collect();
    text += HEAD;
    for (number, point) in (1..).zip(&plan.request.points) {
        let sides = point.op.directions().iter().enumerate();
        let jobs = sides.flat_map(|(side, way)| {
            places(plan, point, side, &folders).into_iter().map(move |place| (place, *way))
        });
        for (index, (place, way)) in jobs.enumerate() {
            let options = options(plan, point, way);
            // A stonewall waits for the jobs before it, and starts a new group in the results.
            let wall = if index == 0 { "stonewall\n" } else { "" };
            text += &format!(
                "\n[point-{number}]\n{wall}{}\n{}\n",
                place.join("\n"),
                options.join("\n")
            );
        }
    }
    Ok(text)
}

/// fio has no quoting: these would start a comment, a variable or another option.
fn spelled_for_fio(path: &Path) -> Result<String, Refusal> {
    let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() || "$;#:\\".contains(c));
    path.to_str()
        .filter(is_plain)
        .map(str::to_owned)
        .ok_or_else(|| Refusal::UnspeakablePath { dir: path.into() })
}

/// The file and the range of each thread. A job stands for all of a worker's threads if their
/// slices are equal.
fn places(plan: &Plan, point: &Point, side: usize, folders: &[String]) -> Vec<Vec<String>> {
    let file = plan.geometry.file_size();
    let slices = Geometry { tensor: file, ..plan.geometry }.slices(point.threads);
    let are_equal = slices.iter().all(|slice| slice.len() == slices[0].len());
    let workers =
        plan.storage.targets.iter().zip(folders).cycle().take(folders.len() * point.procs as usize);
    let mut jobs = Vec::new();
    for (worker, (Target { place, .. }, folder)) in
        (side * folders.len() * point.procs as usize..).zip(workers)
    {
        for slice in slices.iter().take(if are_equal { 1 } else { slices.len() }) {
            let mut job = vec![
                format!("filename={}/aiobench-fio-{worker}.data", folder.trim_end_matches('/')),
                format!("filesize={}", file.0),
                format!("offset={}", slice.start),
                format!("size={}", slice.len()),
            ];
            if are_equal && slices.len() > 1 {
                job.extend([
                    format!("numjobs={}", slices.len()),
                    format!("offset_increment={}", slice.len()),
                ]);
            }
            let cpus = place.cpus.as_ref().or(plan.request.options.cpus.as_ref());
            job.extend(cpus.map(|cpus| format!("cpus_allowed={cpus}")));
            jobs.push(job);
        }
    }
    jobs
}

fn options(plan: &Plan, point: &Point, direction: Direction) -> Vec<String> {
    let engine = plan.storage.resolve(point.engine);
    let effective = plan.geometry.effective(point, engine);
    let depth = effective.depth;
    let mut options = vec![
        format!("rw={}{}", if point.pattern == Pattern::Random { "rand" } else { "" }, direction),
        format!("bs={}", effective.block_size.0),
        format!("iodepth={depth}"),
        format!("iodepth_batch_submit={}", if point.submit == Submit::Single { 1 } else { depth }),
        format!(
            "iodepth_batch_complete_min={}",
            if point.mode == Mode::Sequential { depth } else { 1 }
        ),
        format!("iodepth_batch_complete_max={depth}"),
    ];
    let mut add = |wanted: bool, lines: &[&str]| {
        options.extend(lines.iter().filter(|_| wanted).map(|line| line.to_string()))
    };
    let buffers = effective.block_size.0
        * u64::from(depth * effective.threads * point.procs)
        * plan.storage.targets.len() as u64;
    let may_lock = limits::may_lock_any_amount()
        || limits::locked_memory().is_none_or(|limit| buffers <= limit.0 / 2);
    add(true, &[&format!("ioengine={}", engine.traits().fio_names[0])]);
    add(engine == Engine::Uring, &["registerfiles=1"]);
    add(engine == Engine::Uring && may_lock, &["fixedbufs=1"]);
    add(point.poll.of_submissions(), &["sqthread_poll=1"]);
    add(point.poll.of_device(), &["hipri=1"]);
    add(
        point.pages == Pages::Huge,
        &["; For huge pages, reserve some with sysctl vm.nr_hugepages and add: iomem=mmaphuge"],
    );
    let run = &plan.request.options;
    let is_write = direction == Direction::Write;
    add(
        is_write && run.fresh_file,
        &["; fio overwrites its file, so this leaves out the allocation of --fresh-file"],
    );
    let per_pass = plan.geometry.slices(point.threads)[0].len() as u64 / effective.block_size.0;
    add(is_write && run.fsync, &[&format!("fsync={}", per_pass.max(1))]);
    let rate = point.rate.0.div_ceil(effective.threads.into());
    let late = "; fio's latency leaves out the time by which a request was sent late";
    add(rate > 0, &[late, &format!("rate={rate}")]);
    options.push(match run.length {
        RunLength::Loops(loops) => {
            format!("loops={}", u64::from(loops).div_ceil(plan.geometry.regions))
        }
        RunLength::Time(time) => format!("time_based=1\nruntime={}ms", time.as_millis().max(1)),
        RunLength::Auto => "time_based=1\nruntime=1s".into(),
    });
    options
}
