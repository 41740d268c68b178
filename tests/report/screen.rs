//! Width and colour.

use std::process::Command;

use crate::analysis::words;
use crate::scene::{FIXTURES, Scene};

fn at_width(scene: &Scene, arguments: &[&str], width: usize) -> String {
    let output = scene.command(arguments).env("COLUMNS", width.to_string()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
    text
}

#[test]
fn a_narrow_table_drops_extras_and_says_so() {
    let text = at_width(&Scene::new(), &[&format!("{FIXTURES}/format-1")], 44);
    assert!(
        text.contains("Left out to fit the width: p99, CPU") && text.contains("3200"),
        "{text}"
    );
}

#[test]
fn text_wraps_and_figures_that_were_asked_for_stay_whole() {
    let scene = Scene::new();
    for threads in [1, 2] {
        let host = format!("host = {}{threads}", "long".repeat(20));
        scene.ours(threads, 1, 1.25, &format!("{host}\nread_iops = 123456789 1/s"));
    }
    let text = at_width(&scene, &words(". --metric speed,iops"), 48);
    assert_eq!(text.matches(" 123456789").count(), 2, "{text}");
}

#[test]
fn only_a_terminal_gets_colour_and_not_under_no_color() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, "");
    for (no_color, has_colour) in [("", true), ("1", false)] {
        let report = format!("'{}' report .", env!("CARGO_BIN_EXE_aiobench"));
        let mut terminal = Command::new("script");
        terminal.args(["-qc", &report, "/dev/null"]).current_dir(scene.path(""));
        let shown = terminal.env("TERM", "xterm").env("NO_COLOR", no_color).output().unwrap();
        let shown = String::from_utf8(shown.stdout).unwrap();
        assert!(shown.contains("1.00") && shown.contains("\x1b[32mbest") == has_colour, "{shown}");
    }
    assert!(!scene.report(&["."]).out.contains('\x1b'));
}
