//! arm64 with pages of 64K, and huge pages of 512M.

use crate::common::{MIB, codes};
use crate::harness::{Kernel, Machine};

lab_test!(the_default_tensor_gets_a_huge_page_of_512m_and_costs_one, extra: [Arm64]);
fn the_default_tensor_gets_a_huge_page_of_512m_and_costs_one(kernel: Kernel) {
    let mut guest = Machine { memory_mib: 3072, ..Machine::new(kernel) }.boot();
    let size = guest.shell("cat /sys/kernel/mm/transparent_hugepage/hpage_pmd_size").stdout;
    assert_eq!(size.trim(), (512 * MIB).to_string());
    for (pages, mib) in [("huge", 1024), ("normal", 800)] {
        let run = format!("run /mnt --procs 2 --pages {pages} --dry-run --format json");
        let plan = guest.run(&run).exits(0).json();
        assert_eq!(plan["plan"]["memory_bytes"].as_u64().unwrap() / MIB, mib);
    }
    guest.run("run /mnt --size 128M --procs 8").refuses("need 4.1 GiB", "--size");
    let row = guest.run("run /mnt --warmup 0 --loops 1 --format json").exits(0).row();
    assert!(row["pages"] == "huge" && !codes(&row["fallbacks"]).contains(&"normal-pages"), "{row}");
}

lab_test!(small_tensors_fit_a_small_machine_and_arrive_whole, extra: [Arm64]);
fn small_tensors_fit_a_small_machine_and_arrive_whole(kernel: Kernel) {
    let mut guest = Machine::new(kernel).boot();
    for engine in ["uring", "libaio", "sync"] {
        let shape = "--size 3000000 --file-size 9M --procs 4 --threads 3 --block-size 12K";
        let run = format!("run /mnt --op mixed {shape} --engine {engine} --loops 2 --verify");
        let ran = guest.run(&run).exits(0).says("they are 512M on this kernel");
        assert_eq!(ran.log()["cached_percent"], "0.0");
        assert!(!ran.stdout.contains("fragmented") && !ran.stdout.contains("not-device"));
    }
    guest.run("swap /mnt --params 4M --steps 1 --pages huge").exits(0);
}
