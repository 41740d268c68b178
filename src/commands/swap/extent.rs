//! How much of a step is replayed, and whether this node has room for that.

use super::request::ReplayRequest;
use crate::commands::failure::Failure;
use crate::commands::measuring::turn_length::OUTLASTING_BYTES;
use crate::deepspeed::needs::{Needs, Node};
use crate::deepspeed::traffic::Traffic;
use crate::host::memory;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::size::{GIB, MIB, Size};
use crate::model::warning::Warning;
use crate::plan::Request;

const DEFAULT_SAMPLE: u64 = 4 * GIB;
/// A step that moves more than this runs once by default, to spare time and the drive.
const LONG_STEP: u64 = 64 * GIB;
const DEFAULT_STEPS: u32 = 3;
const MOST_OUTLASTING_STEPS: f64 = 100.0;
const STEPS_AFTER_A_FALL: u32 = 4;
/// Leaves room for the logs of whatever else runs there.
const USABLE_DISK: f64 = 0.9;

pub fn steps(job: &ReplayRequest, played: &Traffic) -> u32 {
    let is_long = played.moved_bytes().saturating_mul(job.ranks.into()) > LONG_STEP;
    job.steps.unwrap_or(if is_long { 1 } else { DEFAULT_STEPS })
}

/// Without `--steps`, there may be more, until the speed has settled.
pub fn most_steps(job: &ReplayRequest, played: &Traffic) -> u32 {
    let moved = played.moved_bytes().saturating_mul(job.ranks.into());
    let outlasting = (OUTLASTING_BYTES / moved as f64).ceil().min(MOST_OUTLASTING_STEPS) as u32;
    match steps(job, played) {
        DEFAULT_STEPS if job.steps.is_none() => DEFAULT_STEPS.max(outlasting) + STEPS_AFTER_A_FALL,
        fixed => fixed,
    }
}

/// `None` where the whole step is replayed.
pub fn sample(
    job: &ReplayRequest,
    traffic: &Traffic,
    needs: &Needs,
    node: &Node,
) -> Option<Traffic> {
    let room = node.free_disk.map_or(u64::MAX, |free| (free.0 as f64 * USABLE_DISK) as u64);
    let is_too_big = needs.disk.0 > room || needs.lacks_memory();
    let cap = job.request.max_write.map_or(u64::MAX, |cap| cap.0);

    let needs_sample = is_too_big || written(job, traffic, steps(job, traffic), Size(MIB)).0 > cap;
    let fitting = || {
        DEFAULT_SAMPLE
            .min(room / 2)
            .min(cap / (u64::from(job.steps.unwrap_or(DEFAULT_STEPS)) + 2))
            .min(traffic.moved_bytes() / 2 * node.ranks)
    };
    let bytes = job.sample.map(|size| size.0).or_else(|| needs_sample.then(fitting))? / node.ranks;
    (bytes < traffic.moved_bytes()).then(|| traffic.sample(bytes.max(MIB)))
}

pub fn small_sample(job: &ReplayRequest, whole: &Traffic, played: &Traffic) -> Option<Warning> {
    let largest = played.file_sizes().max()?;
    (largest < job.point.bytes_in_flight().min(whole.file_sizes().max()? / 2)).then(|| {
        let message = format!(
            "the sample's files of up to {} cannot fill the queue, so the time may be far too \
             long; raise --sample or --max-write",
            Size(largest).rounded()
        );
        Warning::new("small-sample", message)
    })
}

pub fn written(job: &ReplayRequest, played: &Traffic, steps: u32, alignment: Size) -> Size {
    let filling = if played.starts_empty { 0 } else { played.scratch_size(alignment).0 };
    let per_rank =
        played.bytes(Direction::Write).saturating_mul(steps.into()).saturating_add(filling);
    Size(per_rank.saturating_mul(job.ranks.into()))
}

/// Stands in for the replay in the checks of engines, alignment, threads and AIO slots.
pub fn request(job: &ReplayRequest, played: &Traffic) -> Request {
    let procs =
        job.ranks.div_ceil(job.request.dirs.len() as u32) * played.largest_files().len() as u32;
    Request { points: vec![Point { procs, ..job.point }], max_write: None, ..job.request.clone() }
}

/// `needed` is the memory of the replay's buffers.
pub fn check_room(job: &ReplayRequest, needed: Size, writes: Size) -> Result<(), Failure> {
    if let Some((available, limiter)) = memory::available().filter(|(room, _)| needed > *room) {
        let cause = format!(
            "the replay's buffers need {} of memory, but {limiter} leaves {}",
            needed.rounded(),
            available.rounded()
        );
        return Err(Failure::refused(cause, "give a smaller --sample, such as 1G"));
    }
    match job.request.max_write.filter(|cap| writes > *cap) {
        Some(cap) => Err(Failure::refused(
            format!("this would write {}, over --max-write {cap}", writes.rounded()),
            "raise it, or lower --sample or --steps",
        )),
        None => Ok(()),
    }
}
