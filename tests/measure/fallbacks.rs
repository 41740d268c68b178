//! Whatever the machine withholds, there is a result, and it says what was used.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::common::{Ran, Sandbox, codes, has_io_uring, is_root, works};

const SMALL: &str = "--size 2M --loops 2 --verify --quiet --format json";

/// As in a container. The filter binds only the thread that starts the program.
fn run_without(system_calls: &[i64], errno: i32, arguments: &str) -> Ran {
    run_filtered(system_calls.iter().map(|call| (*call, Vec::new())).collect(), errno, arguments)
}

fn run_filtered(rules: BTreeMap<i64, Vec<SeccompRule>>, errno: i32, arguments: &str) -> Ran {
    filtered(rules, errno, || Sandbox::ignoring_other_io().run(arguments))
}

fn filtered(
    rules: BTreeMap<i64, Vec<SeccompRule>>,
    errno: i32,
    run: impl FnOnce() -> Ran + Send,
) -> Ran {
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        architecture,
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    let confined = || {
        seccompiler::apply_filter(&program).unwrap();
        run()
    };
    std::thread::scope(|scope| scope.spawn(confined).join().unwrap())
}

fn notes(ran: &Ran) -> Vec<&str> {
    ran.stderr
        .lines()
        .filter(|line| !line.contains("[unstable]") && !line.starts_with("warning:"))
        .collect()
}

#[test]
fn auto_takes_libaio_where_seccomp_blocks_io_uring_and_says_so_once() {
    need!(has_io_uring(), "a machine where only the test blocks io_uring");
    for errno in [libc::EPERM, libc::ENOSYS] {
        let ran = run_without(
            &[libc::SYS_io_uring_setup],
            errno,
            &format!("sweep --threads 1,2 --queue-depth 8 {SMALL}"),
        )
        .exits(0);
        assert!(
            ran.rows()
                .iter()
                .all(|row| row["engine"] == "libaio"
                    && codes(&row["fallbacks"]).contains(&"no-uring"))
        );
        let [note] = notes(&ran).try_into().unwrap();
        assert!(note.contains("seccomp") && note.contains("the engine is libaio"), "{note}");
    }
}

#[test]
fn an_engine_asked_for_by_name_is_never_swapped() {
    run_without(&[libc::SYS_io_uring_setup], libc::EPERM, "run --engine uring")
        .refuses("io_uring is", "--engine auto");
}

#[test]
fn auto_takes_sync_where_queues_open_but_their_requests_fail() {
    let ran = run_without(
        &[libc::SYS_io_uring_enter, libc::SYS_io_submit],
        libc::EINVAL,
        &format!("run {SMALL}"),
    );
    let row = ran.exits(0).says("libaio requests fail").row();
    assert_eq!((&row["engine"], &row["effective_depth"]), (&"sync".into(), &1.into()));
}

/// As on NFS, GPFS and most FUSE file systems.
#[test]
fn without_o_tmpfile_the_scratch_files_are_still_direct_and_nameless() {
    let tmpfile = (libc::O_TMPFILE & !libc::O_DIRECTORY) as u64;
    let with_flags_at = |argument| {
        let is_set = SeccompCmpOp::MaskedEq(tmpfile);
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, is_set, tmpfile);
        vec![SeccompRule::new(vec![condition.unwrap()]).unwrap()]
    };
    let rules = BTreeMap::from([
        (libc::SYS_openat, with_flags_at(2)),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, with_flags_at(1)),
    ]);
    let sandbox = Sandbox::ignoring_other_io();
    let ran = filtered(rules, libc::EOPNOTSUPP, || sandbox.run("run --size 2M --loops 2")).exits(0);
    assert_eq!((ran.log()["cached_percent"], sandbox.list(".").len()), ("0.0", 0));
}

#[test]
fn io_uring_works_with_nothing_registered() {
    need!(has_io_uring(), "io_uring");
    let row = run_without(&[libc::SYS_io_uring_register], libc::EPERM, &format!("run {SMALL}"))
        .exits(0)
        .row();
    assert!(
        row["engine"] == "uring" && !row["features"].to_string().contains("registered"),
        "{row}"
    );
}

