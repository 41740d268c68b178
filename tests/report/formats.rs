//! What each `--format` prints.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::scene::{FIXTURES, Scene, stem};

fn csv_rows(text: &str) -> Vec<csv::StringRecord> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_records().map(Result::unwrap).collect()
}

#[test]
fn csv_has_the_names_and_values_of_json() {
    let (scene, logs) = (Scene::new(), format!("{FIXTURES}/format-1"));
    let csv = csv_rows(&scene.report(&[&logs, "--format", "csv"]).out);
    let cell = |name: &str| &csv[1][csv[0].iter().position(|heading| heading == name).expect(name)];
    let spread_out = ["dirs", "device", "file_system", "labels", "features", "fallbacks", "log"];
    let row = scene.rows(&[&logs])[0].as_object().unwrap().clone();
    for (name, value) in row.iter().filter(|(name, _)| !spread_out.contains(&name.as_str())) {
        assert_eq!(cell(name).parse().ok(), value.as_f64(), "{name}");
    }
    assert_eq!((cell("write_speed"), cell("fallback_unregistered_buffers")), ("", "1"));
    assert_eq!((cell("label_rack"), cell("feature_single_issuer")), ("b7", "1"));
    assert_eq!((cell("dir_1_read_speed"), cell("dir_2_path")), ("1.953125", "/mnt/b"));
}

#[test]
fn the_table_has_a_speed_for_each_dir() {
    let ran = Scene::new().report(&[&format!("{FIXTURES}/format-1")]);
    assert_eq!(ran.table(), ["3.12 9.9 3200 21000 0.0384 1.95 1.57 best"]);
    ran.prints("dirs=/mnt/a /mnt/b");
}

#[test]
fn the_table_of_a_default_sweep_fits_80_columns() {
    let scene = Scene::new();
    let log = fs::read_to_string(format!("{FIXTURES}/format-1/{}.txt", stem(4))).unwrap();
    let one_dir: String =
        log.split_inclusive('\n').filter(|line| !line.starts_with("dir.2")).collect();
    for index in 0..72 {
        let op = ["read", "write"][index % 2];
        let text = (one_dir.replace("op = read", &format!("op = {op}")))
            .replace("\nread_", &format!("\n{op}_"))
            .replace("threads = 4", &format!("threads = {}", 1 << (index / 2 % 4)))
            .replace("depth = 32", &format!("depth = {}", [8, 32, 128][index / 8 % 3]))
            .replace("size = 1M", &format!("size = {}", ["128K", "1M", "8M"][index / 24]));
        scene.write(format!("{index}.txt"), text);
    }
    let ran = scene.report(&["."]);
    assert_eq!(ran.table().len(), 72);
    let rule = ran.out.lines().find(|line| line.starts_with("--")).unwrap();
    assert!(rule.len() <= 80 && ran.out.lines().all(|line| line.chars().count() <= 100));
    assert_eq!(ran.out.matches("node1").count(), 1);
}

#[test]
fn a_slow_disk_does_not_read_as_zero() {
    let scene = Scene::new();
    scene.ours(1, 1, 0.00042, "");
    assert_eq!(scene.report(&["."]).table(), ["0.00042 best"]);
}

#[test]
fn deepspeed_lines_are_in_pythons_notation_even_where_its_parser_crashes() {
    let scene = Scene::new();
    scene.deepspeed("read_block_overlap_t16_p1_d32_bs1M.txt", "0.00001");
    scene.deepspeed("read_block_overlap_t2_p1_d32_bs128K.txt", "12.323337169333062");
    scene.deepspeed("sub/read_block_overlap_t2_p1_d32_bs128K.txt", "2");
    scene.deepspeed("read_block_overlap_ftd1_d32_bs1G_p4.txt", "3.5");
    scene.deepspeed("read_cpu__test_ds1_t1.txt", "4.5");
    scene.deepspeed("write_block_overlap_t1_p1_d32_bs4096.txt", "1.5");
    scene.write(OsStr::from_bytes(b"it's\xff.md"), b"\xff");
    let expected = r#"('it\'s�',) = None
('read', 'block', 'overlap', 2, 1, 32, 131072) = 12.323337169333062
('read', 'block', 'overlap', 2, 1, 32, 131072) = 2.0
('read', 'block', 'overlap', 16, 1, 32, 1048576) = 1e-05
('read', 'block', 'overlap', 'ftd1', 32, None, 4) = 3.5
('read', 'cpu', None, None, 'ds1', 1) = 4.5
('write', 'block', 'overlap', 1, 1, 32, 4096) = None
"#;
    let ran = scene.report(&["--log-dir", ".", "--metric", "read_speed", "--format", "deepspeed"]);
    assert_eq!((ran.code, &*ran.out), (0, expected));
}

#[test]
fn text_from_logs_and_names_stays_text() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, r"host = =1+1;@x");
    scene.ours(2, 1, 2.0, "host = <b>|[a](b)\\u{1b}[2J\\u{9b}\\n\nwarning = odd: \\u{1b}[2J");
    scene.deepspeed("read_t4_\x1b[2J.txt", "cut");
    for format in ["table", "csv", "json", "markdown", "deepspeed"] {
        let ran = scene.report(&[".", "--format", format]);
        assert_eq!(ran.code, 0);
        assert!(!(ran.out + &ran.err).contains(['\x1b', '\u{9b}']), "{format}");
    }
    assert_eq!(scene.rows(&["."])[1]["host"], "<b>|[a](b)\x1b[2J\u{9b}\n");
    scene.report(&[".", "--format", "csv"]).prints(",'=1+1;'@x,");
    scene.report(&[".", "--format", "markdown"]).prints(r"| &lt;b&gt;\|\[a\](b)\\u{1b}\[2J");
}
