//! Speeds against drives whose rate is known.

use crate::harness::{Drive, Kernel, Machine};

lab_test!(a_known_rate_is_measured_within_3_percent, core: [Linux6_1, Linux6_12]);
fn a_known_rate_is_measured_within_3_percent(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(10)], ..Machine::new(kernel) }.boot();
    // An idle drive saves up 0.1 s of its rate, and new data is made between write passes.
    for (op, flags) in
        [("read", "--size 4M --time 5s"), ("write", "--size 56M --loops 1 --warmup 0")]
    {
        let ran = guest.run(&format!("run /mnt --op {op} --block-size 128K {flags} --format json"));
        let row = ran.exits(0).row();
        let error = row[format!("{op}_speed")].as_f64().unwrap() * 1024.0 / 10.0 - 1.0;
        println!("{op}: {:+.2}%", error * 100.0);
        assert!(error.abs() < 0.03, "{row}");
    }
}
