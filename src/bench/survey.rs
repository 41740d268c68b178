//! Tries each folder with real requests, since flags and versions promise more than they keep.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::probe::Probe;
use crate::engine::{Station, Tensor, scratch};
use crate::host::block::{Device, distinct};
use crate::host::sysfs::Sysfs;
use crate::host::{caches, mount};
use crate::model::checkup::Finding;
use crate::model::geometry::Geometry;
use crate::model::measurement::Target;
use crate::model::placement::Place;
use crate::model::point::{Engine, Pages, Point, Poll};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::size::Size;
use crate::model::survey::Survey;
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
    let most = |setting: fn(&Point) -> u32| points.iter().map(setting).max().unwrap_or(1) as usize;
    let depth = Geometry::new(workload, survey.alignment()).deepest(points);
    let rings = dirs.len() * most(|point| point.procs) * most(|point| point.threads);
    let obstacle_to = |probe: Probe, survey: &Survey| {
        survey.targets.iter().zip(&files).find_map(|(target, file)| probe.run(target, file).err())
    };
    // The plan counts native AIO's slots; what rings need cannot be known without trying.
    for (engine, depth, queues) in [(Engine::Uring, depth, rings), (Engine::Libaio, 1, 1)] {
        if points.iter().any(|point| survey.resolve(point.engine) == engine) {
            let obstacle = obstacle_to(Probe { engine, poll: Poll::None, depth, queues }, &survey);
            survey.obstacles.extend(obstacle.map(|obstacle| (engine, obstacle)));
        }
    }
    let polled: HashSet<_> = points.iter().map(|point| (point.engine, point.poll)).collect();
    for (engine, poll) in polled.into_iter().filter(|(_, poll)| *poll != Poll::None) {
        let obstacle = match (engine, survey.obstacle(Engine::Uring)) {
            (Engine::Libaio | Engine::Sync, _) => Some(Obstacle {
                cause: format!("only io_uring polls, not {engine}"),
                remedy: Some("use --engine uring"),
            }),
            (_, Some(obstacle)) => Some(obstacle.clone()),
            (_, None) => {
                obstacle_to(Probe { engine: Engine::Uring, poll, depth: 1, queues: 1 }, &survey)
            }
        };
        if let Some(obstacle) = obstacle {
            return Err(Refusal::NoPolling { poll, obstacle });
        }
    }
    Ok(survey)
}

/// What trying one folder showed, for `doctor`.
pub struct Examination {
    pub alignment: Size,
    pub caches: Vec<Finding>,
    pub obstacles: Vec<(Engine, Obstacle)>,
    /// `None` where there is no ring.
    pub uring_features: Option<Vec<&'static str>>,
}

pub fn examine(dir: &Path) -> Result<Examination, Refusal> {
    let (target, file, caches) = open(dir)?;
    let file = Arc::new(file);
    let obstacle =
        |engine, poll| Probe { engine, poll, depth: 1, queues: 1 }.run(&target, &file).err();
    let engines = [Engine::Uring, Engine::Libaio].into_iter();
    let mut station = Station::new(Arc::clone(&file));
    let uring_features = station.select(Engine::Uring, 1, Poll::None).ok().map(|()| {
        // Only its success matters, which shows in the features.
        let _ = Tensor::new(1, Pages::Normal).and_then(|mut it| station.register(&it.lend_whole()));
        let polls = [Poll::Submissions, Poll::Device].into_iter();
        let polls = polls.filter(|poll| obstacle(Engine::Uring, *poll).is_none());
        station.features().into_iter().chain(polls.map(Poll::word)).collect()
    });
    Ok(Examination {
        alignment: target.alignment,
        caches,
        obstacles: engines.filter_map(|it| Some((it, obstacle(it, Poll::None)?))).collect(),
        uring_features,
    })
}

/// Also gives the caches that are known to be in the way.
fn open(dir: &Path) -> Result<(Target, File, Vec<Finding>), Refusal> {
    let unwritable = |cause| Refusal::Unwritable { dir: dir.into(), cause };
    let no_direct_io = |cause| Refusal::NoDirectIo { dir: dir.into(), cause };
    let path = match dir.canonicalize() {
        Ok(path) if path.is_dir() => path,
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            return Err(unwritable(cause));
        }
        _ => return Err(Refusal::NotAFolder { dir: dir.into() }),
    };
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
