//! What a search will take from the drive.

use serde_json::json;

use super::request::TuneRequest;
use super::sizing::{Sizes, probe_writes};
use super::validation::FEWEST_TURNS;
use crate::commands::failure::Failure;
use crate::commands::measuring::preview;
use crate::model::duration;
use crate::model::size::{GIB, Size};
use crate::output::Document;
use crate::plan::Plan;

/// The bytes that cannot be done without.
#[derive(Clone, Copy)]
pub struct Writes {
    /// With the probe of the speed.
    pub filling: u64,
    pub afresh: u64,
    least: u64,
}

pub fn check_writes(request: &TuneRequest, sizes: &Sizes, plan: &Plan) -> Result<Writes, Failure> {
    let files = plan.cost.disk_per_dir.0.saturating_mul(plan.storage.targets.len() as u64);
    let filling = files.saturating_add(probe_writes(request));
    let passes = FEWEST_TURNS * sizes.validation_loops + u64::from(request.confirm.is_some());
    let afresh = request.written_per_pass(plan.geometry.tensor).saturating_mul(passes);
    let search = request.written_per_pass(sizes.search) * sizes.search_loops * FEWEST_TURNS;
    let least = filling.saturating_add(afresh).saturating_add(search);
    match request.max_write.filter(|cap| cap.0 < least) {
        Some(cap) => Err(Failure::refused(
            format!("this would write at least {}, over --max-write {cap}", Size(least).rounded()),
            "raise --max-write, or write less: --objective read, or a lower --size",
        )),
        None => Ok(Writes { filling, afresh, least }),
    }
}

pub struct Preview<'a> {
    pub request: &'a TuneRequest,
    pub plan: &'a Plan,
    pub candidates: usize,
    pub writes: Writes,
    /// In bytes per second: as probed, or in a dry run as assumed.
    pub speed: f64,
}

impl Preview<'_> {
    pub fn lines(&self) -> Vec<String> {
        let Self { request, plan, candidates, .. } = self;
        let (budget, size) =
            (duration::rounded(request.budget.as_secs_f64()), plan.request.options.size);
        let mut lines = preview::storage(plan);
        lines.push(format!(
            "plan:    {candidates} candidates in {budget}, then the fastest is measured again \
             with a tensor of {size}"
        ));
        lines.push(preview::needs(plan));
        let writing =
            request.budget / request.goal.ops().len() as u32 + request.confirm.unwrap_or_default();
        let likely = Size(self.writes.filling + (self.speed * writing.as_secs_f64()) as u64);
        let (likely, speed) = (likely.rounded(), self.speed / GIB as f64);
        lines.push(match self.most_written() {
            Some(most) => format!("writes:  at most {}", most.rounded()),
            None => format!("writes:  about {likely} at {speed:.2} GiB/s (--max-write caps this)"),
        });
        lines
    }

    fn most_written(&self) -> Option<Size> {
        if self.request.goal.writes() {
            self.request.max_write
        } else {
            Some(Size(self.writes.filling))
        }
    }

    /// The results of `--dry-run`.
    pub fn document(&self) -> Document {
        let plan = json!({
            "candidates": self.candidates,
            "budget_seconds": self.request.budget.as_secs_f64(),
            "memory_bytes": self.plan.cost.memory.0,
            "disk_bytes_per_dir": self.plan.cost.disk_per_dir.0,
            "least_written_bytes": self.writes.least,
            "most_written_bytes": self.most_written().map(|most| most.0),
        });
        preview::of_lines(&self.lines(), &plan)
    }
}
