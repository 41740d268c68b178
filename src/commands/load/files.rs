//! The model's files, open: the user's own, which are only read, or scratch files like them.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::commands::failure::Failure;
use crate::commands::measuring::existing;
use crate::engine::files;
use crate::measure::worker::{Worker, open_existing};
use crate::measure::{self, Filling, RunError, Setup};
use crate::model::existing::ExistingFile;
use crate::model::point::Pages;
use crate::model::run_options::ExistingFiles;
use crate::model::size::Size;
use crate::weights::checkpoint::Checkpoint;
use crate::weights::shard::Shard;

/// A file system that compresses makes holes of long runs of zeros.
const LEAST_WRITTEN: f64 = 0.9;

pub struct ModelFile {
    /// For messages.
    pub path: PathBuf,
    pub file: Arc<File>,
    pub shard: Shard,
}

impl ModelFile {
    pub fn takes_direct(&self) -> bool {
        files::open_again(&self.file, true).is_ok()
    }
}

/// Also gives the path that stands for them where other commands have a DIR.
pub fn open(model: &Checkpoint) -> Result<(Vec<ModelFile>, PathBuf), Failure> {
    let place = match &existing::find(&model.paths)?[..] {
        [together] => existing::place(together),
        _ => {
            let cause = "the model's files lie on several file systems";
            return Err(Failure::refused(cause, "put them on one, or give a DIR after the model"));
        }
    };
    let open = |(path, shard): (&PathBuf, &Shard)| {
        let file = open_existing(path)?;
        let stored = file.metadata().map_or(shard.len, |status| status.blocks() * 512);
        if (stored as f64) < LEAST_WRITTEN * shard.len as f64 && files::has_hole(&file, shard.len) {
            return Err(Failure::refused(
                format!("{path:?} has parts that were never written, which no drive has to read"),
                "let its download finish, or give a DIR after it to read scratch files like it",
            ));
        }
        Ok(ModelFile { path: path.clone(), file, shard: shard.clone() })
    };
    Ok((model.paths.iter().zip(&model.shards).map(open).try_collect()?, place))
}

/// What the plan tries the storage with.
pub fn as_existing(files: &[ModelFile]) -> Arc<ExistingFiles> {
    let each = files.iter().map(|it| ExistingFile { path: it.path.clone(), len: it.shard.len });
    let by_dir = vec![each.sorted_by_key(|it| std::cmp::Reverse(it.len)).collect()];
    ExistingFiles { by_dir, unit: Size::kib(64) }.into()
}

/// Takes the disk space.
pub fn reserve(model: &Checkpoint, setup: &Setup) -> Result<Vec<Worker>, Failure> {
    let unit = setup.geometry.alignment.0;
    let open = |shard: &Shard| {
        Worker::open(setup, 0, shard.len.next_multiple_of(unit), &[], Pages::Normal)
    };
    Ok(model.shards.iter().map(open).try_collect()?)
}

pub fn fill(
    reserved: Vec<Worker>,
    model: &Checkpoint,
    setup: &Setup,
) -> Result<Vec<ModelFile>, RunError> {
    Filling::start(&reserved.iter().collect_vec(), setup)?.finish()?;
    let cut = |(Worker { path, file, .. }, shard): (Worker, &Shard)| match file.set_len(shard.len) {
        Ok(()) => Ok(ModelFile { path, file, shard: shard.clone() }),
        Err(cause) => Err(RunError::Failed(measure::refusal(&path, cause).to_string())),
    };
    reserved.into_iter().zip(&model.shards).map(cut).collect()
}
