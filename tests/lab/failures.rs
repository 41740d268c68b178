//! A drive that hangs or dies while it is measured.

use crate::checks::{checkup, measure};
use crate::common::codes;
use crate::harness::{Guest, Job, Kernel, Machine};

/// Starts a run that would take minutes, and waits for its passes.
fn start_long_run(guest: &mut Guest, flags: &str) -> Job {
    let job = guest.spawn(&format!("aiobench run /mnt --size 4M --time 4m {flags}"));
    guest.wait_until("grep -s '^read_bytes: .\\{8\\}' /proc/$(pidof aiobench | cut -d' ' -f1)/io");
    job
}

lab_test!(a_drive_that_hangs_or_dies_gives_no_figure, core: [Linux6_12], extra: [Linux6_1]);
fn a_drive_that_hangs_or_dies_gives_no_figure(kernel: Kernel) {
    // The driver would otherwise reset the controller after 30 s.
    let kernel_arguments = "nvme_core.io_timeout=600";
    let mut guest = Machine { kernel_arguments, ..Machine::new(kernel) }.boot();
    guest.hang(0);
    // A process may have to wait for the drive before it can end, but its output does not.
    let hung = guest.shell("(aiobench doctor /mnt --format json 2>&- &) | cat").json();
    assert!(codes(&hung["findings"]).contains(&"no-answer"), "{hung:#}");
    let hung = guest.shell("(aiobench run /mnt --size 4M --timeout 2s 2>&1 &) | cat");
    assert!(hung.stdout.contains("--timeout") && !hung.stdout.contains("read_speed"), "{hung:?}");

    guest.set_rate(0, None);
    assert_eq!(checkup(&mut guest)["dirs"][0]["alignment"], 512);
    assert!(measure(&mut guest, "--size 4M --loops 3")["read_speed"].is_f64());

    let job = start_long_run(&mut guest, "--format json");
    guest.unplug(0);
    let row = guest.wait(job).exits(1).row();
    assert!(row["read_speed"].is_null() && row["error"].is_string(), "{row}");
}
