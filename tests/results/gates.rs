//! `--min-read` and `--min-write`.

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{MIB, Sandbox, run};

const SWEEP: &str = "sweep --size 1M --threads 1 --queue-depth 4 --loops 2 --format json";

#[test]
fn a_gate_decides_the_status_and_the_figures_are_printed_either_way() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    sandbox
        .run(&format!("{SWEEP} --min-read 1kB/s --min_write 1KiB/s"))
        .exits(0)
        .says("passed --min-read")
        .says(" writes at ");
    let ran = sandbox.run(&format!("{SWEEP} --min-read 1kB/s --min-write 5000GB/s")).exits(3);
    assert_eq!(ran.says("below --min-write 4656.613 GiB/s (5000.000 GB/s)").rows().len(), 6);
    sandbox.run(&format!("{SWEEP} --min-read 7000")).exits(3).says("as in 7000MB/s");
    sandbox.run("run --min-write 1GB/s").refuses("no point is a write", "--op");
    sandbox.run("run --min-read 10Gb/s").exits(2).says("a speed in bytes");
}

#[test]
fn memory_never_passes() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::new(&sandbox, "-t tmpfs -o size=8M none");
    need!(sandbox.takes_direct_io("m"), "a tmpfs that takes O_DIRECT");
    sandbox.run("run m --size 1M --loops 2 --min-read 1kB/s").exits(3).says("cannot pass");
}

#[test]
fn each_dir_must_reach_the_target_by_itself() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(16 * MIB));
    sandbox.shell("mkdir m/a m/b").exits(0);
    let gated = |dirs| {
        let flags = "--size 8M --block-size 128K --queue-depth 2 --loops 2 --min-read 12MiB/s";
        run(throttle.command(&sandbox, &format!("run {dirs} {flags}")))
    };
    gated("m/a").exits(0).says("passed --min-read 0.012 GiB/s").says("/m/a reads at 0.01");
    gated("m/a m/b").exits(3).says("/m/a reads at 0.00").says("/m/b reads at 0.00");
}

#[test]
fn a_number_that_reads_two_ways_is_refused_with_both() {
    let sandbox = Sandbox::new();
    for (typed, both) in [
        ("run --min-read 7.000MB/s", "7000MB/s or 7MB/s"),
        ("run --min-read 7,000MB/s", "7000MB/s or 7MB/s"),
        ("run --time 1,500ms", "1500ms or 1.5ms"),
        ("run --size 1.024M", "1024M or 1.0240M"),
        ("run --max-write 2.000G", "2000G or 2G"),
        ("swap --params 1.300M", "1300M or 1.3M"),
    ] {
        sandbox.run(typed).exits(2).says(both);
    }
    sandbox.run("run --size 1M --min-read 6.500GB/s --time 1,5s --dry-run").exits(0);
    sandbox.run("swap --params 1.235B --ram 1T").exits(0);
}
