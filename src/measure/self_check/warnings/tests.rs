use super::*;
use crate::host::counters::{Counters, Flow};
use crate::host::sysfs::Sysfs;
use crate::measure::self_check::passes::slowest;
use crate::model::kernel_stats::{KernelStats, Temperatures};

fn device(tree: &str, name: &str) -> Vec<Vec<Device>> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/sysfs").join(tree);
    vec![vec![Device::named(&Sysfs::at(root), name).unwrap()]]
}

/// Each drive's MiB read, the sum of its latencies and its busy time, in 128K requests.
fn deltas<'a>(stacks: &'a [Vec<Device>], reads: &[(&'a str, u64, u64, u64)]) -> CounterDeltas<'a> {
    let counted = reads.iter().map(|&(name, mib, wait_ms, busy_ms)| {
        let read = Flow { requests: mib * 8, bytes: mib * MIB, wait_ms };
        (name, Counters { flows: [read, Flow::default()], busy_ms })
    });
    CounterDeltas {
        stacks,
        process: None,
        counted: counted.collect(),
        throttles: Default::default(),
        cpu_throttled_seconds: 0.0,
        went_over_memory_high: false,
        busy_array: None,
        wall_seconds: 1.0,
        temperatures: Temperatures::default(),
        overheated: None,
    }
}

fn kernel_stats(deltas: &CounterDeltas, own_mib: u64) -> KernelStats {
    let mut kernel = KernelStats::default();
    deltas.record(
        &mut kernel,
        &[Direction::Read],
        &vec![own_mib * MIB / deltas.stacks.len() as u64; deltas.stacks.len()],
        1.0,
    );
    kernel
}

#[test]
fn the_member_that_the_others_wait_for_is_named() {
    let stacks = device("raid", "dm-0");
    let with_others_busy = |busy_ms| {
        let reads = [("nvme0n1", 1000, 2000, busy_ms), ("nvme1n1", 1000, 30_000, 1000)];
        kernel_stats(&deltas(&stacks, &reads), 2000)
    };
    let slow = with_others_busy(500);
    let (name, load) = &slow.loads[1];
    assert_eq!((name.as_str(), load.share_percent, load.depth), ("nvme1n1", 50.0, 30.0));
    assert_eq!((load.request_size, load.latency_us), (Size(128 * KIB), 3750.0));
    assert!(slowest(&Vec::from_iter(&slow.loads), 4.0).unwrap().starts_with("nvme1n1 holds"));
    assert_eq!(slowest(&Vec::from_iter(&with_others_busy(970).loads), 4.0), None);
}

#[test]
fn a_slow_member_is_named_when_a_deep_queue_evens_out_the_latencies() {
    let stacks = device("raid", "dm-0");
    let reads = [("nvme0n1", 1000, 20_000, 650), ("nvme1n1", 1000, 28_000, 990)];
    let loads = kernel_stats(&deltas(&stacks, &reads), 2000).loads;
    assert!(slowest(&Vec::from_iter(&loads), 4.0).unwrap().starts_with("nvme1n1 holds"));
    assert_eq!(slowest(&Vec::from_iter(&loads), 0.6), None);
    let short_queue = [("nvme0n1", 1000, 1000, 410), ("nvme1n1", 1000, 1600, 670)];
    let loads = kernel_stats(&deltas(&stacks, &short_queue), 2000).loads;
    assert_eq!(slowest(&Vec::from_iter(&loads), 4.0), None);
}

#[test]
fn a_few_requests_name_no_member() {
    let stacks = device("raid", "dm-0");
    let reads = [("nvme0n1", 2, 1250, 530), ("nvme1n1", 2, 3200, 790)];
    assert_eq!(
        slowest(&Vec::from_iter(&kernel_stats(&deltas(&stacks, &reads), 4).loads), 0.7),
        None
    );
}

#[test]
fn foreign_bytes_are_counted_on_the_drives_below_a_volume_and_a_stripe() {
    let stacks = device("raid", "dm-0");
    let reads = [("dm-0", 200, 1, 1), ("nvme0n1", 100, 1, 1), ("nvme1n1", 130, 1, 1)];
    assert_eq!(kernel_stats(&deltas(&stacks, &reads), 200).foreign_bytes, Some(30 * MIB));
    assert_eq!(kernel_stats(&deltas(&stacks, &reads[..2]), 200).foreign_bytes, None);
}

#[test]
fn a_multipath_drive_is_counted_by_its_paths() {
    let stacks = device("multipath", "nvme0n1");
    assert_eq!(stacks[0][0].counters().unwrap().flows[0].bytes, (2048 + 6144) * 512);
}

#[test]
fn counters_that_stand_still_are_unknown_and_not_zero() {
    let stacks = device("multipath", "nvme0n1");
    let still = kernel_stats(&deltas(&stacks, &[("nvme0n1", 0, 0, 0)]), 200);
    assert!(still.foreign_bytes.is_none() && still.loads.is_empty());
}

#[test]
fn cpu_bound_follows_its_stated_bounds() {
    let says = |all, thread, waited| lack_of_cpu(2, all, thread, waited).unwrap_or_default();
    assert!(says(91.0, 50.0, 0.0).starts_with("all 2 usable CPUs"));
    assert!(says(50.0, 91.0, 0.0).contains("busy over 90% of the time"));
    assert!(says(25.0, 50.0, 41.0).contains("waited for a CPU 41%"));
    assert_eq!([says(90.0, 90.0, 0.0), says(30.0, 60.0, 40.0), says(5.0, 10.0, 80.0)], [""; 3]);
}
