//! The docs' commands run and their links lead somewhere; so do help, completions and man pages.

#[macro_use]
#[path = "common/mod.rs"]
mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{BINARY, Sandbox, models};
use itertools::Itertools;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Stands in for the binary: it makes the work small, and keeps every other flag.
const SHRINK: &str = r#"set -e
HOME=.
mkdir -p bin
aiobench() {
    local flags=() has_time=
    # Shrunk, any plan would fit its cap.
    if [[ $1 == sweep && $* == *--max-write* ]] && ! fits_its_cap "${@#/}"; then return 2; fi
    while (($#)); do
        case $1 in
        --size | --steps) shift ;;
        --file-size) flags+=("$1" 2M); shift ;;
        --time | --confirm | --compute-time) flags+=("$1" 10ms); has_time=1; shift ;;
        --min-read | --min-write) flags+=("$1" 1kB/s); shift ;;
        --promised) flags+=("$1" read=1kB/s --time 0.3s); has_time=1; shift ;;
        --preset) flags+=(--file-size 2M "$1") ;;
        --io_size) flags+=("$1" 1M); shift ;;
        --budget) shift ;;
        # So short a measurement would fail a gate by chance.
        --fail-below) flags+=("$1" 0.01); shift ;;
        --steady) flags+=("$1" --time 10ms); has_time=1 ;;
        *) flags+=("${1#/}") ;;
        esac
        shift
    done
    case ${flags[0]} in
    run | sweep) flags+=(--size 1M); [ "$has_time" ] || flags+=(--loops 1) ;;
    ab) flags+=(--size 1M --loops 3) ;;
    kv) flags+=(--working-set 1M --requests 2 --max-write 60M) ;;
    tune) flags+=(--size 1M --budget 0.2s) ;;
    swap) [[ ${flags[*]} =~ --(read-speed|from|ram) ]] || flags+=(--sample 16M --steps 1) ;;
    esac
    # A large model rightly will not run on a small machine.
    "$AIOBENCH" "${flags[@]}" || { status=$?; [[ ${flags[0]}$status == swap3 ]] || return $status; }
}
fits_its_cap() { ! "$AIOBENCH" "${@/--dry-run/--force}" --dry-run 2>&1 | grep 'over --max' >&2; }
kubectl() { cat logs/*.txt; }
"#;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(
        ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)),
    );
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// With all that the examples name.
fn workplace() -> Sandbox {
    let (sandbox, header) =
        (Sandbox::ignoring_other_io(), br#"{"h.0.w": {"dtype": "F16", "shape": [4096, 4096]}}"#);
    sandbox.write(
        "llama/model.safetensors",
        [&(header.len() as u64).to_le_bytes(), &header[..], &vec![1; 2 << 20]].concat(),
    );
    sandbox.write("ds_config.json", "{}");
    sandbox.write("models/qwen/model.safetensors", models::safetensors(&[("w", 1000, 1000)]));
    sandbox.write("models/qwen/config.json", models::config().to_string());
    sandbox.write("models/qwen.gguf", models::gguf(&[("w", 50_000)]));
    let setup = format!(
        "mkdir nvme nvme0 nvme1 aiobench-logs && \"$AIOBENCH\" sweep --size 1M --loops 2 \
         --threads 1,4 --log-dir logs &&
        for copy in old new old-sweeps last-week today last-good tonight aiobench-logs/first; do \
         cp -r logs $copy; done &&
        cat logs/*.txt | gzip >run.txt.gz && cp '{ROOT}/fixtures/logs/fio/version-2.json' fio.json"
    );
    sandbox.shell(&setup).exits(0);
    sandbox
}

/// The lines of all fenced blocks of one kind.
fn fenced(page: &str, kind: &str) -> String {
    let fence = format!("```{kind}\n");
    page.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// The commands that set the tests up and run them are left out.
#[track_caller]
fn run_each(sandbox: &Sandbox, text: &str) -> usize {
    let lines = text.lines().map(str::trim);
    let is_of_the_tests = |line: &str| {
        ["cargo ", "sudo apt-get ", "scripts/lab.sh"].iter().any(|it| line.starts_with(it))
    };
    let commands: Vec<_> =
        lines.filter(|line| !line.is_empty() && !is_of_the_tests(line)).collect();
    for command in &commands {
        let ran = sandbox.shell(&format!("{SHRINK}{command}"));
        assert_eq!(ran.code, Some(0), "{command}\n{}", ran.stderr);
    }
    commands.len()
}

#[test]
fn every_command_in_the_docs_runs() {
    need!(Sandbox::ignoring_other_io().is_on_a_disk(), "a build folder on a disk");
    let commands = |(_, page): &(PathBuf, String)| {
        let session = fenced(page, "console");
        let typed = session.lines().filter_map(|line| line.strip_prefix("$ aiobench "));
        fenced(page, "sh") + &typed.map(|flags| format!("aiobench {flags}\n")).collect::<String>()
    };
    let scripts = pages().iter().map(commands).filter(|script| !script.is_empty()).collect_vec();
    let count: usize = scripts.iter().map(|script| run_each(&workplace(), script)).sum();
    assert!(count > 35, "{count}");
}

#[test]
fn the_docs_config_file_is_a_grid() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("grid.toml", fenced(include_str!("../docs/sweep.md"), "toml"));
    let plan = sandbox.run("sweep --config grid.toml --size 1M --dry-run --format json").exits(0);
    assert_eq!(plan.json()["plan"]["points"].as_array().unwrap().len(), 8);
}

#[test]
fn the_docs_crontab_is_silent_on_a_good_night_and_speaks_on_a_bad_one() {
    let sandbox = workplace();
    let crontab = fenced(include_str!("../docs/nightly.md"), "cron")
        .replace("/home/you/.cargo/bin", Path::new(BINARY).parent().unwrap().to_str().unwrap())
        .replace("/opt/aiobench", &format!("{ROOT}/scripts/nightly"))
        .replace("/srv/", "")
        .replace("/nvme", "nvme --size 1M --loops 1");
    let command = |line: &str| match line.split_once(" * * * ") {
        Some((_, command)) => command.to_owned(),
        None => format!("export {line}"),
    };
    sandbox.write("night.sh", crontab.lines().map(command).join("\n"));
    assert_eq!(sandbox.shell("env -i /bin/sh night.sh 2>&1").stdout, "");
    assert!(sandbox.read("results.html").contains("</html>"));
    assert!(sandbox.shell("rmdir nvme && env -i /bin/sh night.sh").stdout.contains("error: "));
}

#[test]
fn every_command_has_examples_that_run() {
    let sandbox = workplace();
    for command in "sweep run report tune swap load kv compare doctor ds_io ds_nvme_tune".split(' ')
    {
        let help = sandbox.run(&format!("{command} --help")).exits(0).stdout;
        assert!(run_each(&sandbox, help.split_once("Examples:").unwrap().1) > 0);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_heading = |line: &str| {
                line.starts_with('#')
                    && line
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(['`', ',', '?', '.'], "")
                        .replace(' ', "-")
                        == anchor
            };
            assert!(
                target.exists()
                    && (anchor.is_empty()
                        || fs::read_to_string(&target).unwrap().lines().any(is_heading)),
                "{link} in {path:?}"
            );
        }
    }
}

#[test]
fn bash_completes_a_flag_and_each_command_has_a_man_page() {
    let sandbox = Sandbox::ignoring_other_io();
    let complete = |command: &str, before: &str, start: &str| {
        let script = format!(
            "source <(\"$AIOBENCH\" completions bash); COMP_WORDS=(aiobench {command} {before} \
             {start}); COMP_CWORD=3; _aiobench aiobench {start} {before}; echo $COMPREPLY"
        );
        sandbox.shell(&script).stdout
    };
    assert_eq!(complete("sweep", "--verify", "--queue-d"), "--queue-depth\n");
    assert_eq!(complete("sweep", "--engine", "li"), "libaio\n");
    assert_eq!(complete("report", "--metric", "read_io"), "read_iops\n");
    sandbox.run("man pages").exits(0);
    assert!(
        sandbox.read("pages/aiobench-tune.1").contains("budget")
            && sandbox.list("pages").len() == 15
    );
    sandbox.run("man pages").exits(0);
    sandbox.write("pages/aiobench.1", "my own notes");
    sandbox.run("man pages").exits(1).says("is not ours");
    assert_eq!(sandbox.read("pages/aiobench.1"), "my own notes");
}

#[test]
fn a_newcomers_slips_get_the_right_hint() {
    let sandbox = Sandbox::ignoring_other_io();
    for (typed, hint) in [
        ("tune --gpus 8", "'--ranks'"),
        ("sweep --io_size 1G", "'--size'"),
        ("run --iodepth=32", "'--queue-depth'"),
        ("sweep --threads 1 4", "with commas"),
        ("doctor nowhere", "does not exist"),
    ] {
        sandbox.run(typed).exits(2).says(hint);
    }
    sandbox.run("doctor -o notes.prom").exits(0).says("no .prom, so the file will hold plain text");
    sandbox.run("sweep --size 1M --dry-run -o plan.ods").exits(0).says("it knows .csv");
    assert!(!sandbox.run("sweep --gpus 8").stderr.contains("--ranks"));
    sandbox.run("swap --params 7 --dry-run").exits(0).says("7B [tiny-model]");
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = include_str!("../README.md");
    for (path, _) in pages().iter().filter(|(path, _)| !path.ends_with("README.md")) {
        let link = format!("({})", path.strip_prefix(ROOT).unwrap().display());
        assert!(readme.contains(&link), "{link}");
    }
}
