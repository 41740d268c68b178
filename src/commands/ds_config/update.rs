//! `--update`: puts an `aio` block into the user's config.

use std::path::Path;

use crate::cli::console;
use crate::cli::output::Destination;
use crate::commands::failure::Failure;
use crate::deepspeed::aio_block::{self, Edit};
use crate::deepspeed::config::Config;
use crate::model::point::Point;
use crate::plan::config::text_of;

/// Refuses a file that could not be updated, before any work is spent.
pub fn check_update(path: &Path) -> Result<(), Failure> {
    updated(path, &aio_block::defaults()).map(drop).map_err(|cause| {
        Failure::refused(
            format!("cannot update {path:?}: {cause}"),
            "correct it, or name a DeepSpeed config in UTF-8 that you may replace",
        )
    })
}

/// Reads the file anew, since it may have been edited meanwhile, and says what it changes.
pub fn update(path: &Path, point: &Point) -> Result<(), Failure> {
    let replace = |(file, edit): (Destination, Edit)| {
        if edit.changes.is_empty() {
            return Ok(format!("{} has these settings already", path.display()));
        }
        file.write(|out| out.write_all(edit.text.as_bytes())).map_err(|error| error.to_string())?;
        Ok(format!("updated {}: {}", path.display(), edit.changes.join(", ")))
    };
    updated(path, point).and_then(replace).map(console::say).map_err(|cause| {
        Failure::failed(
            format!("cannot update {path:?}, which is unchanged: {cause}"),
            "paste the block in yourself",
        )
    })
}

fn updated(path: &Path, point: &Point) -> Result<(Destination, Edit), String> {
    let file = Destination::at(path).map_err(|error| error.to_string())?;
    if !matches!(file, Destination::File(_)) {
        return Err("it is not a regular file".into());
    }
    Config::parse(&text_of(path)?)?;
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    Ok((file, aio_block::put_into(&text, point)?))
}
