//! `aiobench doctor`: says what limits the storage, or would falsify a measurement.

mod device;
mod device_findings;
mod engines;
mod folder;
mod gpus;
mod inspection;
mod machine;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use itertools::Itertools;

use self::gpus::Gpus;
use self::inspection::{GDS, Inspection, Layer};
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome};
use crate::host::{limits, mount};
use crate::measure;
use crate::model::finding::Finding;
use crate::model::refusal::Refusal;
use crate::output::OutputArgs;

/// People run this on drives that hang, so every probe has a deadline.
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
/// Without persistence mode, NVIDIA's driver takes seconds to start each GPU, and cuFile may
/// take a minute to give up.
const GPU_TIMEOUT: Duration = Duration::from_secs(90);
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
        let (one, other) = (dir.clone(), dir.clone());
        let described = spawn_probe(move || describe(&one))?;
        probes.push((dir, described, spawn_probe(move || measure::examine(&other))?));
    }
    let (mut findings, mut layers, mut measurable) = (Vec::new(), Vec::new(), Vec::new());
    let mut machine = machine::examine(&mut findings);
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
        measurable.extend(matches!(probed, Some(Ok(_))).then(|| dir.clone()));
        let blank = Layer { name: dir.display().to_string(), ..Layer::default() };
        let (mut layer, own) = described.unwrap_or((blank, Vec::new()));
        findings.extend(own);
        layer.facts.extend(engines::facts(probed, &mut findings));
        layers.push(layer);
    }
    let answer = spawn_probe(move || gpus::examine(measurable))?.recv_timeout(GPU_TIMEOUT);
    let Gpus { each: gpus, obstacle, gds } = answer.unwrap_or_else(|_| {
        let message = format!("NVIDIA's driver did not answer within {GPU_TIMEOUT:?}");
        findings.push(Finding::new(NO_ANSWER, message, "look for Xid errors in dmesg"));
        Gpus::default()
    });
    machine.extend(obstacle.map(|cause| ("no_gpu", cause.into())));
    for (dir, layer) in dirs.iter().zip(&mut layers) {
        let own = gds.iter().find(|(tried, _)| tried == dir);
        layer.facts.extend(own.map(|(_, answer)| (GDS, answer.clone().into())));
    }
    // Folders may share a drive.
    let findings = findings.into_iter().unique().collect();
    Ok(Inspection { machine, gpus, dirs: layers, findings })
}

/// On a thread of its own, since even a look at a folder or a sensor can hang.
fn spawn_probe<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Receiver<T>, Failure> {
    let (answer, answers) = mpsc::channel();
    let started = std::thread::Builder::new().spawn(move || drop(answer.send(work())));
    started.map(|_| answers).map_err(Failure::no_thread)
}

fn describe(dir: &Path) -> Result<(Layer, Vec<Finding>), Refusal> {
    let (path, mut findings) = (mount::existing_folder(dir)?, Vec::new());
    Ok((folder::examine(&path, &mut findings), findings))
}
