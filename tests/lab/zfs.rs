//! OpenZFS: its cache, its alignment and its queue depth.

use crate::common::{MIB, Ran, codes};
use crate::harness::{FileSystem, Guest, Kernel, Machine};

const RUN: &str = "run /mnt --size 8M --loops 2 --warmup 0 --format json";

fn boot(kernel: Kernel, properties: &str) -> Guest {
    let mut guest = Machine { file_system: FileSystem::Zfs, ..Machine::new(kernel) }.boot();
    let direct = "echo 1 >/sys/module/zfs/parameters/zfs_dio_enabled";
    guest.shell(&format!("{direct} && zfs set {properties} lab")).exits(0);
    guest
}

/// Also gives what one of ZFS's own counters for the pool rose by.
fn counted(guest: &mut Guest, counter: &str, arguments: &str) -> (Ran, u64) {
    let read = format!("awk '/^{counter} / {{ print $3 }}' /proc/spl/kstat/zfs/lab/iostats");
    let now = |guest: &mut Guest| guest.shell(&read).stdout.trim().parse::<u64>().unwrap();
    let before = now(guest);
    (guest.run(arguments), now(guest) - before)
}

lab_test!(a_figure_is_a_drives_only_where_zfs_bypasses_its_cache, extra: [Zfs]);
fn a_figure_is_a_drives_only_where_zfs_bypasses_its_cache(kernel: Kernel) {
    let mut guest = boot(kernel, "recordsize=128K");
    let switch = "/sys/module/zfs/parameters/zfs_dio_enabled";
    for (setting, is_direct) in [
        ("zfs set direct=standard lab".to_owned(), true),
        ("zfs set direct=always lab".to_owned(), true),
        ("zfs set direct=disabled lab".to_owned(), false),
        (format!("zfs set direct=standard lab && echo 0 >{switch}"), false),
    ] {
        guest.shell(&setting).exits(0);
        for op in ["read", "write"] {
            let (ran, direct) =
                counted(&mut guest, &format!("direct_{op}_bytes"), &format!("{RUN} --op {op}"));
            assert_eq!(direct >= 16 * MIB, is_direct, "{setting}: {op} of {direct}");
            let row = ran.exits(if is_direct { 0 } else { 1 }).row();
            assert_eq!(codes(&row["warnings"]).contains(&"not-device"), !is_direct, "{row}");
        }
    }
}

lab_test!(only_writes_are_held_to_the_recordsize, extra: [Zfs]);
fn only_writes_are_held_to_the_recordsize(kernel: Kernel) {
    let mut guest = boot(kernel, "recordsize=128K");
    let small = RUN.replace("8M", "1M");
    let (ran, direct) =
        counted(&mut guest, "direct_read_bytes", &format!("{small} --block-size 4K"));
    assert!(!codes(&ran.exits(0).row()["warnings"]).contains(&"not-device") && direct >= 2 * MIB);
    for op in ["write", "mixed"] {
        guest
            .run(&format!("{RUN} --op {op} --block-size 64K"))
            .refuses("recordsize=128K", "--block-size 128K");
    }
    guest.run("swap /mnt --params 4M --block-size 64K").refuses("recordsize=128K", "128K");
    guest.run(&format!("{RUN} --block-size 512")).refuses("4096 bytes", "--block-size 4K");

    // The file is filled, and the threads' slices are cut, in whole records.
    guest.shell("zfs set recordsize=4M lab").exits(0);
    let odd = "run /mnt --op write --size 30M --threads 3 --block-size 4M --loops 1 --verify";
    let (ran, direct) = counted(&mut guest, "direct_write_bytes", odd);
    assert_eq!(ran.exits(0).log()["padding"], (2 * MIB).to_string());
    assert!(direct >= 3 * 32 * MIB, "{direct}");
}

lab_test!(the_default_sweep_gets_an_answer_with_large_records, extra: [Zfs]);
fn the_default_sweep_gets_an_answer_with_large_records(kernel: Kernel) {
    let mut guest = boot(kernel, "recordsize=1M");
    let tuned = guest.run("tune /mnt --size 8M --budget 3s --format json").exits(0).json();
    assert!(tuned["aio"]["block_size"].as_u64().unwrap() >= MIB, "{}", tuned["aio"]);
    let ran = guest.run("sweep /mnt --size 8M --loops 1 --warmup 0 --format json").exits(0);
    let rows = ran.says("12 of the 72 points are left out").says("recordsize=1M").rows();
    let count = |op: &str| rows.iter().filter(|row| row[format!("{op}_speed")].is_f64()).count();
    assert_eq!((count("read"), count("write")), (36, 24));
    assert!(rows.iter().all(|row| !codes(&row["warnings"]).contains(&"not-device")), "{rows:?}");
}

lab_test!(the_effective_depth_is_what_zfs_lets_a_thread_reach, extra: [Zfs]);
fn the_effective_depth_is_what_zfs_lets_a_thread_reach(kernel: Kernel) {
    let mut guest = boot(kernel, "recordsize=128K");
    guest.set_rate(0, Some(4));
    // The milliseconds of all reads, of all writes, and with any request in flight.
    let times = |guest: &mut Guest| -> Vec<f64> {
        let fields = format!("awk '{{ print $4, $8, $10 }}' /sys/block/{}/stat", guest.drives[0]);
        guest.shell(&fields).stdout.split_whitespace().map(|ms| ms.parse().unwrap()).collect()
    };
    // Linux 6.1 takes ZFS for one that never blocks, and gives its reads to no worker.
    for (engine, op, depth) in
        [("libaio", "read", 1), ("libaio", "write", 1), ("uring", "write", 1), ("uring", "read", 1)]
    {
        let shape = "--size 8M --block-size 128K --queue-depth 32 --pattern random --time 8s";
        let run = format!("aiobench run /mnt {shape} --engine {engine} --op {op} --format json");
        let run = guest.spawn(&run);
        guest.wait_until("grep -qs ^io- /proc/[0-9]*/task/*/comm");
        let before = times(&mut guest);
        let row = guest.wait(run).exits(0).says("use more --threads").row();
        let after = times(&mut guest);
        let spent = |field: usize| after[field] - before[field];
        let seen = spent(usize::from(op == "write")) / spent(2);
        println!("{engine} {op}: the drive had {seen:.1} in flight");
        assert_eq!(row["effective_depth"], depth, "{row}");
        assert!((0.6..1.6).contains(&(seen / f64::from(depth))), "{engine} {op}: {seen}");
    }
}
