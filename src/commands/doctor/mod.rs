//! `aiobench doctor`: says what limits the storage, or would falsify a measurement.

mod device;
mod device_findings;
mod folder;
mod inspection;
mod machine;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use clap::{ArgMatches, Command};
use itertools::Itertools;

use self::inspection::{Facts, Inspection, Layer};
use crate::cli::output::{self, Format, Output};
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::{flags, watchdog};
use crate::host::{limits, mount};
use crate::measure::{self, Examination};
use crate::model::engine::Engine;
use crate::model::finding::Finding;
use crate::model::refusal::Refusal;

/// People run this on drives that hang, so every probe has a deadline.
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
const NO_ANSWER: &str = "no-answer";

const EXAMPLES: &str = "\
Examples:
  aiobench doctor /nvme
  aiobench doctor /nvme0 /nvme1 --format json";

pub fn command() -> Command {
    Command::new("doctor")
        .about("Say what limits this storage, or would falsify a measurement")
        .arg(flags::dirs_arg("Folders on the storage to examine"))
        .args(output::args(&[Format::Table, Format::Json]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    limits::lift_soft_limits();
    watchdog::survive_file_size_limit();
    let deadline = Instant::now() + PROBE_TIMEOUT;
    let start = |dir: &PathBuf| {
        Ok((dir.clone(), spawn_probe(dir, describe)?, spawn_probe(dir, measure::examine)?))
    };
    let started: Vec<_> = matches
        .get_many("dirs")
        .into_iter()
        .flatten()
        .map(start)
        .collect::<Result<_, Failure>>()?;
    let (mut findings, mut dirs) = (Vec::new(), Vec::new());
    let machine = machine::examine(&mut findings);
    for (dir, described, probed) in started {
        let left = || deadline.saturating_duration_since(Instant::now());
        let (described, probed) =
            (described.recv_timeout(left()).ok().transpose()?, probed.recv_timeout(left()).ok());
        if described.is_none() || probed.is_none() {
            findings.push(Finding::new(
                NO_ANSWER,
                format!("a few small requests in {dir:?} did not finish within {PROBE_TIMEOUT:?}"),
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
        layer.facts.extend(facts_of(probed, &mut findings));
        dirs.push(layer);
    }
    // Folders may share a drive.
    let inspection =
        Inspection { machine, dirs, findings: findings.into_iter().unique().collect() };
    output.write(summary::document(&inspection))?;
    if inspection.findings.iter().any(|finding| finding.code == NO_ANSWER) {
        watchdog::leave_despite_the_kernel(Status::Done);
    }
    Ok(Status::Done)
}

/// On a thread of its own, since even a look at a folder or a sensor can hang.
fn spawn_probe<T: Send + 'static>(
    dir: &Path,
    work: fn(&Path) -> T,
) -> Result<Receiver<T>, Failure> {
    let ((answer, answers), dir) = (mpsc::channel(), dir.to_owned());
    let started = std::thread::Builder::new().spawn(move || drop(answer.send(work(&dir))));
    started.map(|_| answers).map_err(Failure::no_thread)
}

fn describe(dir: &Path) -> Result<(Layer, Vec<Finding>), Refusal> {
    let (path, mut findings) = (mount::existing_folder(dir)?, Vec::new());
    Ok((folder::examine(&path, &mut findings), findings))
}

fn facts_of(probed: Option<Result<Examination, Refusal>>, findings: &mut Vec<Finding>) -> Facts {
    match &probed {
        None => {}
        Some(Err(refusal)) => {
            findings.push(Finding::new("unmeasurable", refusal.to_string(), refusal.fix()))
        }
        Some(Ok(probed)) => findings.extend(probed.obstacles.iter().map(|(engine, obstacle)| {
            let fix = obstacle
                .remedy
                .unwrap_or("leave --engine at auto, which takes the best one that works");
            Finding::new(engine.missing_code(), &obstacle.cause, fix)
        })),
    }
    let probed = probed.and_then(Result::ok);
    findings.extend(probed.iter().flat_map(|probed| probed.caches.clone()));
    let engines = probed.as_ref().map(|probed| {
        let working = Engine::best_first()
            .filter(|engine| probed.obstacles.iter().all(|(failed, _)| failed != engine));
        working.map(Engine::word).join(" ")
    });
    let features = probed
        .as_ref()
        .map(|probed| probed.uring_features.as_ref().map_or("none".into(), |all| all.join(" ")));
    let record = probed.as_ref().and_then(|probed| probed.record);
    let mut facts = vec![
        ("alignment", probed.map(|probed| probed.alignment).into()),
        ("engines", engines.into()),
        ("io_uring_features", features.into()),
    ];
    facts.extend(record.map(|record| ("recordsize", record.into())));
    facts
}
