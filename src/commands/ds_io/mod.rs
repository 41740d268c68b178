//! `aiobench ds_io`: one point, with the flags of DeepSpeed's `ds_io`.

use std::path::PathBuf;

use itertools::Itertools;

use super::drop_in::{self, NO_GPU};
use crate::commands::failure::Failure;
use crate::commands::measuring::{flaws, grid_turns};
use crate::commands::{Context, Outcome};
use crate::model::axis::{count, positive_size};
use crate::model::op::Op;
use crate::model::point::{Mode, Point, Submit};
use crate::model::refusal::Refusal;
use crate::model::setting::{Name, Setting, Spelling};
use crate::model::size::Size;
use crate::plan::{Options, Request, Step, count_or_zero};

const SPELLING: Spelling = Spelling(&[
    (Setting::Size, Name::Flag("--io_size")),
    (Setting::FileSize, Name::Flag("--io_size")),
    (Setting::Procs, Name::Flag("--multi_process")),
    (Setting::Threads, Name::Flag("--io_parallel")),
    (Setting::BlockSize, Name::Flag("--block_size")),
    (Setting::QueueDepth, Name::Flag("--queue_depth")),
    (Setting::Engine, Name::Fixed),
]);

const EXAMPLES: &str = "\
Examples:
  aiobench ds_io --folder /nvme --io_size 400M --read --io_parallel 4";

/// Stand in for DeepSpeed's ds_io
///
/// It measures one point with libaio on normal pages.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, rename_all = "snake_case")]
#[command(infer_long_args = true, args_override_self = true)]
pub struct Args {
    /// The folder to measure
    #[arg(long, value_name = "DIR", conflicts_with = "folder_to_device_mapping")]
    folder: Option<PathBuf>,
    /// Folders to measure at once, with one process each
    #[arg(long, value_name = "DIR:ID", num_args = 1.., value_parser = mapping)]
    folder_to_device_mapping: Vec<(PathBuf, String)>,
    /// The tensor per process (required)
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    io_size: Option<Size>,
    /// Read instead of write
    #[arg(long)]
    read: bool,
    /// Processes in --folder
    #[arg(long, value_name = "N", value_parser = count, default_value = "1")]
    multi_process: u32,
    /// Bytes per request
    #[arg(long, value_name = "SIZE", value_parser = positive_size, default_value = "1M")]
    block_size: Size,
    /// Requests in flight per thread
    #[arg(long, value_name = "N", value_parser = count, default_value = "32")]
    queue_depth: u32,
    /// I/O threads per process
    #[arg(long, value_name = "N", value_parser = count, default_value = "1")]
    io_parallel: u32,
    /// Submit one request per system call
    #[arg(long)]
    single_submit: bool,
    /// Wait for each whole batch
    #[arg(long)]
    sequential_requests: bool,
    /// Check every byte, outside the timed part
    #[arg(long)]
    validate: bool,
    /// Timed passes
    #[arg(long, value_name = "N", value_parser = count, default_value = "3")]
    loops: u32,
    /// Untimed passes first
    #[arg(long, value_name = "N", value_parser = count_or_zero, default_value = "1")]
    warmup_loops: u32,
    /// Time the warm-up passes too
    #[arg(long)]
    include_warmup_time: bool,
    /// Never move the same blocks twice
    #[arg(long)]
    different_file_each_iteration: bool,
    /// aio_handle, or aio_basic, which has one thread
    #[arg(long, default_value = "aio_handle")]
    engine: String,
    #[command(flatten)]
    file: drop_in::FileArgs,

    // These two have no effect in DeepSpeed's AIO engines either.
    #[arg(long, hide = true)]
    handle: bool,
    #[arg(long, hide = true)]
    fast_io_size: Option<String>,

