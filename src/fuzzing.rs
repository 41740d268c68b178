//! What the targets in `fuzz/` call. No other build has this module.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::commands::measuring::scheduler::journal::{Record, line_of, records_in};
use crate::deepspeed::config::ConfigFile;
use crate::deepspeed::needs::{Needs, Node, batch_problem};
use crate::deepspeed::swapper::{Activity, Swapper};
use crate::logs::limits::Limits;
use crate::logs::name::row_of_name;
use crate::logs::parse::{report_json, rows_of_bytes};
use crate::model::op::Direction;
use crate::model::size::{GIB, Size};
use crate::weights::kv_cache::{CacheType, KvCache};
use crate::weights::shard::Shard;
use crate::weights::{self, Weights};

const CLAIMED_BYTES: u64 = 1 << 40;

/// Every row has a speed or an error, and never both.
pub fn log_contents(bytes: &[u8]) {
    let name = if bytes.len() % 2 == 0 { "-" } else { "read_block_overlap_ftd1_d32_bs1M_p4.txt" };
    for row in rows_of_bytes(Path::new(name), bytes).unwrap_or_default() {
        let speeds: Vec<_> = Direction::BOTH.iter().filter_map(|way| row.speed(*way)).collect();
        assert_eq!(row.is_failed(), speeds.is_empty(), "{row:?}");
    }
}

/// A name that is taken for a log's has an operation, and means the same in upper case.
pub fn log_name(bytes: &[u8]) {
    let read = |name: &[u8]| row_of_name(Path::new(OsStr::from_bytes(name)));
    let (row, upper) = (read(bytes), read(&bytes.to_ascii_uppercase()));
    assert!(row.as_ref().is_none_or(|row| !row.directions().is_empty()));
    assert_eq!(row.map(|row| row.settings), upper.map(|row| row.settings));
}

/// A config is read, or refused with a cause.
pub fn config(bytes: &[u8]) {
    if let Err(cause) = crate::plan::config::parse(&String::from_utf8_lossy(bytes), Path::new("")) {
        assert!(!cause.to_string().is_empty());
    }
}

/// Whatever lies between two lines of a journal, both are read. Any line with a right checksum is
/// a record or is left out.
pub fn journal(bytes: &[u8]) {
    let damaged = [&line_of(b"1")[..], b"\n", bytes, &line_of(b"2")].concat();
    let numbers: Vec<u8> = records_in(&damaged[..]);
    assert_eq!((numbers.first(), numbers.last()), (Some(&1), Some(&2)));
    let line = line_of(bytes.split(|byte| *byte == b'\n').next().unwrap_or_default());
    assert!(records_in::<Record>(&line[..]).len() <= 1);
}

/// Any config that is read gets a verdict, and each problem a fix.
pub fn deepspeed_config(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Ok(file) = ConfigFile::parse(&text, |_| Err("no such file".into())) else { return };
    let weights = &Weights::guessed("30M".parse().expect("a count"));
    let (config, activity) = (file.config, Activity::Training);
    let batch = batch_problem(&config, 2);
    let job = Swapper { config, weights, world_size: 2, activity, compute_seconds: 0.0 };
    let needs = Needs::of(&job, &Node { ranks: 2, memory: Some(Size(GIB)), ..Node::default() });
    let mut problems = file.problems.iter().chain(&needs.problems).chain(&batch);
    assert!(problems.all(|problem| !problem.finding.fix.is_empty()));
}

/// The bytes are the header, and then the whole file.
pub fn safetensors(bytes: &[u8]) {
    for file in [&[&(bytes.len() as u64).to_le_bytes(), bytes].concat(), bytes] {
        assert!(weights::safetensors::header(file).err().is_none_or(|cause| !cause.is_empty()));
        check_shard(weights::safetensors::shard(file, CLAIMED_BYTES));
    }
}

/// The bytes are the start of a longer file, and then all of it.
pub fn gguf(bytes: &[u8]) {
    for len in [CLAIMED_BYTES, bytes.len() as u64] {
        check_shard(weights::gguf::shard(bytes, len));
    }
}

/// What a rank takes lies in the file's data.
fn check_shard(shard: Result<Shard, String>) {
    let Ok(Shard { data_start, len, tensors }) = shard else { return };
    let mut slices = tensors.iter().flat_map(|tensor| tensor.slice(2, 3).take(9));
    assert!(slices.all(|it| data_start <= it.start && it.start < it.end && it.end <= len));
}

/// A model that is read has parameters, its embedding is one of its tensors, and a hit loads files.
pub fn model_config(bytes: &[u8]) {
    let config = serde_json::from_slice(bytes).unwrap_or_default();
    if let Ok(model) = weights::architecture::weights(&config) {
        assert!(model.parameters() > 0 && model.tied < Some(model.tensors.len()));
    }
    weights::checkpoint::described(&config)
        .into_iter()
        .flat_map(|it| it.0)
        .map(Ok)
        .for_each(check_shard);
    for (ranks, kind) in [(1, CacheType::Auto), (8, CacheType::Fp8)] {
        if let Ok(cache) = KvCache::of(&config, ranks, kind) {
            assert!(cache.bytes_per_token() > 0 && cache.files(64, 4096, 0.5).loaded_bytes() > 0);
        }
    }
}

/// As for a log, every row has a speed or an error.
pub fn report_json(bytes: &[u8]) {
    let rows = report_json::rows(Path::new("-"), &String::from_utf8_lossy(bytes), Limits::FULL);
    for row in rows.unwrap_or_default() {
        assert_eq!(row.is_failed(), Direction::BOTH.iter().all(|way| row.speed(*way).is_none()));
    }
}
