//! Runs a point's passes as one turn, or as a turn each where there is work to do between them.

use itertools::Itertools;

use super::background_reads;
use super::contents::FileContents;
use super::file_map::FileMap;
use super::source::{NextPass, Renewal, Sampling, Slice};
use super::turn::Turn;
use crate::engine::{QueueOptions, explain, scratch};
use crate::measure::error::RunError;
use crate::measure::paced::Schedule;
use crate::measure::pool::ThreadId;
use crate::measure::recorder::Recorder;
use crate::measure::setup::Setup;
use crate::measure::workload::{Job, Limit};
use crate::model::op::Direction;
use crate::model::passes::Passes;
use crate::model::point::{Mode, Pattern};
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::MIB;
use crate::model::steady_state::has_levelled;

/// With only new stamps, a smaller tensor would repeat in its file within a compressor's reach.
const SMALLEST_REPEATING_TENSOR: u64 = MIB;
/// Passes overlap by at most a quarter.
const MOST_OVERLAP_DIVISOR: u64 = 4;
/// Several volumes wait for each other about this often, in seconds, and so rest only then.
const LONGEST_STRETCH: f64 = 4.0;
/// A stretch has at most this many times the passes that its length was judged by.
const MOST_GROWTH: u64 = 50;
const SHORT_PASS_SECONDS: f64 = 0.05;
/// The kernel merges requests into commands of up to about this size.
const LARGEST_MERGE: usize = MIB as usize;

pub struct PointPasses<'a, 'b> {
    job: &'a mut Job<'b>,
    /// For each worker, as are the directions.
    files: &'a mut [FileContents],
    directions: Vec<Direction>,
    /// For each thread of a writer, how much of its slice it reads instead.
    read_lens: Vec<usize>,
    map: FileMap,
    /// Whether all of a write's data is made anew, rather than only its stamps.
    renews_whole_tensor: bool,
    /// The part of each thread's slice that a pass moves. It is less than all only in a lead-in.
    share: f64,
    /// Whether `--steady` has ended it.
    pub has_levelled: bool,
}

impl<'a, 'b> PointPasses<'a, 'b> {
    /// Of a point that goes both ways in separate queues, the first half of the workers read.
    pub fn new(job: &'a mut Job<'b>, files: &'a mut [FileContents]) -> Self {
        let (geometry, options, point) = (job.setup.geometry, &job.setup.options, job.point);
        let ways = if point.shares_queues() { &[Direction::Write] } else { point.op.directions() };
        let workers = job.workers.len();
        let directions: Vec<_> = (0..workers).map(|at| ways[at * ways.len() / workers]).collect();
        let is_small = geometry.tensor.0 < SMALLEST_REPEATING_TENSOR && geometry.regions > 1;
        let renews_whole_tensor = options.verify || is_small;
        for ((worker, file), way) in job.workers.iter_mut().zip(&mut *files).zip(&directions) {
            if file.data != worker.data {
                *file = FileContents::new(worker.data);
            }
            if *way == Direction::Write && !renews_whole_tensor {
                worker.streams[0].fill_once();
            }
        }
        // Freeing scattered blocks would take a system call for each.
        let frees_blocks = options.fresh_file && point.op.writes();
        // Around scattered blocks, the page cache would move many times their bytes.
        let may_scatter = geometry.regions > 1 && !frees_blocks && point.is_direct();
        let map = FileMap {
            geometry,
            threads: point.threads,
            block_size: job.layout.effective.block_size.0 as usize,
            is_scattered: point.pattern == Pattern::Random && may_scatter,
        };
        let (read_lens, share, has_levelled) = (geometry.read_lens(point), 1.0, false);
        Self { job, files, directions, read_lens, map, renews_whole_tensor, share, has_levelled }
    }

    /// Whether the threads have to stop before or after each pass.
    fn has_untimed_work(&self) -> bool {
        let RunOptions { verify, fsync, fresh_file, .. } = self.job.setup.options;
        let between_writes = fsync || fresh_file || self.renews_whole_tensor;
        verify || !self.job.point.is_direct() || (self.job.point.op.writes() && between_writes)
    }

    /// So that the next pass starts cold, and a direct one finds nothing in the cache.
    fn evict(&self) -> Result<(), RunError> {
        self.job.workers.iter().filter(|_| !self.job.point.is_direct()).try_for_each(|worker| {
            worker.evict_files().map_err(|cause| {
                let (path, cause) = (&worker.path, explain(&cause));
                RunError::Failed(format!("cannot drop the cached pages in {path:?}: {cause}"))
            })
        })
    }

