//! `aiobench ds_io`: one point, with the flags of DeepSpeed's `ds_io`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::{ArgAction, ArgGroup, ArgMatches, Command, value_parser};

use super::{NO_GPU, Unsupported, WITHOUT_IT, bad_value, option};
use crate::cli::{console, output};
use crate::commands::arg::switch;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::ready;
use crate::commands::measuring::session::Session;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::plan::Request;

pub const NAME: &str = "ds_io";
const MAPPING: &str = "folder_to_device_mapping";
const NO_NAMED_FILE: &str = "aiobench uses only scratch files of its own";

const UNSUPPORTED: &[Unsupported] = &[
    ("gpu", NO_GPU, WITHOUT_IT),
    ("use_gds", NO_GPU, WITHOUT_IT),
    ("slow_bounce_buffer", NO_GPU, WITHOUT_IT),
    ("use_accelerator_pin_memory", NO_GPU, WITHOUT_IT),
    ("torch_legacy_save", "aiobench does not run torch.save", WITHOUT_IT),
    // These are test_ds_aio.py's, whose default mode was the other one.
    ("read_file", NO_NAMED_FILE, "use --read --folder DIR --io_size SIZE"),
    ("write_file", NO_NAMED_FILE, "use --folder DIR --io_size SIZE"),
    ("write_size", "it is a flag of the older test_ds_aio.py", "use --io_size"),
    ("threads", "it meant processes in the older test_ds_aio.py", "use --multi_process"),
    (
        "overlap_events",
        "it is a flag of the older test_ds_aio.py",
        "leave it out; to turn it off, use --sequential_requests",
    ),
];

const EXAMPLES: &str = "\
Examples:
  aiobench ds_io --folder /nvme --io_size 400M --read --io_parallel 4";

pub fn command() -> Command {
    super::command(NAME, UNSUPPORTED)
        .about("Stand in for DeepSpeed's ds_io: measure one point with libaio on normal pages")
        .args([
            option("folder", "DIR", "The folder to measure").value_parser(value_parser!(PathBuf)),
            option(MAPPING, "DIR:ID", "Folders to measure at once, with one process each")
                .num_args(1..)
                .action(ArgAction::Append),
            option("io_size", "SIZE", "The tensor per process (required)"),
            switch("read", "Read instead of write"),
            option("multi_process", "N", "Processes in --folder").default_value("1"),
            option("block_size", "SIZE", "Bytes per request").default_value("1M"),
            option("queue_depth", "N", "Requests in flight per thread").default_value("32"),
            option("io_parallel", "N", "I/O threads per process").default_value("1"),
            switch("single_submit", "Submit one request per system call"),
            switch("sequential_requests", "Wait for each whole batch"),
            switch("validate", "Check every byte, outside the timed part"),
            option("loops", "N", "Timed passes").default_value("3"),
            option("warmup_loops", "N", "Untimed passes first").default_value("1"),
            switch("include_warmup_time", "Time the warm-up passes too"),
            switch("different_file_each_iteration", "Never move the same blocks twice"),
            option("engine", "ENGINE", "aio_handle, or aio_basic, which has one thread")
                .default_value("aio_handle"),
            // Without effect in DeepSpeed's AIO engines too.
            switch("handle", "").hide(true),
            option("fast_io_size", "SIZE", "").hide(true),
        ])
        .group(ArgGroup::new("folders").args(["folder", MAPPING]).multiple(false))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    super::refuse_unsupported(matches, UNSUPPORTED)?;
    let (plan, watchdog) = ready::plan(request(matches)?).map_err(in_their_words)?;
    // Quiet, since scripts send both streams into the log.
    let session = Session::open(&plan, watchdog, true).map_err(in_their_words)?;
    let steps = plan.request.steps(&mut fastrand::Rng::new());
    let (results, ending) = session.measure(&steps, |_, log| console::print(log).map(|()| None));
    output::remarks(&results.rows);
    Ok(ending.conclude())
}

