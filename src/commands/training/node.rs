//! What this node has for the job.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Training;
use crate::deepspeed::needs::Node;
use crate::host::{self, limits, memory, mount};
use crate::model::size::{GIB, Size};

/// What a rank takes for its libraries and to load its model.
const PROCESS_MEMORY: u64 = 2 * GIB;
/// More would take seconds to touch.
const MOST_EARLIER_MEMORY: u64 = 4 * GIB;
/// Keeps a run with tiny buffers short.
const MOST_TIMES_THE_BUFFERS: u64 = 128;

impl Training {
    /// What the job has taken by the time that it makes its buffers, as far as this node can spare
    /// that beside `buffers`.
    pub fn earlier_memory(&self, buffers: Size) -> Size {
        let own = PROCESS_MEMORY + self.swapper().memory().all / 2;
        let spare = memory::available().map_or(0, |(room, _)| room.0.saturating_sub(buffers.0) / 4);
        let most = MOST_EARLIER_MEMORY.min(buffers.0.saturating_mul(MOST_TIMES_THE_BUFFERS));
        Size(own.saturating_mul(self.ranks.into()).min(most).min(spare))
    }

    /// Its disk is unknown where the config's `nvme_path` is not here.
    pub fn this_node(&self) -> Node {
        let is_here = self.missing_folder().is_none();
        Node {
            ranks: self.ranks.into(),
            memory: memory::available().map(|(room, _)| room),
            lock_limit: limits::locked_memory().filter(|_| !limits::may_lock_any_amount()),
            free_disk: room_on_disk(&self.dirs, self.ranks).filter(|_| is_here),
            lacks_cuda: !host::has_nvidia_gpu(),
        }
    }
}

/// For all ranks. They take turns among the folders, so the least room per rank decides.
fn room_on_disk(dirs: &[PathBuf], ranks: u32) -> Option<Size> {
    let mut sharing = HashMap::new();
    for dir in dirs.iter().cycle().take(ranks as usize) {
        sharing.entry(mount::file_system_id(dir)).or_insert((dir, 0)).1 += 1;
    }
    let per_rank = |(dir, count): &(&PathBuf, u64)| Some(mount::free_space(dir)?.0 / count);
    sharing
        .values()
        .filter_map(per_rank)
        .min()
        .map(|bytes| Size(bytes.saturating_mul(ranks.into())))
}
