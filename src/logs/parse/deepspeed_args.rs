//! The flags in DeepSpeed's `args` line as our settings.

use std::collections::BTreeSet;

use super::excerpt;
use super::python_args::PythonArgs;
use crate::model::axis::Axis;
use crate::model::axis::{count, positive_size};
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::op::Direction;
use crate::model::point::{Mode, Pages, Pattern, Submit};
use crate::model::row::Row;
use crate::model::value::Value;
use crate::model::warning::Warning;

/// Flags that change what is measured and have no column. They become labels.
const LABELLED: [&str; 4] = [
    "include_warmup_time",
    "slow_bounce_buffer",
    "use_accelerator_pin_memory",
    "torch_legacy_save",
];

/// Other Python programs print an `args` line too, `parse_aio_stats.py` among them.
pub fn is_benchmark(args: &PythonArgs) -> bool {
    ["queue_depth", "io_parallel", "multi_process"].iter().any(|key| args.get(key).is_some())
}

pub fn take_args(row: &mut Row, args: &PythonArgs) {
    let number = |key| args.get(key).and_then(|text| count(text).ok());
    let size = |key| args.get(key).and_then(|text| positive_size(text).ok());
    let threads =
        if args.get("io_parallel") == Some("None") { Some(1) } else { number("io_parallel") };
    let procs = number("multi_process").or(number("threads")).map(u64::from);
    let reads = args.flag("read").or(args.get("read_file").map(|file| file != "None"));
    let reads_first = reads == Some(true) && row.op() != Some(Direction::Write);
    let overlaps = args.flag("overlap_events").or(args.flag("sequential_requests").map(|is| !is));
    for (axis, value) in [
        (Axis::Op, row.op().map_or(either(reads, Direction::Read, Direction::Write), Value::from)),
        (Axis::Submit, either(args.flag("single_submit"), Submit::Single, Submit::Block)),
        (Axis::Mode, either(overlaps, Mode::Overlap, Mode::Sequential)),
        (Axis::Threads, threads.into()),
        (Axis::Procs, mapped_processes(args).or(procs).into()),
        (Axis::QueueDepth, number("queue_depth").into()),
        (Axis::BlockSize, size("block_size").into()),
        (Axis::Pattern, Pattern::Seq.into()),
    ] {
        *row.setting_mut(axis) = value;
    }
    *row.fact_mut(Fact::Size) =
        size("io_size").or(size("write_size").filter(|_| !reads_first)).into();
    // The latencies are sums over these.
    let warmup = number("warmup_loops").filter(|_| args.flag("include_warmup_time") == Some(true));
    let passes = number("loops").map(|loops| u64::from(loops) + u64::from(warmup.unwrap_or(0)));
    *row.fact_mut(Fact::Passes) = passes.into();
    take_method(row, args);
    take_switches(row, args);
}

fn take_switches(row: &mut Row, args: &PythonArgs) {
    let is_on = |flag| args.flag(flag) == Some(true);
    if is_on("validate") {
        *row.fact_mut(Fact::Verify) = 1u32.into();
        let message = "the speed includes validation: with --validate, DeepSpeed reads the file \
                       again and compares it on the clock";
        row.warnings.push(Warning::new("includes-validation", message));
    }
    if is_on("different_file_each_iteration") {
        *row.fact_mut(Fact::FreshFile) = 1u32.into();
    }
    LABELLED.into_iter().filter(|flag| is_on(flag)).for_each(|flag| row.label(flag, "true"));
}

fn either<T: Into<Value>>(flag: Option<bool>, yes: T, no: T) -> Value {
    flag.map(|flag| if flag { yes } else { no }).into()
}

fn take_method(row: &mut Row, args: &PythonArgs) {
    let on_gpu = args.flag("gpu") == Some(true);
    let engine = match args.get("engine") {
        _ if args.flag("use_gds") == Some(true) => "gds".into(),
        None | Some("aio_handle" | "aio_basic" | "None") => Engine::Libaio.into(),
        Some(other) => Value::from(excerpt(other)),
    };
    if on_gpu {
        row.label("gpu", "");
    } else if engine == Engine::Libaio.into() {
        *row.setting_mut(Axis::Pages) = Pages::Normal.into();
    }
    *row.setting_mut(Axis::Engine) = engine;
}

/// One per device in the mapping, whatever `multi_process` says.
fn mapped_processes(args: &PythonArgs) -> Option<u64> {
    let mappings = args.list("folder_to_device_mapping")?;
    let devices: BTreeSet<_> =
        mappings.map(|mapping| mapping.split(':').nth(1).unwrap_or(mapping)).collect();
    (!devices.is_empty()).then_some(devices.len() as u64)
}

/// The first versions read one file and then wrote another, if they were given both.
pub fn reads_and_writes(args: &PythonArgs) -> bool {
    ["read_file", "write_file"].iter().all(|key| args.get(key).is_some_and(|file| file != "None"))
}
