//! What a plan takes from the drive and the machine.

use itertools::Itertools;

use super::Request;
use crate::host::memory::huge_pages_are_off;
use crate::model::geometry::Geometry;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::run_options::{FEWEST_AUTO_PASSES, MOST_LEADERS, RunLength, TURNS};
use crate::model::size::Size;

/// Its stacks and histograms.
const PER_THREAD: u64 = 200 << 10;
/// A request's entries in the loop and in both kinds of queue, rounded up as rings are.
const PER_SLOT: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub memory: Size,
    pub disk_per_dir: Size,
    /// With the scratch files' first filling and the warm-ups.
    pub least_written: Size,
    /// Unknown where the drive's speed alone decides it.
    pub most_written: Option<Size>,
    /// The timed passes that `--max-write` leaves to each write point.
    pub write_pass_cap: Option<u64>,
    /// Write points times rounds.
    pub write_steps: u64,
}

impl Cost {
    pub(super) fn of(request: &Request, geometry: &Geometry, dirs: u64) -> Result<Self, Refusal> {
        let options = &request.options;
        let scratch_files = if options.existing.is_some() { 0 } else { request.most_workers() };
        let disk_per_dir = geometry.file_size().0.saturating_mul(scratch_files);
        let filling = if request.needs_filling() { disk_per_dir.saturating_mul(dirs) } else { 0 };
        let writes = request.points.iter().filter(|point| point.op.writes());
        let write_steps = writes.clone().count() as u64 * u64::from(request.rounds);
        // What one more pass at every write point costs.
        let per_pass = (writes.map(|point| geometry.written(point)).fold(0, u64::saturating_add))
            .saturating_mul(dirs * u64::from(request.rounds));
        let written = |passes: u64| {
            Size(
                per_pass
                    .saturating_mul(passes.saturating_add(options.warmup.into()))
                    .saturating_add(filling),
            )
        };

        let (mut fewest, mut most) = options.pass_range().into_inner();
        let mut write_pass_cap = None;
        if let Some(cap) = request.max_write {
            let needed = written(options.indispensable_passes());
            if needed > cap {
                return Err(Refusal::WritesTooMuch { needed, cap });
            }
            write_pass_cap =
                (cap.0 - written(0).0).checked_div(per_pass).filter(|passes| *passes < most);
            (fewest, most) =
                write_pass_cap.map_or((fewest, most), |passes| (fewest.min(passes), passes));
        }

        // A paced point that runs by the clock may move less than a tensor.
        let is_counted = matches!(options.length, RunLength::Loops(_));
        if !is_counted && request.points.iter().any(|point| point.is_paced()) {
            fewest = 0;
        }

        let extra = extra_writes(request, most).saturating_mul(geometry.tensor.0 * dirs);
        let most_written = Size(written(most).0.saturating_add(extra));
        let most_written = most_written.min(request.max_write.unwrap_or(most_written));

        Ok(Self {
            memory: memory(request, geometry, dirs, huge_page()),
            disk_per_dir: Size(disk_per_dir),
            least_written: written(fewest - u64::from(options.skips_warmup && fewest > 1)),
            most_written: (most < u64::MAX || per_pass == 0).then_some(most_written),
            write_pass_cap,
            write_steps,
        })
    }
}

/// In tensors per DIR: the lead-ins and the leaders, where a point has so many timed passes.
/// Without `--loops` or `--time`, they come out of the points' own passes.
fn extra_writes(request: &Request, passes: u64) -> u64 {
    if !request.takes_turns() || request.options.length == RunLength::Auto {
        return 0;
    }
    let lead_ins = |turns: u64| if request.options.warmup > 0 { turns } else { 0 };
    let afresh = passes.max(FEWEST_AUTO_PASSES);
    let of_op = |points: &[Point]| {
        let procs = points.iter().map(|point| u64::from(point.procs));
        let leaders = procs.clone().sorted().rev().take(MOST_LEADERS).sum::<u64>();
        let of_grid =
            procs.sum::<u64>() * u64::from(request.rounds) * lead_ins(passes.min(TURNS) - 1);
        leaders
            .saturating_mul(afresh.saturating_add(lead_ins(afresh.min(TURNS))))
            .saturating_add(of_grid)
    };
    let ops = request.points.chunk_by(|left, right| left.op == right.op);
    ops.filter(|points| points.len() > 1 && points[0].op.writes())
        .map(of_op)
        .fold(0, u64::saturating_add)
}

/// `None` where they are switched off.
fn huge_page() -> Option<Size> {
    let text =
        std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size").ok()?;
    text.trim().parse().ok().filter(|_| !huge_pages_are_off()).map(Size)
}

fn memory(request: &Request, geometry: &Geometry, dirs: u64, huge_page: Option<Size>) -> Size {
    let rounded = |point: &Point| point.pages.whole_huge_pages(geometry.tensor, huge_page?);
    let tensor = request.points.iter().filter_map(rounded).max().unwrap_or(geometry.tensor);
    let tensors = tensor.0.saturating_mul(request.most_workers() * dirs);
    let per_thread = PER_THREAD + PER_SLOT * u64::from(geometry.deepest(&request.points));
    Size(tensors.saturating_add(per_thread * request.all_threads()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::axis::AXES;
    use crate::model::size::MIB;

    fn cost(pairs: &[(&'static str, &str)]) -> Result<Cost, Refusal> {
        let request = Request::of(pairs)?;
        Cost::of(&request, &Geometry::new(&request.options, Size(512)), 1)
    }

    #[test]
    fn the_default_sweep_writes_three_to_eleven_tensors_for_each_point() {
        let points = crate::plan::Grid::of_sweep().points();
        let lists = AXES.map(|axis| (axis.name, axis.list_in(&points)));
        let given = lists.iter().filter(|(_, list)| !list.is_empty());
        let defaults = Vec::from_iter(given.map(|(name, list)| (*name, list.as_str())));
        let cost = cost(&defaults).unwrap();
        assert_eq!(cost.least_written, Size((1 + 36 * 3) * 400 * MIB));
        assert_eq!(cost.most_written, Some(Size((1 + 36 * 11) * 400 * MIB)));
    }

    #[test]
    fn each_tensor_costs_whole_huge_pages() {
        let mib = |pages, huge_mib: u64| {
            let request = Request::of(&[("procs", "8"), ("pages", pages)]).unwrap();
            let geometry = Geometry::new(&request.options, Size(512));
            memory(&request, &geometry, 1, Some(Size(huge_mib * MIB))).0 / MIB
        };
        // The threads and queues add 1 MiB.
        assert_eq!([mib("huge", 2), mib("huge", 512), mib("normal", 512)], [3201, 4097, 3201]);
    }

    #[test]
    fn max_write_shortens_open_ended_points_but_refuses_a_fixed_count() {
        let capped =
            |length| cost(&[("op", "write"), ("size", "1M"), ("max_write", "4.5M"), length]);
        let timed = capped(("time", "1h")).unwrap();
        assert_eq!((timed.write_pass_cap, timed.most_written), (Some(2), Some(Size(4 * MIB))));
        assert_eq!(capped(("loops", "2")).unwrap().write_pass_cap, None);
        assert!(matches!(capped(("loops", "3")), Err(Refusal::WritesTooMuch { .. })));
    }
}
