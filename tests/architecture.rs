//! The source keeps the rules in `docs/architecture.md`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn rust_files(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = WalkDir::new(Path::new(ROOT).join(folder)).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Each folder of `src/`, and the table's cell on what it may use.
fn rooms() -> BTreeMap<String, String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.split_once("| folder in `src/` |").unwrap().1.split("\n\n").next().unwrap();
    let room = |row: &str| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        (cells[1].trim_matches('`').to_owned(), cells[3].to_owned())
    };
    table.lines().skip(2).map(room).collect()
}

#[test]
fn each_folder_is_in_the_table_and_uses_only_what_it_may() {
    let rooms = rooms();
    let entries = fs::read_dir(Path::new(ROOT).join("src")).unwrap().flatten();
    for folder in entries.filter(|entry| entry.path().is_dir()) {
        let room = folder.file_name().into_string().unwrap();
        let allowed = rooms.get(&room).unwrap_or_else(|| panic!("the table lacks {room}"));
        let is_barred = |other: &&String| {
            **other != room && allowed != "all" && !allowed.contains(&format!("`{other}`"))
        };
        for (path, text) in rust_files(&format!("src/{room}")) {
            let used = |other: &&String| {
                [':', ';'].iter().any(|end| text.contains(&format!("crate::{other}{end}")))
            };
            assert_eq!(rooms.keys().filter(is_barred).find(used), None, "in {path:?}");
        }
    }
}

#[test]
fn only_the_command_line_prints_or_exits() {
    for room in rooms().keys().filter(|room| *room != "cli") {
        for (path, text) in rust_files(&format!("src/{room}")) {
            let calls = ["println!", "print!", "dbg!", "stdout()", "stderr()", "exit("];
            assert_eq!(calls.iter().find(|call| text.contains(**call)), None, "in {path:?}");
        }
    }
}

/// rustfmt leaves a whole statement alone, without a word, if one of its lines cannot fit.
#[test]
fn no_line_is_too_wide_for_rustfmt() {
    for (path, text) in ["src", "tests", "benches", "examples"].into_iter().flat_map(rust_files) {
        assert_eq!(text.lines().find(|line| line.chars().count() > 100), None, "in {path:?}");
    }
}
