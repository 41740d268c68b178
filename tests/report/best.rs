//! What is called best, and what is said beside it.

use crate::scene::Scene;

const TIGHT: &str = "read_margin = 1 %";

#[test]
fn points_whose_margins_overlap_tie() {
    let scene = Scene::new();
    for (threads, speed) in [(1, 2.9), (2, 3.0), (4, 2.95)] {
        scene.ours(threads, 1, speed, TIGHT);
    }
    let ran = scene.report(&["."]);
    assert_eq!(ran.table(), ["1 2.90 1.0", "2 3.00 1.0 best", "4 2.95 1.0 tie"]);
    ran.prints("3.00 GiB/s ±1.0% at threads=2, queue_depth=32, block_size=1M, engine=uring");
    ran.prints("it ties with 1 other point");
}

#[test]
fn a_clear_win_needs_every_margin() {
    for (slow, fast, verdict) in [
        (TIGHT, TIGHT, "leads every other point"),
        ("", TIGHT, "1 other point with no usable margin may be noise"),
        ("read_margin = 250 %", TIGHT, "1 other point with no usable margin may be noise"),
        (TIGHT, "", "its lead may be noise"),
    ] {
        let scene = Scene::new();
        scene.ours(1, 1, 1.0, slow);
        scene.ours(2, 1, 3.0, fast);
        let ran = scene.report(&["."]);
        ran.prints(verdict);
        assert!(!ran.out.contains("tie"));
        assert_eq!(ran.out.contains("leads"), slow == fast);
    }
}

#[test]
fn a_point_is_judged_by_all_its_repeats() {
    let scene = Scene::new();
    for (round, lucky) in [(1, 2.0), (2, 6.0), (3, 2.0)] {
        scene.ours(1, round, lucky, TIGHT);
        scene.ours(2, round, 3.0, TIGHT);
    }
    scene.ours(2, 4, 3.0, "error = timed out");
    let ran = scene.report(&["."]);
    ran.prints("best read_speed: 3.00 GiB/s ±0.6% at threads=2");
    ran.prints("the median of 3 repeats; 1 more failed");
    assert_eq!(ran.table(), ["1 2.00 3 69.3 172.1", "2 3.00 3 0.0 0.6 best 1 failed"]);
    assert_eq!(scene.report(&[".", "--repeats", "list"]).table()[1], "1 2 6.00 1.0");
}

#[test]
fn a_fallback_is_marked_where_it_differs_and_said_once_where_not() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, "fallback = small_pages: none free\nfallback = unpinned: low limit");
    scene.ours(2, 1, 2.0, "fallback = small_pages: none free");
    let ran = scene.report(&["."]);
    assert_eq!(ran.table(), ["1 1.00 (1)", "2 2.00 best"]);
    ran.prints("(1) fallback unpinned");
    ran.prints("different fallbacks");
    assert_eq!((ran.out.matches("small_pages").count(), &*ran.err), (1, ""));
}

#[test]
fn a_best_row_with_a_warning_says_so() {
    let scene = Scene::new();
    scene.ours(1, 1, 3.0, "");
    scene.ours(2, 1, 24.0, "warning = cached: faster than the drive");
    scene.ours(4, 1, 23.0, "warning = cached: 23 GiB/s is too fast");
    let ran = scene.report(&["."]);
    ran.prints("it has a warning (cached): faster than the drive");
    ran.prints("fastest without a warning: 3.00 GiB/s at threads=1");
    ran.ends(0, "warning: faster than the drive [cached] (2 logs");
    assert_eq!(ran.err.lines().count(), 1);
}

#[test]
fn on_a_joined_row_each_best_names_its_own_folder() {
    let scene = Scene::new();
    for (day, speed) in [("monday", "1.5"), ("friday", "2.5")] {
        scene.deepspeed(&format!("{day}/read/read_d8.txt"), speed);
        scene.deepspeed(&format!("{day}/write/write_d8.txt"), speed);
    }
    let ran = scene.report(&[".", "--metric", "read_speed,write_speed"]);
    assert_eq!(ran.table().len(), 2);
    ran.prints("folder=friday/read\n");
    ran.prints("folder=friday/write\n");
}

#[test]
fn a_run_that_levelled_shows_its_burst_and_steady_speeds() {
    let scene = Scene::new();
    scene.ours(1, 1, 2.0, "read_burst_speed = 2.25 GiB/s\nread_steady_speed = 1.9 GiB/s");
    assert_eq!(scene.report(&["."]).table(), ["2.00 2.25 1.90 best"]);
}

#[test]
fn the_best_of_summarised_nodes_names_every_setting_that_varies() {
    let scene = Scene::new();
    scene.ours(1, 1, 2.0, "");
    scene.ours(1, 2, 3.0, "pattern = random");
    scene.report(&[".", "--nodes", "summarise"]).prints("pattern=random");
}

#[test]
fn the_leaders_of_a_run_decide_by_their_fresh_figures_and_only_among_themselves() {
    let fresh = |speed: f64, cpu: f64| {
        format!(
            "{TIGHT}\neffective_threads = 4\neffective_depth = 32\neffective_block_size = 1M\n\
             fresh.read_speed = {speed} GiB/s\nfresh.read_margin = 2 %\n\
             fresh.read_cpu_per_gib = {cpu} s/GiB"
        )
    };
    let scene = Scene::new();
    scene.ours(1, 1, 3.5, &fresh(2.5, 0.001));
    scene.ours(2, 1, 3.2, &fresh(3.0, 0.1));
    scene.ours(4, 1, 3.1, &fresh(2.95, 0.01));
    scene.ours(8, 1, 3.05, TIGHT);
    let ran = scene.report(&["."]);
    ran.prints("best read_speed: 3.00 GiB/s ±2.0% at threads=2");
    ran.prints("the 3 fastest points were measured again");
    ran.prints("table has 3.20 GiB/s");
    ran.prints("cheapest that ties with it: 2.95 GiB/s ±2.0% at threads=4");

    scene.deepspeed("other/read_block_overlap_t1_p1_d8_bs1M.txt", "4.0");
    let ran = scene.report(&["."]);
    assert!(
        ran.out.contains("best read_speed: 4.00") && !ran.out.contains("afresh"),
        "{}",
        ran.out
    );
}

#[test]
fn a_long_point_that_fell_is_ranked_by_what_came_after() {
    let scene = Scene::new();
    let fell = "read_burst_speed = 6 GiB/s\nread_steady_speed = 1 GiB/s\nread_fall_after = 90 GiB";
    scene.ours(1, 1, 3.0, fell);
    scene.ours(2, 1, 1.2, TIGHT);
    scene.report(&["."]).prints("best read_speed: 1.20 GiB/s");
    scene
        .report(&[".", "--where", "threads=1"])
        .prints("the speed fell from 6.00 GiB/s to 1.00 GiB/s");
}
