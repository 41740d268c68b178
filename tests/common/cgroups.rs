//! A control group of a test's own that throttles one device, removed when dropped.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::mounts::{Mount, can_mount};
use super::{BINARY, Sandbox};

pub const THROTTLING: &str = "root, loop devices and the cgroup I/O controller";
const V1: &str = "/sys/fs/cgroup/blkio";
const V2: &str = "/sys/fs/cgroup";

fn hierarchy() -> Option<&'static str> {
    let has_v2 = fs::read_to_string(format!("{V2}/cgroup.subtree_control"))
        .is_ok_and(|controllers| controllers.split_whitespace().any(|name| name == "io"));
    let root = if has_v2 { V2 } else { V1 };
    rustix::fs::access(root, rustix::fs::Access::WRITE_OK).ok().map(|()| root)
}

pub fn can_throttle() -> bool {
    can_mount() && hierarchy().is_some()
}

fn number_of(mount: &Mount) -> String {
    let name = mount.device.as_deref().unwrap().trim_start_matches("/dev/");
    fs::read_to_string(format!("/sys/block/{name}/dev")).unwrap().trim().into()
}

pub struct Throttle {
    pub group: PathBuf,
    device_number: String,
}

impl Throttle {
    pub fn on(mount: &Mount) -> Self {
        let name = mount.device.as_deref().unwrap().trim_start_matches("/dev/");
        let group = PathBuf::from(format!(
            "{}/aiobench-test-{}-{name}",
            hierarchy().unwrap(),
            std::process::id()
        ));
        fs::create_dir_all(&group).unwrap();
        Self { group, device_number: number_of(mount) }
    }

    /// `op` is `read` or `write`. `None` lifts the limit.
    pub fn set(&self, op: &str, bytes_per_second: Option<u64>) {
        self.write(&self.device_number, op, bytes_per_second);
    }

    /// For a second device, whose limit is never lifted.
    pub fn set_on(&self, mount: &Mount, op: &str, bytes_per_second: Option<u64>) {
        self.write(&number_of(mount), op, bytes_per_second);
    }

    fn write(&self, device_number: &str, op: &str, bytes_per_second: Option<u64>) {
        let (file, limit) = match hierarchy() {
            Some(V2) => (
                "io.max".into(),
                format!(
                    "{}bps={}",
                    &op[..1],
                    bytes_per_second.map_or("max".into(), |rate| rate.to_string())
                ),
            ),
            _ => (
                format!("blkio.throttle.{op}_bps_device"),
                bytes_per_second.unwrap_or(0).to_string(),
            ),
        };
        fs::write(self.group.join(file), format!("{device_number} {limit}")).unwrap();
    }

    pub fn lift(&self) {
        ["read", "write"].into_iter().for_each(|op| self.set(op, None));
    }

    /// The binary, inside the group.
    pub fn command(&self, sandbox: &Sandbox, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-c", "echo $$ >\"$0\"/cgroup.procs && exec \"$@\""])
            .arg(&self.group)
            .arg(BINARY);
        command.args(arguments.split_whitespace()).current_dir(sandbox.path()).stdin(Stdio::null());
        command
    }
}

impl Drop for Throttle {
    fn drop(&mut self) {
        self.lift();
        // A process that was held back needs a moment to leave.
        for _ in 0..500 {
            if fs::remove_dir(&self.group).is_ok() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}
