//! Tries each folder with real requests, since flags and versions promise more than they keep.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use crate::engine::{Fault, Job, Station, Tensor, scratch};
use crate::host::{limits, mount};
use crate::model::measurement::Target;
use crate::model::point::{Direction, Engine, Mode, Pages, Point, Submit};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::size::Size;
use crate::model::survey::Survey;
use crate::model::warning::Warning;

pub fn survey(dirs: &[PathBuf], points: &[Point]) -> Result<Survey, Refusal> {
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
    for engine in [Engine::Uring, Engine::Libaio] {
        if points.iter().any(|point| survey.resolve(point.engine) == engine) {
            let mut trials = survey.targets.iter().zip(&files);
            let obstacle = trials.find_map(|(target, file)| try_engine(engine, target, file).err());
            survey.obstacles.extend(obstacle.map(|obstacle| (engine, obstacle)));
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
    Ok((Target { path, device, file_system: mount.map(|mount| mount.fs_type), alignment }, file))
}

fn try_engine(engine: Engine, target: &Target, file: &Arc<File>) -> Result<(), Obstacle> {
    let (answer, answers) = mpsc::channel();
    let (target, file) = (target.clone(), Arc::clone(file));
    // On a thread that nobody waits for, since closing an AIO context takes 30 ms.
    let trial = move || {
        let mut station = Station::new(file);
        let opened = station.select(engine, 1).map_err(|cause| why_not(engine, &cause));
        let _ = answer.send(opened.and_then(|()| write_and_read(&mut station, engine, &target)));
    };
    let untried = |cause: String| Obstacle {
        cause: format!("{engine} could not be tried: {cause}"),
        remedy: None,
    };
    std::thread::Builder::new().spawn(trial).map_err(|cause| untried(cause.to_string()))?;
    answers.recv().map_err(|cause| untried(cause.to_string()))?
}

fn write_and_read(station: &mut Station, engine: Engine, target: &Target) -> Result<(), Obstacle> {
    let obstacle = |cause: &dyn std::fmt::Display| Obstacle {
        cause: format!("{engine} requests fail in {:?}: {cause}", target.path),
        remedy: None,
    };
    let block_size = target.alignment.0 as u32;
    let mut tensor =
        Tensor::new(block_size as usize, Pages::Normal).map_err(|cause| obstacle(&cause))?;
    for direction in [Direction::Write, Direction::Read] {
        let (submit, mode) = (Submit::Block, Mode::Overlap);
        let job = Job {
            direction,
            file_offset: 0,
            block_size,
            depth: 1,
            submit,
            mode,
            shuffle_seed: None,
            is_timed: false,
        };
        station
            .pass(tensor.lend_whole(), &job, &false.into())
            .map_err(|fault: Fault| obstacle(&fault))?;
    }
    Ok(())
}

fn why_not(engine: Engine, error: &io::Error) -> Obstacle {
    let switch = limits::io_uring_disabled().unwrap_or(0);
    let is_root = rustix::process::geteuid().is_root();
    let (cause, remedy) = match (engine, error.raw_os_error().unwrap_or(0)) {
        (Engine::Uring, libc::EPERM) if switch == 2 || (switch == 1 && !is_root) => (
            format!("io_uring is switched off by kernel.io_uring_disabled={switch}"),
            Some("as root run sysctl kernel.io_uring_disabled=0"),
        ),
        (Engine::Uring, libc::EPERM | libc::ENOSYS) if limits::has_seccomp_filter() => (
            "io_uring is blocked by a seccomp filter".into(),
            Some("allow the io_uring system calls in the container's seccomp profile"),
        ),
        (Engine::Uring, libc::ENOSYS) => {
            ("this kernel has no io_uring".into(), Some("use Linux 5.6 or later"))
        }
        (Engine::Uring, libc::ENOMEM) => {
            ("a ring does not fit the locked-memory limit".into(), Some("raise ulimit -l"))
        }
        (Engine::Libaio, libc::EAGAIN) => {
            ("all native AIO slots are in use".into(), Some("as root raise sysctl fs.aio-max-nr"))
        }
        _ => (format!("{engine} cannot be set up: {error}"), None),
    };
    Obstacle { cause, remedy }
}
