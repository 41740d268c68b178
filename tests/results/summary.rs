//! What a terminal gets: the answer, on one screen.

use crate::common::Sandbox;
use crate::logs;

const UNFIT_JOB: &str = "swap --params 70B --ranks 8 --ds-config doubtful.json --target-step 60s \
    --read-speed 7GB/s --write-speed 4GB/s --endurance 7000TBW --ram 10G --disk-size 100G";

/// Both streams, as a terminal of 80 columns shows them.
fn on_a_terminal(sandbox: &Sandbox, arguments: &str) -> String {
    let command = format!("stty cols 80 rows 24; \"$AIOBENCH\" {arguments}");
    sandbox.shell(&format!("NO_COLOR=1 script -qc '{command}' /dev/null")).stdout.replace('\r', "")
}

/// The last line is left to the prompt.
#[track_caller]
fn assert_fits(screen: &str) {
    let is_narrow = screen.lines().all(|line| line.chars().count() <= 80);
    assert!(is_narrow && (1..24).contains(&screen.lines().count()), "{screen}");
}

fn summary(sandbox: &Sandbox) -> String {
    let text = sandbox.run("report logs --format summary").stdout;
    assert_fits(&text);
    text
}

fn words(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_command_answers_first_and_on_one_screen() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    logs::sweep(&sandbox, "old", |_, _| 1.0, "");
    logs::sweep(&sandbox, "new", |op, _| if op == "read" { 0.5 } else { 1.0 }, "");
    let offloads = r#""offload_optimizer": {"device": "nvme", "nvme_path": "/nowhere"},
        "offload_param": {"device": "nvme", "nvme_path": "/x",
        "buffer_size": 2e9, "buffer_count": 20}"#;
    let auto = r#""train_batch_size": "auto", "gradient_accumulation_steps": "auto",
        "bf16": {"enabled": "auto"}, "optimizer": {"type": "Unheard"}"#;
    sandbox.write(
        "doubtful.json",
        format!(r#"{{{auto}, "zero_optimization": {{"stage": 3, {offloads}}}}}"#),
    );
    for (arguments, start) in [
        ("sweep --size 1M --loops 3 --op read", "The best read speed is "),
        ("sweep --dry-run", "storage: "),
        ("run --size 1M --loops 3", "The read speed is "),
        ("compare old new", "Of 24 figures, 12 got slower"),
        ("ab . old --size 1M --loops 3", "Of 2 figures"),
        ("swap --params 70B --ranks 8 --read-speed 7GB/s --write-speed 4GB/s", "time: "),
        ("swap --params 70B --ranks 8 --ram 1G", "Will not run: "),
        (UNFIT_JOB, "Will not run: "),
        (
            "swap --params 7B --ram 1T --ds-config doubtful.json --read-speed 7 --write-speed 4",
            "time: ",
        ),
        ("swap --params 1M --steps 2", ""),
        ("tune --size 1M --budget 0.2s", ""),
        ("doctor", ""),
    ] {
        let screen = on_a_terminal(&sandbox, &format!("{arguments} 2>/dev/null"));
        assert!(screen.starts_with(start), "{screen}");
        assert!(screen.contains("--format ") || screen.contains("aiobench report"), "{screen}");
        assert_fits(&screen);
    }
}

#[test]
fn a_pipe_a_file_and_a_named_format_get_everything() {
    let (sandbox, run) = (Sandbox::ignoring_other_io(), "run --size 1M --loops 1");
    assert!(sandbox.run(run).stdout.starts_with("aiobench_log_format = 1"));
    assert!(on_a_terminal(&sandbox, &format!("{run} --format log")).contains("end = complete"));
    on_a_terminal(&sandbox, &format!("{run} -o run.txt"));
    assert!(sandbox.read("run.txt").ends_with("end = complete\n"));
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "");
    assert!(on_a_terminal(&sandbox, "report logs").lines().count() > 24);
    assert!(on_a_terminal(&sandbox, "report logs --format xlsx").contains("-o results.xlsx"));
}

