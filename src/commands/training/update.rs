//! `--update`: puts an `aio` block into the user's config.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::config_file;
use crate::commands::failure::Failure;
use crate::deepspeed::aio_block::{self, Edit};
use crate::model::point::Point;
use crate::sys::atomic_file;

/// Refuses a file that could not be updated, before any work is spent.
pub fn check_update(path: &Path) -> Result<(), Failure> {
    updated(path, &aio_block::defaults()).map(drop).map_err(|cause| {
        Failure::refused(
            format!("cannot update {path:?}: {cause}"),
            "correct it, or name a DeepSpeed config in UTF-8 that you may replace",
        )
    })
}

/// Reads the file anew, since it may have been edited meanwhile, and gives a line on what changed.
pub fn update(path: &Path, point: &Point) -> Result<String, Failure> {
    let replace = |(file, edit): (PathBuf, Edit)| {
        if edit.changes.is_empty() {
            return Ok(format!("{} has these settings already", path.display()));
        }
        atomic_file::replace(&file, |mut out| out.write_all(edit.text.as_bytes()))
            .map_err(|error| error.to_string())?;
        Ok(format!("updated {}: {}", path.display(), edit.changes.join(", ")))
    };
    updated(path, point).and_then(replace).map_err(|cause| {
        Failure::failed(
            format!("cannot update {path:?}, which is unchanged: {cause}"),
            "paste the block in yourself",
        )
    })
}

fn updated(path: &Path, point: &Point) -> Result<(PathBuf, Edit), String> {
    let file = replaceable(path).map_err(|error| error.to_string())?;
    if config_file::parse(path)?.is_accelerates {
        return Err(
            "it is Accelerate's config, which has no aio block; its deepspeed_config_file \
                    has"
            .into(),
        );
    }
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    let edit = aio_block::put_into(&text, point)
        .map_err(|cause| format!("only JSON can be edited, with or without comments: {cause}"))?;
    Ok((file, edit))
}

/// The file behind any links, if it can be replaced.
fn replaceable(path: &Path) -> io::Result<PathBuf> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    access(path, Access::WRITE_OK)?;
    let file = path.canonicalize()?;
    atomic_file::check_replace(&file).map(|()| file)
}
