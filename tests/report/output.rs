//! Where `--output` and standard output lead.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::scene::{Scene, stem};

fn scene_with_a_log() -> Scene {
    let scene = Scene::new();
    scene.deepspeed(&format!("logs/{}.txt", stem(1)), "2.0");
    scene
}

#[test]
fn a_file_is_replaced_whole_through_its_link_and_keeps_its_mode_and_hard_links() {
    let scene = scene_with_a_log();
    scene.write("out.txt", "old");
    fs::set_permissions(scene.path("out.txt"), Permissions::from_mode(0o600)).unwrap();
    fs::hard_link(scene.path("out.txt"), scene.path("twin.txt")).unwrap();
    symlink("out.txt", scene.path("link")).unwrap();
    let ran = scene.report(&["logs", "--output", "link"]);
    assert_eq!((ran.code, &*ran.out), (0, ""));
    assert_eq!(fs::read_to_string(scene.path("out.txt")).unwrap(), scene.report(&["logs"]).out);
    assert_eq!(fs::read_to_string(scene.path("twin.txt")).unwrap(), scene.report(&["logs"]).out);
    assert_eq!(scene.path("out.txt").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_impossible_output_or_an_input_log_refuses() {
    let scene = scene_with_a_log();
    scene.report(&["logs", "--output", "logs"]).ends(2, "it is a folder");
    scene.report(&["logs", "--output", "missing/out.csv"]).ends(2, "No such file");
    let log = format!("logs/../logs/{}.txt", stem(1));
    scene.report(&["logs", "--output", &log]).ends(2, "would overwrite the log");
    assert_eq!(scene.rows(&["logs"])[0]["read_speed"], 2.0);
}

#[test]
fn dev_stdout_appends_where_the_shell_does() {
    let scene = scene_with_a_log();
    scene.write("all.txt", "first\n");
    let all = File::options().append(true).open(scene.path("all.txt")).unwrap();
    let status = scene.command(&["logs", "--output", "/dev/stdout"]).stdout(all).status();
    assert!(status.unwrap().success());
    let expected = format!("first\n{}", scene.report(&["logs"]).out);
    assert_eq!(fs::read_to_string(scene.path("all.txt")).unwrap(), expected);
}

#[test]
fn a_named_pipe_is_written_and_not_replaced() {
    let scene = scene_with_a_log();
    let pipe = scene.path("pipe");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    let reader = std::thread::spawn(|| fs::read_to_string(pipe).unwrap());
    assert_eq!(scene.report(&["logs", "--output", "pipe"]).code, 0);
    assert!(scene.path("pipe").metadata().unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap(), scene.report(&["logs"]).out);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scene = Scene::new();
    // More than the output buffers hold, so that the error meets each format's own writer.
    (1..600).for_each(|threads| scene.ours(threads, 1, 1.0, ""));
    for format in ["table", "csv", "json", "markdown", "deepspeed"] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = scene.command(&[".", "--format", format]).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{format}");
    }
}

#[test]
fn the_files_extension_implies_the_format_unless_one_is_given() {
    let scene = Scene::new();
    scene.deepspeed("logs/read_d8.txt", "1.5");
    for (file, flags, start) in [
        ("a.CSV", &["--bom"][..], "\u{feff}op,"),
        ("a.json", &[], "{\"schema\""),
        ("a.prom", &[], "# HELP"),
        ("a.txt", &[], "All rows"),
        ("b.csv", &["--format", "table"], "All rows"),
    ] {
        scene.report(&[&["logs", "-o", file], flags].concat()).ends(0, "");
        let text = std::fs::read_to_string(scene.path(file)).unwrap();
        assert!(text.starts_with(start), "{file}: {text}");
    }
}

#[test]
fn a_csv_file_gets_the_mark_that_excel_needs_only_if_it_is_not_ascii() {
    for (label, has_mark) in [("Zurich", false), ("Zürich", true)] {
        let scene = Scene::new();
        // The label comes after more text than the output buffers hold.
        (1..600).for_each(|threads| scene.ours(threads, 1, 1.0, "label.site = a"));
        scene.ours(600, 1, 1.0, &format!("label.site = {label}"));
        let piped = scene.report(&[".", "--format", "csv"]).out;
        scene.report(&[".", "-o", "out.csv"]).ends(0, "");
        let mark = if has_mark { "\u{feff}" } else { "" };
        assert!(piped.starts_with("op,") && piped.contains(label));
        assert_eq!(fs::read_to_string(scene.path("out.csv")).unwrap(), format!("{mark}{piped}"));
    }
}
