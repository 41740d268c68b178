//! Tries each folder with real requests, since flags and versions promise more than they keep.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::probe::Probe;
use crate::engine::scratch;
use crate::host::block::{Device, distinct};
use crate::host::sysfs::Sysfs;
use crate::host::{caches, mount};
use crate::model::checkup::Finding;
use crate::model::engine::Engine;
use crate::model::geometry::Geometry;
use crate::model::placement::Place;
use crate::model::point::{Point, Poll};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::size::Size;
use crate::model::survey::Survey;
use crate::model::target::Target;
use crate::model::warning::Warning;
use crate::model::workload::Workload;

pub fn survey(dirs: &[PathBuf], points: &[Point], workload: &Workload) -> Result<Survey, Refusal> {
    let mut survey = Survey { targets: Vec::new(), obstacles: Vec::new(), warnings: Vec::new() };
    let mut files = Vec::new();
    for dir in dirs {
        let (target, file, caches) = open(dir)?;
        let warning =
            |cache: Finding| Warning::new(cache.code, format!("{}; {}", cache.message, cache.fix));
        survey.warnings.extend(caches.into_iter().map(warning));
        survey.targets.push(target);
        files.push(Arc::new(file));
    }
    let depth = Geometry::new(workload, survey.alignment()).deepest(points);
    let lanes = points.iter().map(Point::lanes).max().unwrap_or(1) as usize;
    let threads = points.iter().map(|point| point.threads).max().unwrap_or(1) as usize;
    let obstacle_to = |probe: Probe, survey: &Survey| {
        survey.targets.iter().zip(&files).find_map(|(target, file)| probe.run(target, file).err())
    };
    for engine in engines_to_try() {
        if points.iter().any(|point| survey.resolve(point.engine) == engine) {
            let mut probe = Probe::of(engine, Poll::None);
            // The plan counts native AIO's slots; what rings need cannot be known without trying.
            if engine == Engine::Uring {
                (probe.depth, probe.queues) = (depth, dirs.len() * lanes * threads);
            }
            let obstacle = obstacle_to(probe, &survey);
            survey.obstacles.extend(obstacle.map(|obstacle| (engine, obstacle)));
        }
    }
    let polled: HashSet<_> = points.iter().map(|point| (point.engine, point.poll)).collect();
    for (engine, poll) in polled.into_iter().filter(|(_, poll)| *poll != Poll::None) {
        let poller = if engine == Engine::Auto { Engine::Uring } else { engine };
        let obstacle = match survey.obstacle(poller) {
            _ if !poller.traits().can_poll => Some(Obstacle {
                cause: format!("only io_uring polls, not {engine}"),
                remedy: Some("use --engine uring"),
            }),
            Some(obstacle) => Some(obstacle.clone()),
            None => obstacle_to(Probe::of(poller, poll), &survey),
        };
        if let Some(obstacle) = obstacle {
            return Err(Refusal::NoPolling { poll, obstacle });
        }
    }
    Ok(survey)
}

pub(super) fn engines_to_try() -> impl Iterator<Item = Engine> {
    Engine::best_first().filter(|engine| *engine != Engine::LAST_RESORT)
}

/// Also gives the caches that are known to be in the way.
pub(super) fn open(dir: &Path) -> Result<(Target, File, Vec<Finding>), Refusal> {
    let unwritable = |cause| Refusal::Unwritable { dir: dir.into(), cause };
    let no_direct_io = |cause| Refusal::NoDirectIo { dir: dir.into(), cause };
    let path = mount::existing_folder(dir)?;
    let file = scratch::create(&path).map_err(unwritable)?;
    scratch::bypass_cache(&file).map_err(no_direct_io)?;
    let tried = scratch::tried_alignment(&file).map_err(|cause| match cause.kind() {
        io::ErrorKind::InvalidInput => no_direct_io(cause),
        _ => unwritable(cause),
    })?;
    let stated = scratch::stated_alignment(&file);
    let (mount, devices) = (mount::holding(&path), Device::behind(&Sysfs::live(), &path));
    let caches = caches::behind(&path, &devices, stated == Some(0));
    let drives = distinct(devices.iter().flat_map(Device::drives));
    let target = Target {
        path,
        device: mount.as_ref().and_then(mount::device_name),
        mount_options: mount.as_ref().map(mount::options),
        file_system: mount.map(|mount| mount.fs_type),
        drives: drives.into_iter().map(Device::identity).collect(),
        alignment: Size(tried.max(stated.unwrap_or(0))),
        place: Place::default(),
    };
    Ok((target, file, caches))
}
