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

pub(super) fn against_host(plan: &Plan) -> Result<(), Refusal> {
    [engines, alignment, memory, disk, aio_slots, descriptors]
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

fn memory(plan: &Plan) -> Result<(), Refusal> {
    let in_memory =
        plan.storage.targets.iter().filter(|target| target.file_system.as_deref() == Some("tmpfs"));
    let files = plan.cost.disk_per_dir.0.saturating_mul(in_memory.count() as u64);
    let needed = Size(plan.cost.memory.0.saturating_add(files).saturating_add(OWN_MEMORY));
    match memory::available() {
        Some((available, limiter)) if needed > available => {
            Err(Refusal::MemoryTooSmall { needed, available, limiter })
        }
        _ => Ok(()),
    }
}

fn disk(plan: &Plan) -> Result<(), Refusal> {
    let file_size = plan.geometry.file_size();
    if let Some(limit) = limits::file_size().filter(|limit| file_size > *limit) {
        return Err(Refusal::FileSizeLimit { needed: file_size, limit });
    }
    let mut needs = HashMap::<_, Size>::new();
    for target in &plan.storage.targets {
        let dir = &target.path;
        let copies = if target.copies_on_write() && plan.cost.write_steps > 0 { 3 } else { 1 };
        let needed = needs.entry(mount::file_system_id(dir)).or_default();
        needed.0 = needed.0.saturating_add(plan.cost.disk_per_dir.0.saturating_mul(copies));
        if let Some(free) = mount::free_space(dir).filter(|free| *needed > *free) {
            return Err(Refusal::DiskTooSmall { dir: dir.clone(), needed: *needed, free });
        }
    }
    Ok(())
}

fn points_on(plan: &Plan, engine: Engine) -> impl Iterator<Item = &Point> {
    plan.request.points.iter().filter(move |point| plan.storage.resolve(point.engine) == engine)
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
    let needed =
        OWN_DESCRIPTORS + plan.request.most_workers() * plan.storage.targets.len() as u64 + rings;
    match limits::descriptors() {
        Some(limit) if needed > limit => Err(Refusal::Descriptors { needed, limit }),
        _ => Ok(()),
    }
}
