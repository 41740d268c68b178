//! `doctor`, on made-up sysfs trees and on real mounts.

use serde_json::{Value as Json, json};

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::Running;
use crate::common::{MIB, Sandbox, codes, run, works};

fn examine(tree: &str, device: &str) -> Json {
    run(Sandbox::new().command_on(tree, device, "doctor --format json")).exits(0).json()
}

/// The message and the fix.
#[track_caller]
fn finding(checkup: &Json, code: &str) -> String {
    let found =
        checkup["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
    found
        .map(|finding| format!("{} {}", finding["message"], finding["fix"]))
        .unwrap_or_else(|| panic!("no {code} in {checkup:#}"))
}

#[test]
fn an_nvme_drive_is_described_and_each_of_its_faults_has_a_fix() {
    need!(Sandbox::new().is_on_a_disk(), "a build folder on a disk");
    let checkup = examine("nvme", "nvme0n1p1");
    let drive = &checkup["dirs"][0]["devices"][0]["devices"][0];
    let expected = json!({
        "name": "nvme0n1", "model": "Example NVMe 3.84TB", "serial": "EX000", "firmware": "1.4.2",
        "pcie_link": "2.5 GT/s x1", "pcie_link_max": "16 GT/s x4", "numa_node": 1,
        "temperature_celsius": 72.0, "largest_transfer": 65536, "scheduler": "mq-deadline",
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&drive[key], value, "{key}"));
    for (code, words) in [
        ("slow-link", "reseat"),
        ("scheduler", "/sys/block/nvme0n1/queue/scheduler"),
        ("small-transfers", "write 1024"),
        ("hot-drive", "72 C"),
        ("misaligned-partition", "sector 63"),
    ] {
        assert!(finding(&checkup, code).contains(words), "{code}");
    }
}

#[test]
fn a_healthy_multipath_drive_shows_its_paths_and_has_no_finding() {
    need!(Sandbox::new().is_on_a_disk(), "a build folder on a disk");
    let checkup = examine("multipath", "nvme0n1");
    let head = &checkup["dirs"][0]["devices"][0];
    assert_eq!((&head["kind"], &head["serial"]), (&"multipath".into(), &"EX000".into()));
    assert_eq!(
        (&head["devices"][1]["name"], &head["devices"][1]["pcie_link"]),
        (&"nvme0c1n1".into(), &"16 GT/s x2".into())
    );
    assert!(!checkup["findings"].to_string().contains("nvme0"), "{checkup:#}");
}

#[test]
fn lvm_on_raid_is_followed_to_its_drives() {
    need!(Sandbox::new().is_on_a_disk(), "a build folder on a disk");
    let checkup = examine("raid", "dm-0");
    let raid = &checkup["dirs"][0]["devices"][0]["devices"][0];
    assert_eq!((&raid["raid_level"], &raid["raid_chunk"]), (&"raid0".into(), &524_288.into()));
    assert_eq!(raid["devices"][1]["devices"][0]["firmware"], "1.3.0");
    assert!(
        finding(&checkup, "slow-link").contains("nvme1n1")
            && finding(&checkup, "slow-link").contains("faster slot")
    );
    assert!(
        finding(&checkup, "mixed-members").contains("1.3.0")
            && finding(&checkup, "split-numa").contains("md0")
    );
}

#[test]
fn a_sick_or_encrypted_array_is_named_and_a_drives_text_stays_text() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let doctor = sandbox.command_on("raid", "dm-0", "doctor");
    for (file, text) in [
        ("md0/md/level", "raid5"),
        ("md0/md/sync_action", "resync"),
        ("dm-0/dm/uuid", "CRYPT-LUKS2-1"),
        ("dm-0/dm/name", "a\x1b[2Jb"),
    ] {
        sandbox.write(&format!("sys/block/{file}"), text);
    }
    let text = run(doctor).exits(0).stdout;
    assert!(
        ["[parity-raid]", "[raid-busy]", "[encrypted]", "      on nvme1n1p1"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    assert!(
        !text.contains('\x1b')
            && text.matches("finding: ").count() == text.matches("fix: ").count()
    );
}

#[test]
fn a_loop_device_is_followed_to_the_disk_and_an_overlay_to_its_upper_layer() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let mount = Mount::ext4(&sandbox, 4096);
    let script = "mkdir m/lower m/upper m/work top && mount -t overlay none -o \
                  lowerdir=$PWD/m/lower,upperdir=$PWD/m/upper,workdir=$PWD/m/work top && exec \
                  \"$AIOBENCH\" doctor top --format json";
    let checkup = sandbox.shell(&format!("unshare -m bash -c '{script}'")).exits(0).json();
    let (dir, device) = (&checkup["dirs"][0], &checkup["dirs"][0]["devices"][0]);
    assert_eq!(
        format!("/dev/{}", device["name"].as_str().unwrap()),
        *mount.device.as_ref().unwrap()
    );
    assert_eq!((&dir["file_system"], &dir["alignment"]), (&"overlay".into(), &4096.into()));
    let disk = sandbox.shell("lsblk -dno KNAME $(findmnt -nvo SOURCE -T . | tail -1)").exits(0);
    assert_eq!(device["devices"][0]["name"], disk.stdout.trim(), "{device}");
}

#[test]
fn an_ordinary_user_gets_a_checkup_even_of_a_folder_that_is_not_theirs() {
    need!(works("test -e /proc/sys/fs/aio-max-nr"), "a kernel with native AIO");
    let sandbox = Sandbox::public();
    sandbox.shell("mkdir -m 555 locked");
    let checkup = sandbox
        .as_ordinary_user(61_210, "ulimit -l 64", "doctor locked . --format json")
        .exits(0)
        .json();
    assert!(
        finding(&checkup, "unmeasurable").contains("Permission denied")
            && finding(&checkup, "memory-lock").contains("64.0 KiB")
    );
    assert!(checkup["dirs"][0]["alignment"].is_null() && checkup["dirs"][1]["alignment"].is_u64());
    assert!(checkup["dirs"][1]["engines"].as_str().unwrap().contains("libaio"), "{checkup:#}");
    sandbox.run("doctor /dev/null").refuses("not a folder", "existing folder");
}

#[test]
fn root_in_a_user_namespace_is_held_to_the_memory_lock_limit() {
    need!(works("unshare -Ur true"), "user namespaces");
    let script = "ulimit -l 64; unshare -Ur \"$AIOBENCH\" doctor --format json";
    let checkup = Sandbox::new().shell(script).exits(0).json();
    assert!(finding(&checkup, "memory-lock").contains("64.0 KiB"));
    assert_eq!(checkup["machine"]["memory_lock_limit"], 64 << 10);
}

#[test]
fn a_clouds_network_volume_is_not_taken_for_a_local_drive() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let with_model = |model: &str| {
        let doctor = sandbox.command_on("nvme", "nvme0n1p1", "doctor --format json");
        sandbox.write("sys/block/nvme0n1/../model", format!("{model:40}\n"));
        run(doctor).exits(0).json()
    };
    for model in [
        "MSFT NVMe Accelerator v1.0",
        "Amazon Elastic Block Store",
        "Alibaba Cloud Elastic Block Storage",
        "nvme_card-pd",
        "PersistentDisk",
        "BlockVolume",
    ] {
        let checkup = with_model(model);
        assert!(finding(&checkup, "virtual-disk").contains("over the network"), "{model}");
        // Its PCIe link is made up.
        assert!(!codes(&checkup["findings"]).contains(&"slow-link"), "{model}");
    }
    for model in ["Microsoft NVMe Direct Disk v2", "Amazon EC2 NVMe Instance Storage", "nvme_card0"]
    {
        assert!(!codes(&with_model(model)["findings"]).contains(&"virtual-disk"), "{model}");
    }
}

