//! `aiobench doctor`: says what limits the storage, or would falsify a measurement.

mod device;
mod device_findings;
mod engines;
mod folder;
mod inspection;
mod machine;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use itertools::Itertools;

use self::inspection::{Inspection, Layer};
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome};
use crate::host::{limits, mount};
use crate::measure;
use crate::model::finding::Finding;
use crate::model::refusal::Refusal;
use crate::output::OutputArgs;

/// People run this on drives that hang, so every probe has a deadline.
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
const NO_ANSWER: &str = "no-answer";

const EXAMPLES: &str = "\
Examples:
  aiobench doctor /nvme
  aiobench doctor /nvme0 /nvme1 --format json";

/// Why is this drive slower than it should be?
///
/// It says what limits the storage, or would falsify a measurement.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Folders on the storage to examine
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let format = context.open_output(&args.output)?;
    limits::lift_soft_limits();
    let mut inspection = inspect(&args.dirs)?;
    if format.is_redacted() {
        inspection.dirs.iter_mut().for_each(Layer::redact);
    }
    let is_stuck = inspection.findings.iter().any(|finding| finding.code == NO_ANSWER);
    Ok(Outcome { is_stuck, ..summary::document(&inspection, format).into() })
}

fn inspect(dirs: &[PathBuf]) -> Result<Inspection, Failure> {
    let deadline = Instant::now() + PROBE_TIMEOUT;
    let left = || deadline.saturating_duration_since(Instant::now());
    let mut probes = Vec::new();
    for dir in dirs {
        probes.push((dir, spawn_probe(dir, describe)?, spawn_probe(dir, measure::examine)?));
    }
    let (mut findings, mut layers) = (Vec::new(), Vec::new());
    let machine = machine::examine(&mut findings);
    for (dir, described, probed) in probes {
        let described = described.recv_timeout(left()).ok().transpose()?;
        let probed = probed.recv_timeout(left()).ok();
        if described.is_none() || probed.is_none() {
            findings.push(Finding::new(
                NO_ANSWER,
                format!("a few small requests in {dir:?} did not finish within {PROBE_TIMEOUT:?}"),
                "look for drive errors in dmesg, and for a program that floods the drive",
            ));
        }
        let blank = Layer { name: dir.display().to_string(), ..Layer::default() };
        let (mut layer, own) = described.unwrap_or((blank, Vec::new()));
        findings.extend(own);
        layer.facts.extend(engines::facts(probed, &mut findings));
        layers.push(layer);
    }
    // Folders may share a drive.
    Ok(Inspection { machine, dirs: layers, findings: findings.into_iter().unique().collect() })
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
