//! The source keeps the rules in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;
use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A path from the crate's root, such as `["logs", "parse"]`.
type ModulePath = Vec<String>;
/// The modules that each module imports from.
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

fn rust_files(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = WalkDir::new(Path::new(ROOT).join(folder)).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The code of each file in the folders of `src/`, without comments and unit tests.
fn modules() -> BTreeMap<ModulePath, String> {
    let module = |(file, text): (PathBuf, String)| {
        let file = file.strip_prefix(Path::new(ROOT).join("src")).unwrap().with_extension("");
        let names = file.iter().map(|name| name.to_str().unwrap().to_owned());
        let path: ModulePath = names.filter(|name| name != "mod").collect();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        (file.iter().count() > 1 && !file.ends_with("tests")).then(|| (path, code.join("\n")))
    };
    rust_files("src").into_iter().filter_map(module).collect()
}

/// The absolute paths of all that `code` names by `crate::`, `super::` or `self::`.
fn paths_in(module: &[String], code: &str) -> Vec<ModulePath> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(crate|super|self)(::\w+)*::(\w+|\*|\{[^;]*)").unwrap());
    let mut paths = Vec::new();
    for tree in PATH.find_iter(code) {
        // One prefix for each open brace.
        let (mut prefixes, mut path) = (Vec::<ModulePath>::new(), module.to_vec());
        for piece in format!("{},", tree.as_str()).split_inclusive(['{', '}', ',']) {
            let names = piece[..piece.len() - 1].split(" as ").next().unwrap().trim();
            for name in names.split("::") {
                match name {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" | "" => {}
                    name => path.push(name.to_owned()),
                }
            }
            if piece.ends_with('{') {
                prefixes.push(path.clone());
            } else if !names.is_empty() {
                paths.push(path);
            }
            prefixes.truncate(prefixes.len() - usize::from(piece.ends_with('}')));
            path = prefixes.last().cloned().unwrap_or_default();
        }
    }
    paths
}

/// The module that defines an item, found through the `use` lines of those that pass it on.
fn definer(item: &[String], imports: &BTreeMap<ModulePath, Vec<ModulePath>>) -> Option<ModulePath> {
    let length = (1..=item.len()).rfind(|length| imports.contains_key(&item[..*length]))?;
    let (module, name) = (&item[..length], item.get(length));
    let is_source = |path: &&ModulePath| path.last() == name && path[..path.len() - 1] != *module;
    let source = imports[module].iter().find(is_source);
    source.map_or(Some(module.to_vec()), |source| definer(source, imports))
}

fn import_graph(modules: &BTreeMap<ModulePath, String>) -> Graph {
    let imports: BTreeMap<_, _> =
        modules.iter().map(|(module, code)| (module.clone(), paths_in(module, code))).collect();
    let edges = |(module, paths): (&ModulePath, &Vec<ModulePath>)| {
        let definers = paths.iter().filter_map(|path| definer(path, &imports));
        // A file may use what its parent modules define.
        (module.clone(), definers.filter(|other| !module.starts_with(other)).collect())
    };
    imports.iter().map(edges).collect()
}

/// The shortest circle through each module that is in one.
fn circles(graph: &Graph) -> BTreeSet<String> {
    let through = |start: &ModulePath| {
        let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
        while let Some(mut route) = routes.pop_front() {
            let next = &graph[route[route.len() - 1]];
            if next.contains(start) {
                let first = (0..route.len()).min_by_key(|place| route[*place]).unwrap();
                route.rotate_left(first);
                let names: Vec<_> = route.iter().map(|module| module.join("/")).collect();
                return Some(names.join(" -> "));
            }
            let unseen = next.iter().filter(|module| seen.insert(*module));
            routes.extend(unseen.map(|module| [&route[..], &[module]].concat()));
        }
        None
    };
    graph.keys().filter_map(through).collect()
}

/// Each folder of `src/`, and the table's cell on what it may use.
fn layers() -> BTreeMap<String, String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.split_once("| folder in `src/` |").unwrap().1.split("\n\n").next().unwrap();
    let layer = |row: &str| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        (cells[1].trim_matches('`').to_owned(), cells[3].to_owned())
    };
    table.lines().skip(2).map(layer).collect()
}

/// Each file outside `cli` that has one of these words, with that word.
fn outside_cli(words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (module, code) in modules().iter().filter(|(module, _)| module[0] != "cli") {
        let used = words.iter().filter(|word| code.contains(**word));
        found.extend(used.map(|word| format!("{}: {word}", module.join("/"))));
    }
    found
}

#[test]
fn each_folder_is_in_the_table_and_uses_only_what_it_may() {
    let (layers, mut barred) = (layers(), BTreeSet::new());
    for (module, code) in modules() {
        let own = &module[0];
        let allowed = layers.get(own).unwrap_or_else(|| panic!("the table lacks {own}"));
        for other in paths_in(&module, &code).iter().map(|path| &path[0]) {
            let is_listed = allowed.starts_with("all") || allowed.contains(&format!("`{other}`"));
            // `cli` is the top layer, whatever the cell says.
            let is_allowed = is_listed && other != "cli";
            if other != own && layers.contains_key(other) && !is_allowed {
                barred.insert(format!("{} uses {other}", module.join("/")));
            }
        }
    }
    assert!(barred.is_empty(), "{barred:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&import_graph(&modules()));
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_through_braces_and_re_exports() {
    let files = [
        ("a", "pub use self::x::X;"),
        ("a/x", "use super::{Parent, y::{self, Y as Z}};"),
        ("a/y", "fn f() { crate::b::g() }"),
        ("b", "use crate::a::X;"),
    ];
    let module = |(path, code): (&str, &str)| {
        (path.split('/').map(str::to_owned).collect(), code.to_owned())
    };
    let found = circles(&import_graph(&files.map(module).into()));
    assert_eq!(Vec::from_iter(found), ["a/x -> a/y -> b"]);
}

#[test]
fn only_the_command_line_prints_or_exits() {
    let found = outside_cli(&["println!", "print!", "dbg!", "stdout()", "stderr()", "exit("]);
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn only_the_command_line_sees_untyped_arguments() {
    let found = outside_cli(&["ArgMatches"]);
    assert!(found.is_empty(), "{found:#?}");
}

/// Scripts match on these codes, so one that changes by mistake must not go unseen.
#[test]
fn each_code_of_a_warning_or_finding_is_in_the_manual() {
    let pages = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let manual: String =
        pages.filter_map(|page| fs::read_to_string(page.unwrap().path()).ok()).collect();
    let call = Regex::new(r#"(?:Finding|Warning)::new\(\s*"([^"]+)""#).unwrap();
    let source: String = modules().into_values().collect();
    let codes: Vec<_> =
        call.captures_iter(&source).map(|found| format!("`{}`", &found[1])).collect();
    assert!(codes.len() > 40, "{codes:?}");
    assert_eq!(codes.iter().find(|code| !manual.contains(*code)), None);
}

/// rustfmt leaves a whole statement alone, without a word, if one of its lines cannot fit.
#[test]
fn no_line_is_too_wide_for_rustfmt() {
    for (path, text) in ["src", "tests", "benches", "examples"].into_iter().flat_map(rust_files) {
        assert_eq!(text.lines().find(|line| line.chars().count() > 100), None, "in {path:?}");
    }
}
