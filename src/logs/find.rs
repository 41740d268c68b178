//! Finds the files that may be logs.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;
use walkdir::os::unix::DirEntryExt;

use super::folder::BOOKKEEPING;
use super::read::STDIN;

#[derive(Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    /// Devices, sockets, and the pipes that nobody named. To open one may block or act on it.
    pub special_files: Vec<PathBuf>,
    /// Why a folder or link could not be followed.
    pub problems: Vec<String>,
}

/// Every regular file under the paths that are folders, and the other paths, each once.
pub fn files_under(paths: &[PathBuf]) -> Found {
    let mut found = Found::default();
    let mut may_repeat = paths.len() > 1;
    for path in paths {
        let kind = path.metadata().map(|metadata| metadata.file_type()).ok();
        match kind.filter(|_| path.as_os_str() != STDIN) {
            Some(kind) if kind.is_dir() => may_repeat |= found.walk(path),
            Some(kind) if !kind.is_file() && !kind.is_fifo() => {
                found.special_files.push(path.clone());
            }
            _ => found.files.push(path.clone()),
        }
    }
    found.files.par_sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    found.files.dedup_by(|left, right| left.as_os_str() == right.as_os_str());
    found.special_files.sort_unstable();
    if may_repeat {
        drop_repeats(&mut found.files);
    }
    found
}

impl Found {
    /// Says whether a link may have led to a file twice, which takes no system call to tell.
    fn walk(&mut self, folder: &Path) -> bool {
        let (mut inodes, mut has_links) = (Vec::new(), false);
        let walk = WalkDir::new(folder).follow_links(true).min_depth(1).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != BOOKKEEPING) {
            match entry {
                Ok(entry) => {
                    has_links |= entry.path_is_symlink();
                    inodes.push(entry.ino());
                    match entry.file_type() {
                        kind if kind.is_file() => self.files.push(entry.into_path()),
                        kind if kind.is_dir() => {}
                        _ => self.special_files.push(entry.into_path()),
                    }
                }
                Err(error) => self.problems.push(error.to_string()),
            }
        }
        inodes.sort_unstable();
        has_links || inodes.windows(2).any(|pair| pair[0] == pair[1])
    }
}

/// A log reached by two paths would pass for a repeat that agrees perfectly. Different names
/// stay apart, since a tool that links equal files may have joined them.
fn drop_repeats(files: &mut Vec<PathBuf>) {
    let identify =
        |file: &PathBuf| file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let ids: Vec<_> = files.par_iter().map(identify).collect();
    let mut seen = HashSet::with_capacity(files.len());
    let is_new = |(file, id): (&PathBuf, Option<_>)| {
        id.is_none_or(|id| seen.insert((id, file.file_name().map(OsString::from))))
    };
    let mut kept = files.iter().zip(ids).map(is_new).collect::<Vec<_>>().into_iter();
    files.retain(|_| kept.next() == Some(true));
}