fn request(matches: &ArgMatches) -> Result<Request, Failure> {
    if !matches.contains_id("io_size") {
        return Err(Failure::refused(
            "--io_size is missing",
            "give the tensor's size, such as --io_size 400M",
        ));
    }
    let mut flags = vec![
        ("io_size", "size"),
        ("block_size", "block_size"),
        ("queue_depth", "queue_depth"),
        ("loops", "loops"),
        ("warmup_loops", "warmup"),
    ];
    flags.extend(has_threads(matches)?.then_some(("io_parallel", "threads")));
    if matches.contains_id("folder") {
        flags.push(("multi_process", "procs"));
    } else if is_changed(matches, "multi_process") {
        console::say("note: as in DeepSpeed, --multi_process has no effect beside a mapping");
    }
    let mut settings = super::settings(matches, &flags);
    let word = |flag, on, off| if matches.get_flag(flag) { on } else { off };
    settings.choose("op", word("read", "read", "write"));
    settings.choose("submit", word("single_submit", "single", "block"));
    settings.choose("mode", word("sequential_requests", "sequential", "overlap"));
    settings.choose("verify", word("validate", "true", "false"));
    let request = Request::new(dirs(matches)?, &settings, Vec::new());
    let mut request = request.map_err(in_their_words)?;
    if request.points.len() > 1 {
        return Err(Failure::refused(
            "ds_io measures one point",
            "give each flag one value, or use ds_nvme_tune",
        ));
    }
    let workload = &mut request.workload;
    // Here the tensor's size is the only way to choose the file's.
    workload.is_file_size_chosen = true;
    let all_loops = (workload.indispensable_passes() as u32).saturating_add(workload.warmup);
    if matches.get_flag("include_warmup_time") {
        (workload.length, workload.warmup) = (RunLength::Loops(all_loops), 0);
    }
    if matches.get_flag("different_file_each_iteration") {
        match matches.get_flag("read") {
            true => workload.file_size = Size(workload.size.0.saturating_mul(all_loops.into())),
            false => workload.fresh_file = true,
        }
    }
    Ok(request)
}

fn is_changed(matches: &ArgMatches, count_flag: &str) -> bool {
    matches.get_one::<String>(count_flag).is_some_and(|count| count != "1")
}

fn has_threads(matches: &ArgMatches) -> Result<bool, Failure> {
    match matches.get_one::<String>("engine").map_or("", String::as_str) {
        "aio_handle" => Ok(true),
        "aio_basic" => {
            if is_changed(matches, "io_parallel") {
                console::say("note: as in DeepSpeed, --io_parallel has no effect with aio_basic");
            }
            Ok(false)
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

fn dirs(matches: &ArgMatches) -> Result<Vec<PathBuf>, Failure> {
    if let Some(folder) = matches.get_one::<PathBuf>("folder") {
        return Ok(vec![folder.clone()]);
    }
    let mappings = (matches.get_many::<String>(MAPPING)).ok_or_else(|| {
        Failure::refused("no folder is given", format!("use --folder DIR or --{MAPPING} DIR:ID"))
    })?;
    let mut ids = HashSet::new();
    let dir = |mapping: &String| match mapping.rsplit_once(':') {
        Some((dir, id)) if ids.insert(id.to_owned()) => Ok(dir.into()),
        Some((_, id)) => Err(bad_value(MAPPING, format!("the ID {id:?} is given twice"))),
        None => Err(bad_value(MAPPING, format!("{mapping:?} is not DIR:ID"))),
    };
    mappings.map(dir).collect()
}

fn in_their_words(failure: impl Into<Failure>) -> Failure {
    super::reworded(
        failure.into(),
        &[
            ("--procs", "--multi_process"),
            ("--threads", "--io_parallel"),
            ("--block-size", "--block_size"),
            ("--queue-depth", "--queue_depth"),
        ],
    )
}
