//! Whether this machine can carry out a plan.

use std::collections::HashMap;

use super::Plan;
use crate::host::{limits, memory, mount};
use crate::model::engine::Engine;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::size::{MIB, Size};

/// For the program itself, beside the tensors.
const OWN_MEMORY: u64 = 50 * MIB;
const OWN_DESCRIPTORS: u64 = 20;
/// In percentage points.
const MOST_POINTS_OFF_A_SHARE: f64 = 2.0;

pub(super) fn against_host(plan: &Plan) -> Result<(), Refusal> {
    [engines, alignment, shares, memory, disk, aio_slots, descriptors]
        .iter()
        .try_for_each(|check| check(plan))
}

fn engines(plan: &Plan) -> Result<(), Refusal> {
    plan.request.points.iter().try_for_each(|&Point { engine, .. }| {
        match plan.storage.obstacle(engine) {
            Some(obstacle) => Err(Refusal::NoEngine { engine, obstacle: obstacle.clone() }),
            None => Ok(()),
        }
    })
}

fn alignment(plan: &Plan) -> Result<(), Refusal> {
    let sector = plan.storage.sector();
    let mut blocks = plan.request.points.iter().map(|point| point.block_size);
    let strictest = plan.storage.targets.iter().find(|target| target.alignment == sector);
    match (blocks.find(|block| !block.0.is_multiple_of(sector.0)), strictest) {
        (Some(block), Some(target)) => {
            Err(Refusal::Misaligned { block, sector, dir: target.path.clone() })
        }
        _ => plan.request.points.iter().try_for_each(|point| plan.storage.check_writes(point)),
    }
}

fn shares(Plan { request, geometry, .. }: &Plan) -> Result<(), Refusal> {
    for point in request.points.iter().filter(|point| point.shares_queues()) {
        let (size, percent) = (geometry.tensor, point.read_percent.unwrap_or(0));
        let read = geometry.read_lens(point).iter().sum::<usize>() as u64;
        let off = (100.0 * read as f64 / size.0 as f64 - f64::from(percent)).abs();
        if off > MOST_POINTS_OFF_A_SHARE || read == 0 || read == size.0 {
            return Err(Refusal::TooFewBlocks { size, block: point.block_size, percent });
        }
    }
    Ok(())
}

fn memory(plan: &Plan) -> Result<(), Refusal> {
    enough_memory(plan, plan.cost.memory, plan.cost.disk_per_dir)
}

pub(super) fn enough_memory(plan: &Plan, memory: Size, per_dir: Size) -> Result<(), Refusal> {
    let in_memory =
        plan.storage.targets.iter().filter(|target| target.file_system.as_deref() == Some("tmpfs"));
    let files = per_dir.0.saturating_mul(in_memory.count() as u64);
    let needed = Size(memory.0.saturating_add(files).saturating_add(OWN_MEMORY));
    match memory::available() {
        Some((available, limiter)) if needed > available => {
            Err(Refusal::MemoryTooSmall { needed, available, limiter })
        }
        _ => Ok(()),
    }
}

fn disk(plan: &Plan) -> Result<(), Refusal> {
    let file_size = plan.geometry.file_size().min(plan.cost.disk_per_dir);
    if let Some(limit) = limits::file_size().filter(|limit| file_size > *limit) {
        return Err(Refusal::FileSizeLimit { needed: file_size, limit });
    }
    enough_space(plan, plan.cost.disk_per_dir, plan.cost.write_steps > 0)
}

pub(super) fn enough_space(plan: &Plan, per_dir: Size, overwrites: bool) -> Result<(), Refusal> {
    let mut needs = HashMap::<_, Size>::new();
    for target in &plan.storage.targets {
        let dir = &target.path;
        let copies = if target.copies_on_write() && overwrites { 3 } else { 1 };
        let needed = needs.entry(mount::file_system_id(dir)).or_default();
        needed.0 = needed.0.saturating_add(per_dir.0.saturating_mul(copies));
        if let Some(free) = mount::free_space(dir).filter(|free| *needed > *free) {
            return Err(Refusal::DiskTooSmall { dir: dir.clone(), needed: *needed, free });
        }
    }
    Ok(())
}

fn points_on(plan: &Plan, engine: Engine) -> impl Iterator<Item = &Point> {
    plan.request.points.iter().filter(move |point| plan.storage.resolve(point) == engine)
}

fn aio_slots(plan: &Plan) -> Result<(), Refusal> {
    let depth = points_on(plan, Engine::Libaio).map(|point| point.queue_depth).max().unwrap_or(0);
    let needed = plan.request.all_threads() * u64::from(depth);
    match limits::aio_slots() {
        Some((in_use, limit)) if needed > 0 && in_use + needed > limit => {
            Err(Refusal::AioSlots { needed, in_use, limit })
        }
        _ => Ok(()),
    }
}

fn descriptors(plan: &Plan) -> Result<(), Refusal> {
    let rings = points_on(plan, Engine::Uring).next().map_or(0, |_| plan.request.all_threads());
    let existing = plan.request.options.existing.iter().flat_map(|files| &files.by_dir);
    let files = plan.request.most_workers() * plan.storage.targets.len() as u64
        + existing.map(|files| files.len() as u64).sum::<u64>();
    // Such a file is opened both with O_DIRECT and without.
    let is_twice = plan.request.options.existing.is_some()
        || !plan.request.points.iter().all(Point::is_direct);
    let needed = OWN_DESCRIPTORS + files * (1 + u64::from(is_twice)) + rings;
    match limits::descriptors() {
        Some(limit) if needed > limit => Err(Refusal::Descriptors { needed, limit }),
        _ => Ok(()),
    }
}