    /// A part of a pass is left out where the threads pause anyway.
    pub fn warm_up(&mut self, passes: f64, recorder: &mut Recorder) -> Result<(), RunError> {
        self.run(Limit { passes: passes as u64, seconds: None }, false, recorder)?;
        self.share = passes.fract();
        match self.share > 0.0 && !self.has_untimed_work() {
            true => self.turn(Limit { passes: 1, seconds: None }, false, recorder),
            false => Ok(()),
        }
    }

    pub fn run(
        &mut self,
        limit: Limit,
        is_paced: bool,
        recorder: &mut Recorder,
    ) -> Result<(), RunError> {
        let pauses = self.has_untimed_work();
        let is_one_turn = !pauses && (limit.seconds.is_none() || self.volumes().1 == 1);
        if is_paced || (limit.passes > 0 && is_one_turn) {
            return self.turn(limit, is_paced, recorder);
        }
        loop {
            let (done, lengths) = (recorder.passes().count(), *recorder.passes().lengths());
            let left = limit.seconds.map(|all| all - recorder.seconds_with_credit());
            if done >= limit.passes || left.is_some_and(|left| left <= 0.0) || self.has_levelled {
                return self.evict();
            }
            // Volumes do as many passes each, so a time is filled with counts of them.
            let fitting = left.unwrap_or(0.0).min(LONGEST_STRETCH) / lengths.mean();
            let most = if pauses { 1 } else { (limit.passes - done).min(MOST_GROWTH * done + 1) };
            if pauses {
                self.without_rest(recorder, |own, _| own.prepare_pass())?;
            }
            let passes = (fitting.ceil() as u64).clamp(1, most);
            self.turn(Limit { passes, seconds: None }, false, recorder)?;
            if self.job.setup.options.verify {
                self.without_rest(recorder, Self::verify)?;
            }
            self.has_levelled |= recorder.sample() && steady_test(self.job)(recorder.passes());
        }
    }

    /// For each DIR, the number of the device that it is mounted from; and how many there are.
    fn volumes(&self) -> (Vec<usize>, usize) {
        let devices = self.job.setup.storage.targets.iter().map(|target| &target.device);
        let distinct = Vec::from_iter(devices.clone().unique());
        let number = |device| distinct.iter().position(|own| *own == device).unwrap_or(0);
        (devices.map(number).collect(), distinct.len())
    }

    /// Keeps the drives reading meanwhile, if they would otherwise rest for `--verify`. A known
    /// limit needs none of that, and a count of short passes moves just what was asked for.
    fn without_rest(
        &mut self,
        recorder: &mut Recorder,
        work: impl FnOnce(&mut Self, &mut Recorder) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        let Setup { options, storage, .. } = self.job.setup;
        let is_counted = matches!(options.length, RunLength::Loops(_))
            && recorder.passes().lengths().mean() < SHORT_PASS_SECONDS;
        let reads =
            options.verify && !options.fresh_file && !self.job.has_known_limit && !is_counted;
        let one_per_dir =
            self.job.workers.iter().take(if reads { storage.targets.len() } else { 0 });
        let files = Vec::from_iter(one_per_dir.map(|worker| worker.file.clone()));
        let block = self.map.block_size.min(MIB as usize);
        let (outcome, read) = background_reads::during(&files, block, || work(self, recorder));
        recorder.moved_bytes.iter_mut().zip(read).for_each(|(moved, more)| *moved += more);
        outcome
    }

