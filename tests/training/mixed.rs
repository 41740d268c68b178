//! One tensor is read while another is written.

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::{MIB, Sandbox, engines, run};

#[test]
fn both_directions_move_their_bytes_and_get_their_figures() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    for engine in engines() {
        let flags =
            format!("--engine {engine} --size 3M --procs 2 --threads 2 --loops 2 --warmup 0");
        let (ran, read, _) =
            sandbox.run_counted(&format!("run --op mixed {flags} --verify --log-dir {engine}"));
        assert!(
            ["E2E Read Speed", "E2E Write Speed"].iter().all(|line| ran.stdout.contains(line)),
            "{ran:?}"
        );
        assert!((24 * MIB..28 * MIB).contains(&read), "{read}");
        let row = sandbox.run(&format!("report {engine} --format json --strict")).exits(0).row();
        assert_eq!((&row["op"], &row["bytes"]), (&"mixed".into(), &(24 * MIB).into()));
        assert!(row["read_latency_p99"].is_f64() && row["write_iops"].is_f64());
    }
}

#[test]
fn the_two_run_at_once_and_each_has_its_own_speed() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(8 * MIB));
    throttle.set("write", Some(16 * MIB));
    let flags = "run m --op mixed --size 16M --block-size 128K --warmup 0 --loops 1 --format json";
    let row = run(throttle.command(&sandbox, flags)).exits(0).row();
    let figure = |name: &str| row[name].as_f64().unwrap();
    assert!((1.6..2.5).contains(&(figure("write_speed") / figure("read_speed"))), "{row}");
    assert!(figure("seconds") < 0.9 * (figure("read_e2e_latency") + figure("write_e2e_latency")));
}

#[test]
fn a_sweep_keeps_mixed_apart_from_plain_reads_and_counts_its_second_file() {
    let sandbox = Sandbox::new();
    let sweep = "sweep --op read,mixed,write --size 2M --threads 1 --queue-depth 4 --block-size \
                 1M --loops 2 --verify";
    let table = sandbox.run(sweep).exits(0).says("4.0 MiB of disk space").stdout;
    assert!(table.contains("mixed:read") && table.contains("mixed:write"), "{table}");
    assert_eq!(sandbox.run("report --metric write_speed --format json").rows().len(), 2);
}
