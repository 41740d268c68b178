//! Why a request is turned down before any work, and what to do about it.

use std::io;
use std::path::PathBuf;

use super::engine::Engine;
use super::point::Poll;
use super::setting::{Name, Setting, Spelling};
use super::size::Size;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{origin}: {cause}")]
    BadValue { origin: String, cause: String },
    #[error("cannot use the config {path:?}: {cause}")]
    BadConfig { path: PathBuf, cause: String },
    #[error("{}", self.cause_in(Spelling::default()))]
    OverLimit { factors: &'static [Setting], asked: String, limit: String },
    #[error("--file-size {file_size} is smaller than the tensor of {size}")]
    FileSmallerThanTensor { file_size: Size, size: Size },
    #[error("{one} cannot be combined with {other}, since {why}")]
    Conflict { one: String, other: String, why: &'static str },
    #[error("a tensor of {size} has too few blocks of {block} for {percent}% of them to be reads")]
    TooFewBlocks { size: Size, block: Size, percent: u32 },
    #[error("at this --rate, a thread sends under {least} reads before the background write ends")]
    TooFewReads { least: f64 },
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{dir:?} is not a folder")]
    NotAFolder { dir: PathBuf },
    #[error("{dir:?} is not a folder: it does not exist")]
    NoSuchFolder { dir: PathBuf },
    #[error("a fio job file cannot name {dir:?}")]
    UnspeakablePath { dir: PathBuf },
    #[error("cannot write a scratch file in {dir:?}: {cause}")]
    Unwritable { dir: PathBuf, cause: io::Error },
    #[error("the drive of {dir:?} is gone: the kernel no longer has {device}")]
    DriveGone { dir: PathBuf, device: String },
    #[error("the file system of {dir:?} has turned read-only, as it does after an I/O error")]
    TurnedReadOnly { dir: PathBuf },
    #[error("the drive or the file system of {dir:?} has failed: {cause}")]
    Failing { dir: PathBuf, cause: String },
    #[error("the file system of {dir:?} refuses O_DIRECT: {cause}")]
    NoDirectIo { dir: PathBuf, cause: io::Error },
    #[error("--engine {engine} does not work here: {}", .obstacle.cause)]
    NoEngine { engine: Engine, obstacle: Obstacle },
    #[error(
        "block size {block} is not a multiple of {} bytes, the sector size that O_DIRECT needs \
         in {dir:?}",
        .sector.0
    )]
    Misaligned { block: Size, sector: Size, dir: PathBuf },
    #[error(
        "ZFS sends writes of {block} through its cache, since they are not a multiple of \
         recordsize={record} in {dir:?}"
    )]
    PartialRecords { block: Size, record: Size, dir: PathBuf },
    #[error(
        "{poll} can hang before Linux 6.5 with writes of {block}, which are not whole file system \
         blocks of {unit} in {dir:?}"
    )]
    PolledPartialBlocks { poll: Poll, block: Size, unit: Size, dir: PathBuf },
    #[error(
        "{poll} hangs before Linux 6.5 with requests of {block}, which may not fit one command of \
         {drive}"
    )]
    PolledSplit { poll: Poll, block: Size, drive: String, fitting: Size },
    #[error("{poll} does not work here: {}", .obstacle.cause)]
    NoPolling { poll: Poll, obstacle: Obstacle },
    #[error("{flag} asks for {asked}, but this process may use only {allowed}")]
    Unavailable { flag: &'static str, asked: String, allowed: String },
    #[error(
        "the scratch files need {} of disk space in {dir:?}, which has {} free",
        .needed.rounded(),
        .free.rounded()
    )]
    DiskTooSmall { dir: PathBuf, needed: Size, free: Size },
    #[error("a scratch file of {needed} is over this process's file size limit of {limit}")]
    FileSizeLimit { needed: Size, limit: Size },
    #[error(
        "the tensors and queues need {} of memory, but {limiter} leaves {}",
        .needed.rounded(),
        .available.rounded()
    )]
    MemoryTooSmall { needed: Size, available: Size, limiter: &'static str },
    #[error("cannot get memory for a tensor of {size}: {cause}")]
    NoMemory { size: Size, cause: io::Error },
    #[error(
        "libaio needs {needed} slots (DIRs x procs x threads x depth), but fs.aio-max-nr is \
         {limit} with {in_use} in use"
    )]
    AioSlots { needed: u64, in_use: u64, limit: u64 },
    #[error("the files and rings need {needed} descriptors, over the limit of {limit}")]
    Descriptors { needed: u64, limit: u64 },
    #[error("this would write at least {}, over --max-write {cap}", .needed.rounded())]
    WritesTooMuch { needed: Size, cap: Size },
}

/// What keeps an engine from working.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub cause: String,
    pub remedy: Option<&'static str>,
}

impl Refusal {
    /// The message, with a command's own names for its settings.
    pub fn cause_in(&self, spelling: Spelling) -> String {
        match self {
            Self::OverLimit { factors, asked, limit } => {
                format!("{} is {asked}, over the limit of {limit}", spelling.product(factors))
            }
            _ => self.to_string(),
        }
    }

    pub fn fix(&self) -> String {
        self.fix_in(Spelling::default())
    }

