//! Ranks that are started one by one, and meet in the log folder.

use rustix::process::Signal;

use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, codes, works};
use crate::job::{SMALL, job, logs, start};

#[test]
fn rank_0_prints_one_table_whose_total_is_all_bytes_over_the_common_span() {
    let sandbox = Sandbox::new();
    let [root, second, third] =
        job(&sandbox, |_| format!("{SMALL} --rounds 1")).map(|ran| ran.exits(0));
    assert!([second, third].iter().all(|ran| ran.stdout.is_empty() && ran.stderr.is_empty()));
    let (answer, rows) = (root.json(), root.rows());
    assert!(
        rows.len() == 6
            && logs(&sandbox) == 6
            && rows.iter().all(|row| !codes(&row["warnings"]).contains(&"foreign-io"))
    );
    let spans =
        sandbox.shell("sed -n 's/^cluster.span_seconds = //p' aiobench-logs/*/*/*_d1_*").stdout;
    let longest = spans.lines().map(|span| span.parse().unwrap()).fold(0.0, f64::max);
    let total = answer["cluster"][0]["total_speed"].as_f64().unwrap();
    assert!(
        (total * longest * 1024.0 - 18.0).abs() < 1e-6 && rows[0]["bytes"] == 6 * MIB,
        "{answer}"
    );
    let mut again = sandbox.run("report --format json").json();
    again["command"] = answer["command"].clone();
    assert_eq!(again, answer);
    assert_eq!(sandbox.list("aiobench-logs/.aiobench"), [""; 0]);
}

#[test]
fn ranks_that_run_one_after_the_other_do_not_add_up() {
    need!(works("strace -f -o /dev/null true"), "strace");
    let sandbox = Sandbox::new();
    // Rank 1 then sees each of rank 0's answers up to a second late.
    let slow = "strace -f --seccomp-bpf -o /dev/null -e trace=clock_nanosleep \
                -e inject=clock_nanosleep:delay_exit=1s";
    let run = "\"$AIOBENCH\" run --size 4M --time 0.2s --world-size 2 --format json --rank";
    // Rank 0 is slow to give the signal to start, so that rank 1 is sure to be asleep by then.
    let behind = "strace -f --seccomp-bpf -o /dev/null -e trace=renameat,renameat2,rename \
                  -e inject=renameat,renameat2,rename:delay_enter=100ms";
    let ran = sandbox.shell(&format!("{slow} {run} 1 & {behind} {run} 0 && wait $!")).exits(0);
    let rows = ran.rows();
    let sum = |key| rows.iter().map(|row| row[key].as_f64().unwrap()).sum::<f64>();
    let total = ran.json()["cluster"][0]["total_speed"].as_f64().unwrap();
    let span = sum("bytes") / (1024 * MIB) as f64 / total;
    assert!(rows.len() == 2 && span > sum("seconds"), "{span} s in {ran:?}");
    assert!(rows.iter().all(|row| codes(&row["warnings"]).contains(&"start-skew")), "{ran:?}");
}

#[test]
fn the_nodes_of_a_torchrun_job_meet_though_each_has_its_own_name_for_the_first() {
    let sandbox = Sandbox::new();
    let [root, other] = [(0, "localhost"), (1, "node0")].map(|(rank, master)| {
        let mut command = sandbox.command(SMALL);
        command
            .envs([("WORLD_SIZE", "2"), ("MASTER_ADDR", master), ("MASTER_PORT", "29500")])
            .envs(["RANK", "TORCHELASTIC_RESTART_COUNT"].map(|name| (name, rank.to_string())))
            .env("TORCHELASTIC_RUN_ID", "none");
        Running::start(command)
    });
    assert_eq!(root.finish().exits(0).json()["cluster"][0]["nodes"], 2);
    other.finish().exits(0);
}

#[test]
fn workers_with_a_quoted_task_index_meet() {
    let sandbox = Sandbox::new();
    let [root, other] = ["0", "1"].map(|index| {
        let config = serde_json::json!({
            "cluster": {"worker": ["a:1", "b:1"]},
            "task": {"type": "worker", "index": index},
        });
        let mut command = sandbox.command(SMALL);
        command.env("TF_CONFIG", config.to_string());
        Running::start(command)
    });
    assert_eq!(root.finish().exits(0).json()["cluster"][0]["nodes"], 2);
    other.finish().exits(0);
}

#[test]
fn a_late_rank_holds_the_others_back_and_an_earlier_jobs_files_do_no_harm() {
    let sandbox = Sandbox::new();
    let killed = [0, 1].map(|rank| start(&sandbox, rank, 2, "run --size 1M --time 1m"));
    killed[0].wait_for_passes();
    drop(killed);
    let mut early = start(&sandbox, 1, 2, SMALL);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(!early.has_ended() && logs(&sandbox) == 0);
    assert_eq!(start(&sandbox, 0, 2, SMALL).finish().exits(0).rows().len(), 4);
    early.finish().exits(0);
}

#[test]
fn ranks_with_different_plans_are_refused() {
    let sandbox = Sandbox::new();
    let [root, other] = job(&sandbox, |rank| format!("{SMALL} --warmup {rank}"));
    root.refuses(
        "rank 1 on n1 has another plan or version than rank 0: it has --warmup 1",
        "the same flags",
    );
    assert_eq!((other.code, logs(&sandbox)), (Some(2), 0));
}

