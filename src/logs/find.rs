//! Finds the files that may be logs.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;
use walkdir::os::unix::DirEntryExt;

use super::folder::BOOKKEEPING;
use super::name::row_of_name;
use super::read::STDIN;

#[derive(Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    /// Standard input and the pipes that were named. They can be read only once.
    pub pipes: Vec<PathBuf>,
    /// Devices, sockets, and the pipes that nobody named. To open one may block or act on it.
    pub special_files: Vec<PathBuf>,
    /// Why a folder or link could not be followed.
    pub problems: Vec<String>,
}

/// The device and the inode.
type Identity = (u64, u64);

fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

#[derive(Default)]
struct Search {
    found: Found,
    entered: HashSet<Identity>,
    /// Followed after the folders, so that a log is named by its own path where it has one.
    links: Vec<PathBuf>,
    /// Of the files in folders. Unless two are equal, no file needs a system call to tell.
    inodes: Vec<u64>,
    has_named_or_linked_files: bool,
}

/// Every regular file under the paths that are folders, and the other paths, each once.
pub fn files_under(paths: &[PathBuf]) -> Found {
    let mut search = Search::default();
    paths.iter().for_each(|path| search.take_named(path));
    let mut is_behind_a_link = false;
    while !search.links.is_empty() {
        let mut links = std::mem::take(&mut search.links);
        links.sort_unstable();
        links.into_iter().for_each(|link| search.follow(link, is_behind_a_link));
        is_behind_a_link = true;
    }
    let Search { mut found, mut inodes, has_named_or_linked_files, .. } = search;
    found.files.par_sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    found.files.dedup_by(|left, right| left.as_os_str() == right.as_os_str());
    for paths in [&mut found.pipes, &mut found.special_files] {
        paths.sort_unstable();
        paths.dedup();
    }
    inodes.sort_unstable();
    if has_named_or_linked_files || inodes.windows(2).any(|pair| pair[0] == pair[1]) {
        drop_repeats(&mut found.files);
    }
    found
}

impl Search {
    fn take_named(&mut self, path: &Path) {
        let kind = path.metadata().map(|metadata| metadata.file_type());
        let list = match kind {
            _ if path.as_os_str() == STDIN => &mut self.found.pipes,
            Ok(kind) if kind.is_dir() => return self.walk(path),
            Ok(kind) if kind.is_fifo() => &mut self.found.pipes,
            Ok(kind) if !kind.is_file() => &mut self.found.special_files,
            _ => &mut self.found.files,
        };
        list.push(path.to_owned());
        self.has_named_or_linked_files = true;
    }

    fn walk(&mut self, folder: &Path) {
        let mut walk = WalkDir::new(folder).into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.found.problems.push(error.to_string());
                    continue;
                }
            };
            let (kind, is_top) = (entry.file_type(), entry.depth() == 0);
            let is_bookkeeping = !is_top && entry.file_name() == BOOKKEEPING;
            if kind.is_dir() || is_top {
                if is_bookkeeping || !self.enter(entry.path()) {
                    walk.skip_current_dir();
                }
            } else if kind.is_file() {
                self.inodes.push(entry.ino());
                self.found.files.push(entry.into_path());
            } else if !kind.is_symlink() {
                self.found.special_files.push(entry.into_path());
            } else if !is_bookkeeping {
                self.links.push(entry.into_path());
            }
        }
    }

    /// False if it was entered before, by any path.
    fn enter(&mut self, folder: &Path) -> bool {
        folder.metadata().ok().is_none_or(|metadata| self.entered.insert(identity(&metadata)))
    }

    fn follow(&mut self, link: PathBuf, is_behind_a_link: bool) {
        match link.metadata() {
            Ok(target) if target.is_file() => {
                self.found.files.push(link);
                self.has_named_or_linked_files = true;
            }
            Ok(target) if !target.is_dir() => self.found.special_files.push(link),
            Ok(target) if self.entered.contains(&identity(&target)) => {
                if is_loop(&link) {
                    let problem = format!("{link:?} is a loop: it leads to a folder that holds it");
                    self.found.problems.push(problem);
                }
            }
            // The kernel follows at most 40 links in one path.
            Ok(_) if is_behind_a_link => self.walk(&link.canonicalize().unwrap_or(link)),
            Ok(_) => self.walk(&link),
            Err(error) => self.found.problems.push(format!("cannot follow {link:?}: {error}")),
        }
    }
}

fn is_loop(link: &Path) -> bool {
    let folder = link.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(link.canonicalize().ok()).is_some_and(|(folder, target)| folder.starts_with(target))
}

/// A file reached by two paths would pass for a repeat that agrees perfectly. The path that stays
/// has a log's name, which may hold the settings, and is no link, if there is such a path.
fn drop_repeats(files: &mut Vec<PathBuf>) {
    let identify = |file: &PathBuf| file.metadata().ok().as_ref().map(identity);
    let identities: Vec<_> = files.par_iter().map(identify).collect();
    let rank =
        |index: usize| (row_of_name(&files[index]).is_none(), files[index].is_symlink(), index);
    let mut kept = HashMap::with_capacity(files.len());
    for (index, identity) in identities.iter().enumerate() {
        if let Some(identity) = identity {
            let choose = |best: &mut usize| *best = rank(*best).min(rank(index)).2;
            kept.entry(*identity).and_modify(choose).or_insert(index);
        }
    }
    let mut indices = identities.iter().enumerate();
    let is_kept =
        |(index, identity): (usize, &Option<_>)| identity.is_none_or(|it| kept[&it] == index);
    files.retain(|_| indices.next().is_some_and(is_kept));
}
