//! `aiobench load`: reads a model cold as each loader would, and says which is fastest.

mod args;
mod blocks;
mod files;
mod loader;
mod reader;
mod selection;
mod summary;
mod workload;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::json;

pub use self::args::Args;
use self::files::ModelFile;
use self::selection::Selection;
use self::workload::Loading;
use super::failure::Failure;
use super::measuring::log_dir::{DefaultLogs, LogDir};
use super::measuring::scheduler::{Arm, Scheduler};
use super::measuring::{flaws, prepare, preview};
use super::{Context, Outcome};
use crate::engine::queue::Files;
use crate::measure::worker::Worker;
use crate::measure::workload::Extent;
use crate::measure::{Runner, Setup};
use crate::model::prose::counted;
use crate::model::refusal::Refusal;
use crate::model::run_options::RunOptions;
use crate::model::size::{GIB, MIB, Size};
use crate::plan::{Options, Plan, Request, Step};
use crate::weights::Unreadable;
use crate::weights::checkpoint::Checkpoint;

const ROUNDS: u32 = 5;
const LAST_START: Duration = Duration::from_secs(60);
/// A process's first use of memory slows its first load down, which a larger one does not notice.
const LARGEST_WARMED: u64 = 8 * GIB;

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    context.set_quiet(args.logs.quiet);
    let (format, (paths, dir)) = (context.open_output(&args.output)?, args.model_and_dir());
    let model = Checkpoint::read(paths).map_err(unreadable)?;
    context.spare("the model's file", model.sources.iter().map(AsRef::as_ref))?;
    let (own, place) = match dir {
        Some(dir) => (Vec::new(), dir.clone()),
        None if !model.paths.is_empty() => files::open(&model)?,
        None if args.dry_run => (Vec::new(), ".".into()),
        None => return Err(no_files(&model)),
    };
    let takes_direct = own.iter().all(ModelFile::takes_direct);
    let selection = Selection::new(&args, &model, (&place, takes_direct), context)?;
    let scratch = Size(if own.is_empty() { model.bytes() } else { 0 });
    let lines = plan_lines(&args, &model, &selection, scratch);
    if args.dry_run {
        let loaders = selection.loaders.iter().map(|(loader, _)| loader.word()).collect_vec();
        let plan = json!({
            "bytes": model.bytes(),
            "files": model.shards.len(),
            "loaders": loaders,
            "memory_bytes": selection.memory(&model).0,
            "written_bytes": scratch.0,
        });
        return Ok(preview::of_lines(&lines, &plan).warn(&model.warnings).into());
    }

    prepare::refuse_launcher("load", "--ranks for the server's GPUs")?;
    let plan = plan(&args, &place, &selection, &own, context)?;
    plan.check_room(selection.memory(&model), scratch).map_err(no_room)?;
    let steps = selection.points().map(|point| Step { point, round: 1 }).collect_vec();
    let log_dir = LogDir::new(&args.logs, false, DefaultLogs::Nowhere, &plan)?;
    log_dir.check(&steps, args.output.path.as_deref())?;
    let setup = setup(&plan, &model, context);
    let reserved = own.is_empty().then(|| files::reserve(&model, &setup)).transpose()?;
    let claimed = log_dir.open(&plan, &steps, context)?;
    preview::storage(&plan).iter().chain(&lines).for_each(|line| context.progress(line));
    let own = match reserved.map_or(Ok(own), |it| files::fill(it, &model, &setup)) {
        Ok(own) => own,
        Err(error) => return Ok(Outcome::default().halted(&error, "no load".into())),
    };

    let mut scheduler =
        Scheduler::with_runners(vec![open(setup, own, &selection)?], &[&plan], context);
    let add = |step: &Step| scheduler.add(*step, 0, claimed.as_ref().map(|it| it.file(step)));
    let arms = steps.iter().map(add).collect_vec();
    scheduler.planned_logs = Some(arms.len());
    take_rounds(&mut scheduler, &arms, args.rounds);
    let loads = scheduler.arms.iter().map(|arm| arm.turns.len()).sum();
    let (results, mut outcome) = scheduler.conclude();
    outcome.stopped_after = outcome.stopped_after.map(|_| counted(loads, "load"));
    outcome.failures.extend(flaws::no_drive(&results.rows));
    outcome.document = summary::document(&model, (args.ranks, &selection), results.rows, format);
    Ok(outcome.keep(claimed))
}

