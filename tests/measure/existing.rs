//! `--file`: reads of the user's own files.

use std::os::unix::fs::MetadataExt;

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{MIB, Sandbox, codes, is_root, works};

const DISK: &str = "a build folder on ext4, XFS or btrfs";
const SHARDS: &str = "mkdir -p model && cd model && head -c 5300000 /dev/urandom >a && \
                      head -c 3200000 /dev/urandom >b && echo {} >config.json && \
                      ln -s a link && sync a b";

#[test]
fn the_files_are_read_once_in_each_pass_and_stay_as_they_were() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    sandbox.shell(&format!("{SHARDS} && cksum a b >../sums && touch -a -d 2001-01-01 a")).exits(0);
    let times = || {
        let status = sandbox.join("model/a").metadata().unwrap();
        (status.atime(), status.ctime(), status.ctime_nsec())
    };
    let before = times();
    for io in ["direct", "buffered", "mmap"] {
        let files = "--file model/a model/b model/config.json model/link";
        let run = format!("run {files} --io {io} --threads 3 --loops 4 --warmup 0");
        let (ran, read, written) = sandbox.run_counted(&run);
        let ran = ran.exits(0).says("leaves out 1 file of less than one block").says("writes:  0");
        assert_eq!((ran.log()["size"], ran.log()["workload"]), ("8M", "existing-files"));
        assert!((32 * MIB..34 * MIB).contains(&read) && written < 20_000, "{read} {written} {io}");
        assert!(!ran.stdout.contains("not-device"), "{}", ran.stdout);
    }
    assert_eq!(times(), before);
    sandbox.shell("cd model && cksum a b | cmp - ../sums && test $(ls -A | wc -l) = 4").exits(0);
}

#[test]
fn no_call_opens_them_for_writing() {
    need!(works("strace -V"), "strace");
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    sandbox.shell(SHARDS).exits(0);
    let sweep =
        "sweep --file model/a --io direct,buffered,mmap --threads 1 --block-size 1M --loops 1";
    sandbox.shell(&format!("strace -f -y -o calls -e trace=%file \"$AIOBENCH\" {sweep}")).exits(0);
    let calls = sandbox.read("calls");
    let opens =
        Vec::from_iter(calls.lines().filter(|it| it.contains("open") && it.contains("/model")));
    assert!(opens.iter().any(|call| call.contains("O_DIRECT")), "{calls}");
    assert!(opens.iter().all(|call| call.contains("O_RDONLY")), "{opens:#?}");
}

#[test]
fn what_would_write_or_mislead_is_refused() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), DISK);
    sandbox.shell(&format!("{SHARDS} && truncate -s 9M sparse")).exits(0);
    for (flags, cause, fix) in [
        ("model/a --op write", "never writes", "--op read"),
        ("model/a --read-percent 70", "never writes", "--op read"),
        ("model/a -o model/link", "would overwrite", "another"),
        ("model/a --verify", "cannot check", "leave out"),
        ("model/a --size 6M", "hold 5M", "lower"),
        ("model/config.json", "whole blocks of 1M", "larger files"),
        ("model/sparse", "never written", "written in full"),
        ("model", "not a regular file", "model/*"),
        ("/dev/null", "not a regular file", "model/*"),
        ("nothing", "cannot read", "may read"),
    ] {
        sandbox.run(&format!("run --file {flags}")).refuses(cause, fix);
    }
}

#[test]
fn a_read_only_mount_is_measured() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::ignoring_other_io();
    let _mount = Mount::ext4(&sandbox, 4096);
    sandbox.shell(&format!("(cd m && {SHARDS}) && mount -o remount,ro m")).exits(0);
    let sweep = "sweep --file m/model/a m/model/b --io direct,buffered,mmap --procs 2 --threads 1";
    let rows = sandbox
        .run(&format!("{sweep} --queue-depth 4 --block-size 64K --loops 2 --format json"))
        .exits(0)
        .rows();
    assert!(rows.len() == 3 && rows.iter().all(|row| row["read_speed"].is_f64()));
    sandbox.run("run --file m/model/a --block-size 512").refuses("sector size", "4K");
}

#[test]
fn another_users_file_starts_cold_without_root() {
    need!(is_root(), "root");
    let sandbox = Sandbox::public();
    need!(sandbox.is_on_a_disk(), DISK);
    sandbox.shell(&format!("{SHARDS} && chmod a+rx . a")).exits(0);
    for io in ["direct", "buffered", "mmap"] {
        sandbox.shell("cat model/a >/dev/null");
        let run = format!("run --file model/a --io {io} --loops 3 --format json");
        let row = sandbox.as_ordinary_user(61_207, "true", &run).exits(0).row();
        assert!(io == "direct" || row["from_cache_percent"] == 0.0, "{row}");
        assert!(!codes(&row["warnings"]).contains(&"not-device"), "{row}");
    }
}

#[test]
fn pages_that_another_program_has_mapped_are_counted_as_the_caches() {
    need!(works("python3 -V"), "Python");
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    sandbox.shell(SHARDS).exits(0);
    let holder = "import mmap, subprocess, sys\n\
                  file = open('model/a', 'rb')\n\
                  pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)\n\
                  pages.read()\n\
                  sys.exit(subprocess.call(sys.argv[1:]))";
    sandbox.write("hold.py", holder);
    let ran =
        sandbox.shell("python3 hold.py \"$AIOBENCH\" run --file model/a --io buffered --loops 2");
    let ran = ran.exits(1).says("came from the page cache").says("[not-device]");
    assert!(ran.log()["from_cache_percent"].parse::<f64>().unwrap() > 90.0);
}
