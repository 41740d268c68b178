//! Tries each folder with real requests, since flags and versions promise more than they keep.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::probe::Probe;
use crate::engine::scratch;
use crate::host::mount;
use crate::model::geometry::Geometry;
use crate::model::measurement::Target;
use crate::model::placement::Place;
use crate::model::point::{Engine, Point, Poll};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::size::Size;
use crate::model::survey::Survey;
use crate::model::warning::Warning;
use crate::model::workload::Workload;

pub fn survey(dirs: &[PathBuf], points: &[Point], workload: &Workload) -> Result<Survey, Refusal> {
    let mut survey = Survey { targets: Vec::new(), obstacles: Vec::new(), warnings: Vec::new() };
    let mut files = Vec::new();
    for dir in dirs {
        let (target, file) = open(dir)?;
        if target.file_system.as_deref() == Some("tmpfs")
            || scratch::stated_alignment(&file) == Some(0)
        {
            let message = format!(
                "{:?} serves O_DIRECT from memory, so this is not a drive's speed",
                target.path
            );
            survey.warnings.push(Warning::new("not-device", message));
        }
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

fn open(dir: &Path) -> Result<(Target, File), Refusal> {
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
    let alignment = Size(tried.max(scratch::stated_alignment(&file).unwrap_or(0)));
    let mount = mount::holding(&path);
    let device = mount.as_ref().and_then(mount::device_name);
    Ok((
        Target {
            path,
            device,
            file_system: mount.map(|mount| mount.fs_type),
            alignment,
            place: Place::default(),
        },
        file,
    ))
}
