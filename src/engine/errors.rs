//! What the error of a request means.

use std::io;
use std::path::PathBuf;

use crate::model::op::Direction;

/// Why a thread's work ended early.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{direction} of {len} bytes at offset {offset} failed: {}", explain(.cause))]
    Request { direction: Direction, offset: u64, len: u32, cause: io::Error },
    #[error("{direction} of {path:?} failed: {}", explain(.cause))]
    File { direction: Direction, path: PathBuf, cause: io::Error },
    #[error("fsync failed: {}", explain(.0))]
    Flush(io::Error),
    #[error("cannot map the file into memory: {0}")]
    Mapping(io::Error),
    #[error("interrupted")]
    Stopped,
    /// The span is leaked, and the queue must not be used again.
    #[error("the kernel stopped answering with requests in flight: {0}")]
    Stuck(io::Error),
}

/// The block layer reports a drive's status as an errno whose usual text is about something else.
/// These follow `blk_errors` in the kernel's `block/blk-core.c`.
const STATUSES: [(i32, &str); 12] = [
    (libc::ENODATA, "medium error: the drive cannot read or store the data at this place"),
    (libc::EILSEQ, "protection error: the data failed the drive's integrity check"),
    (libc::ETIMEDOUT, "timeout: the drive or server did not answer"),
    (libc::ENOLINK, "transport error: the link or network path to the drive failed"),
    (libc::EREMOTEIO, "target error: the drive or server reported a failure of its own"),
    (libc::ENODEV, "the drive is offline"),
    (libc::EBADE, "reservation conflict: another host has reserved the drive"),
    (libc::EREMCHG, "the device mapper found no working path to the drive"),
    (libc::ETIME, "the drive gave up at the command's duration limit"),
    (libc::EBUSY, "the drive is out of resources"),
    (libc::ETOOMANYREFS, "the zoned drive has too many open zones"),
    (libc::EOVERFLOW, "the zoned drive has too many active zones"),
];

fn status_of(error: &io::Error) -> Option<(i32, &'static str)> {
    STATUSES.into_iter().find(|(errno, _)| error.raw_os_error() == Some(*errno))
}

/// The text for an error of reading, writing or flushing a file.
pub fn explain(error: &io::Error) -> String {
    match status_of(error) {
        Some((errno, meaning)) => format!("{meaning} (os error {errno})"),
        None => error.to_string(),
    }
}

/// Whether the drive or its file system has failed, so that no setting would help.
pub fn is_storage_failure(error: &io::Error) -> bool {
    // ext4 and XFS report damaged metadata with the last two.
    matches!(error.raw_os_error(), Some(libc::EIO | libc::EUCLEAN | libc::EBADMSG))
        || status_of(error).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drives_status_is_told_by_its_meaning_and_other_errors_keep_their_text() {
        for (errno, start, is_failure) in [
            (libc::ENODATA, "medium error", true),
            (libc::EILSEQ, "protection error", true),
            (libc::ENOLINK, "transport error", true),
            (libc::EREMOTEIO, "target error", true),
            (libc::EBADE, "reservation conflict", true),
            (libc::EIO, "Input/output error", true),
            (libc::ENOSPC, "No space left", false),
        ] {
            let error = io::Error::from_raw_os_error(errno);
            let (text, end) = (explain(&error), format!("(os error {errno})"));
            assert!(text.starts_with(start) && text.ends_with(&end), "{text}");
            assert_eq!(is_storage_failure(&error), is_failure, "{text}");
        }
    }
}
