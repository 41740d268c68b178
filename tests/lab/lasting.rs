//! Every command gives the speed that lasts, on drives whose limits the guest cannot see.

use serde_json::Value as Json;

use crate::checks::{assert_rate, measure};
use crate::harness::{Drive, Guest, Kernel, Machine};

const GRID: &str = "--size 16M --threads 1,2 --queue-depth 8,32 --block-size 256K";

/// 80 MiB/s for about five seconds, then 20. Each guest has that burst once.
fn with_a_burst(kernel: Kernel) -> Guest {
    let drives = vec![Drive { burst: Some((80, 4)), ..Drive::at(20) }];
    Machine { drives, ..Machine::new(kernel) }.boot()
}

#[track_caller]
fn answer(guest: &mut Guest, arguments: &str) -> Json {
    guest.run(&format!("{arguments} --format json")).exits(0).json()
}

lab_test!(a_sweep_ranks_by_what_comes_after_a_burst, extra: [Linux6_1]);
fn a_sweep_ranks_by_what_comes_after_a_burst(kernel: Kernel) {
    let mut guest = with_a_burst(kernel);
    let sweep = answer(&mut guest, &format!("sweep /mnt {GRID}"));
    for row in [&sweep["rows"], &sweep["best"]].into_iter().flat_map(|it| it.as_array().unwrap()) {
        assert_rate(row, &format!("{}_speed", row["op"].as_str().unwrap()), 20.0, 10.0);
    }
    let report = guest.run("report").exits(0).stdout;
    assert!(report.contains(" fell from ") && report.contains("the speed held for"), "{report}");
}

lab_test!(tune_advises_by_what_comes_after_a_burst, extra: [Linux6_1]);
fn tune_advises_by_what_comes_after_a_burst(kernel: Kernel) {
    let tune = answer(&mut with_a_burst(kernel), "tune /mnt");
    for (row, figure) in itertools::iproduct!(["best", "ceiling"], ["read_speed", "write_speed"]) {
        assert_rate(&tune[row], figure, 20.0, 10.0);
    }
}

lab_test!(a_step_takes_as_long_as_it_does_after_a_burst, extra: [Linux6_1]);
fn a_step_takes_as_long_as_it_does_after_a_burst(kernel: Kernel) {
    for parameters in ["1M", "4M"] {
        let mut swap =
            answer(&mut with_a_burst(kernel), &format!("swap /mnt --params {parameters}"));
        let figure = |name: &str| swap["step"][name].as_f64().unwrap();
        let gib = (figure("read_bytes") + figure("write_bytes")) / f64::from(1 << 30);
        swap["speed"] = (gib / figure("seconds")).into();
        assert_rate(&swap, "speed", 20.0, 10.0);
    }
}

lab_test!(short_runs_gain_nothing_from_a_limits_credit, extra: [Linux6_1]);
fn short_runs_gain_nothing_from_a_limits_credit(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(20)], ..Machine::new(kernel) }.boot();
    for flags in ["--loops 1", "--verify", "--verify --loops 2", ""] {
        assert_rate(&measure(&mut guest, &format!("--size 16M {flags}")), "read_speed", 20.0, 5.0);
    }
    assert_rate(&measure(&mut guest, "--size 8M --op write --verify"), "write_speed", 20.0, 5.0);
    let mut mixed = measure(&mut guest, "--size 4M --op mixed");
    let figure = |name: &str| mixed[name].as_f64().unwrap();
    mixed["speed"] = (figure("bytes") / figure("seconds") / f64::from(1 << 30)).into();
    assert_rate(&mixed, "speed", 20.0, 5.0);
    let sweep = answer(&mut guest, &format!("sweep /mnt --op read {}", GRID.replace("16M", "4M")));
    sweep["rows"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|row| assert_rate(row, "read_speed", 20.0, 5.0));
    let tune = answer(&mut guest, "tune /mnt --budget 5s --size 4M");
    ["read_speed", "write_speed"]
        .into_iter()
        .for_each(|it| assert_rate(&tune["best"], it, 20.0, 5.0));
}

lab_test!(a_direction_that_rests_gains_one_credit_a_pass_at_most, extra: [Linux6_1]);
fn a_direction_that_rests_gains_one_credit_a_pass_at_most(kernel: Kernel) {
    let drives = vec![Drive { rate_each_way: Some([40, 20]), ..Drive::PLAIN }];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    let mut run = |flags: &str| measure(&mut guest, &format!("--size 32M --op {flags}"));
    assert_rate(&run("write --fsync"), "write_speed", 20.0, 5.0);
    assert_rate(&run("write --fresh-file"), "write_speed", 20.0, 5.0);
    // The credit is a tenth of a second, of a pass of 1.6 s and of 0.8 s.
    assert_rate(&run("write --verify"), "write_speed", 20.0, 10.0);
    let mixed = run("mixed");
    assert_rate(&mixed, "write_speed", 20.0, 5.0);
    assert_rate(&mixed, "read_speed", 40.0, 20.0);
}

lab_test!(a_volume_that_waits_for_a_slower_one_gains_little, extra: [Linux6_1]);
fn a_volume_that_waits_for_a_slower_one_gains_little(kernel: Kernel) {
    let drives = vec![Drive::at(10), Drive::at(20)];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    let second = format!("/dev/{}", guest.drives[1]);
    guest
        .shell(&format!(
            "/bin/mke2fs -t ext4 -q -N 1024 -O ^has_journal {second} &&
             mkdir /fast && mount {second} /fast"
        ))
        .exits(0);
    let row = measure(&mut guest, "/fast --size 2M --block-size 128K --time 8s");
    assert_rate(&row["dirs"][0], "read_speed", 10.0, 5.0);
    assert_rate(&row["dirs"][1], "read_speed", 20.0, 10.0);
    assert_rate(&row, "read_speed", 20.0, 5.0);
    let ab = answer(&mut guest, "ab /mnt /fast --op read --size 2M --block-size 128K");
    let ratio = ab["rows"][0]["ratio"].as_f64().unwrap();
    assert!((1.9..2.1).contains(&ratio) && ab["rows"][0]["verdict"] == "faster", "{ab}");
}

lab_test!(tune_stays_above_a_known_knee, extra: [Linux6_1]);
fn tune_stays_above_a_known_knee(kernel: Kernel) {
    // Commands under 256K cannot reach its rate, and without merging each block is a command.
    let drives = vec![Drive { commands: Some(160), ..Drive::at(40) }];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    let unmerged = format!("echo 2 >/sys/block/{}/queue/nomerges", guest.drives[0]);
    let config = r#"echo '{"aio": {"block_size": 65536}}' >ds.json"#;
    guest.shell(&format!("{unmerged} && {config}")).exits(0);
    for _ in 0..3 {
        let tune = answer(&mut guest, "tune /mnt --objective read --size 4M --ds-config ds.json");
        let axes = ["threads", "queue_depth", "block_size", "submit", "mode"];
        let flags = axes.map(|axis| format!("--{axis} {}", tune["best"][axis])).join(" ");
        println!("{flags}");
        let flags = format!("{flags} --engine libaio --pages normal --size 4M --time 6s");
        assert_rate(&measure(&mut guest, &flags), "read_speed", 40.0, 5.0);
    }
}
