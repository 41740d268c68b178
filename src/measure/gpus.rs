//! Gives each worker a GPU, and finds out which way cuFile really takes to it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::engine::{self, Buffer, GpuTensor, RegisteredFile, explain, files, scratch};
use crate::host::counters;
use crate::model::gds::{self, GdsPath};
use crate::model::placement::NumberSet;
use crate::model::point::{Memory, Pages, Point};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::run_options::RunOptions;
use crate::model::storage::StorageInfo;
use crate::model::target::Gpu;

/// Far more than anything else that the process reads meanwhile.
const TRIAL_READ: usize = 1 << 20;

/// A node's workers take the GPUs in turn, unless their DIR was given one. The writer of a mixed
/// point has its reader's.
pub(super) fn assign(
    storage: &mut StorageInfo,
    files: &[Arc<File>],
    points: &[Point],
    options: &RunOptions,
) -> Result<(), Refusal> {
    let on_gpu = points.iter().filter(|it| it.is_on_gpu());
    let Some(workers) = on_gpu.clone().map(Point::workers).max() else { return Ok(()) };
    let procs = on_gpu.map(|point| point.procs as usize).max().unwrap_or(1);
    let all = engine::gpus().map_err(|obstacle| Refusal::NoGpu { obstacle })?;
    let dirs = storage.targets.len();
    for (dir, target) in storage.targets.iter_mut().enumerate() {
        let given = options.gpus.get(dir).copied().flatten();
        if let Some(asked) = given.filter(|number| *number as usize >= all.len()) {
            let usable = NumberSet(all.iter().map(|gpu| gpu.number).collect());
            return Err(Refusal::NoSuchGpu { asked, dir: target.path.clone(), usable });
        }
        let turn = |own| (options.local_rank as usize * procs + own % procs) * dirs + dir;
        let number = |own| given.map_or(turn(own) % all.len(), |number| number as usize);
        target.gpus = (0..workers as usize).map(|own| all[number(own)].clone()).collect();
        if points.iter().any(|point| point.memory == Memory::Gds) {
            let existing = options.existing.as_ref().map(|_| &files[dir]);
            let path = gds_path(&target.path, existing, &target.gpus[0]);
            target.gds = Some(path.map_err(|obstacle| Refusal::NoGds { obstacle })?);
            target.alignment = target.alignment.max(gds::ALIGNMENT);
        }
    }
    Ok(())
}

/// Tries one read, of a scratch file unless there is an `existing` one. The kernel counts the
/// compatibility mode's `pread` for the process, but not the `ioctl` of nvidia-fs.
pub fn gds_path(dir: &Path, existing: Option<&Arc<File>>, gpu: &Gpu) -> Result<GdsPath, Obstacle> {
    let drivers = engine::gds_drivers()?;
    let whole_units = |file: &Arc<File>| {
        file.metadata().map_or(0, |it| it.len() / gds::ALIGNMENT.0 * gds::ALIGNMENT.0) as usize
    };
    let len = existing.map_or(TRIAL_READ, whole_units).min(TRIAL_READ);
    let tensor = GpuTensor::new(gpu, len.max(1)).map_err(|cause| Obstacle {
        cause: format!("GPU {} gives no memory: {cause}", gpu.number),
        remedy: Some("see in nvidia-smi what is using it"),
    })?;
    let was_counted = trial_read(dir, existing, &tensor, len).map_err(|cause| Obstacle {
        cause: format!("cuFile cannot read a file in {dir:?}: {}", explain(&cause)),
        remedy: Some("use a folder on ext4 or XFS, and give a container -v /run/udev:/run/udev:ro"),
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
fn trial_read(
    dir: &Path,
    existing: Option<&Arc<File>>,
    tensor: &GpuTensor,
    len: usize,
) -> io::Result<Option<bool>> {
    let file = match existing {
        Some(_) if len == 0 => return Ok(None),
        Some(file) => RegisteredFile::new(&*files::reopen(file, true)?)?,
        None => {
            let (file, registered) = scratch::create_for_gds(dir)?;
            let mut data = Buffer::new(TRIAL_READ, Pages::Normal)?;
            fastrand::fill(data.bytes());
            file.write_all_at(data.bytes(), 0)?;
            registered
        }
    };
    tensor.register()?;
    let before = counters::read_by_calls();
    tensor.read_from(&file)?;
    Ok(counters::read_by_calls().zip(before).map(|(now, then)| now - then >= len as u64))
}
