//! Reads and parses many files at once.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::find::{Found, files_under};
use super::name::row_of_name;
use super::parse::rows_of_text;
use crate::model::row::Row;
use crate::model::size::{MIB, Size};

/// Far above any real log, and far below a tensor file left beside the logs.
const LARGEST_LOG: Size = Size(64 * MIB);
/// Files parsed between two appends, so that the rows are never held twice.
const BATCH: usize = 2048;

#[derive(Default)]
pub struct Loaded {
    pub rows: Vec<Row>,
    /// The files that are not logs.
    pub strays: Vec<PathBuf>,
    /// What could not be read, and may have held logs.
    pub problems: Vec<String>,
}

/// Device and inode.
type FileId = (u64, u64);

pub fn load(paths: &[PathBuf]) -> Loaded {
    let Found { files, problems } = files_under(paths);
    let mut loaded = Loaded { rows: Vec::with_capacity(files.len()), problems, strays: Vec::new() };
    let mut seen = HashSet::new();
    for batch in files.chunks(BATCH) {
        let parsed: Vec<_> = batch.par_iter().map(|file| parse_file(file)).collect();
        for (file, outcome) in batch.iter().zip(parsed) {
            match outcome {
                // A log reached by two paths would pass for a repeat that agrees perfectly.
                Ok((id, _)) if !seen.insert((id, file.file_name())) => {}
                Ok((_, rows)) if rows.is_empty() => loaded.strays.push(file.clone()),
                Ok((_, rows)) => loaded.rows.extend(rows),
                Err(error) => loaded.add_unreadable(file, &error),
            }
        }
    }
    loaded
}

impl Loaded {
    fn add_unreadable(&mut self, file: &Path, error: &io::Error) {
        if let Some(mut row) = row_of_name(file) {
            row.fail(format!("the log cannot be read: {error}"));
            self.rows.push(Row { file: Some(file.to_owned()), ..row });
        } else if error.kind() == io::ErrorKind::FileTooLarge {
            self.strays.push(file.to_owned());
        } else {
            self.problems.push(format!("cannot read {}: {error}", file.display()));
        }
    }
}

fn parse_file(path: &Path) -> io::Result<(FileId, Vec<Row>)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    refuse_oversized(metadata.len())?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    // A pipe has no length to check beforehand.
    file.take(LARGEST_LOG.0 + 1).read_to_end(&mut bytes)?;
    refuse_oversized(bytes.len() as u64)?;
    let rows = rows_of_text(Some(path), &String::from_utf8_lossy(&bytes));
    Ok(((metadata.dev(), metadata.ino()), rows))
}

fn refuse_oversized(bytes: u64) -> io::Result<()> {
    if bytes > LARGEST_LOG.0 {
        let cause = format!("it is larger than {LARGEST_LOG}, the limit for a log");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(())
}
