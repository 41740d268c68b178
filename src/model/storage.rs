//! What trying the folders showed, before any measurement.

use std::path::PathBuf;

use super::engine::Engine;
use super::point::Point;
use super::refusal::{Obstacle, Refusal};
use super::size::Size;
use super::target::Target;
use super::warning::Warning;

#[derive(Clone, Debug)]
pub struct StorageInfo {
    /// At least one.
    pub targets: Vec<Target>,
    /// The engines that were tried and failed in some folder.
    pub obstacles: Vec<(Engine, Obstacle)>,
    /// Hold for every point.
    pub warnings: Vec<Warning>,
    pub write_units: Vec<WriteUnit>,
}

/// What writes in a folder must be a multiple of, where reads need only whole sectors.
#[derive(Clone, Debug)]
pub struct WriteUnit {
    pub dir: PathBuf,
    pub size: Size,
    pub kind: UnitKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitKind {
    /// ZFS caches a write into part of a record.
    Record,
    /// Older kernels can hang on a polled write into part of a file system block.
    PolledBlock,
}

impl StorageInfo {
    pub fn obstacle(&self, engine: Engine) -> Option<&Obstacle> {
        self.obstacles.iter().find(|(failed, _)| *failed == engine).map(|(_, obstacle)| obstacle)
    }

    /// The engine that really runs a point.
    pub fn resolve(&self, point: &Point) -> Engine {
        match point.engine {
            // As ordinary programs do.
            Engine::Auto if !point.is_direct() => Engine::Sync,
            Engine::Auto => Engine::best_first()
                .find(|engine| self.obstacle(*engine).is_none())
                .unwrap_or(Engine::LAST_RESORT),
            named => named,
        }
    }

    /// What O_DIRECT needs of any request, in the strictest folder.
    pub fn sector(&self) -> Size {
        self.targets.iter().map(|target| target.alignment).max().unwrap_or(Size(512))
    }

    /// What tensors and slices are a multiple of, so that they can be written in every folder.
    pub fn alignment(&self) -> Size {
        self.write_units.iter().map(|unit| unit.size).fold(self.sector(), Size::max)
    }

    /// Refuses a point whose writes are not whole units.
    pub fn check_writes(&self, point: &Point) -> Result<(), Refusal> {
        let (block, poll) = (point.block_size, point.poll);
        let is_broken = |unit: &&WriteUnit| {
            let holds = point.op.writes() && (unit.kind == UnitKind::Record || poll.of_device());
            holds && !block.0.is_multiple_of(unit.size.0)
        };
        let broken = self.write_units.iter().filter(is_broken).max_by_key(|unit| unit.size);
        let Some(WriteUnit { dir, size, kind }) = broken.cloned() else { return Ok(()) };
        Err(match kind {
            UnitKind::Record => Refusal::PartialRecords { block, record: size, dir },
            UnitKind::PolledBlock => Refusal::PolledPartialBlocks { poll, block, unit: size, dir },
        })
    }
}
