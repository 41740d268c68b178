//! A plan as a job file for fio, so that a doubter can check a figure.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use super::Plan;
use crate::host::limits;
use crate::model::engine::Engine;
use crate::model::existing::{ExistingFile, Extents};
use crate::model::geometry::Geometry;
use crate::model::op::{Direction, Op};
use crate::model::point::{IoPath, Mode, Pages, Pattern, Point, Submit};
use crate::model::refusal::Refusal;
use crate::model::run_options::RunLength;
use crate::model::target::Target;

const ON_SCRATCH_FILES: &str = "\
; Run it with: fio --output-format=json FILE
; fio leaves its files, aiobench-fio-*.data, in each folder: delete them afterwards.
";
const ON_EXISTING_FILES: &str = "\
; Run it with: fio --readonly --output-format=json FILE
; Without --readonly, fio replaces a file that has become shorter. Each job reads only one file.
";
const HEAD: &str = "\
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
    let mut text: String =
        left_out(plan).iter().map(|flag| format!("; This job leaves out {flag}.\n")).collect();
    text +=
        if plan.request.options.existing.is_some() { ON_EXISTING_FILES } else { ON_SCRATCH_FILES };
    text += HEAD;
    for (number, point) in (1..).zip(&plan.request.points) {
        let ops = match point.shares_queues() {
            true => vec![point.op],
            false => point.op.directions().iter().copied().map(Op::from).collect(),
        };
        let mut jobs = Vec::new();
        for (side, op) in ops.into_iter().enumerate() {
            jobs.extend(places(plan, point, side)?.into_iter().map(|place| (place, op)));
        }
        for (index, (place, op)) in jobs.into_iter().enumerate() {
            let options = options(plan, point, op);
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
fn places(plan: &Plan, point: &Point, side: usize) -> Result<Vec<Vec<String>>, Refusal> {
    let (file, options) = (plan.geometry.file_size(), &plan.request.options);
    let slices = Geometry { tensor: file, ..plan.geometry }.slices(point.threads);
    let are_equal = options.existing.is_none() && slices.iter().map(Range::len).all_equal();
    let (targets, mut jobs) = (&plan.storage.targets, Vec::new());
    let workers = targets.len() * point.procs as usize;
    for worker in side * workers..(side + 1) * workers {
        let (own, dir) = ((worker / targets.len()) as u64, worker % targets.len());
        let Target { path, place, .. } = &targets[dir];
        for slice in slices.iter().take(if are_equal { 1 } else { slices.len() }) {
            let (start, len) = (slice.start as u64, slice.len() as u64);
            let mut job = match &options.existing {
                Some(files) => largest_piece(&files.by_dir[dir], own * file.0 + start, len)?,
                None => {
                    let name = spelled_for_fio(path)?;
                    vec![
                        format!(
                            "filename={}/aiobench-fio-{worker}.data",
                            name.trim_end_matches('/')
                        ),
                        format!("filesize={}\noffset={start}\nsize={len}", file.0),
                    ]
                }
            };
            if are_equal && slices.len() > 1 {
                job.push(format!("numjobs={}\noffset_increment={len}", slices.len()));
            }
            let cpus = place.cpus.as_ref().or(options.cpus.as_ref());
            job.extend(cpus.map(|cpus| format!("cpus_allowed={cpus}")));
            jobs.push(job);
        }
    }
    Ok(jobs)
}

/// In exact bytes, since fio writes a file anew if a job reaches beyond its end.
fn largest_piece(all: &[ExistingFile], start: u64, len: u64) -> Result<Vec<String>, Refusal> {
    let (files, extents) = Extents::of(all, start, len);
    let (mut offset, mut left) = (extents.locate(0).1, len);
    let pieces = files.into_iter().map(|file| {
        let piece = (file, offset, left.min(file.len - offset));
        (offset, left) = (0, left - piece.2);
        piece
    });
    let (file, offset, len) = pieces.max_by_key(|it| it.2).expect("a slice is not empty");
    let name = spelled_for_fio(&file.path)?;
    Ok(vec![format!("filename={name}\nallow_file_create=0\noffset={offset}\nsize={len}")])
}

fn options(plan: &Plan, point: &Point, op: Op) -> Vec<String> {
    let engine = plan.storage.resolve(point);
    let effective = plan.geometry.effective(point, engine);
    let (depth, order) =
        (effective.depth, if point.pattern == Pattern::Random { "rand" } else { "" });
    let mut options = vec![
        format!("rw={order}{}", if op == Op::Mixed { "rw" } else { op.word() }),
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
    let name = if point.io == IoPath::Mmap { "mmap" } else { engine.traits().fio_names[0] };
    add(true, &[&format!("ioengine={name}")]);
    let (reads, is_write) = (u64::from(point.read_percent.unwrap_or(0)), op.writes());
    add(op == Op::Mixed, &[&format!("rwmixread={reads}")]);
    add(!point.is_direct(), &["direct=0", "invalidate=1", "fadvise_hint=0"]);
    add(engine == Engine::Uring, &["registerfiles=1"]);
    add(engine == Engine::Uring && may_lock, &["fixedbufs=1"]);
    add(point.poll.of_submissions(), &["sqthread_poll=1"]);
    add(point.poll.of_device(), &["hipri=1"]);
    add(
        point.pages == Pages::Huge,
        &["; For huge pages, reserve some with sysctl vm.nr_hugepages and add: iomem=mmaphuge"],
    );
    let run = &plan.request.options;
    add(
        is_write && run.fresh_file,
        &["; fio overwrites its file, so this leaves out the allocation of --fresh-file"],
    );
    let per_pass = plan.geometry.slices(point.threads)[0].len() as u64 / effective.block_size.0;
    let per_pass = if op == Op::Mixed { per_pass * (100 - reads) / 100 } else { per_pass };
    add(is_write && (run.fsync || !point.is_direct()), &[&format!("fsync={}", per_pass.max(1))]);
    let rate = point.rate_of(if is_write { Direction::Write } else { Direction::Read });
    let rate = rate.0.div_ceil(effective.threads.into());
    let rates = match op {
        Op::Mixed => {
            [reads, 100 - reads].map(|share| (rate * share).div_ceil(100)).iter().join(",")
        }
        _ => rate.to_string(),
    };
    let late = "; fio's latency leaves out the time by which a request was sent late";
    add(rate > 0, &[late, &format!("rate={rates}")]);
    let has_background = point.write_rate.0 > 0;
    add(has_background && is_write, &["exitall=1"]);
    options.push(match run.length {
        _ if has_background && !is_write => "time_based=1\nruntime=24h".into(),
        RunLength::Loops(loops) => {
            format!("loops={}", u64::from(loops).div_ceil(plan.geometry.regions))
        }
        RunLength::Time(time) => format!("time_based=1\nruntime={}ms", time.as_millis().max(1)),
        RunLength::Auto => "time_based=1\nruntime=1s".into(),
    });
    options
}