    fn turn(
        &mut self,
        limit: Limit,
        is_paced: bool,
        recorder: &mut Recorder,
    ) -> Result<(), RunError> {
        let Job { setup, point, layout, .. } = *self.job;
        // Without a flush, a write into the page cache would only be a copy in memory.
        let flushes = (setup.options.fsync || !point.is_direct()) && point.op.writes();
        let (slices, follows_writers) = (&layout.slices[0], is_paced && point.write_rate.0 > 0);
        // With so much of two passes in flight at once, chance would decide where one ends.
        let in_flight = layout.effective.block_size.0 * u64::from(layout.effective.depth);
        let is_blurred = in_flight > slices[0].len() as u64 / MOST_OVERLAP_DIVISOR;
        let next_pass = match point.mode {
            _ if is_paced => NextPass::AtOnce,
            Mode::Overlap if !is_blurred => NextPass::WhenSent,
            Mode::Overlap | Mode::Sequential => NextPass::WhenCompleted,
        };
        // At a low rate a tensor would take minutes.
        let sampling = match limit.seconds {
            _ if flushes => Sampling::AtTheEnd,
            _ if follows_writers => Sampling::ByTheClock,
            Some(_) if is_paced => Sampling::ByTheClock,
            _ => Sampling::EachPass,
        };
        let task = |(id, slice): (ThreadId, Slice)| {
            let (data, len) = (self.files[id.worker].data, slice.range.len() as u64);
            let renewal = match (self.renews_whole_tensor, is_paced) {
                (false, _) => Renewal::Stamps(data),
                (true, false) => Renewal::None,
                (true, true) => Renewal::Whole(data),
            };
            let direction = self.directions[id.worker];
            let rate =
                point.rate_of(direction).0 as f64 * len as f64 / setup.geometry.tensor.0 as f64;
            let is_open_ended = follows_writers && direction == Direction::Read;
            let schedule = is_paced.then(|| Schedule {
                ns_per_byte: if rate > 0.0 { 1e9 / rate } else { 0.0 },
                thread: id.thread as u32,
                threads: slices.len() as u32,
                bytes: if is_open_ended { u64::MAX } else { len.saturating_mul(limit.passes) },
                length_ns: limit.seconds.map_or(f64::INFINITY, |seconds| seconds * 1e9),
            });
            let shuffle_seed = (point.pattern == Pattern::Random).then(|| fastrand::u64(..));
            (id, Slice { shuffle_seed, renewal, next_pass, sampling, ..slice }, schedule)
        };
        let turn = Turn {
            tasks: self.slices().map(task).collect(),
            volumes: if is_paced { Vec::new() } else { self.volumes().0 },
            options: self.job.queue_options(recorder.is_timed()),
            most_passes: limit.passes,
            length_ns: limit.seconds.map_or(u64::MAX, |seconds| (seconds * 1e9).ceil() as u64),
            flushes,
            follows_writers,
        };
        let is_steady = steady_test(self.job);
        let (stats, outcome) = turn.run(self.job, Some(recorder), |recorder| {
            self.has_levelled = self.has_levelled || is_steady(recorder.passes());
            self.has_levelled
        })?;
        recorder.add_stats(&stats);
        for (worker, own) in stats.chunks(slices.len()).enumerate() {
            if self.rereads(self.directions[worker]) {
                continue;
            }
            let bytes = own.iter().flat_map(|(_, stats)| stats.bytes).sum();
            self.files[worker].advance(self.directions[worker], self.map, &self.read_lens, bytes);
        }
        outcome
    }

    /// A part of a pass reads the last region again, so that the timed passes leave none out.
    fn rereads(&self, direction: Direction) -> bool {
        self.share < 1.0 && direction == Direction::Read
    }

    /// Each thread's next pass, in order and with no stamps.
    fn slices(&self) -> impl Iterator<Item = (ThreadId, Slice)> {
        let threads = self.job.layout.slices[0].iter().enumerate();
        let all = itertools::iproduct!(self.directions.iter().enumerate(), threads);
        all.map(|((worker, &direction), (thread, range))| {
            let (geometry, passes) = (self.map.geometry, self.files[worker].passes(direction));
            let block_size = self.map.block_size;
            let len = part_of_slice(range.len(), self.share, block_size)
                .next_multiple_of(geometry.alignment.0 as usize);
            let back = if self.rereads(direction) { geometry.regions - 1 } else { 0 };
            let read_len = match (direction, self.read_lens[thread]) {
                (Direction::Read, _) => len,
                (_, whole) if len == range.len() => whole,
                (_, whole) => (whole as f64 * self.share) as usize / block_size * block_size,
            };
            let slice = Slice {
                map: self.map,
                extents: self.job.workers[worker].extents.clone(),
                range: range.start..range.start + len,
                read_len,
                shuffle_seed: None,
                earlier_passes: passes + back,
                renewal: Renewal::None,
                next_pass: NextPass::WhenSent,
                sampling: Sampling::AtTheEnd,
            };
            (ThreadId { worker, stream: 0, thread }, slice)
        })
    }