#[test]
fn the_default_grid_is_all_in_the_heat_map() {
    let sandbox = Sandbox::new();
    let blocks = [("128K", 1.0), ("1M", 3.0), ("8M", 2.0)];
    for (op, threads, depth, (block, factor)) in
        itertools::iproduct!(["read", "write"], [1, 2, 4, 8], [8, 32, 128], blocks)
    {
        let speed = factor * f64::from(threads) * f64::from(depth) / 128.0 + 0.5;
        logs::write(&sandbox, "logs", (op, threads, depth, block), speed, "");
    }
    let lines: Vec<_> = summary(&sandbox).lines().map(words).collect();
    for line in [
        "The best read speed is 24.50 GiB/s (26307 MB/s) ±2.0%",
        "with --threads 8 --queue-depth 128 --block-size 1M",
        "block size 128K 128K 128K 1M 1M 1M 8M 8M 8M",
        "queue depth 8 32 128 8 32 128 8 32 128",
        "write, 8 threads 1.00 2.50 8.50 2.00 6.50 *24.5 1.50 4.50 16.5",
    ] {
        assert!(lines.contains(&line.to_owned()), "{line} in {lines:#?}");
    }
}

#[test]
fn a_larger_grid_is_cut_around_its_best_point_and_says_so() {
    let sandbox = Sandbox::new();
    for (threads, depth, block) in itertools::iproduct!(1..=12, [8, 32], 1..=20) {
        let speed = 9.0 - f64::from(block - 17).abs() / 4.0 - f64::from(threads - 5).abs() / 8.0;
        let point = ("read", threads as u32, depth, &*format!("{block}M"));
        logs::write(&sandbox, "logs", point, speed - f64::from(depth) / 32.0, "");
    }
    let text = words(&summary(&sandbox));
    assert!(text.contains("*8.75") && text.contains("only the best columns"), "{text}");
    assert!(text.contains("have the best point's threads"), "{text}");
}

#[test]
fn a_figure_that_is_not_the_drives_and_a_failure_are_marked() {
    let sandbox = Sandbox::new();
    for (depth, speed, more) in
        [(1, 1.0, ""), (2, 9.0, "warning = not-device: a"), (4, 1.0, "error = no")]
    {
        logs::write(&sandbox, "logs", ("read", 1, depth, "1M"), speed, more);
    }
    let text = words(&summary(&sandbox));
    assert!(text.contains("read *1.00 ?9.00 fail") && text.contains("1 of 3 measur"), "{text}");
}

#[test]
fn a_failed_gate_fits_too_and_a_total_says_which_nodes_it_lacks() {
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "old", |_, _| 1.0, "");
    logs::sweep(&sandbox, "new", |_, threads| 1.0 / f64::from(threads), "warning = unstable: a");
    logs::write(&sandbox, "new", ("read", 1, 8, "1M"), 1.0, "warning = not-device: a");
    let arguments = "compare old new --fail-below 0.9 --metric speed,latency_p99 2>/dev/null";
    let screen = on_a_terminal(&sandbox, arguments);
    assert_fits(&screen);
    assert!(screen.contains("a cache may have answered in 2 figures"), "{screen}");

    for rank in 0..3 {
        let more = format!("cluster.run = r\ncluster.rank = {rank}\ncluster.ranks = 4");
        logs::write(&sandbox, &format!("logs/{rank}"), ("read", 1, 8, "1M"), 1.0, &more);
    }
    assert!(summary(&sandbox).contains("only 3 of the 4 nodes"));
    let marks = sandbox.run("report logs --columns best --format json").rows();
    assert!(marks.len() == 3 && marks.iter().all(|row| row["best"].is_null()), "{marks:?}");
}

#[test]
fn a_job_that_will_not_run_gets_its_cause_and_fix_once_and_status_3() {
    let (sandbox, swap) = (Sandbox::new(), "swap --params 70B --ranks 8 --ram 1G");
    let ran = sandbox.run(&format!("{swap} --format summary")).exits(3);
    assert_eq!((ran.stdout.matches("fix: ").count(), &*ran.stderr), (1, ""));
    sandbox.run(swap).exits(3).says("error: the job will not run");
}

#[test]
fn many_caveats_take_their_room_from_the_map() {
    let sandbox = Sandbox::new();
    for (op, threads, depth) in itertools::iproduct!(["read", "write"], [1, 2, 4, 8], [8, 32, 128])
    {
        let warning = match (threads, depth) {
            (1, 8) => "warning = not-device: a",
            (2, 8) => "warning = foreign-io: a",
            (4, 8) => "error = no",
            _ => "",
        };
        let fall = format!("{op}_burst_speed = 9 GiB/s\n{op}_fall_after = 20 GiB\n{warning}");
        let speed = 1.0 + f64::from(threads * depth) / 1024.0;
        for block in ["1M", "8M"] {
            logs::write(&sandbox, "logs", (op, threads, depth, block), speed, &fall);
        }
    }
    let text = words(&summary(&sandbox));
    assert_eq!(text.matches("fell from 9.00 GiB/s to 2.00 GiB/s").count(), 2, "{text}");
    assert_eq!(text.matches("This leaves out 2 points").count(), 2, "{text}");
    assert!(text.contains("*2.00") && text.contains("the best point's threads"), "{text}");
}

