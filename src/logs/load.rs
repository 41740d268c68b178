//! Reads and parses many files at once.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::find::{Found, files_under};
use super::name::row_of_name;
use super::parse::rows_of_bytes;
use super::read::Reader;
use crate::model::row::Row;

/// Files parsed between two appends, so that the rows are never held twice.
const BATCH: usize = 1024;
/// Files that one thread takes at a time.
const SHARE: usize = 32;

#[derive(Default)]
pub struct Loaded {
    pub rows: Vec<Row>,
    /// The files that are not logs.
    pub strays: Vec<PathBuf>,
    /// Why each of the strays is none, in the same order.
    pub stray_causes: Vec<String>,
    /// What could not be read, and may have held logs.
    pub problems: Vec<String>,
}

/// A path is a file, a folder to search, or `-` for standard input.
pub fn load(paths: &[PathBuf]) -> Loaded {
    let Found { files, special_files, problems } = files_under(paths);
    let mut loaded =
        Loaded { rows: Vec::with_capacity(files.len()), problems, ..Loaded::default() };
    for file in special_files {
        loaded.add_stray(&file, "it is a pipe, a socket or a device");
    }
    let (new_reader, mut parsed) = (|| Reader::new(files.len() == 1), Vec::new());
    // On one of the pool's threads, so that none has to be woken for each batch.
    rayon::scope(|_| {
        for batch in files.chunks(BATCH) {
            let append = || loaded.append(&mut parsed);
            let parse = || batch.par_chunks(SHARE).map_init(new_reader, Loaded::of).collect();
            ((), parsed) = rayon::join(append, parse);
        }
    });
    loaded.append(&mut parsed);
    loaded
}

impl Loaded {
    fn of(reader: &mut Reader, files: &[PathBuf]) -> Self {
        let mut loaded = Self { rows: Vec::with_capacity(files.len()), ..Self::default() };
        for file in files {
            match reader.read(file).and_then(|bytes| rows_of_bytes(file, bytes)) {
                Ok(rows) if rows.is_empty() => {
                    loaded.add_stray(file, "it holds no result of aiobench, DeepSpeed or fio");
                }
                Ok(rows) => loaded.rows.extend(rows),
                Err(error) => loaded.add_unreadable(file, &error),
            }
        }
        loaded
    }

    fn append(&mut self, parts: &mut Vec<Self>) {
        for Self { rows, strays, stray_causes, problems } in parts.drain(..) {
            self.rows.extend(rows);
            self.strays.extend(strays);
            self.stray_causes.extend(stray_causes);
            self.problems.extend(problems);
        }
    }

    fn add_stray(&mut self, file: &Path, cause: impl ToString) {
        self.strays.push(file.to_owned());
        self.stray_causes.push(cause.to_string());
    }

    fn add_unreadable(&mut self, file: &Path, error: &io::Error) {
        if let Some(mut row) = row_of_name(file) {
            row.fail(format!("the log cannot be read: {error}"));
            self.rows.push(Row { file: Some(file.to_owned()), ..row });
        } else if matches!(error.kind(), ErrorKind::FileTooLarge | ErrorKind::Unsupported) {
            self.add_stray(file, error);
        } else {
            self.problems.push(format!("cannot read {}: {error}", file.display()));
        }
    }
}
