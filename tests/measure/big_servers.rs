//! Placement, polling, and sizes past 32 bits.

use std::fs;

use crate::common::running::Running;
use crate::common::{MIB, Sandbox, has_io_uring, works};

const HAS_TWO_CPUS: &str = "taskset -c 0 true && taskset -c 1 true";

/// The allowed CPUs of each thread whose name starts so.
fn cpus_of(run: &Running, name: &str) -> Vec<String> {
    run.wait_for_passes();
    let statuses = fs::read_dir(run.in_proc("task"))
        .unwrap()
        .flatten()
        .filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
    let named = statuses.filter(|status| status.starts_with(&format!("Name:\t{name}")));
    named
        .map(|status| {
            status
                .lines()
                .find_map(|line| line.strip_prefix("Cpus_allowed_list:\t"))
                .unwrap()
                .to_owned()
        })
        .collect()
}

#[test]
fn cpus_confines_every_thread_and_cannot_leave_the_allowed_ones() {
    need!(works(HAS_TWO_CPUS), "CPUs 0 and 1");
    let sandbox = Sandbox::new();
    let all = cpus_of(
        &Running::start(sandbox.command("run --size 2M --threads 2 --time 1m --cpus 1")),
        "",
    );
    assert!(all.len() > 2 && all.iter().all(|cpus| cpus == "1"), "{all:?}");
    sandbox
        .shell("taskset -c 0 \"$AIOBENCH\" run --cpus 0-1")
        .refuses("may use only CPUs 0", "--cpus");
    sandbox.run("run --numa 999").refuses("node 999", "--numa");
}

#[test]
fn workers_go_to_the_node_of_their_drive() {
    let sandbox = Sandbox::new();
    need!(
        works(HAS_TWO_CPUS) && works("test -e /proc/self/numa_maps") && sandbox.is_on_a_disk(),
        "CPUs 0 and 1, a kernel with NUMA, and a build folder on a disk"
    );
    // Node 0 is the drive's, since this machine may have no other to take memory from.
    sandbox.write("sys/devices/system/node/node0/cpulist", "1\n");
    sandbox.write("sys/devices/system/node/node1/cpulist", "0\n");
    sandbox.write("sys/devices/pci0000:00/0000:00:01.0/numa_node", "0\n");
    sandbox.write("sys/devices/pci0000:00/0000:00:01.0/nvme/nvme0/nvme0n1/size", "1\n");
    let link = "ln -s ../../devices/pci0000:00/0000:00:01.0/nvme/nvme0/nvme0n1 \
                sys/dev/block/$(findmnt -nro MAJ:MIN -T . | tail -1)";
    sandbox.shell(&format!("mkdir -p sys/dev/block && {link}")).exits(0);
    let start = |flags: &str| {
        let mut command = sandbox.command(&format!("run --size 2M --time 1m {flags}"));
        command.env("AIOBENCH_SYSFS", sandbox.join("sys"));
        Running::start(command)
    };
    let placed = |run: &Running, cpus: &str| {
        crate::common::running::eventually(cpus, || (cpus_of(run, "io-") == [cpus]).then_some(()))
    };
    let near = start("");
    placed(&near, "1");
    let policies = fs::read_to_string(near.in_proc("numa_maps")).unwrap();
    assert!(policies.contains(" prefer:0 "), "{policies}");
    placed(&start("--numa 1"), "0");
    placed(&start("--numa off --cpus 0-1"), "0-1");
}

