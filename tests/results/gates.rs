//! `--min-read` and `--min-write`.

use crate::common::Sandbox;
use crate::common::mounts::{MOUNTING, Mount, can_mount};

const SWEEP: &str = "sweep --size 1M --threads 1 --queue-depth 4 --loops 2 --format json";

#[test]
fn a_gate_decides_the_status_and_the_figures_are_printed_either_way() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    sandbox.run(&format!("{SWEEP} --min-read 1kB/s --min_write 1KiB/s")).exits(0);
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
    sandbox.run("run m --size 1M --loops 2 --min-read 1kB/s").exits(3).says("is a drive's");
}
