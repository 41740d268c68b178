//! Gives each worker a GPU, and finds out which way cuFile really takes to it.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::engine::{self, Buffer, GpuTensor, explain, scratch};
use crate::host::counters;
use crate::model::placement::NumberSet;
use crate::model::point::{Memory, Pages, Point};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::run_options::RunOptions;
use crate::model::storage::StorageInfo;
use crate::model::target::Gpu;
use crate::model::warning::Warning;

/// Far more than anything else that the process reads meanwhile.
const TRIAL_READ: usize = 1 << 20;

/// The way that cuFile takes between one folder and a GPU. It falls back without a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GdsPath {
    Direct,
    /// Its compatibility mode, through host memory, and why.
    ThroughHost(&'static str),
    /// With P2PDMA, both ways make the same system call.
    Unknown,
}

/// Workers take the GPUs in turn, as a job's ranks do, unless their DIR was given one.
pub(super) fn assign(
    storage: &mut StorageInfo,
    points: &[Point],
    options: &RunOptions,
) -> Result<(), Refusal> {
    let Some(workers) = points.iter().filter(|it| it.is_on_gpu()).map(Point::workers).max() else {
        return Ok(());
    };
    let all = engine::gpus().map_err(|obstacle| Refusal::NoGpu { obstacle })?;
    let dirs = storage.targets.len();
    for (dir, target) in storage.targets.iter_mut().enumerate() {
        let given = options.gpus.get(dir).copied().flatten();
        if let Some(asked) = given.filter(|number| *number as usize >= all.len()) {
            let usable = NumberSet(all.iter().map(|gpu| gpu.number).collect());
            return Err(Refusal::NoSuchGpu { asked, dir: target.path.clone(), usable });
        }
        let number = |own| given.map_or((own * dirs + dir) % all.len(), |number| number as usize);
        target.gpus = (0..workers as usize).map(|own| all[number(own)].clone()).collect();
    }
    if points.iter().any(|point| point.memory == Memory::Gds) {
        for target in &storage.targets {
            let path = gds_path(&target.path, &target.gpus[0]);
            let warning =
                path.map_err(|obstacle| Refusal::NoGds { obstacle })?.warning(&target.path);
            storage.gds_warning = storage.gds_warning.take().or(warning);
        }
    }
    Ok(())
}

/// Tries one read. The compatibility mode makes it with `pread`, which the kernel counts for the
/// process, and nvidia-fs with an `ioctl`, which it does not.
pub fn gds_path(dir: &Path, gpu: &Gpu) -> Result<GdsPath, Obstacle> {
    let drivers = engine::gds_drivers()?;
    let was_counted = trial_read(dir, gpu).map_err(|cause| Obstacle {
        cause: format!("cuFile cannot read a file in {dir:?}: {}", explain(&cause)),
        remedy: Some("use a folder on ext4 or XFS; NVIDIA's gdscheck -p lists what GDS supports"),
    })?;
    Ok(match was_counted {
        _ if !drivers.has_nvidia_fs && !drivers.has_peer_to_peer => {
            GdsPath::ThroughHost("the nvidia-fs driver is not loaded")
        }
        Some(false) => GdsPath::Direct,
        Some(true) if !drivers.has_peer_to_peer => {
            GdsPath::ThroughHost("nvidia-fs does not serve this drive or file system")
        }
        Some(true) | None => GdsPath::Unknown,
    })
}

/// `None` where the kernel keeps no count.
fn trial_read(dir: &Path, gpu: &Gpu) -> io::Result<Option<bool>> {
    let (file, mut data) = (scratch::create(dir)?, Buffer::new(TRIAL_READ, Pages::Normal)?);
    fastrand::fill(data.bytes());
    file.write_all_at(data.bytes(), 0)?;
    let tensor = GpuTensor::new(gpu, TRIAL_READ)?;
    let (read, before) = (tensor.reader(&file)?, counters::read_by_calls());
    read()?;
    Ok(counters::read_by_calls().zip(before).map(|(now, then)| now - then >= TRIAL_READ as u64))
}

impl GdsPath {
    fn warning(self, dir: &Path) -> Option<Warning> {
        match self {
            Self::Direct => None,
            Self::ThroughHost(why) => Some(Warning::new(
                "gds-compatibility",
                format!(
                    "cuFile has fallen back to its compatibility mode in {dir:?}, since {why}. \
                     It copies through host memory, so this is not the speed of GPUDirect \
                     Storage; set that up, or use --memory gpu"
                ),
            )),
            Self::Unknown => Some(Warning::new(
                "gds-unconfirmed",
                format!(
                    "the kernel's counters do not show whether cuFile goes through host memory in \
                     {dir:?}; set CUFILE_ALLOW_COMPAT_MODE=false, and it fails if it would"
                ),
            )),
        }
    }
}
