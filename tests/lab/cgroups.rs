//! Limits on a process, as Docker, Kubernetes, Slurm and systemd set them.

use crate::checks::{assert_rate, checkup_by, messages, one_long_pass};
use crate::common::{MIB, Ran, codes, doubts};
use crate::harness::{Drive, Guest, Kernel, Machine};

/// Limits are set on the job, and bind its step.
const JOB: &str = "/sys/fs/cgroup/job";

const DOCTOR: &str = "/bin/aiobench doctor /mnt --format json";

fn boot(machine: Machine) -> Guest {
    let mut guest = machine.boot();
    let enable = "echo +cpu +io +memory >cgroup.subtree_control";
    let script =
        format!("cd /sys/fs/cgroup && {enable} && mkdir job && cd job && {enable} && mkdir step");
    guest.shell(&script).exits(0);
    guest
}

fn limit(guest: &mut Guest, file: &str, value: &str) {
    guest.shell(&format!("echo {value} >{JOB}/{file}")).exits(0);
}

fn in_job(script: &str) -> String {
    format!("echo $$ >{JOB}/step/cgroup.procs; {script}")
}

fn run(guest: &mut Guest, arguments: &str) -> Ran {
    guest.shell(&in_job(&format!("aiobench {arguments} --format json")))
}

lab_test!(limits_on_memory_and_cpu_time_get_the_blame, core: [Linux6_1], extra: [Linux6_12]);
fn limits_on_memory_and_cpu_time_get_the_blame(kernel: Kernel) {
    let mut guest = boot(Machine::new(kernel));
    for (switch, is_limited) in [("sh -c", false), ("su user -c", true)] {
        let checkup = checkup_by(&mut guest, &format!("{switch} '{DOCTOR}'"));
        assert_eq!(codes(&checkup["findings"]).contains(&"memory-lock"), is_limited, "{switch}");
    }

    for file in ["memory.max", "memory.high"] {
        limit(&mut guest, file, "128M");
        run(&mut guest, "run /mnt --size 200M --dry-run").exits(2).says("cgroup's memory limit");
        let checkup = checkup_by(&mut guest, &in_job(DOCTOR));
        assert_eq!(checkup["machine"]["cgroup_memory_limit"], 128 * MIB);
        limit(&mut guest, file, "max");
    }

    limit(&mut guest, "memory.high", "128M");
    let small = "run /mnt --size 4M --time 1s";
    assert!(!doubts(&run(&mut guest, small).exits(0).row()).contains(&"throttled"));
    // Reading a hole fills the page cache, and leaves the drive alone.
    guest.shell("truncate -s 1000G /mnt/hole").exits(0);
    let reader = guest.spawn(&in_job("echo $$ >reader; exec cat /mnt/hole >/dev/null"));
    guest.wait_until(&format!("grep '^high [1-9]' {JOB}/memory.events"));
    let row = run(&mut guest, small).exits(0).row();
    assert!(messages(&row["warnings"], "throttled").contains("memory.high"), "{row}");
    guest.shell("kill $(cat reader)").exits(0);
    guest.wait(reader);
    limit(&mut guest, "memory.high", "max");

    limit(&mut guest, "cpu.max", "20000 100000");
    let row = run(&mut guest, "run /mnt --size 2M --block-size 4K --time 1s").exits(0).row();
    assert!(messages(&row["warnings"], "throttled").contains("CPU quota"), "{row}");
    assert!(!codes(&row["warnings"]).contains(&"cpu-bound"), "{row}");
}

lab_test!(a_limit_on_io_is_measured_and_named, extra: [Linux6_1, Linux6_12]);
fn a_limit_on_io_is_measured_and_named(kernel: Kernel) {
    let mut guest = boot(Machine { drives: vec![Drive::at(50)], ..Machine::new(kernel) });
    limit(&mut guest, "io.max", &format!("$(cat /sys/block/nvme0n1/dev) rbps={}", 10 * MIB));
    let flags = &format!("run /mnt {} --queue-depth 4", one_long_pass(10.0));
    let row = run(&mut guest, flags).exits(0).row();
    assert_rate(&row, "read_speed", 10.0, 3.0);
    assert!(messages(&row["warnings"], "throttled").contains("reads at 10.0 MiB/s on nvme0n1"));
    let checkup = checkup_by(&mut guest, &in_job(DOCTOR));
    assert_eq!(checkup["dirs"][0]["cgroup_io_limit"], "reads at 10.0 MiB/s on nvme0n1");
}
