//! The workload of `run`, `sweep` and `tune`: in each pass, every worker moves one tensor.

mod background_reads;
mod barrier;
mod contents;
mod file_map;
mod order;
mod passes;
mod source;
mod turn;

use self::contents::FileContents;
use self::passes::PointPasses;
use super::error::RunError;
use super::recorder::Recorder;
use super::runner::Runner;
use super::setup::Setup;
use super::worker::Worker;
use super::workload::{Job, Layout, Limit, Workload};
use crate::engine::resident_share;
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::geometry::Geometry;
use crate::model::passes::Passes;
use crate::model::point::{Pattern, Point};
use crate::model::refusal::Refusal;
use crate::model::run_options::{PACED_SECONDS, RunLength, RunOptions};
use crate::model::size::Size;
use crate::model::value::Value;
use crate::model::warning::Warning;

/// A point that is stopped any sooner is quickly measured again.
const SECONDS_WORTH_KEEPING: f64 = 10.0;

pub struct TensorPass {
    /// For each worker.
    files: Vec<FileContents>,
    /// As the files were made, whatever the tensors' size has become.
    file_size: Size,
    /// The mean length of the latest warm-up's passes.
    warmup_pass_seconds: f64,
    reads_existing: bool,
}

impl Runner<TensorPass> {
    /// Takes the disk space and address space for the largest of `points`.
    pub fn open(setup: Setup, points: &[Point]) -> Result<Self, Refusal> {
        let (dirs, geometry) = (setup.storage.targets.len(), setup.geometry);
        let count = dirs * points.iter().map(Point::workers).max().unwrap_or(1) as usize;
        let (file_size, pages) =
            (geometry.file_size(), points.first().copied().unwrap_or_default().pages);
        let open = |number| Worker::open(&setup, number, file_size.0, &[geometry.tensor], pages);
        let workers: Vec<_> = (0..count).map(open).collect::<Result<_, _>>()?;
        let files = workers.iter().map(|worker| FileContents::new(worker.data)).collect();
        let reads_existing = setup.options.existing.is_some();
        let workload = TensorPass { files, file_size, warmup_pass_seconds: 0.0, reads_existing };
        let mut runner = Self::new(setup, workers, workload);
        runner.deepest = geometry.deepest(points);
        Ok(runner)
    }

    /// Later points move tensors of this size, which is at most the first one's and a multiple of
    /// the alignment. It gives up the knowledge of the files' contents that verifying needs.
    pub fn reshape(&mut self, size: Size, length: RunLength) {
        let Setup { options, geometry, .. } = &mut self.setup;
        assert!(!options.verify, "a runner that verifies keeps its shape");
        (options.size, options.length) = (size, length);
        // The files may be smaller than was asked for, as they hold whole first tensors.
        let in_these_files = RunOptions { file_size: self.workload.file_size, ..options.clone() };
        *geometry = Geometry::new(&in_these_files, geometry.alignment);
    }
}

impl Workload for TensorPass {
    fn layout(&self, setup: &Setup, point: &Point, engine: Engine) -> Layout {
        let Setup { storage, geometry, options, .. } = setup;
        Layout {
            workers: storage.targets.len() * point.workers() as usize,
            slices: vec![geometry.slices(point.threads)],
            effective: geometry.effective(point, engine),
            // Other writes into a fresh file mostly go into holes.
            appends: options.fresh_file && geometry.regions == 1 && point.pattern == Pattern::Seq,
        }
    }

    fn written_per_pass(&self, setup: &Setup, point: &Point) -> u64 {
        setup.geometry.written(point) * setup.storage.targets.len() as u64
    }

    /// At full speed even where there is a rate, at which one pass could take minutes.
    fn warm_up(
        &mut self,
        job: &mut Job,
        passes: f64,
        recorder: &mut Recorder,
    ) -> Result<(), RunError> {
        PointPasses::new(job, &mut self.files).warm_up(passes, recorder)?;
        self.warmup_pass_seconds = recorder.passes().lengths().mean();
        Ok(())
    }

    fn run(
        &mut self,
        job: &mut Job,
        length: RunLength,
        recorder: &mut Recorder,
    ) -> Result<Option<Warning>, RunError> {
        let (setup, writes, is_paced) = (job.setup, job.point.op.writes(), job.point.is_paced());
        if let Some(limit) = job.limit {
            PointPasses::new(job, &mut self.files).run(limit, is_paced, recorder)?;
            return Ok(None);
        }
        let (passes, seconds) = match length {
            RunLength::Time(time) => (u64::MAX, Some(time.as_secs_f64())),
            // The plan has promised to write no more.
            RunLength::Auto if is_paced && writes => {
                (*setup.options.pass_range().end(), Some(PACED_SECONDS))
            }
            RunLength::Auto if is_paced => (u64::MAX, Some(PACED_SECONDS)),
            _ => (setup.options.passes_at(self.warmup_pass_seconds), None),
        };
        let (cap, mut run) =
            (setup.write_pass_cap.filter(|_| writes), PointPasses::new(job, &mut self.files));
        let limit = Limit { passes: passes.min(cap.unwrap_or(u64::MAX)), seconds };
        run.run(limit, is_paced, recorder)?;

        Ok(match length {
            RunLength::Time(_) if run.has_levelled => None,
            RunLength::Time(time)
                if cap.is_some() && recorder.seconds_with_credit() < time.as_secs_f64() =>
            {
                Some(Warning::write_capped())
            }
            _ => setup.options.steady.then(|| {
                let message = "--time ran out before the speed had become steady over the whole \
                               file; give a longer --time";
                Warning::new("not-steady", message)
            }),
        })
    }

    fn keeps_stopped_run(&self, length: RunLength, passes: &Passes) -> bool {
        matches!(length, RunLength::Time(_)) && passes.seconds() >= SECONDS_WORTH_KEEPING
    }

    fn facts(&self, _point: &Point) -> Vec<(Fact, Value)> {
        Vec::from_iter(self.reads_existing.then(|| (Fact::Workload, "existing-files".into())))
    }

    fn cached_share(&self, setup: &Setup, worker: &Worker) -> Option<f64> {
        let ((region, moved), tensor) =
            (self.files[worker.number].latest_region, setup.geometry.tensor.0);
        Some((resident_share(&worker.file, region * tensor, tensor as usize)? / moved).min(1.0))
    }
}
