//! Each axis changes what the kernel sees, as `strace` shows it.

use crate::common::running::Running;
use crate::common::{Sandbox, has_io_uring, works};

const STRACE: &str = "strace, and the right to trace";

fn can_trace() -> bool {
    works("strace -f -o /dev/null true")
}

/// The system calls of each I/O thread, for passes over 64 blocks; by default one.
fn traced(flags: &str) -> Vec<Vec<String>> {
    let sandbox = Sandbox::ignoring_other_io();
    let loops = if flags.contains("--loops") { "" } else { "--loops 1" };
    let run = format!("run --size 4M --block-size 64K --warmup 0 {loops} {flags}");
    sandbox
        .shell(&format!("strace -ff -v -s 300 -e read=none -o trace \"$AIOBENCH\" {run}"))
        .exits(0);
    let traces = sandbox.list(".").into_iter().map(|name| sandbox.read(&name));
    let threads = traces.filter(|trace| trace.contains("PR_SET_NAME, \"io-"));
    threads.map(|trace| trace.lines().map(str::to_owned).collect()).collect()
}

/// The arguments and the result of a call to `name`.
fn call<'a>(line: &'a str, name: &str) -> Option<(Vec<&'a str>, usize)> {
    let (arguments, result) = line.strip_prefix(name)?.strip_prefix('(')?.rsplit_once(" = ")?;
    Some((arguments.trim_end().trim_end_matches(')').split(", ").collect(), result.parse().ok()?))
}

fn offsets(thread: &[String]) -> Vec<u64> {
    let submits = thread.iter().filter(|line| line.starts_with("io_submit("));
    let fields = submits.flat_map(|line| line.split(", aio_offset=").skip(1));
    fields
        .map(|field| field.split(['}', ',']).next().unwrap().parse::<u64>().unwrap() >> 16)
        .collect()
}

/// For each `io_uring_enter`: how many it submitted, and how many it waited for.
fn enters(flags: &str) -> Vec<(usize, usize)> {
    let [thread] = traced(&format!("--engine uring {flags}")).try_into().unwrap();
    let calls = thread.iter().filter_map(|line| call(line, "io_uring_enter"));
    calls.map(|(arguments, submitted)| (submitted, arguments[2].parse().unwrap())).collect()
}

#[test]
fn libaio_holds_the_depth_from_pass_to_pass_until_the_blocks_run_out() {
    need!(can_trace(), STRACE);
    let (mut sent, mut reaped) = (0, 0);
    for line in &traced("--engine libaio --queue-depth 6 --loops 3")[0] {
        sent += call(line, "io_submit").map_or(0, |(_, count)| count);
        if let Some((arguments, count)) = call(line, "io_getevents") {
            assert!(
                arguments[1] == "1" && (sent - reaped == 6 || sent == 192),
                "{sent} sent, {reaped} reaped"
            );
            reaped += count;
        }
    }
    assert_eq!((sent, reaped), (192, 192));
}

#[test]
fn a_queue_that_holds_half_a_pass_drains_before_the_next() {
    need!(can_trace(), STRACE);
    let (mut sent, mut reaped) = (0, 0);
    for line in &traced("--engine libaio --queue-depth 32 --loops 2")[0] {
        sent += call(line, "io_submit").map_or(0, |(_, count)| count);
        assert!(sent <= 64 || reaped >= 64, "{sent} sent, {reaped} reaped");
        reaped += call(line, "io_getevents").map_or(0, |(_, count)| count);
    }
    assert_eq!((sent, reaped), (128, 128));
}

#[test]
fn libaio_submits_singly_and_drains_each_batch_when_asked() {
    need!(can_trace(), STRACE);
    let thread = &traced("--engine libaio --queue-depth 8 --submit single --mode sequential")[0];
    let step = |line: &String| {
        call(line, "io_submit").or_else(|| call(line, "io_getevents")).map(|(_, count)| count)
    };
    assert_eq!(
        thread.iter().filter_map(step).collect::<Vec<_>>(),
        [1, 1, 1, 1, 1, 1, 1, 1, 8].repeat(8)
    );
}

#[test]
fn io_uring_batches_submits_singly_and_drains_as_asked() {
    need!(can_trace() && has_io_uring(), "strace and io_uring");
    let overlapped = enters("--queue-depth 16");
    assert_eq!(overlapped[..2], [(8, 0), (8, 1)]);
    assert_eq!(overlapped.iter().map(|(submitted, _)| submitted).sum::<usize>(), 64);
    assert_eq!(enters("--queue-depth 16 --mode sequential"), [(16, 16); 4]);
    let submits = enters("--submit single")
        .into_iter()
        .map(|(submitted, _)| submitted)
        .filter(|count| *count > 0);
    assert_eq!(submits.collect::<Vec<_>>(), [1; 64]);
}

