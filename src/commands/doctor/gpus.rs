//! The machine's GPUs, and the way that GPUDirect Storage takes from each folder to the first.

use std::path::PathBuf;

use super::inspection::Layer;
use crate::engine;
use crate::measure::gds_path;
use crate::model::gds::GdsPath;
use crate::model::size::{MIB, Size};
use crate::model::target::Gpu;

#[derive(Default)]
pub struct Gpus {
    pub each: Vec<Layer>,
    /// Why there is none, where NVIDIA's driver is installed.
    pub obstacle: Option<String>,
    /// For each folder that was tried.
    pub gds: Vec<(PathBuf, String)>,
}

pub fn examine(dirs: Vec<PathBuf>) -> Gpus {
    let gpus = match engine::gpus() {
        Ok(gpus) => gpus,
        Err(obstacle) => {
            let obstacle = engine::has_gpu_driver().then_some(obstacle.cause);
            return Gpus { obstacle, ..Gpus::default() };
        }
    };
    let tried = |dir: PathBuf| {
        let answer = match gds_path(&dir, None, &gpus[0]) {
            Ok(GdsPath::Direct) => "usable".into(),
            Ok(GdsPath::ThroughHost(why)) => {
                format!("usable only in compatibility mode, since {why}")
            }
            Ok(GdsPath::Unknown) => "usable, but perhaps only in compatibility mode".into(),
            Err(obstacle) => format!("not usable, since {}", obstacle.cause),
        };
        (dir, answer)
    };
    let (each, gds) = (gpus.iter().map(layer).collect(), dirs.into_iter().map(tried).collect());
    Gpus { each, obstacle: None, gds }
}

fn layer(gpu: &Gpu) -> Layer {
    let facts = vec![
        ("model", gpu.model.clone().into()),
        ("memory", Size(gpu.memory.0 / MIB * MIB).into()),
        ("pci_address", gpu.pci_address.clone().into()),
    ];
    Layer { name: format!("GPU {}", gpu.number), facts, below: Vec::new() }
}