    pub fn fix_in(&self, spelling: Spelling) -> String {
        use Setting::{BlockSize, FileSize, Procs, QueueDepth, Threads};
        let lower = |settings: &[Setting]| format!("lower {}", spelling.list(settings, "or"));
        let free_space =
            format!("free some space, or {}", lower(&[Setting::Size, FileSize, Procs]));
        let use_block = |size: Size| spelling.set(BlockSize, size);
        match self {
            Self::BadValue { .. } => {
                "correct that value; --help shows what each setting takes".into()
            }
            Self::BadConfig { .. } => "give a TOML file with lines such as queue_depth = [8, 32], \
                                       or DeepSpeed's sweep JSON"
                .into(),
            Self::OverLimit { factors, limit, .. } => {
                format!("keep {} at or below {limit}", spelling.product(factors))
            }
            Self::FileSmallerThanTensor { size, .. } => {
                format!("use --file-size {size} or more, or lower --size")
            }
            Self::Conflict { .. } => "leave out one of the two".into(),
            Self::TooFewReads { .. } => "raise --rate or --time, or lower --block-size".into(),
            Self::TooFewBlocks { .. } => "raise --size, or lower --block-size".into(),
            Self::Unreadable { cause, .. } if cause.kind() == io::ErrorKind::InvalidInput => {
                "its file system refuses O_DIRECT, so add --io buffered or --io mmap".into()
            }
            Self::Unreadable { .. } => {
                "see that you may read it, and look for errors in dmesg".into()
            }
            Self::NotAFolder { .. } => "name an existing folder on the storage to test; aiobench \
                                        never writes to a device or to your files"
                .into(),
            Self::Unwritable { cause, .. } => match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => free_space,
                io::ErrorKind::FileTooLarge => {
                    format!("{}, or raise ulimit -f", lower(&[Setting::Size, FileSize]))
                }
                io::ErrorKind::ReadOnlyFilesystem => "mount it read-write, or name another \
                                                      folder; reads need a scratch file too"
                    .into(),
                _ => "name a folder that you may write to; reads need a scratch file too".into(),
            },
            Self::DriveGone { .. } => "look in dmesg for the cause, and check the drive's slot, \
                                       cable or network path; mount it again once it is back"
                .into(),
            Self::TurnedReadOnly { .. } | Self::Failing { .. } => {
                "look in dmesg for errors of the drive, then unmount and check the file system"
                    .into()
            }
            Self::NoSuchFolder { dir } if dir.to_string_lossy().parse::<Size>().is_ok() => {
                "join a list with commas, as in --threads 1,4, or name an existing folder".into()
            }
            Self::NoSuchFolder { .. } => {
                "make it, or name an existing folder on the storage to test".into()
            }
            Self::UnspeakablePath { .. } => {
                "use a folder without $ ; # : \\ or control characters in its path".into()
            }
            Self::NoDirectIo { .. } => {
                "name a folder on a disk's file system, such as ext4 or XFS".into()
            }
            Self::NoEngine { obstacle, .. } => {
                let other = match spelling.get(Setting::Engine) {
                    Some(Name::Fixed) => "use aiobench sweep, which has other engines",
                    _ if obstacle.remedy.is_some() => "use --engine auto",
                    _ => "use --engine auto, which takes the best one that works",
                };
                obstacle.remedy.map_or(other.into(), |remedy| format!("{other}, or {remedy}"))
            }
            Self::Misaligned { block, sector, .. } => use_block(block.round_up(*sector)),
            Self::PartialRecords { block, record, .. } => format!(
                "{}, or use a dataset with a smaller recordsize",
                use_block(block.round_up(*record))
            ),
            Self::PolledPartialBlocks { poll, block, unit, .. } => {
                format!("{}, or leave out {poll}", use_block(block.round_up(*unit)))
            }
            Self::PolledSplit { poll, fitting, .. } => {
                format!("{} or less, or leave out {poll}", use_block(*fitting))
            }
            Self::NoPolling { poll, obstacle } => match obstacle.remedy {
                Some(remedy) => format!("leave out {poll}, or {remedy}"),
                None => format!("leave out {poll}"),
            },
            Self::Unavailable { flag, .. } => {
                format!("choose {flag} among those, or ask the launcher or container for more")
            }
            Self::DiskTooSmall { .. } => free_space,
            Self::FileSizeLimit { .. } => format!(
                "raise ulimit -f, or lower {}",
                spelling.list(&[Setting::Size, FileSize], "and")
            ),
            Self::MemoryTooSmall { .. } if spelling.get(FileSize).is_some() => {
                lower(&[Setting::Size, Procs])
            }
            Self::MemoryTooSmall { .. } => format!(
                "{}; --file-size keeps the file large with a small tensor",
                lower(&[Setting::Size, Procs])
            ),
            Self::NoMemory { .. } => {
                format!("{}, or raise ulimit -v", lower(&[Setting::Size, Procs]))
            }
            Self::AioSlots { needed, in_use, .. } => {
                format!(
                    "as root run sysctl fs.aio-max-nr={}, or {}",
                    needed + in_use,
                    lower(&[QueueDepth, Threads])
                )
            }
            Self::Descriptors { needed, .. } => {
                format!("run ulimit -n {needed}, or {}", lower(&[Threads, Procs]))
            }
            Self::WritesTooMuch { .. } => "raise --max-write, or write less: --op read, fewer \
                                           points, or a lower --size or --loops"
                .into(),
        }
    }
}
