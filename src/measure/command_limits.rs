//! What the drives take in one command, and what follows where the kernel has to split a request.

use crate::host::block::Device;
use crate::host::sysfs::Sysfs;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::size::{KIB, Size};
use crate::model::target::Target;
use crate::model::warning::Warning;

pub struct CommandLimits(Vec<Limit>);

struct Limit {
    drive: String,
    bytes: u64,
    /// Runs of adjacent memory.
    segments: u64,
    /// Whether the kernel also splits at fixed places on the drive.
    has_boundaries: bool,
}

impl CommandLimits {
    pub fn of(targets: &[Target]) -> Self {
        let sysfs = Sysfs::live();
        let tops: Vec<_> =
            targets.iter().flat_map(|target| Device::behind(&sysfs, &target.path)).collect();
        let limit = |drive: &Device| {
            Some(Limit {
                drive: drive.name.clone(),
                bytes: drive.queue_value::<u64>("max_sectors_kb")? * KIB,
                segments: drive.queue_value("max_segments")?,
                has_boundaries: drive.queue_value::<u64>("chunk_sectors").unwrap_or(0) > 0,
            })
        };
        Self(tops.iter().flat_map(Device::drives).filter_map(limit).collect())
    }

    /// Whether such a request needs more commands if each of its pages is a segment.
    pub fn run_out_of_segments(&self, block: Size) -> bool {
        self.0.iter().any(|limit| block.0.min(limit.bytes) > limit.segments * page_size())
    }

    /// The drive on which such a request may be split, and a size that never is.
    fn splitting(&self, block: Size) -> Option<(&str, Size)> {
        let whole = |limit: &Limit| match limit.has_boundaries {
            // A file's blocks may lie anywhere, so any larger request can cross one.
            true => 4 * KIB,
            // A request that starts inside a page takes one segment more.
            false => limit.bytes.min(limit.segments.saturating_sub(1).max(1) * page_size()),
        };
        let tightest = self.0.iter().min_by_key(|limit| whole(limit))?;
        let fitting = Size(1 << whole(tightest).checked_ilog2()?);
        (block.0 > whole(tightest)).then_some((&tightest.drive, fitting))
    }

    /// For a kernel that would retry the point's requests for ever. `block` is their real size.
    pub fn check_polling(&self, point: &Point, block: Size) -> Result<(), Refusal> {
        match self.splitting(block).filter(|_| point.poll.of_device() && polling_can_hang()) {
            Some((drive, fitting)) => {
                Err(Refusal::PolledSplit { poll: point.poll, block, drive: drive.into(), fitting })
            }
            None => Ok(()),
        }
    }

    /// Later kernels finish a request that they split, but by interrupt.
    pub fn unpolled(&self, point: &Point, block: Size) -> Option<Warning> {
        let (drive, fitting) = self.splitting(block).filter(|_| point.poll.of_device())?;
        let message = format!(
            "the kernel does not poll for a request that it has to split for {drive}; with \
             --block-size {fitting} or less it polls for all"
        );
        Some(Warning::new("unpolled-requests", message))
    }
}

fn page_size() -> u64 {
    rustix::param::page_size() as u64
}

/// Older kernels mark every polled request as one that must not block, refuse to split those, and
/// retry without end. ext4 there also waits for a write into part of a block without polling for
/// it. Neither can be tried without hanging, so the version decides.
pub fn polling_can_hang() -> bool {
    is_before_6_5(&rustix::system::uname().release().to_string_lossy())
}

fn is_before_6_5(release: &str) -> bool {
    let numbers = release.split(['.', '-']).map_while(|number| number.parse::<u32>().ok());
    numbers.lt([6, 5])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drive(bytes: u64, segments: u64, has_boundaries: bool) -> CommandLimits {
        CommandLimits(vec![Limit { drive: "nvme0n1".into(), bytes, segments, has_boundaries }])
    }

    #[test]
    fn segments_run_out_only_where_they_are_the_tighter_limit() {
        let pages = |count| Size(count * page_size());
        let (wide, narrow) = (drive(pages(128).0, 127, false), drive(pages(32).0, 33, false));
        let run_out = |limits: &CommandLimits| {
            [127, 128, 2048].map(|count| limits.run_out_of_segments(pages(count)))
        };
        assert_eq!((run_out(&wide), run_out(&narrow)), ([false, true, true], [false; 3]));
        assert_eq!(wide.splitting(pages(128)), Some(("nvme0n1", pages(64))));
        assert_eq!(narrow.splitting(pages(33)), Some(("nvme0n1", pages(32))));
        assert_eq!(narrow.splitting(pages(32)), None);
        assert_eq!(drive(pages(32).0, 33, true).splitting(pages(2)).unwrap().1, Size(4 * KIB));
    }

    #[test]
    fn releases_are_compared_as_numbers() {
        let releases = ["5.15.0-91-generic", "6.1.0-28-amd64", "6.5-rc7", "6.12.9+bpo", "7.0.1"];
        assert_eq!(releases.map(is_before_6_5), [true, true, false, false, false]);
    }
}