#[test]
fn a_throttle_is_shown_and_a_hung_drive_does_not_hang_the_checkup() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(50 * MIB));
    let checkup = run(throttle.command(&sandbox, "doctor m --format json")).exits(0).json();
    assert!(finding(&checkup, "throttled").contains("reads at 50.0 MiB/s"));
    throttle.set("write", Some(2));
    let hung = Running::start(throttle.command(&sandbox, "doctor m --format json"));
    let checkup = hung.finish_once_silent(|| throttle.lift()).exits(0).json();
    assert!(codes(&checkup["findings"]).contains(&"no-answer"));
}

#[test]
fn formats_that_are_passed_on_have_the_findings_but_no_serial_number() {
    need!(Sandbox::new().is_on_a_disk(), "a build folder on a disk");
    let printed = |format: &str| {
        let (sandbox, command) = (Sandbox::new(), format!("doctor --format {format}"));
        run(sandbox.command_on("nvme", "nvme0n1p1", &command)).exits(0).stdout
    };
    assert!(printed("table").contains("EX000"));
    for (format, firmware) in [
        ("markdown", "- firmware: 1.4.2\n"),
        ("csv", "\ndirs.0.devices.0.devices.0.firmware,1.4.2\n"),
        ("html", "<dt>firmware</dt><dd>1.4.2</dd>"),
    ] {
        let text = printed(format);
        assert!(text.contains(firmware) && text.contains("slow-link"), "{text}");
        assert!(!text.contains("EX000"), "{text}");
    }
}
