//! What cannot work is refused before any work, with its fix.

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{Sandbox, works};

#[test]
fn bad_settings_are_refused_and_leave_nothing_behind() {
    let sandbox = Sandbox::new();
    for (arguments, cause, fix) in [
        ("sweep --block-size 1M,1000", "1000 is not a multiple of", "use --block-size"),
        ("sweep --block-size 1X", "--block-size: \"1X\" is not a size", "--help"),
        ("sweep --block-size 2G", "over the limit of 1G", "at or below 1G"),
        ("sweep --threads 1,0", "--threads: \"0\"", "--help"),
        ("sweep --threads -1", "--threads: \"-1\"", "--help"),
        ("sweep --threads 4000000000 --procs 4000000000", "over the limit of 4096", "--threads"),
        ("sweep --queue-depth 70000", "over the limit of 32768", "--queue-depth"),
        ("sweep --op trim", "not one of read, write", "--help"),
        ("sweep --size 0", "zero bytes", "--help"),
        ("sweep --size 500T", "of memory", "lower --size"),
        ("sweep --size 15E", "over the limit", "--size"),
        ("sweep --size 1M --file-size 900T", "of disk space", "--file-size"),
        ("sweep --size 2M --file-size 1M", "smaller than the tensor", "--file-size 2M"),
        ("sweep --loops 2 --time 1s", "not both", "--help"),
        ("sweep --max-write 1G", "would write at least 28.5 GiB", "--max-write"),
        ("sweep --label colour", "KEY=VALUE", "--help"),
        ("sweep --config missing.toml", "No such file", "TOML"),
        ("sweep --size 1M --output missing/table.txt", "cannot be written", "make the folder"),
        ("sweep --size 1M --log-dir /proc/logs", "cannot write logs", "--log-dir"),
        ("sweep missing", "not a folder", "existing folder"),
        ("sweep /dev/null", "not a folder", "never writes to a device"),
        ("run --threads 1,2", "one point", "aiobench sweep"),
    ] {
        sandbox.run(arguments).refuses(cause, fix);
        assert_eq!(sandbox.list("."), [""; 0], "{arguments}");
    }
}

#[test]
fn process_limits_are_named() {
    let sandbox = Sandbox::new();
    let run =
        |limit, flags| sandbox.shell(&format!("ulimit {limit}; exec \"$AIOBENCH\" run {flags}"));
    run("-f 4096", "--size 8M").refuses("file size limit of 4M", "ulimit -f");
    run("-n 24", "--size 1M --procs 20").refuses("descriptors", "ulimit -n");
    run("-v 500000", "--size 600M").refuses("cannot get memory", "ulimit -v");
}

#[test]
fn too_many_aio_slots_are_refused_with_the_sysctl() {
    need!(works("test $(cat /proc/sys/fs/aio-max-nr) -lt 33554432"), "a lower fs.aio-max-nr");
    let ran = Sandbox::new()
        .run("run --engine libaio --size 1M --procs 2 --threads 512 --queue-depth 32768");
    ran.refuses("needs 33554432 slots", "sysctl fs.aio-max-nr=335");
}

#[test]
fn a_folder_that_the_user_may_not_write_refuses() {
    let sandbox = Sandbox::public();
    sandbox.shell("mkdir -m 555 locked");
    sandbox
        .as_ordinary_user(61_204, ":", "run locked")
        .refuses("Permission denied", "a folder that you may write to");
}

#[test]
fn mounts_that_cannot_be_measured_are_refused() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    for (mount, cause, fix) in [
        ("-t ramfs none", "refuses O_DIRECT", "ext4"),
        ("-t tmpfs -o ro none", "Read-only", "read-write"),
    ] {
        let _mount = Mount::new(&sandbox, mount);
        sandbox.run("run m --size 1M").refuses(cause, fix);
    }
}

#[test]
fn a_file_system_that_has_failed_is_not_blamed_on_its_mount_options() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::on_loop(&sandbox, "64M", 512, "mkfs.ext4 -q", "errors=remount-ro");
    sandbox
        .shell("echo test >/sys/fs/ext4/$(basename $(findmnt -no SOURCE m))/trigger_fs_error")
        .exits(0);
    sandbox.run("run m --size 1M").refuses("has turned read-only", "dmesg");
}

#[test]
fn large_sectors_and_a_small_disk_are_named() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::ext4(&sandbox, 4096);
    sandbox
        .run("run m --size 1M --block-size 512")
        .refuses("4096 bytes, the sector size", "--block-size 4K");
    sandbox.run("run m m --size 40M").refuses("need 80.0 MiB of disk space", "free some space");
    assert_eq!(
        sandbox.run("run m --size 1000 --verify --format json").exits(0).row()["padding"],
        3096
    );
}

#[test]
fn too_few_threads_are_an_error_and_no_panic() {
    need!(crate::common::is_root(), "root, to be a user with no other processes");
    Sandbox::public()
        .as_ordinary_user(61_205, "ulimit -u 1", "run --size 1M")
        .refuses("cannot start a thread", "ulimit -u");
}