    // These are refused, with the reason.
    #[arg(long, hide = true)]
    gpu: bool,
    #[arg(long, hide = true)]
    use_gds: bool,
    #[arg(long, hide = true)]
    slow_bounce_buffer: bool,
    #[arg(long, hide = true)]
    use_accelerator_pin_memory: bool,
    #[arg(long, hide = true)]
    torch_legacy_save: bool,
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    drop_in::refuse_unsupported(&[
        ("gpu", args.gpu, NO_GPU),
        ("use_gds", args.use_gds, NO_GPU),
        ("slow_bounce_buffer", args.slow_bounce_buffer, NO_GPU),
        ("use_accelerator_pin_memory", args.use_accelerator_pin_memory, NO_GPU),
        ("torch_legacy_save", args.torch_legacy_save, "aiobench does not run torch.save"),
    ])?;
    // Scripts send both streams into the log.
    context.set_quiet(true);
    let document = args.file.open(context)?;
    let (plan, mut scheduler) = drop_in::open(request(&args, context)?, SPELLING, context)?;
    scheduler.add(Step { point: plan.request.points[0], round: 1 }, 0, None);
    grid_turns::measure(&mut scheduler, &plan, false);
    let (results, outcome) = scheduler.conclude();
    let mut outcome = outcome.check(context.print(&results.logs.unwrap_or_default().concat()));
    outcome.document = document(&results.rows);
    outcome.failures.extend(flaws::no_drive(&results.rows));
    Ok(outcome)
}

fn request(args: &Args, context: &dyn Context) -> Result<Request, Failure> {
    let size = args.io_size.ok_or_else(|| {
        Failure::refused("--io_size is missing", "give the tensor's size, such as --io_size 400M")
    })?;
    let point = Point {
        op: if args.read { Op::Read } else { Op::Write },
        submit: if args.single_submit { Submit::Single } else { Submit::Block },
        mode: if args.sequential_requests { Mode::Sequential } else { Mode::Overlap },
        threads: threads(args, context)?,
        procs: if args.folder.is_some() { args.multi_process } else { 1 },
        queue_depth: args.queue_depth,
        block_size: args.block_size,
        ..drop_in::default_point()
    };
    if point.procs != args.multi_process {
        context.note("as in DeepSpeed, --multi_process has no effect beside a mapping");
    }
    let passes = args.loops.saturating_add(args.warmup_loops);
    let loops = if args.include_warmup_time { passes } else { args.loops };
    let regions = if args.different_file_each_iteration && args.read { passes } else { 1 };
    let options = Options {
        grid: point.into(),
        size: Some(size),
        // It counts as the user's choice, since --io_size is the only way to choose it.
        file_size: Some(Size(size.0.saturating_mul(regions.into()))),
        loops: Some(loops),
        warmup: Some(if args.include_warmup_time { 0 } else { args.warmup_loops }),
        verify: args.validate,
        fresh_file: args.different_file_each_iteration && !args.read,
        ..Options::default()
    };
    Request::resolve(dirs(args)?, options, Vec::new()).map_err(|it| Failure::spelled(&it, SPELLING))
}

fn threads(args: &Args, context: &dyn Context) -> Result<u32, Failure> {
    match args.engine.as_str() {
        "aio_handle" => Ok(args.io_parallel),
        "aio_basic" => {
            if args.io_parallel != 1 {
                context.note("as in DeepSpeed, --io_parallel has no effect with aio_basic");
            }
            Ok(1)
        }
        other => Err(Failure::refused(
            format!(
                "--engine {other} cannot be honoured: aiobench stands in for DeepSpeed's AIO \
                 engines only"
            ),
            "use --engine aio_handle or aio_basic",
        )),
    }
}

fn mapping(text: &str) -> Result<(PathBuf, String), String> {
    let (dir, id) = text.rsplit_once(':').ok_or_else(|| format!("{text:?} is not DIR:ID"))?;
    Ok((dir.into(), id.into()))
}

fn dirs(args: &Args) -> Result<Vec<PathBuf>, Failure> {
    let (mappings, origin) = (&args.folder_to_device_mapping, "--folder_to_device_mapping");
    if let Some(id) = mappings.iter().map(|(_, id)| id).duplicates().next() {
        let cause = format!("the ID {id:?} is given twice");
        return Err(Refusal::BadValue { origin: origin.into(), cause }.into());
    }
    let dirs = args.folder.iter().chain(mappings.iter().map(|(dir, _)| dir)).cloned().collect_vec();
    if dirs.is_empty() {
        let fix = format!("use --folder DIR or {origin} DIR:ID");
        return Err(Failure::refused("no folder is given", fix));
    }
    Ok(dirs)
}