#[test]
fn the_timed_loop_makes_no_call_but_io_uring_enter() {
    need!(can_trace() && has_io_uring(), "strace and io_uring");
    let thread = &traced("--engine uring --queue-depth 2 --loops 3")[0];
    let is_enter = |line: &String| line.starts_with("io_uring_enter(");
    let (first, last) =
        (thread.iter().position(is_enter).unwrap(), thread.iter().rposition(is_enter).unwrap());
    // Some virtual machines cannot read the clock without the kernel.
    let others: Vec<_> = thread[first..last]
        .iter()
        .filter(|line| !is_enter(line) && !line.contains("CLOCK_MONOTONIC"))
        .collect();
    assert!(others.is_empty(), "{others:?}");
}

#[test]
fn threads_take_contiguous_slices_and_random_takes_every_block_once() {
    need!(can_trace(), STRACE);
    let mut slices: Vec<_> =
        traced("--engine libaio --threads 4").iter().map(|thread| offsets(thread)).collect();
    slices.sort();
    assert!(slices.len() == 4 && slices.concat().into_iter().eq(0..64), "{slices:?}");
    let mut shuffled = offsets(&traced("--engine libaio --pattern random")[0]);
    assert!(!shuffled.is_sorted());
    shuffled.sort_unstable();
    assert!(shuffled.into_iter().eq(0..64));
}

#[test]
fn random_spreads_each_pass_over_the_whole_file_and_takes_every_block_of_it_once() {
    need!(can_trace(), STRACE);
    let mut blocks =
        offsets(&traced("--engine libaio --pattern random --file-size 16M --loops 4")[0]);
    for pass in blocks.chunks(64) {
        let in_region = |region| pass.iter().filter(|block| **block / 64 == region).count();
        assert!((0..4).all(|region| in_region(region) >= 8), "{pass:?}");
    }
    blocks.sort_unstable();
    assert!(blocks.into_iter().eq(0..256));
}

#[test]
fn sync_makes_one_plain_call_per_block() {
    need!(can_trace(), STRACE);
    let thread = &traced("--engine sync --op write")[0];
    assert_eq!(
        thread
            .iter()
            .filter_map(|line| call(line, "pwrite64"))
            .map(|(_, moved)| moved)
            .collect::<Vec<_>>(),
        [64 << 10; 64]
    );
}

#[test]
fn pages_decides_what_backs_the_tensor() {
    need!(
        works("grep -qv '\\[never' /sys/kernel/mm/transparent_hugepage/enabled"),
        "transparent huge pages"
    );
    let sandbox = Sandbox::ignoring_other_io();
    // `normal` gives the kernel no advice either way, as `posix_memalign` gives none.
    for (pages, advice) in [("huge", &["hg"][..]), ("normal", &[])] {
        let run =
            Running::start(sandbox.command(&format!("run --size 22M --time 1m --pages {pages}")));
        run.wait_for_passes();
        let maps = std::fs::read_to_string(run.in_proc("smaps")).unwrap();
        let kib = |map: &str| {
            map.split_whitespace().skip_while(|word| *word != "Rss:").nth(1)?.parse::<u64>().ok()
        };
        let tensor = maps.split("\nSize:").find(|map| kib(map) >= Some(22 << 10)).unwrap();
        let flags = tensor.lines().find(|line| line.starts_with("VmFlags")).unwrap().split(' ');
        let given: Vec<_> = flags.filter(|flag| ["hg", "nh"].contains(flag)).collect();
        assert_eq!(given, advice, "{tensor}");
    }
}

/// GPFS ignores the flag if `fcntl` sets it.
#[test]
fn every_scratch_file_is_opened_with_o_direct() {
    need!(can_trace(), STRACE);
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir drive").exits(0);
    for command in [
        "run drive --op mixed --size 1M --loops 1",
        "doctor drive",
        "swap drive --params 4M --steps 1",
    ] {
        let trace = "strace -fqq -o trace -e trace=?open,openat";
        sandbox.shell(&format!("{trace} \"$AIOBENCH\" {command}")).exits(0);
        let calls = sandbox.read("trace");
        let is_scratch = |line: &&str| line.contains("/drive") && line.contains("O_RDWR");
        let opens: Vec<_> = calls.lines().filter(is_scratch).collect();
        assert!(!opens.is_empty(), "{calls}");
        assert!(opens.iter().all(|line| line.contains("O_DIRECT|")), "{opens:#?}");
    }
}
