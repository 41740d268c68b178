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

/// Workers take the GPUs in turn, as a job's ranks do, unless their DIR was given one.
pub(super) fn assign(
    storage: &mut StorageInfo,
    files: &[Arc<File>],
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
    let was_counted = trial_read(dir, existing, gpu).map_err(|cause| Obstacle {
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
fn trial_read(dir: &Path, existing: Option<&Arc<File>>, gpu: &Gpu) -> io::Result<Option<bool>> {
    let (file, len) = match existing {
        Some(file) => {
            let whole = file.metadata()?.len() / gds::ALIGNMENT.0 * gds::ALIGNMENT.0;
            (RegisteredFile::new(&*files::reopen(file, true)?)?, TRIAL_READ.min(whole as usize))
        }
        None => {
            let (file, registered) = scratch::create_for_gds(dir)?;
            let mut data = Buffer::new(TRIAL_READ, Pages::Normal)?;
            fastrand::fill(data.bytes());
            file.write_all_at(data.bytes(), 0)?;
            (registered, TRIAL_READ)
        }
    };
    let tensor = GpuTensor::new(gpu, len)?;
    tensor.register()?;
    let before = counters::read_by_calls();
    tensor.read_from(&file)?;
    Ok(counters::read_by_calls().zip(before).map(|(now, then)| now - then >= len as u64))
}