    fn prepare_pass(&mut self) -> Result<(), RunError> {
        let (options, geometry) = (&self.job.setup.options, self.map.geometry);
        for (worker, file) in self.job.workers.iter_mut().zip(&*self.files) {
            let is_write = self.directions[worker.number] == Direction::Write;
            if is_write && self.renews_whole_tensor {
                file.fill(worker.streams[0].buffer.bytes(), &self.map);
            } else if options.verify {
                worker.streams[0].spoil();
            }
            if is_write && options.fresh_file {
                let offset = self.map.offset(0, file.passes(Direction::Write) % geometry.regions);
                scratch::release(&worker.file, offset, geometry.tensor.0).map_err(|cause| {
                    RunError::Failed(format!(
                        "cannot free blocks for --fresh-file in {:?}: {cause}; leave out \
                         --file-size",
                        worker.path
                    ))
                })?;
            }
        }
        self.evict()
    }

    /// Reads back what the latest pass wrote, and checks that and what it read.
    fn verify(&mut self, recorder: &mut Recorder) -> Result<(), RunError> {
        if self.job.point.shares_queues() {
            // Reading back replaces what the pass itself has read.
            self.check()?;
        }
        self.evict()?;
        // In another shape than the write, so that one mistake cannot hide another. A polled ring
        // keeps the size that was checked, since a larger request can hang it.
        let keeps_blocks = self.map.is_scattered || self.job.point.poll.of_device();
        let block_size = if keeps_blocks { self.map.block_size } else { MIB as usize };
        let read_back = |(id, write): (ThreadId, Slice)| {
            let (map, earlier_passes) =
                (FileMap { block_size, ..write.map }, write.earlier_passes - 1);
            (id, Slice { read_len: write.range.len(), map, earlier_passes, ..write }, None)
        };
        let writes = self.slices().filter(|(id, _)| self.directions[id.worker] == Direction::Write);
        let tasks: Vec<_> = writes.map(read_back).collect();
        for (id, ..) in tasks.iter().filter(|(id, ..)| id.thread == 0) {
            self.job.workers[id.worker].streams[0].spoil();
        }
        let options = QueueOptions::untimed(block_size as u32, self.job.layout.effective.depth);
        let turn = Turn {
            tasks,
            volumes: Vec::new(),
            options,
            most_passes: 1,
            length_ns: u64::MAX,
            flushes: false,
            follows_writers: false,
        };
        let (stats, outcome) = turn.run(self.job, None, |_| false)?;
        recorder.add_untimed(&stats);
        outcome.and_then(|()| self.check())
    }

    fn check(&mut self) -> Result<(), RunError> {
        for (worker, file) in self.job.workers.iter_mut().zip(&*self.files) {
            let tensor = worker.streams[0].buffer.bytes();
            file.check(tensor, &self.map, self.directions[worker.number])
                .map_err(|mismatch| RunError::of_mismatch(mismatch, &worker.path))?;
        }
        Ok(())
    }
}

/// At least that share of a slice's bytes. A rate limit lets the last command go on credit, so a
/// lead-in must end with the same command as a pass does, or the next turn gains the difference.
/// One that is much shorter than a command is left as it is, since it follows hardly any rest.
fn part_of_slice(len: usize, share: f64, block_size: usize) -> usize {
    let wanted = (len as f64 * share).ceil() as usize;
    let command = LARGEST_MERGE.next_multiple_of(block_size);
    if 2 * wanted < command.min(len) { wanted } else { len - (len - wanted) / command * command }
}

/// Speed is also flat while the drive's cache fills, so the whole file must have been covered.
fn steady_test(job: &Job) -> impl Fn(&Passes) -> bool + use<> {
    let all_files = job.setup.geometry.file_size().0 * job.workers.len() as u64;
    let is_wanted = job.setup.options.steady;
    move |passes| is_wanted && passes.bytes() >= all_files && has_levelled(passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lead_in_ends_with_the_same_command_as_a_pass() {
        assert_eq!(part_of_slice(4 << 20, 0.51, 512 << 10), 3 << 20);
        assert_eq!(part_of_slice(512 << 10, 0.75, 128 << 10), 512 << 10);
        assert_eq!(part_of_slice(9 << 20, 0.3, 4 << 20), 5 << 20);
        assert_eq!(part_of_slice(4 << 20, 1.0, 4096), 4 << 20);
        assert_eq!(part_of_slice(4 << 20, 1.0 / 64.0, 4096), 64 << 10);
    }
}
