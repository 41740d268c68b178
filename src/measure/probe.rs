//! Tries one engine on one file, and says what is in its way.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, mpsc};

use crate::engine::{Buffer, Io, IoThread, QueueOptions, explain, files, scratch};
use crate::host::block::Device;
use crate::host::limits;
use crate::host::sysfs::Sysfs;
use crate::model::engine::Engine;
use crate::model::op::Direction;
use crate::model::point::{Pages, Poll};
use crate::model::refusal::Obstacle;
use crate::model::target::Target;

const POLL_QUEUES: &str =
    "load the nvme driver with poll_queues=N, and use a file system directly on the drive";

/// Rings of this many entries take 100 MiB, which is past the usual locked-memory limits. Trying
/// more could exhaust the memory before the plan has checked it.
const MOST_SLOTS_TRIED: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Probe {
    pub engine: Engine,
    pub poll: Poll,
    pub depth: u32,
    /// How many must fit at once.
    pub queues: usize,
}

impl Probe {
    /// Of one queue with one request.
    pub fn of(engine: Engine, poll: Poll) -> Self {
        Self { engine, poll, depth: 1, queues: 1 }
    }

    pub fn run(self, target: &Target, file: &Arc<File>) -> Result<(), Obstacle> {
        let (answer, answers) = mpsc::channel();
        let (target, file) = (target.clone(), Arc::clone(file));
        // On a thread that nobody waits for, since closing an AIO context takes 30 ms.
        let probe = move || {
            let mut thread = IoThread::new(std::slice::from_ref(&file));
            let _ = answer.send(self.on(&mut thread, &target, &file));
        };
        let untried = |cause: String| Obstacle {
            cause: format!("{} could not be tried: {cause}", self.engine),
            remedy: None,
        };
        std::thread::Builder::new().spawn(probe).map_err(|cause| untried(cause.to_string()))?;
        answers.recv().map_err(|cause| untried(cause.to_string()))?
    }

    fn on(self, thread: &mut IoThread, target: &Target, file: &Arc<File>) -> Result<(), Obstacle> {
        let Self { engine, poll, depth, queues } = self;
        thread.select(engine, depth, poll).map_err(|cause| self.why_not(&cause))?;
        let queues = queues.min(MOST_SLOTS_TRIED / depth.next_power_of_two() as usize);
        let mut others: Vec<_> =
            (1..queues).map(|_| IoThread::new(std::slice::from_ref(file))).collect();
        let failure = others.iter_mut().find_map(|other| other.select(engine, depth, poll).err());
        // Too few descriptors are the plan's to refuse.
        if let Some(cause) = failure.filter(|cause| cause.kind() == io::ErrorKind::OutOfMemory) {
            return Err(self.why_not(&cause));
        }
        let moved = self.write_and_read(thread, target, file);
        // Some kernels take polled requests for a device that cannot poll, and use its interrupts.
        let unpolled = || {
            Device::behind(&Sysfs::live(), &target.path)
                .into_iter()
                .find(|device| !device.can_poll())
        };
        match poll.of_device().then(unpolled).flatten() {
            Some(device) => Err(Obstacle {
                cause: format!("{} has no poll queues", device.name),
                remedy: Some(POLL_QUEUES),
            }),
            None => moved.map_err(|obstacle| Obstacle {
                remedy: poll.of_device().then_some(POLL_QUEUES),
                ..obstacle
            }),
        }
    }

    fn write_and_read(
        self,
        thread: &mut IoThread,
        target: &Target,
        file: &File,
    ) -> Result<(), Obstacle> {
        let obstacle = |cause: &dyn std::fmt::Display| Obstacle {
            cause: format!("{} requests fail in {:?}: {cause}", self.engine, target.path),
            remedy: None,
        };
        let failed = |cause: io::Error| obstacle(&explain(&cause));
        let len = match self.poll.of_device() {
            true => scratch::block_size(file).map_err(failed)?.max(target.alignment.0),
            false => target.alignment.0,
        };
        let mut buffer = Buffer::new(len as usize, Pages::Normal).map_err(failed)?;
        let may_write = files::is_writable(file);
        if self.poll.of_device() && may_write {
            // Before Linux 6.5, ext4 waits without polling for a write that covers part of a block
            // or the file's end. So the polled write goes over a whole block that exists.
            file.write_all_at(buffer.bytes(), 0).map_err(failed)?;
        }
        for direction in may_write.then_some(Direction::Write).into_iter().chain([Direction::Read])
        {
            let (len, span) = (len as u32, buffer.lend_whole());
            let mut io = Some(Io { file: 0, offset: 0, len, direction, buffer: 0, due_ns: None });
            let (_, moved) =
                thread.run(span, &mut io, QueueOptions::untimed(len, 1), &false.into());
            moved.map_err(|fault| obstacle(&fault))?;
        }
        Ok(())
    }

    fn why_not(self, error: &io::Error) -> Obstacle {
        match (self.poll.of_submissions(), error.kind()) {
            (true, io::ErrorKind::PermissionDenied) => Obstacle {
                cause: "this kernel starts polling threads only for root".into(),
                remedy: Some("use Linux 5.13 or later"),
            },
            _ => why_no_queue(self.engine, error),
        }
    }
}

fn why_no_queue(engine: Engine, error: &io::Error) -> Obstacle {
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
            ("the rings do not fit the locked-memory limit".into(), Some("raise ulimit -l"))
        }
        (Engine::Libaio, libc::EAGAIN) => {
            ("all native AIO slots are in use".into(), Some("as root raise sysctl fs.aio-max-nr"))
        }
        _ => (format!("{engine} cannot be set up: {error}"), None),
    };
    Obstacle { cause, remedy }
}