#[test]
fn without_huge_pages_the_row_says_normal() {
    // As where they are switched off, whatever this machine's setting is.
    let run = "import ctypes, os, sys; PR_SET_THP_DISABLE = 41; \
               ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, [1, 0, 0, 0])); \
               os.execv(sys.argv[1], sys.argv[1:])";
    need!(works("python3 -c 'import ctypes'"), "Python");
    let row = Sandbox::ignoring_other_io()
        .shell(&format!("python3 -c '{run}' \"$AIOBENCH\" run {SMALL}"))
        .exits(0)
        .row();
    assert!(
        row["pages"] == "normal" && codes(&row["fallbacks"]).contains(&"normal-pages"),
        "{row}"
    );
}

#[test]
fn root_gets_registered_buffers_and_files() {
    need!(is_root() && has_io_uring(), "root and io_uring");
    let features = Sandbox::ignoring_other_io()
        .run(&format!("run --threads 2 {SMALL}"))
        .exits(0)
        .row()["features"]
        .to_string();
    assert!(
        features.contains("registered-buffers") && features.contains("registered-files"),
        "{features}"
    );
}

#[test]
fn an_ordinary_user_gets_a_result_and_one_note_even_with_two_sweeps_at_once() {
    need!(has_io_uring(), "io_uring");
    let sweep = "sweep --size 12M --threads 1,4 --queue-depth 8 --block-size 1M --loops 1 \
                 --verify --quiet --format json";
    for (uid, limit) in [(61_201, 8192), (61_202, 64)] {
        let (sandbox, limits) = (Sandbox::public(), format!("ulimit -l {limit}"));
        let run = || sandbox.as_ordinary_user(uid, &limits, sweep).exits(0);
        for ran in std::thread::scope(|scope| {
            [scope.spawn(run), scope.spawn(run)].map(|run| run.join().unwrap())
        }) {
            assert!(
                ran.rows()
                    .iter()
                    .all(|row| !row["features"].to_string().contains("registered-buffers"))
            );
            let [note] = notes(&ran).try_into().unwrap();
            assert!(note.starts_with("note: ") && note.contains("ulimit -l"), "{note}");
        }
    }
}

#[test]
fn a_tensor_within_the_limit_is_registered_at_every_point() {
    need!(
        is_root() && has_io_uring(),
        "root, to be a user with no other locked memory, and io_uring"
    );
    let sweep = "sweep --size 6M --threads 1,3 --queue-depth 8 --block-size 1M --rounds 2 --loops \
                 1 --format json";
    let rows = Sandbox::public().as_ordinary_user(61_203, "ulimit -l 8192", sweep).exits(0).rows();
    assert!(
        rows.iter().all(|row| row["features"].to_string().contains("registered-buffers")),
        "{rows:?}"
    );
}

#[test]
fn auto_takes_libaio_where_only_shallow_rings_fit_the_locked_memory() {
    need!(has_io_uring(), "io_uring");
    let deeper_than_8 =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Gt, 8).unwrap();
    let rules = [(libc::SYS_io_uring_setup, vec![SeccompRule::new(vec![deeper_than_8]).unwrap()])];
    let ran = run_filtered(
        rules.into(),
        libc::ENOMEM,
        &format!("sweep --threads 1 --block-size 64K {SMALL}"),
    );
    assert!(ran.exits(0).says("ulimit -l").rows().iter().all(|row| row["engine"] == "libaio"));
}

#[test]
fn a_node_is_kept_to_where_memory_policies_are_forbidden() {
    need!(std::path::Path::new("/sys/devices/system/node/node0").exists(), "a kernel with NUMA");
    let run = || Sandbox::new().run(&format!("run --numa 0 {SMALL}"));
    filtered([(libc::SYS_mbind, Vec::new())].into(), libc::EPERM, run).exits(0);
}

#[test]
fn the_rings_of_both_directions_are_tried_for_a_mixed_point() {
    need!(has_io_uring() && works("strace -qq true 2>/dev/null"), "io_uring and strace");
    let rings = |op| {
        let trace = "strace -fqq -e trace=io_uring_setup \"$AIOBENCH\" run --size 1M --threads 3";
        let ran =
            Sandbox::ignoring_other_io().shell(&format!("{trace} --op {op} --dry-run")).exits(0);
        ran.stderr.matches("io_uring_setup(").count()
    };
    assert_eq!(["read", "mixed"].map(rings), [3, 6]);
}
