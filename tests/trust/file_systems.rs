//! On each file system, a right result or a right warning.

use std::fs;

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{MIB, Sandbox, doubts, works};

const BOTH_WAYS: &str =
    "sweep m --threads 2 --queue-depth 8 --block-size 1M --size 8M --loops 4 --format json";

fn bytes_read_by(mount: &Mount) -> u64 {
    let stat =
        fs::read_to_string(format!("/sys/block/{}/stat", &mount.device.as_ref().unwrap()[5..]))
            .unwrap();
    512 * stat.split_whitespace().nth(2).unwrap().parse::<u64>().unwrap()
}

fn is_right_on(file_system: &str, size: &str, mkfs: &str) {
    need!(
        can_mount() && works(&format!("command -v mkfs.{file_system}")),
        &format!("{MOUNTING}, and mkfs.{file_system}")
    );
    for sector in [512, 4096] {
        let sandbox = Sandbox::new();
        let mount = Mount::on_loop(&sandbox, size, sector, mkfs, "rw");
        let before = bytes_read_by(&mount);
        let rows = sandbox.run(BOTH_WAYS).exits(0).rows();
        assert!(
            rows.iter().all(|row| doubts(row).is_empty() && row["bytes"] == 32 * MIB),
            "{rows:?}"
        );
        assert!((40 * MIB..42 * MIB).contains(&(bytes_read_by(&mount) - before)));
        let rows = sandbox
            .run(&format!("{BOTH_WAYS} --verify --fsync --fresh-file --file-size 16M"))
            .exits(0)
            .rows();
        assert!(rows.iter().all(|row| doubts(row).is_empty()), "{rows:?}");
    }
}

#[test]
fn ext4_gives_the_devices_bytes() {
    is_right_on("ext4", "64M", "mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0");
}

#[test]
fn xfs_gives_the_devices_bytes() {
    is_right_on("xfs", "300M", "mkfs.xfs -q");
}

#[test]
fn btrfs_gives_the_devices_bytes() {
    is_right_on("btrfs", "300M", "mkfs.btrfs -q");
}

#[test]
fn ext4_with_journalled_data_is_not_the_device() {
    need!(can_mount(), MOUNTING);
    for sector in [512, 4096] {
        let sandbox = Sandbox::new();
        let _mount =
            Mount::on_loop(&sandbox, "64M", sector, "mkfs.ext4 -q -b 4096", "data=journal");
        let ran = sandbox.run("run m --op write --size 4M --loops 2").exits(1).says("[not-device]");
        assert_eq!(ran.log()["cached_percent"], "100.0");
    }
}

#[test]
fn tmpfs_is_not_the_device_in_the_log_the_table_and_the_json() {
    need!(works("test $(stat -f -c %T /dev/shm) = tmpfs"), "a tmpfs on /dev/shm");
    let (sandbox, memory) = (Sandbox::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    need!(sandbox.takes_direct_io(memory.path().to_str().unwrap()), "a tmpfs that takes O_DIRECT");
    let ran =
        sandbox.run(&format!("run {} --size 2M --loops 2 --log-dir logs", memory.path().display()));
    assert!(ran.exits(1).stdout.contains("warning = not-device: "));
    assert!(sandbox.run("report logs").stdout.starts_with("These are not a drive's speeds"));
    assert_eq!(doubts(&sandbox.run("report logs --format json").row()), ["not-device"]);
}

#[test]
fn an_overlay_is_as_good_as_its_upper_layer_even_where_that_is_hidden() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    // As in a container, the layers' paths lead nowhere.
    let script = format!(
        "mkdir m/lower m/upper m/work && cd m && mount -t overlay none -o \
         lowerdir=lower,upperdir=upper,workdir=work . && cd .. && exec \"$AIOBENCH\" {BOTH_WAYS}"
    );
    let doubts_on = |_mount: Mount, status| {
        let rows = sandbox.shell(&format!("unshare -m bash -c '{script}'")).exits(status).rows();
        rows.iter().map(|row| doubts(row).join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(doubts_on(Mount::ext4(&sandbox, 512), 0), ["", ""]);
    assert_eq!(doubts_on(Mount::new(&sandbox, "-t tmpfs -o size=32M none"), 1), ["not-device"; 2]);
}

#[test]
fn a_loop_device_over_the_page_cache_says_so() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    sandbox.shell(&format!("losetup --direct-io=off {}", mount.device.as_ref().unwrap())).exits(0);
    assert_eq!(
        doubts(&sandbox.run("run m --size 8M --loops 2 --format json").exits(0).row()),
        ["loop-cache"]
    );
}

#[test]
fn a_file_system_that_another_program_serves_may_have_a_cache() {
    need!(
        can_mount() && works("command -v fuse2fs && test -w /dev/fuse"),
        "root, FUSE and fuse2fs"
    );
    let sandbox = Sandbox::new();
    let script = "truncate -s 32M image && mkfs.ext4 -q -O ^has_journal image && mkdir m && \
                  fuse2fs image m >&2 && { \"$AIOBENCH\" run m --size 2M --loops 2 --format json; \
                  status=$?; umount -l m; exit $status; }";
    let ran = sandbox.shell(script).exits(0).says("--file-size");
    // Whether it is also `serial-io` depends on the version of libfuse.
    let row = ran.row();
    let caches = doubts(&row).into_iter().filter(|code| *code != "serial-io");
    assert_eq!(Vec::from_iter(caches), ["remote-cache"]);
}