fn plan(
    args: &Args,
    place: &Path,
    selection: &Selection,
    own: &[ModelFile],
    context: &dyn Context,
) -> Result<Plan, Failure> {
    // The plan's checks of a tensor do not apply.
    let options =
        Options { size: Some(Size(MIB)), process: args.process.clone(), ..Options::default() };
    let mut request = Request::resolve(vec![place.into()], options, args.logs.labels()?)?;
    request.points = selection.points().collect();
    request.options.existing = (!own.is_empty()).then(|| files::as_existing(own));
    prepare::begin(&request, context)?;
    prepare::check_columns(&args.output)?;
    Ok(prepare::plan(request)?)
}

fn setup(plan: &Plan, model: &Checkpoint, context: &dyn Context) -> Setup {
    let (mut setup, size) = (prepare::setup(plan, context), Size(model.bytes()));
    // The model has the size that it has, so the advice to outgrow a cache is of no use.
    let (file_size, is_file_size_chosen, warmup) = (size, true, (size.0 <= LARGEST_WARMED).into());
    for warning in setup.storage.warnings.iter_mut().filter(|it| it.message.contains("--file-size"))
    {
        warning.message.truncate(warning.message.rfind("; ").unwrap_or(usize::MAX));
    }
    setup.options = RunOptions { size, file_size, is_file_size_chosen, warmup, ..setup.options };
    (setup.geometry.tensor, setup.needs_filling) = (size, false);
    setup
}

fn open(
    setup: Setup,
    own: Vec<ModelFile>,
    selection: &Selection,
) -> Result<Runner<Loading>, Refusal> {
    let opened: Files = own.iter().map(|it| Arc::clone(&it.file)).collect();
    let pages = selection.loaders[0].1.pages;
    let worker = |(rank, size)| Worker::of_files(&setup, rank, Arc::clone(&opened), &[size], pages);
    let workers: Vec<_> = selection.buffers().into_iter().enumerate().map(worker).try_collect()?;
    let loading = Loading::new(own, selection.loaders.clone(), &workers)?;
    Ok(Runner::new(setup, workers, loading))
}

fn take_rounds(scheduler: &mut Scheduler<Loading>, arms: &[usize], asked: Option<u32>) {
    let (began, rounds) = (Instant::now(), asked.unwrap_or(ROUNDS));
    let warmup = scheduler.runners[0].setup.options.warmup;
    let need = |arm: &Arm| {
        let warmup = if arm.turns.is_empty() { warmup } else { 0 };
        (arm.turns.len() < rounds as usize).then_some(Extent { warmup, ..Extent::of(1, None) })
    };
    let mut planned = f64::from(rounds);
    for done in (0..rounds).map(f64::from) {
        scheduler.progress = Some(done / planned..(done + 1.0) / planned);
        let goes_on = scheduler.round(arms, false, need);
        scheduler.look_for_fall(arms);
        if asked.is_none() {
            planned =
                (LAST_START.div_duration_f64(began.elapsed()) * (done + 1.0)).ceil().min(planned);
        }
        if !goes_on || done + 1.0 >= planned {
            break;
        }
    }
    scheduler.finish(arms);
}

fn plan_lines(
    args: &Args,
    model: &Checkpoint,
    selection: &Selection,
    scratch: Size,
) -> Vec<String> {
    let tensors = counted(model.shards.iter().map(|it| it.tensors.len()).sum(), "tensor");
    let (size, files) = (Size(model.bytes()).rounded(), counted(model.shards.len(), "file"));
    let rounds =
        args.rounds.map_or(format!("up to {ROUNDS} rounds"), |it| counted(it as usize, "round"));
    let loaders = selection.loaders.iter().map(|(loader, _)| loader).join(", ");
    let writes = match scratch.0 {
        0 => "nothing".into(),
        _ => format!("{}, for scratch files of the model's shapes", scratch.rounded()),
    };
    vec![
        format!("model:   {size} in {files}, with {tensors}"),
        format!("plan:    {rounds} of {loaders}"),
        format!("needs:   {} of memory, besides the page cache", selection.memory(model).rounded()),
        format!("writes:  {writes}"),
    ]
}

fn unreadable(Unreadable { path, cause }: Unreadable) -> Failure {
    Failure::refused(
        format!("cannot read the model {path:?}: {cause}"),
        "name whole .safetensors or .gguf files that you may read, or their folder; a DIR after \
         them must exist",
    )
}

fn no_files(model: &Checkpoint) -> Failure {
    let size = Size(model.bytes()).rounded();
    Failure::refused(
        "the model has only its config.json, and no weights to read",
        format!("give a DIR after it, and aiobench makes {size} of scratch files there"),
    )
}

fn no_room(refusal: Refusal) -> Failure {
    let fix = match refusal {
        Refusal::MemoryTooSmall { .. } => "free some memory, or name fewer loaders with --loader",
        _ => "free some space there, or give another DIR",
    };
    Failure { fix: fix.into(), ..refusal.into() }
}