#[test]
fn a_rank_that_cannot_start_ends_the_job_unless_it_is_to_keep_going() {
    let sandbox = Sandbox::new();
    for broken in [0, 1] {
        let dir = |rank| if rank == broken { "missing" } else { "." };
        let [root, _, _] =
            job(&sandbox, |rank| format!("{SMALL} {}", dir(rank))).map(|ran| ran.exits(1));
        root.says(&format!("rank {broken} on n{broken}: \"missing\" is not a folder"))
            .says("--keep-going");
        let [root, _, _] = job(&sandbox, |rank| format!("{SMALL} {} --keep-going", dir(rank)))
            .map(|ran| ran.exits(1));
        let point = &root.says("is not a folder").json()["cluster"][1];
        assert_eq!((&point["nodes"], &point["expected_nodes"]), (&2.into(), &3.into()));
    }
    assert_eq!(logs(&sandbox), 8);
}

#[test]
fn a_rank_that_fails_in_a_long_point_ends_the_job_with_its_cause() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let [root, other] = [0, 1].map(|rank| start(&sandbox, rank, 2, "run --size 2M --time 1h"));
    other.wait_for_passes();
    eventually("the timed passes", || (other.bytes_read() > 20 * MIB).then_some(()));
    other.empty_its_file();
    root.finish_once_silent(|| ()).exits(1).says("rank 1 on n1: read of");
    other.finish().exits(1);
}

#[test]
fn a_rank_that_dies_or_never_arrives_is_named() {
    let sandbox = Sandbox::new();
    let short_timeout = "sweep --size 1M --time 30ms --sync-timeout 1s";
    start(&sandbox, 0, 2, short_timeout)
        .finish()
        .exits(1)
        .says("rank 1 never arrived")
        .says("--mpi=pmi2")
        .says("--sync none");
    let [root, doomed, third] =
        [0, 1, 2].map(|rank| start(&sandbox, rank, 3, &short_timeout.replace("1s", "3s")));
    eventually("two points", || (logs(&sandbox) >= 6).then_some(()));
    doomed.signal(Signal::KILL);
    assert!(
        root.finish()
            .exits(1)
            .says("timed out while it waited for rank 1 on n1")
            .stdout
            .contains("median")
    );
    third.finish().exits(1);
}

#[test]
fn unsynchronised_ranks_need_no_other_rank_and_give_no_total() {
    let sandbox = Sandbox::new();
    for rank in [1, 0] {
        start(&sandbox, rank, 2, &format!("{SMALL} --sync none --run-id ../x")).finish().exits(0);
    }
    assert_eq!(sandbox.list("aiobench-logs/job-..-x"), ["rank-0000", "rank-0001"]);
    let point = &sandbox.run("report --format json").json()["cluster"][0];
    assert!(
        point["total_speed"].is_null() && point["median_speed"].is_f64() && point["nodes"] == 2,
        "{point}"
    );
}

#[test]
fn tensorflows_workers_measure_and_its_parameter_servers_do_not() {
    let sandbox = Sandbox::new();
    let [root, worker, server] = [("worker", 0), ("worker", 1), ("ps", 0)].map(|(kind, index)| {
        let mut command = sandbox.command(&format!("{SMALL} --min-read 9000GB/s"));
        command
            .env("CLUSTER_SPEC", r#"{"worker": ["a:1", "b:1"], "ps": ["c:1"]}"#)
            .env("JOB_NAME", kind)
            .env("TASK_INDEX", index.to_string());
        Running::start(command)
    });
    assert_eq!(server.finish().exits(0).stdout, "");
    assert_eq!((root.finish().exits(3).rows().len(), worker.finish().code), (4, Some(3)));
}

#[test]
fn a_rank_with_fewer_cpus_than_threads_is_warned() {
    need!(works("taskset -c 0 true && taskset -c 1 true"), "CPUs 0 and 1");
    let run = |launcher| {
        Sandbox::new()
            .shell(&format!(
                "{launcher} taskset -c 0 \"$AIOBENCH\" run --size 1M --threads 2 --loops 1"
            ))
            .exits(0)
    };
    run("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1").says("--bind-to none");
    assert!(!run("").stderr.contains("pinned"));
}

#[test]
fn half_a_rank_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("run --rank 1").refuses("how many ranks", "--world-size");
    sandbox.run("run --rank 2 --world-size 2").refuses("no rank 2 in a job of 2", "--rank");
    sandbox
        .shell("JOB_COMPLETION_INDEX=0 \"$AIOBENCH\" run")
        .refuses("how many ranks", "--world-size");
    sandbox
        .shell("TF_CONFIG=x \"$AIOBENCH\" run")
        .refuses("TF_CONFIG is not JSON", "--world-size 1");
}

#[test]
fn work_off_the_clock_gives_no_total() {
    let [root, _] = job(&Sandbox::new(), |_| format!("{SMALL} --verify"));
    let point = &root.exits(0).json()["cluster"][0];
    assert!(point["total_speed"].is_null() && point["median_speed"].is_f64(), "{point}");
}

#[test]
fn a_jobs_dry_run_promises_no_limit_that_the_job_lacks() {
    let most = |flags: &str| {
        let ran = Sandbox::new().run(&format!("sweep --size 1M --dry-run --format json {flags}"));
        ran.exits(0).json()["plan"]["most_written_bytes"].take()
    };
    assert!(most("").is_u64() && most("--rank 0 --world-size 2").is_null());
}

#[test]
fn rank_0_refuses_to_write_the_results_over_the_config() {
    for more in ["", "--keep-going"] {
        let sandbox = Sandbox::new();
        sandbox.write("grid.toml", "threads = 1");
        let [root, other] =
            job(&sandbox, |_| format!("{SMALL} --config grid.toml -o grid.toml {more}"));
        root.exits(1).says("rank 0 on n0: --output would overwrite the input \"grid.toml\"");
        other.exits(1);
        assert_eq!(sandbox.shell("cat grid.toml").stdout, "threads = 1");
    }
}
