//! What a terminal gets: the answer, on one screen.

use crate::common::Sandbox;
use crate::logs;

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
    for (arguments, start) in [
        ("sweep --size 1M --loops 3 --op read", "The best read speed is "),
        ("sweep --dry-run", "storage: "),
        ("run --size 1M --loops 3", "The read speed is "),
        ("compare old new", "Of 24 figures, 12 got slower"),
        ("ab . old --size 1M --loops 3", "Of 2 figures"),
        ("swap --params 70B --ranks 8 --read-speed 7GB/s --write-speed 4GB/s", "time: "),
        ("swap --params 70B --ranks 8 --ram 1G", "Will not run: "),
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
    assert!(text.contains("keeps the best point's threads"), "{text}");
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
    for command in ["sweep", "run", "report", "tune", "swap", "compare", "ab", "doctor"] {
        let line = overview.lines().find(|line| line.starts_with(&format!("  aiobench {command}")));
        assert!(line.unwrap().ends_with('?'));
        let [short, long] =
            ["-h", "--help"].map(|it| sandbox.run(&format!("{command} {it}")).stdout);
        assert!(short.contains("Examples:") && short.lines().count() <= 40, "{short}");
        assert!(!short.contains("--bom") && long.contains("--bom") && long.contains("Output:"));
    }
}
