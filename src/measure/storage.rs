//! Tries each folder with real requests, since flags and versions promise more than they keep.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command_limits::{CommandLimits, polling_can_hang};
use super::failure;
use super::probe::Probe;
use super::worker::open_existing;
use crate::engine::{files, scratch};
use crate::host::block::{Device, distinct};
use crate::host::sysfs::Sysfs;
use crate::host::{caches, mount};
use crate::model::engine::Engine;
use crate::model::existing::ExistingFile;
use crate::model::finding::Finding;
use crate::model::geometry::Geometry;
use crate::model::placement::Place;
use crate::model::point::{Point, Poll};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::run_options::RunOptions;
use crate::model::size::Size;
use crate::model::storage::{StorageInfo, UnitKind, WriteUnit};
use crate::model::target::Target;
use crate::model::warning::Warning;

pub fn inspect_storage(
    dirs: &[PathBuf],
    points: &[Point],
    options: &RunOptions,
) -> Result<StorageInfo, Refusal> {
    let (targets, obstacles, warnings, write_units) = Default::default();
    let mut storage = StorageInfo { targets, obstacles, warnings, write_units };
    let has_polled_writes = points.iter().any(|point| point.poll.of_device() && point.op.writes());
    let mut files = Vec::new();
    for (index, dir) in dirs.iter().enumerate() {
        let Opened { target, file, caches, block, has_records } = match &options.existing {
            Some(files) => open_to_read(dir, &files.by_dir[index], points)?,
            None => open(dir)?,
        };
        let warning =
            |cache: Finding| Warning::new(cache.code, format!("{}; {}", cache.message, cache.fix));
        storage.warnings.extend(caches.into_iter().map(warning));
        let kind = match has_records {
            true => Some(UnitKind::Record),
            false => (has_polled_writes && polling_can_hang()).then_some(UnitKind::PolledBlock),
        };
        let unit = |kind| WriteUnit { dir: target.path.clone(), size: block, kind };
        storage.write_units.extend(kind.map(unit));
        storage.targets.push(target);
        files.push(file);
    }
    let geometry = Geometry::new(options, storage.alignment());
    let depth = geometry.deepest(points);
    let streams = points.iter().map(Point::workers).max().unwrap_or(1) as usize;
    let threads = points.iter().map(|point| point.threads).max().unwrap_or(1) as usize;
    let obstacle_to = |probe: Probe, storage: &StorageInfo| {
        storage.targets.iter().zip(&files).find_map(|(target, file)| probe.run(target, file).err())
    };
    for engine in engines_to_try() {
        if points.iter().any(|point| storage.resolve(point) == engine) {
            let mut probe = Probe::of(engine, Poll::None);
            // The plan counts native AIO's slots; what rings need cannot be known without trying.
            if engine == Engine::Uring {
                (probe.depth, probe.queues) = (depth, dirs.len() * streams * threads);
            }
            let obstacle = obstacle_to(probe, &storage);
            storage.obstacles.extend(obstacle.map(|obstacle| (engine, obstacle)));
        }
    }
    let polled: HashSet<_> = points.iter().map(|point| (point.engine, point.poll)).collect();
    for (engine, poll) in polled.into_iter().filter(|(_, poll)| *poll != Poll::None) {
        let poller = if engine == Engine::Auto { Engine::Uring } else { engine };
        let obstacle = match storage.obstacle(poller) {
            _ if !poller.traits().can_poll => Some(Obstacle {
                cause: format!("only io_uring polls, not {engine}"),
                remedy: Some("use --engine uring"),
            }),
            Some(obstacle) => Some(obstacle.clone()),
            None => obstacle_to(Probe::of(poller, poll), &storage),
        };
        if let Some(obstacle) = obstacle {
            return Err(Refusal::NoPolling { poll, obstacle });
        }
    }
    let limits = CommandLimits::of(&storage.targets);
    for point in points.iter().filter(|point| point.poll.of_device()) {
        limits.check_polling(point, geometry.effective(point, Engine::Uring).block_size)?;
    }
    Ok(storage)
}

pub(super) fn engines_to_try() -> impl Iterator<Item = Engine> {
    Engine::best_first().filter(|engine| *engine != Engine::LAST_RESORT)
}

pub(super) struct Opened {
    pub target: Target,
    pub file: Arc<File>,
    /// Those that are known to be in the way.
    pub caches: Vec<Finding>,
    /// The file system's.
    pub block: Size,
    /// Whether it is a ZFS with direct I/O, whose blocks are its records.
    pub has_records: bool,
}

pub(super) fn open(dir: &Path) -> Result<Opened, Refusal> {
    let refusal = |cause: io::Error| match cause.kind() {
        io::ErrorKind::InvalidInput => Refusal::NoDirectIo { dir: dir.into(), cause },
        _ => failure::refusal(dir, cause),
    };
    let path = mount::existing_folder(dir)?;
    let file = scratch::create(&path).map_err(refusal)?;
    describe(path, file.into(), true).map_err(refusal)
}

/// Only direct points need a file system that takes `O_DIRECT`.
fn open_to_read(dir: &Path, all: &[ExistingFile], points: &[Point]) -> Result<Opened, Refusal> {
    let (path, is_direct) = (&all[0].path, points.iter().any(Point::is_direct));
    (files::reopen(&open_existing(path)?, is_direct))
        .and_then(|file| describe(dir.into(), file, is_direct))
        .map_err(|cause| Refusal::Unreadable { path: path.clone(), cause })
}

fn describe(path: PathBuf, file: Arc<File>, is_direct: bool) -> io::Result<Opened> {
    let tried = scratch::tried_alignment(&file)?;
    let stated = scratch::stated_alignment(&file);
    let block = Size(scratch::block_size(&file)?);
    let page = rustix::param::page_size() as u64;
    let is_zfs = mount::file_system(&path).as_deref() == Some("zfs");
    // ZFS counts cached writes as the process's I/O, so no counter would expose them later. It
    // states an alignment only where direct I/O is on. 2.3.0 and 2.3.1 state none, but only then
    // refuse a part of a page.
    let has_records = is_zfs && (stated.is_some() || tried >= page);
    let is_cached = if is_zfs { !has_records } else { stated == Some(0) };
    // What ZFS states is the record, which reads do not need.
    let alignment = Size(if has_records { page } else { tried.max(stated.unwrap_or(0)) });
    let (mount, devices) = (mount::holding(&path), Device::behind(&Sysfs::live(), &path));
    let caches = caches::behind(&path, &devices, is_cached && is_direct);
    let drives = distinct(devices.iter().flat_map(Device::drives));
    let target = Target {
        path,
        device: mount.as_ref().and_then(mount::device_name),
        mount_options: mount.as_ref().map(mount::options),
        file_system: mount.map(|mount| mount.fs_type),
        drives: drives.into_iter().map(Device::identity).collect(),
        alignment,
        place: Place::default(),
    };
    Ok(Opened { target, file, caches, block, has_records })
}
