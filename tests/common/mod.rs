//! Runs the real binary in a folder of its own.

#![allow(dead_code, reason = "each test program uses its own part")]

pub mod cgroups;
pub mod models;
pub mod mounts;
pub mod running;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value as Json;

pub const BINARY: &str = env!("CARGO_BIN_EXE_aiobench");
pub const MIB: u64 = 1 << 20;

/// Ends the test unless the condition holds, and says so past the harness's capture.
#[macro_export]
macro_rules! need {
    ($condition:expr, $what:expr) => {
        if !$condition {
            return $crate::common::say_skipped($what);
        }
    };
}

pub fn say_skipped(what: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(skip_line(&test, what).as_bytes()).unwrap();
}

/// `.ci/check-skips` looks for it.
pub fn skip_line(test: &str, what: &str) -> String {
    format!("SKIPPED {test}: it needs {what}\n")
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Whether this shell command works here.
pub fn works(script: &str) -> bool {
    Command::new("sh").args(["-c", script]).output().is_ok_and(|output| output.status.success())
}

/// Whether the kernel itself offers io_uring, judged without the program under test.
pub fn has_io_uring() -> bool {
    io_uring::IoUring::new(1).is_ok_and(|ring| ring.params().is_feature_rw_cur_pos())
}

pub fn engines() -> Vec<&'static str> {
    if has_io_uring() {
        return vec!["uring", "libaio", "sync"];
    }
    say_skipped("io_uring for a part of its cases");
    vec!["libaio", "sync"]
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    sees_devices: bool,
}

impl Sandbox {
    /// Beside the build, since `/tmp` is often memory.
    pub fn new() -> Self {
        fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { folder, sees_devices: true }
    }

    /// Hides the disk's counters from the binary. Other tests use the same disk, which would
    /// rightly have a point measured again, and `tune` give no advice.
    pub fn ignoring_other_io() -> Self {
        Self { sees_devices: false, ..Self::new() }
    }

    /// One that any user can reach, for `as_ordinary_user`.
    pub fn public() -> Self {
        let sandbox =
            Self { folder: tempfile::tempdir_in("/var/tmp").unwrap(), sees_devices: true };
        fs::set_permissions(sandbox.path(), fs::Permissions::from_mode(0o777)).unwrap();
        // By another process, since a descriptor open for writing here would leak into the
        // children of other tests and make the copy "busy".
        assert!(Command::new("cp").arg(BINARY).arg(sandbox.path()).status().unwrap().success());
        sandbox
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.join(name).parent().unwrap()).unwrap();
        fs::write(self.join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.join(name)).unwrap()
    }

    /// Sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.join(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The binary, to which this folder's disk looks like `device` in a tree of `fixtures/sysfs`.
    pub fn command_on(&self, tree: &str, device: &str, arguments: &str) -> Command {
        let copy = format!(
            "cp -a '{}/fixtures/sysfs/{tree}' sys && mkdir -p sys/dev/block",
            env!("CARGO_MANIFEST_DIR")
        );
        let link = format!(
            "ln -s ../../class/block/{device} sys/dev/block/$(findmnt -nro MAJ:MIN -T . | tail -1)"
        );
        self.shell(&format!("test -d sys || ({copy} && {link})")).exits(0);
        let mut command = self.command(arguments);
        command.env("AIOBENCH_SYSFS", self.join("sys"));
        command
    }

    /// Whether its files lie on a block device that the kernel counts requests to.
    pub fn is_on_a_disk(&self) -> bool {
        let kind = self.shell("stat -f -c %T .").stdout;
        ["ext2/ext3", "xfs", "btrfs"].contains(&kind.trim())
    }

    /// Whether the kernel opens a file in this folder with O_DIRECT.
    pub fn takes_direct_io(&self, folder: &str) -> bool {
        let probe = format!("{folder}/probe.$$");
        let script = format!("dd if=/dev/zero of={probe} bs=4k count=1 oflag=direct && rm {probe}");
        self.shell(&script).code == Some(0)
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(self.path()).stdin(Stdio::null());
        if !self.sees_devices {
            command.env("AIOBENCH_SYSFS", self.join("no-sysfs"));
        }
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The script finds the binary in `$AIOBENCH`.
    pub fn shell(&self, script: &str) -> Ran {
        self.program("bash").args(["-c", script]).env("AIOBENCH", BINARY).output().unwrap().into()
    }

    /// Root becomes `uid`. Locked memory is counted per user, so each test takes its own.
    pub fn as_ordinary_user(&self, uid: u32, limits: &str, arguments: &str) -> Ran {
        let switch = format!("setpriv --reuid={uid} --regid={uid} --clear-groups");
        let switch = if is_root() { switch.as_str() } else { "" };
        self.shell(&format!("{limits}; exec {switch} ./aiobench {arguments}"))
    }

    /// Also gives the bytes that the kernel read and wrote on the program's behalf.
    pub fn run_counted(&self, arguments: &str) -> (Ran, u64, u64) {
        let ran =
            self.shell(&format!("\"$AIOBENCH\" {arguments}; s=$?; cat /proc/$$/io >io; exit $s"));
        let counters = self.read("io");
        let counter = |name| {
            counters.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap()
        };
        (ran, counter("read_bytes: "), counter("write_bytes: "))
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    /// Few users may lock what DeepSpeed does, so for them `swap` has status 3 in place of 0.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let may_not_lock = !is_root() && self.stderr.contains("will not run: each rank locks");
        let code = if code == 0 && may_not_lock { 3 } else { code };
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Turned down before any work, with this cause and this fix.
    #[track_caller]
    pub fn refuses(self, cause: &str, fix: &str) {
        let ran = self.exits(2);
        let has = |start: &str, text: &str| {
            ran.stderr.lines().any(|line| line.starts_with(start) && line.contains(text))
        };
        assert!(has("error: ", cause) && has("fix: ", fix) && ran.stdout.is_empty(), "{ran:?}");
    }

    #[track_caller]
    pub fn rows(&self) -> Vec<Json> {
        let json = self.json();
        assert_eq!(json["schema"], 1);
        json["rows"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn row(&self) -> Json {
        let [row] = self.rows().try_into().unwrap();
        row
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The printed log by key. Of a repeated key, the last.
    pub fn log(&self) -> BTreeMap<&str, &str> {
        self.stdout.lines().filter_map(|line| line.split_once(" = ")).collect()
    }
}

/// The codes in a row's `warnings` or `fallbacks`.
pub fn codes(remarks: &Json) -> Vec<&str> {
    remarks.as_array().unwrap().iter().map(|remark| remark["code"].as_str().unwrap()).collect()
}

/// The answer of `swap` without the sentence that leads it for a user who may not lock memory.
pub fn after_the_verdict(text: &str) -> &str {
    let rest =
        text.strip_prefix("Will not run: each rank locks").and_then(|it| it.split_once(".\n"));
    rest.map_or(text, |(_, rest)| rest.trim_start())
}

pub fn run(mut command: Command) -> Ran {
    command.output().unwrap().into()
}

/// A row's warnings, less those that other tests on the same CPUs can rightly cause.
pub fn doubts(row: &Json) -> Vec<&str> {
    codes(&row["warnings"])
        .into_iter()
        .filter(|code| !["unstable", "cpu-bound"].contains(code))
        .collect()
}
