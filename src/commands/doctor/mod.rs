//! `aiobench doctor`: says what limits the storage, or would falsify a measurement.

mod summary;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use clap::{ArgMatches, Command};
use itertools::Itertools;

use crate::cli::output::{self, Format, Output};
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::{flags, watchdog};
use crate::host::{checkup, limits, mount};
use crate::measure::{self, Examination};
use crate::model::checkup::{Checkup, Facts, Finding, Layer};
use crate::model::engine::Engine;
use crate::model::refusal::Refusal;

/// A sick drive is just what people run this on.
const LONGEST_TRY: Duration = Duration::from_millis(1500);
const NO_ANSWER: &str = "no-answer";

const EXAMPLES: &str = "\
Examples:
  aiobench doctor /nvme
  aiobench doctor /nvme0 /nvme1 --format json";

pub fn command() -> Command {
    Command::new("doctor")
        .about("Say what limits this storage, or would falsify a measurement")
        .arg(flags::dirs_arg("Folders on the storage to examine"))
        .args(output::args(&[Format::TABLE, Format::JSON]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    limits::lift_soft_limits();
    watchdog::survive_file_size_limit();
    let deadline = Instant::now() + LONGEST_TRY;
    let start =
        |dir: &PathBuf| Ok((dir.clone(), aside(dir, describe)?, aside(dir, measure::examine)?));
    let started: Vec<_> = matches
        .get_many("dirs")
        .into_iter()
        .flatten()
        .map(start)
        .collect::<Result<_, Failure>>()?;
    let (mut findings, mut dirs) = (Vec::new(), Vec::new());
    let machine = checkup::machine(&mut findings);
    for (dir, described, tried) in started {
        let left = || deadline.saturating_duration_since(Instant::now());
        let (described, tried) =
            (described.recv_timeout(left()).ok().transpose()?, tried.recv_timeout(left()).ok());
        if described.is_none() || tried.is_none() {
            findings.push(Finding::new(
                NO_ANSWER,
                format!("a few small requests in {dir:?} did not finish within {LONGEST_TRY:?}"),
                "look for drive errors in dmesg, and for a program that floods the drive",
            ));
        }
        let blank = || {
            (
                Layer { name: dir.display().to_string(), facts: Vec::new(), below: Vec::new() },
                Vec::new(),
            )
        };
        let (mut layer, own) = described.unwrap_or_else(blank);
        findings.extend(own);
        layer.facts.extend(facts_of(tried, &mut findings));
        dirs.push(layer);
    }
    // Folders may share a drive.
    let checkup = Checkup { machine, dirs, findings: findings.into_iter().unique().collect() };
    output.write(summary::document(&checkup))?;
    if checkup.findings.iter().any(|finding| finding.code == NO_ANSWER) {
        watchdog::leave_despite_the_kernel(Status::Done);
    }
    Ok(Status::Done)
}

/// On a thread of its own, since even a look at a folder or a sensor can hang.
fn aside<T: Send + 'static>(dir: &Path, work: fn(&Path) -> T) -> Result<Receiver<T>, Failure> {
    let ((answer, answers), dir) = (mpsc::channel(), dir.to_owned());
    let started = std::thread::Builder::new().spawn(move || drop(answer.send(work(&dir))));
    started.map(|_| answers).map_err(Failure::no_thread)
}

fn describe(dir: &Path) -> Result<(Layer, Vec<Finding>), Refusal> {
    let (path, mut findings) = (mount::existing_folder(dir)?, Vec::new());
    Ok((checkup::folder(&path, &mut findings), findings))
}

fn facts_of(tried: Option<Result<Examination, Refusal>>, findings: &mut Vec<Finding>) -> Facts {
    match &tried {
        None => {}
        Some(Err(refusal)) => {
            findings.push(Finding::new("unmeasurable", refusal.to_string(), refusal.fix()))
        }
        Some(Ok(tried)) => findings.extend(tried.obstacles.iter().map(|(engine, obstacle)| {
            let fix = obstacle
                .remedy
                .unwrap_or("leave --engine at auto, which takes the best one that works");
            Finding::new(engine.missing_code(), &obstacle.cause, fix)
        })),
    }
    let tried = tried.and_then(Result::ok);
    findings.extend(tried.iter().flat_map(|tried| tried.caches.clone()));
    let engines = tried.as_ref().map(|tried| {
        let working = Engine::best_first()
            .filter(|engine| tried.obstacles.iter().all(|(failed, _)| failed != engine));
        working.map(Engine::word).join(" ")
    });
    let features = tried
        .as_ref()
        .map(|tried| tried.uring_features.as_ref().map_or("none".into(), |all| all.join(" ")));
    let record = tried.as_ref().and_then(|tried| tried.record);
    let mut facts = vec![
        ("alignment", tried.map(|tried| tried.alignment).into()),
        ("engines", engines.into()),
        ("io_uring_features", features.into()),
    ];
    facts.extend(record.map(|record| ("recordsize", record.into())));
    facts
}