#[test]
fn a_polling_thread_does_the_submitting_and_its_cpu_time_counts() {
    need!(
        has_io_uring() && works("uname -r | grep -qE '^([6-9]|[1-9][0-9])\\.'"),
        "io_uring of Linux 6"
    );
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "run --sqpoll --op write --size 8M --block-size 16K --queue-depth 4 --threads 2 \
             --loops 2 --verify",
        )
        .exits(0);
    let run = Running::start(sandbox.command("run --sqpoll --size 16M --time 0.5s --format json"));
    let poller = crate::common::running::eventually("the polling thread", || {
        let mut tasks =
            fs::read_dir(run.in_proc("task")).unwrap().flatten().map(|task| task.path());
        tasks.find(|task| {
            fs::read_to_string(task.join("comm")).is_ok_and(|name| name.starts_with("iou-sqp"))
        })
    });
    let mut poller_seconds = f64::NAN;
    while let Some(ticks) = fs::read_to_string(poller.join("stat"))
        .ok()
        .and_then(|stat| stat.split(' ').nth(14)?.parse::<f64>().ok())
    {
        poller_seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let row = run.finish().exits(0).row();
    // It also spins between the passes.
    assert!(
        row["poll"] == "sqpoll" && row["cpu_seconds"].as_f64().unwrap() >= poller_seconds / 3.0,
        "{row}"
    );
}

#[test]
fn polling_is_refused_where_the_engine_lacks_it() {
    Sandbox::new()
        .run("run --size 1M --sqpoll --engine libaio")
        .refuses("only io_uring polls", "--engine uring");
}

#[test]
fn polling_is_refused_where_the_device_lacks_it() {
    need!(
        has_io_uring() && !works("grep -q 1 /sys/block/*/queue/io_poll"),
        "io_uring, and no device that polls"
    );
    Sandbox::new()
        .run("run --size 1M --iopoll")
        .refuses("iopoll does not work here", "poll_queues");
}

#[test]
fn sixty_four_workers_each_move_their_own_tensor() {
    let row = Sandbox::new()
        .run("run --op write --procs 64 --size 1M --loops 2 --verify --format json")
        .exits(0)
        .row();
    assert_eq!(row["bytes"], 128 * MIB);
}

fn has_memory(mib: u64) -> bool {
    works(&format!("awk '/^MemAvailable:/ {{ exit $2 < {mib} * 1024 }}' /proc/meminfo"))
}

/// The kernel exempts only the root of the first user namespace from `ulimit -l`.
fn may_lock_much() -> bool {
    let has_capability =
        "test $((0x$(sed -n 's/^CapEff:\\s*//p' /proc/self/status) >> 14 & 1)) = 1";
    works("test $(ulimit -Hl) = unlimited")
        || (works(has_capability) && works("grep -qw 4294967295 /proc/self/uid_map"))
}

#[test]
fn a_tensor_larger_than_one_registered_buffer_arrives_whole() {
    let sandbox = Sandbox::new();
    let disk = rustix::fs::statvfs(sandbox.path()).unwrap();
    need!(
        has_memory(1300) && disk.f_bavail * disk.f_frsize > 1200 * MIB,
        "1300M of memory and 1200M of disk space"
    );
    need!(has_io_uring() && may_lock_much(), "io_uring, and the right to lock 1100M");
    // One block lies across the end of the first buffer.
    let ran =
        sandbox.run("run --size 1100M --block-size 96K --warmup 0 --loops 1 --verify").exits(0);
    assert_eq!(ran.log()["bytes"], (1100 * MIB).to_string());
    assert!(ran.log()["features"].contains("registered-buffers"), "{}", ran.stdout);
}

#[test]
fn a_dry_run_of_the_largest_queues_is_refused_without_making_them() {
    need!(works("/usr/bin/time -f %M true") && has_io_uring(), "GNU time and io_uring");
    let sandbox = Sandbox::new();
    let run = "run --dry-run --size 1T --block-size 4K --threads 1024 --queue-depth 32768";
    sandbox
        .shell(&format!("/usr/bin/time -qo peak -f %M \"$AIOBENCH\" {run}"))
        .refuses("need", "--size");
    // Its rings would take 3 GiB.
    let peak = sandbox.read("peak").trim().parse::<u64>().unwrap() << 10;
    assert!(peak < 200 * MIB, "{peak}");
}
