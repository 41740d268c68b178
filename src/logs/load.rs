//! Reads and parses many files at once.

use std::io;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::clean::decode;
use super::copies;
use super::find::{Found, files_under};
use super::letters::{self, Hint};
use super::limits::{Limits, MOST_RUNS_IN_LARGE_FILES};
use super::name::row_of_name;
use super::parse::{Runs, report_json, runs_of_text};
use super::read::Reader;
use crate::model::row::Row;

/// Files parsed between two appends, so that the rows are never held twice.
const BATCH: usize = 1024;
/// Files that one thread takes at a time.
const FILES_PER_TASK: usize = 32;
const NOT_A_LOG: &str = "it holds no result of aiobench, DeepSpeed or fio, so it is not a log";

#[derive(Default)]
pub struct Loaded {
    pub rows: Vec<Row>,
    /// The files that are not logs.
    pub strays: Vec<PathBuf>,
    /// Why each of the strays is not a log, in the same order.
    pub stray_causes: Vec<String>,
    /// What could not be read, and may have held logs.
    pub problems: Vec<String>,
    /// The runs that were left out, since another row has them.
    pub copies: Option<Occurrences>,
    /// The runs for which nothing tells what `t` and `p` mean in the name.
    pub assumed: Option<Occurrences>,
    /// Whether some rows are tuples, which say neither their metric nor their logs' warnings.
    pub has_tuples: bool,
}

/// How many runs there are of a kind, and the file of the first.
pub struct Occurrences {
    pub count: usize,
    pub first: PathBuf,
}

#[derive(Default)]
struct Loader {
    loaded: Loaded,
    /// Each with the index of its row.
    hints: Vec<(usize, Hint)>,
    /// Read last and one at a time, which bounds the memory.
    large_files: Vec<PathBuf>,
}

/// A path is a file, a folder to search, or `-` for standard input.
pub fn load(paths: &[PathBuf]) -> Loaded {
    let Found { files, pipes, special_files, problems } = files_under(paths);
    let loaded = Loaded { rows: Vec::with_capacity(files.len()), problems, ..Loaded::default() };
    let mut loader = Loader { loaded, ..Loader::default() };
    for file in special_files {
        loader.add_stray(&file, "it is a pipe, a socket or a device");
    }
    let (new_reader, mut parsed) = (|| Reader::new(false), Vec::new());
    // On one of the pool's threads, so that none has to be woken for each batch.
    rayon::scope(|_| {
        for batch in files.chunks(BATCH) {
            let append = || loader.append(&mut parsed);
            let of_small = |reader: &mut _, files: &_| Loader::of_small(reader, files, paths);
            let parse =
                || batch.par_chunks(FILES_PER_TASK).map_init(new_reader, of_small).collect();
            ((), parsed) = rayon::join(append, parse);
        }
    });
    loader.append(&mut parsed);
    let mut reader = Reader::new(files.len() + pipes.len() == 1);
    let mut left = MOST_RUNS_IN_LARGE_FILES;
    for file in pipes.into_iter().chain(std::mem::take(&mut loader.large_files)) {
        let limits = Limits { runs: left.max(Limits::SMALL.runs), ..Limits::FULL };
        let runs = runs_of_file(&mut reader, (&file, paths), limits);
        let count = runs.as_ref().map_or(0, |runs| runs.rows.len());
        left -= if count > Limits::SMALL.runs { count } else { 0 };
        loader.add(&file, runs, paths);
    }
    loader.finish()
}

/// `named` are the paths that the user gave.
fn runs_of_file(
    reader: &mut Reader,
    (file, named): (&Path, &[PathBuf]),
    limits: Limits,
) -> io::Result<Runs> {
    let text = decode(reader.read_within(file, limits)?, limits)?;
    match report_json::is_one(&text) {
        false => runs_of_text(Some(file), &text, limits),
        true if !named.iter().any(|it| it == file) => Ok(Runs::of_report(Vec::new())),
        true => report_json::rows(file, &text, limits).map(Runs::of_report),
    }
}

impl Loader {
    fn of_small(reader: &mut Reader, files: &[PathBuf], named: &[PathBuf]) -> Self {
        let mut loader = Self::default();
        loader.loaded.rows.reserve_exact(files.len());
        for file in files {
            match runs_of_file(reader, (file, named), Limits::SMALL) {
                Err(error) if matches!(error.kind(), FileTooLarge | QuotaExceeded) => {
                    loader.large_files.push(file.clone());
                }
                runs => loader.add(file, runs, named),
            }
        }
        loader
    }

    fn add(&mut self, file: &Path, runs: io::Result<Runs>, named: &[PathBuf]) {
        match runs {
            Ok(runs) if runs.is_report && !named.iter().any(|it| it == file) => {
                self.add_stray(file, "it is a report, which is read only from a file that you name")
            }
            Ok(runs) if runs.rows.is_empty() => self.add_stray(file, NOT_A_LOG),
            // A report of any metric may have been saved beside the logs.
            Ok(runs) if runs.tuples == runs.rows.len() && !named.iter().any(|it| it == file) => {
                self.add_stray(
                    file,
                    "it holds tuples of parse_aio_stats.py, which are read only from a file \
                     that you name",
                );
            }
            Ok(runs) => {
                self.loaded.has_tuples |= runs.tuples > 0;
                self.add_rows(runs.rows, runs.hints)
            }
            Err(error) => self.add_unreadable(file, &error),
        }
    }

    fn add_rows(&mut self, rows: Vec<Row>, hints: Vec<(usize, Hint)>) {
        let before = self.loaded.rows.len();
        self.hints.extend(hints.into_iter().map(|(index, hint)| (before + index, hint)));
        self.loaded.rows.extend(rows);
    }

    fn append(&mut self, parts: &mut Vec<Self>) {
        for Self { loaded, hints, large_files } in parts.drain(..) {
            self.add_rows(loaded.rows, hints);
            self.loaded.has_tuples |= loaded.has_tuples;
            self.loaded.strays.extend(loaded.strays);
            self.loaded.stray_causes.extend(loaded.stray_causes);
            self.loaded.problems.extend(loaded.problems);
            self.large_files.extend(large_files);
        }
    }

    fn add_stray(&mut self, file: &Path, cause: impl ToString) {
        self.loaded.strays.push(file.to_owned());
        self.loaded.stray_causes.push(cause.to_string());
    }

    fn add_unreadable(&mut self, file: &Path, error: &io::Error) {
        let holds_runs = error.kind() == QuotaExceeded;
        if let Some(mut row) = row_of_name(file).or_else(|| holds_runs.then(Row::default)) {
            row.fail(format!("the log cannot be read: {error}"));
            self.loaded.rows.push(Row { file: Some(file.to_owned()), ..row });
        } else if error.kind() == FileTooLarge {
            self.add_stray(file, error);
        } else {
            self.loaded.problems.push(format!("cannot read {}: {error}", file.display()));
        }
    }

    fn finish(self) -> Loaded {
        let Self { mut loaded, hints, .. } = self;
        let rows = &mut loaded.rows;
        let mut assumed = letters::resolve(rows, &hints);
        let copies = copies::find(rows);
        assumed.retain(|index| copies.binary_search(index).is_err());
        let occurrences = |indices: &[usize]| {
            Some(Occurrences { count: indices.len(), first: rows[*indices.first()?].file.clone()? })
        };
        (loaded.copies, loaded.assumed) = (occurrences(&copies), occurrences(&assumed));
        if !copies.is_empty() {
            let mut indices = 0..;
            rows.retain(|_| indices.next().is_some_and(|at| copies.binary_search(&at).is_err()));
        }
        loaded
    }
}