#[test]
fn a_large_cluster_names_its_worst_nodes_and_marks_its_best_sum() {
    let sandbox = Sandbox::new();
    for (rank, op, threads) in itertools::iproduct!(0..60, ["read", "write"], [1, 4]) {
        let error = if rank >= 48 { "error = no" } else { "" };
        let more = format!(
            "host = n{rank}\ncluster.run = r\ncluster.rank = {rank}\ncluster.ranks = 60\n{error}"
        );
        let speed = f64::from(threads) * if rank < 12 { 0.2 + f64::from(rank) / 99.0 } else { 1.0 };
        logs::write(&sandbox, &format!("logs/{rank}"), (op, threads, 8, "1M"), speed, &more);
    }
    let text = summary(&sandbox);
    assert!(text.contains("12 slow nodes:\n  n0") && text.contains("12 failed nodes:"), "{text}");
    assert!(text.contains("--format table has more"), "{text}");
    let sums = sandbox.run("report logs --nodes summarise --format json").json()["cluster"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(sums.len(), 4);
    assert!(sums.iter().all(|sum| (sum["best"] == "best") == (sum["threads"] == 4)), "{sums:?}");
}

#[test]
fn further_metrics_are_given_for_the_best_point() {
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "");
    let ran = sandbox.run("report logs --metric read_speed,read_latency_p99 --format summary");
    assert!(words(&ran.stdout).contains("Its latency p99 is 12800 us."), "{}", ran.stdout);
}

#[test]
fn dry_runs_and_the_stand_ins_write_pages_too() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    for (command, file) in itertools::iproduct!(["sweep", "ab . .", "tune"], ["p.html", "p.md"]) {
        let ran = sandbox.run(&format!("{command} --size 1M --dry-run -o {file}")).exits(0);
        assert!(ran.stdout.is_empty() && sandbox.read(file).contains("writes:  "), "{command}");
    }
    let ran = sandbox.run("ds_io --folder . --io_size 1M -o p.html").exits(0);
    let page = sandbox.read("p.html");
    assert!(ran.stdout.contains("E2E Write Speed") && page.contains("write_speed"));
    sandbox.run("sweep --size 1M --dry-run -o p.html").exits(0).says("is left as it was");
    assert_eq!(sandbox.read("p.html"), page);

    sandbox.write("grid.json", r#"{"block_size": ["128K", "1M"]}"#);
    let tuner = "ds_nvme_tune --nvme_dir . --io_size 1M --sweep_config grid.json -o";
    assert!(sandbox.run(&format!("{tuner} all.csv")).exits(0).stdout.contains("\"aio\""));
    assert_eq!(sandbox.read("all.csv").lines().count(), 5);
    sandbox.run(&format!("{tuner} grid.json")).exits(2).says("would overwrite the config");
}

#[test]
fn messages_wrap_at_words_only_on_a_terminal() {
    let (sandbox, arguments) = (Sandbox::new(), "report . --metric nonsense");
    let (screen, piped) = (on_a_terminal(&sandbox, arguments), sandbox.run(arguments).stderr);
    assert_fits(&screen);
    assert!(piped.lines().count() == 2 && screen.lines().count() > 2, "{screen}");
    assert_eq!(words(&screen), words(&piped));
}

#[test]
fn no_arguments_give_the_questions_and_short_help_the_common_flags() {
    let sandbox = Sandbox::new();
    let overview = sandbox.run("").exits(2).stderr;
    assert_fits(&overview);
    for command in "sweep run report tune swap load kv compare ab doctor".split(' ') {
        let line = overview.lines().find(|line| line.starts_with(&format!("  aiobench {command}")));
        assert!(line.unwrap().ends_with('?'));
        let [short, long] =
            ["-h", "--help"].map(|it| sandbox.run(&format!("{command} {it}")).stdout);
        assert!(short.contains("Examples:") && short.lines().count() <= 40, "{short}");
        assert!(!short.contains("--bom") && long.contains("--bom") && long.contains("Output:"));
    }
}
