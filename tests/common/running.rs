//! A run that the test watches or disturbs.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process};

use super::Ran;

/// Killed when dropped, so that a failed test leaves nothing running.
pub struct Running(Option<Child>);

/// The limit is far beyond any slow machine; it only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn in_proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.id()).into()
    }

    pub fn thread_names(&self) -> Vec<String> {
        let tasks = fs::read_dir(self.in_proc("task")).unwrap().flatten();
        tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok()).collect()
    }

    /// Waits until the files are filled and the I/O threads exist.
    pub fn wait_for_passes(&self) {
        eventually("the first pass", || {
            self.thread_names().into_iter().find(|name| name.starts_with("io-"))
        });
    }

    /// Paths that open the nameless scratch files.
    pub fn scratch_files(&self) -> Vec<PathBuf> {
        self.wait_for_passes();
        let descriptors =
            fs::read_dir(self.in_proc("fd")).unwrap().flatten().map(|entry| entry.path());
        let is_nameless = |path: &PathBuf| {
            path.read_link().is_ok_and(|to| to.to_string_lossy().ends_with("(deleted)"))
        };
        descriptors
            .filter(is_nameless)
            .filter(|path| path.metadata().is_ok_and(|file| file.len() > 64 << 10))
            .collect()
    }

    /// Its next read then fails.
    pub fn empty_its_file(&self) {
        let file = fs::File::options().write(true).open(&self.scratch_files()[0]).unwrap();
        file.set_len(0).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.id() as i32).unwrap(), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    /// Reads all its output first, and only then calls `release` to let it end.
    pub fn finish_once_silent(mut self, release: impl FnOnce()) -> Ran {
        let (stdout, stderr) =
            (self.child().stdout.take().unwrap(), self.child().stderr.take().unwrap());
        let reader = std::thread::spawn(|| {
            [io::read_to_string(stdout).unwrap(), io::read_to_string(stderr).unwrap()]
        });
        let start = Instant::now();
        let closed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            eventually("its output to close", || reader.is_finished().then_some(()))
        }));
        let waited = start.elapsed();
        release();
        closed.unwrap();
        // Several times what is promised, so that only a missing deadline fails.
        assert!(waited < Duration::from_secs(10), "{waited:?}");
        let [stdout, stderr] = reader.join().unwrap();
        Ran { stdout, stderr, ..self.finish() }
    }

    /// The bytes that it has asked storage for so far.
    pub fn bytes_read(&self) -> u64 {
        let counters = fs::read_to_string(self.in_proc("io")).unwrap();
        counters
            .lines()
            .find_map(|line| line.strip_prefix("read_bytes: "))
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
