//! Where results go: checked early, and written late.

use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::sys::atomic_file::{self, folder_of};

#[derive(Clone)]
pub enum Destination {
    Stdout,
    /// A pipe, a terminal, `/dev/null` or an inherited descriptor: written in place.
    Stream(PathBuf),
    /// A regular file, with links resolved: replaced whole or not at all.
    File(PathBuf),
}

impl Destination {
    pub fn at(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        match fs::metadata(path) {
            Ok(metadata) => Self::existing(path, &metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::new_file(path),
            Err(error) => Err(error),
        }
    }

    fn existing(path: &Path, metadata: &Metadata) -> io::Result<Self> {
        let kind = metadata.file_type();
        if kind.is_dir() {
            return Err(io::Error::other("it is a folder"));
        } else if kind.is_block_device() {
            return Err(io::Error::other("it is a block device, whose data would be destroyed"));
        } else if is_stdout(metadata) {
            return Ok(Self::Stdout);
        } else if kind.is_socket() {
            return Err(io::Error::other("it is a socket"));
        }
        access(path, Access::WRITE_OK)?;
        let is_inherited =
            ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|folder| path.starts_with(folder));
        if !kind.is_file() || is_inherited {
            return Ok(Self::Stream(path.to_owned()));
        }
        Self::replaceable(fs::canonicalize(path)?)
    }

    fn new_file(path: &Path) -> io::Result<Self> {
        if path.as_os_str().as_bytes().ends_with(b"/") {
            return Err(io::Error::other("it names a folder"));
        }
        match fs::read_link(path) {
            Ok(target) => Self::at(&folder_of(path).join(target)),
            Err(_) => Self::replaceable(path.to_owned()),
        }
    }

    fn replaceable(path: PathBuf) -> io::Result<Self> {
        atomic_file::check_replace(&path).map(|()| Self::File(path))
    }

    /// The file that writing would replace, if there is one.
    pub fn old_file(&self) -> Option<&Path> {
        let Self::File(path) = self else { return None };
        path.metadata().is_ok_and(|old| old.len() > 0).then_some(path)
    }

    pub fn find_among<'a>(&self, mut files: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
        let Self::File(path) = self else { return None };
        let own = fs::metadata(path).ok()?;
        files.find(|file| fs::metadata(file).is_ok_and(|other| is_same_file(&own, &other)))
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Stdout => buffered(io::stdout().lock(), fill),
            // Opened only now, since opening a named pipe waits for its reader.
            Self::Stream(path) => buffered(File::options().append(true).open(path)?, fill),
            Self::File(path) => atomic_file::replace(path, |draft| buffered(draft, fill)),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("standard output"),
            Self::Stream(path) | Self::File(path) => write!(f, "{path:?}"),
        }
    }
}

fn buffered(
    out: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    fill(&mut out)?;
    out.flush()
}

fn is_stdout(metadata: &Metadata) -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    stdout.is_ok_and(|stdout| is_same_file(&stdout, metadata))
}

fn is_same_file(left: &Metadata, right: &Metadata) -> bool {
    (left.dev(), left.ino()) == (right.dev(), right.ino())
}
