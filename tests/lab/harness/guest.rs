//! A running guest.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Drive, FileSystem, Stack, storage};
use crate::common::{MIB, Ran, Sandbox};

/// Scripts run in busybox's shell, as root, in `/tmp`, which is memory. There is also a `user`.
/// Dropping the guest ends it, even with a hung drive.
pub struct Guest {
    /// The drives' names in the guest, such as `nvme0n1`, in the order of `Machine::drives`.
    pub drives: Vec<String>,
    /// A script that takes longer fails the test.
    pub time_limit: Duration,
    qemu: Child,
    answers: Receiver<String>,
    started: usize,
    finished: HashMap<usize, Ran>,
    mounted: Option<(Stack, FileSystem)>,
    sandbox: Sandbox,
    _turn: File,
}

/// A script that `Guest::spawn` has started.
#[must_use]
pub struct Job(usize);

impl Guest {
    pub(super) fn start(mut qemu: Command, sandbox: Sandbox, turn: File, drives: &[Drive]) -> Self {
        qemu.stderr(File::create(sandbox.join("qemu.log")).unwrap());
        let (process, answers) = launch(&mut qemu);
        let mut guest = Self {
            drives: Vec::new(),
            time_limit: Duration::from_secs(300),
            qemu: process,
            answers,
            started: 0,
            finished: HashMap::new(),
            mounted: None,
            sandbox,
            _turn: turn,
        };
        // A booting kernel patches its own code, and QEMU now and then runs a half-patched
        // instruction. Nothing under test has started by then.
        if let Err(RecvTimeoutError::Disconnected) = guest.answers.recv_timeout(guest.time_limit) {
            guest.qemu.wait().unwrap();
            (guest.qemu, guest.answers) = launch(&mut qemu);
            assert_eq!(guest.answer(), "ready");
        }
        fs::remove_file(guest.sandbox.join("initrd")).unwrap();
        let paths: usize = drives.iter().map(|drive| drive.paths).sum();
        guest.wait_until(&format!("[ $(ls -d /sys/class/nvme/*/nvme*n1 | wc -l) = {paths} ]"));
        guest.drives = (0..drives.len()).map(|n| guest.find(&format!("drive{n}"))).collect();
        guest
    }

    /// The kernel numbers drives as they answer, so only the serial number tells them apart.
    pub(super) fn find(&mut self, serial: &str) -> String {
        let files = format!("grep -lw {serial} /sys/block/*/device/serial");
        let name = format!("{files} | cut -d/ -f4 | grep -v c");
        self.wait_until(&format!("[ -b /dev/$({name}) ]"));
        self.shell(&name).exits(0).stdout.trim().to_owned()
    }

    /// Runs aiobench. The shell reads the arguments.
    #[track_caller]
    pub fn run(&mut self, arguments: &str) -> Ran {
        self.shell(&format!("aiobench {arguments}"))
    }

    #[track_caller]
    pub fn shell(&mut self, script: &str) -> Ran {
        let job = self.spawn(script);
        self.wait(job)
    }

    pub fn spawn(&mut self, script: &str) -> Job {
        self.started += 1;
        let line = format!("{} {}\n", self.started, BASE64_STANDARD.encode(script));
        self.qemu.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        Job(self.started)
    }

    #[track_caller]
    pub fn wait(&mut self, job: Job) -> Ran {
        while !self.finished.contains_key(&job.0) {
            let answer = self.answer();
            let [number, code, stdout, stderr] = answer.split(' ').collect::<Vec<_>>()[..] else {
                panic!("the guest answered {answer:?}");
            };
            let text = |coded| String::from_utf8(BASE64_STANDARD.decode(coded).unwrap()).unwrap();
            let ran = Ran { code: code.parse().ok(), stdout: text(stdout), stderr: text(stderr) };
            self.finished.insert(number.parse().unwrap(), ran);
        }
        self.finished.remove(&job.0).unwrap()
    }

    /// Repeats a shell command until it succeeds.
    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        self.shell(&format!("until {condition}; do sleep 0.05; done")).exits(0);
    }

    #[track_caller]
    fn answer(&self) -> String {
        match self.answers.recv_timeout(self.time_limit) {
            Ok(line) => line,
            Err(why) => {
                let [qemu, console] = ["qemu.log", "console"]
                    .map(|name| fs::read_to_string(self.sandbox.join(name)).unwrap_or_default());
                panic!("no answer from the guest ({why})\n{qemu}{console}")
            }
        }
    }

    /// Puts new, empty storage at `/mnt`, in place of what is there.
    pub fn mount(&mut self, stack: Stack, file_system: FileSystem) {
        if let Some((stack, file_system)) = self.mounted.replace((stack, file_system)) {
            storage::remove(self, stack, file_system);
        }
        storage::build(self, stack, file_system);
    }

    /// In MiB/s. It ends a burst.
    pub fn set_rate(&mut self, drive: usize, rate: Option<u64>) {
        self.throttle(drive, rate.unwrap_or(0) * MIB);
    }

    /// The drive answers one more request, and then none until `set_rate`.
    pub fn hang(&mut self, drive: usize) {
        self.throttle(drive, 1);
    }

    /// Takes the drive off the PCI bus. Of several paths to it, one goes.
    pub fn unplug(&mut self, drive: usize) {
        let serial = format!("$(grep -lw drive{drive} /sys/class/nvme/*/serial | tail -n 1)");
        self.shell(&format!("echo 1 >$(dirname {serial})/device/remove")).exits(0);
    }

    fn throttle(&mut self, drive: usize, bytes_per_second: u64) {
        // The folder's own path can be too long for a socket's address.
        let folder = File::open(self.sandbox.path()).unwrap();
        let address = format!("/proc/self/fd/{}/monitor", folder.as_raw_fd());
        let monitor = UnixStream::connect(address).unwrap();
        monitor.set_read_timeout(Some(self.time_limit)).unwrap();
        let mut replies = BufReader::new(&monitor).lines().map(Result::unwrap);
        let limits = json!({
            "device": format!("drive{drive}"), "bps": bytes_per_second,
            "bps_rd": 0, "bps_wr": 0, "iops": 0, "iops_rd": 0, "iops_wr": 0,
        });
        for (name, arguments) in
            [("qmp_capabilities", json!({})), ("block_set_io_throttle", limits)]
        {
            writeln!(&monitor, "{}", json!({"execute": name, "arguments": arguments})).unwrap();
            let reply =
                replies.find(|line| line.contains("\"return\"") || line.contains("\"error\""));
            assert_eq!(reply.unwrap().trim(), r#"{"return": {}}"#);
        }
    }
}

fn launch(qemu: &mut Command) -> (Child, Receiver<String>) {
    let mut process = qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let (sender, answers) = channel();
    thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
    (process, answers)
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}
