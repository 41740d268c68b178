//! What trying the folders showed, before any measurement.

use super::engine::Engine;
use super::refusal::Obstacle;
use super::size::Size;
use super::target::Target;
use super::warning::Warning;

#[derive(Clone, Debug)]
pub struct Survey {
    /// At least one.
    pub targets: Vec<Target>,
    /// The engines that were tried and failed in some folder.
    pub obstacles: Vec<(Engine, Obstacle)>,
    /// Hold for every point.
    pub warnings: Vec<Warning>,
}

impl Survey {
    pub fn obstacle(&self, engine: Engine) -> Option<&Obstacle> {
        self.obstacles.iter().find(|(failed, _)| *failed == engine).map(|(_, obstacle)| obstacle)
    }

    /// The engine that really runs a point.
    pub fn resolve(&self, asked: Engine) -> Engine {
        match asked {
            Engine::Auto => Engine::best_first()
                .find(|engine| self.obstacle(*engine).is_none())
                .unwrap_or(Engine::LAST_RESORT),
            named => named,
        }
    }

    /// One that suits every folder.
    pub fn alignment(&self) -> Size {
        self.targets.iter().map(|target| target.alignment).max().unwrap_or(Size(512))
    }
}
