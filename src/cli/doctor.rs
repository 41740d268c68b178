//! `aiobench doctor`: says what limits the storage, or would falsify a measurement.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use super::watchdog;
use crate::bench::{self, Examination};
use crate::host::{checkup, limits};
use crate::model::checkup::{Checkup, Finding, Layer};
use crate::model::point::Engine;
use crate::model::refusal::Refusal;
use crate::render;

/// A sick drive is just what people run this on.
const LONGEST_TRY: Duration = Duration::from_millis(1500);
const NO_ANSWER: &str = "no-answer";

type Tried = Result<Examination, Refusal>;

pub fn command() -> Command {
    let dirs = Arg::new("dirs").value_name("DIR").value_parser(value_parser!(PathBuf));
    Command::new("doctor")
        .about("Say what limits this storage, or would falsify a measurement")
        .arg(
            dirs.action(ArgAction::Append)
                .default_value(".")
                .help("Folders on the storage to examine"),
        )
        .args(output::args(&[Format::Table, Format::Json]))
        .after_help(
            "Examples:\n  aiobench doctor /nvme\n  aiobench doctor /nvme0 /nvme1 --format json",
        )
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let folder = |dir: &PathBuf| {
        let path = dir.canonicalize().ok().filter(|path| path.is_dir());
        path.ok_or_else(|| Refusal::NotAFolder { dir: dir.clone() })
    };
    let dirs: Vec<_> =
        matches.get_many("dirs").into_iter().flatten().map(folder).collect::<Result<_, _>>()?;
    limits::lift_soft_limits();
    watchdog::survive_file_size_limit();
    let deadline = Instant::now() + LONGEST_TRY;
    let tries: Vec<_> =
        dirs.iter().map(|dir| start_trying(dir.clone())).collect::<Result<_, _>>()?;
    let mut findings = Vec::new();
    let machine = checkup::machine(&mut findings);
    let examine = |(dir, tried): (&PathBuf, Receiver<Tried>)| {
        let tried = tried.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        examine(dir, tried.ok(), &mut findings)
    };
    let dirs = dirs.iter().zip(tries).map(examine).collect();
    let mut checkup = Checkup { machine, dirs, findings: Vec::new() };
    // Folders may share a drive.
    for finding in findings {
        if !checkup.findings.contains(&finding) {
            checkup.findings.push(finding);
        }
    }
    let render =
        if output.format() == Format::Json { render::checkup::json } else { render::checkup::text };
    output.text(&render(&checkup))?;
    if checkup.findings.iter().any(|finding| finding.code == NO_ANSWER) {
        watchdog::leave_despite_the_kernel(Status::Done);
    }
    Ok(Status::Done)
}

fn start_trying(dir: PathBuf) -> Result<Receiver<Tried>, Failure> {
    let (answer, answers) = mpsc::channel();
    let started =
        std::thread::Builder::new().spawn(move || drop(answer.send(bench::examine(&dir))));
    started.map(|_| answers).map_err(|cause| {
        Failure::refused(format!("cannot start a thread: {cause}"), "raise ulimit -u")
    })
}

fn examine(dir: &Path, tried: Option<Tried>, findings: &mut Vec<Finding>) -> Layer {
    match &tried {
        None => findings.push(Finding::new(
            NO_ANSWER,
            format!("a few small requests in {dir:?} did not finish within {LONGEST_TRY:?}"),
            "look for drive errors in dmesg, and for a program that floods the drive",
        )),
        Some(Err(refusal)) => {
            findings.push(Finding::new("unmeasurable", refusal.to_string(), refusal.fix()))
        }
        Some(Ok(tried)) => findings.extend(tried.obstacles.iter().map(|(engine, obstacle)| {
            let code = if *engine == Engine::Uring { "no-uring" } else { "no-libaio" };
            let fix = obstacle
                .remedy
                .unwrap_or("leave --engine at auto, which takes the best one that works");
            Finding::new(code, &obstacle.cause, fix)
        })),
    }
    let tried = tried.and_then(Result::ok);
    let mut layer =
        checkup::folder(dir, tried.as_ref().is_some_and(|it| it.ignores_direct_io), findings);
    let engines = tried.as_ref().map(|tried| {
        let all = [Engine::Uring, Engine::Libaio, Engine::Sync].into_iter();
        let working =
            all.filter(|engine| tried.obstacles.iter().all(|(failed, _)| failed != engine));
        working.map(Engine::word).collect::<Vec<_>>().join(" ")
    });
    let features = tried
        .as_ref()
        .map(|it| it.uring_features.as_ref().map_or("none".into(), |all| all.join(" ")));
    layer.facts.extend([
        ("alignment", tried.map(|it| it.alignment).into()),
        ("engines", engines.into()),
        ("io_uring_features", features.into()),
    ]);
    layer
}
