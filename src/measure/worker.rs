//! One worker: its files, and the buffers through which it moves data.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::data::{self, Data};
use super::failure;
use super::setup::Setup;
use crate::engine::queue::Files;
use crate::engine::{Buffer, files, scratch};
use crate::model::existing::Extents;
use crate::model::placement::Place;
use crate::model::point::Pages;
use crate::model::refusal::Refusal;
use crate::model::size::Size;
use crate::model::target::Target;

pub struct Worker {
    pub number: usize,
    /// Its place among the DIRs.
    pub dir: usize,
    pub path: PathBuf,
    pub place: Place,
    /// Its scratch file, or the first of the user's.
    pub file: Arc<File>,
    /// All its files, as they were opened; and by whether they are direct, once that was needed.
    opened: Files,
    reopened: [Option<Files>; 2],
    /// Where its offsets lie among the user's files.
    pub extents: Option<Arc<Extents>>,
    pub file_size: u64,
    /// What the file holds once it has been filled. Later writes have higher generations.
    pub data: Data,
    pub is_filled: bool,
    pub streams: Vec<Stream>,
}

/// A buffer that some threads share, each with a slice of it.
pub struct Stream {
    pub buffer: Buffer,
    /// How much of the buffers is on huge pages, once somebody has looked.
    pub huge_share: Option<f64>,
    is_touched: bool,
    /// Whether it holds sectors that only need new stamps to be written.
    has_data: bool,
    /// Whether [`Worker::touch_after`] chose its pages, which a new buffer would not get again.
    keeps_pages: bool,
    /// Such a stream, while other pages are in use.
    set_aside: Option<Box<Self>>,
}

impl Worker {
    /// Workers take turns among the DIRs. Takes the disk space, and address space for the buffers.
    pub fn open(
        setup: &Setup,
        number: usize,
        file_size: u64,
        buffers: &[Size],
        pages: Pages,
    ) -> Result<Self, Refusal> {
        let targets = &setup.storage.targets;
        let dir = number % targets.len();
        let (opened, extents): (Files, _) = match &setup.options.existing {
            Some(existing) => {
                let base = (number / targets.len()) as u64 * file_size;
                let (own, extents) = Extents::of(&existing.by_dir[dir], base, file_size);
                let opened = own.iter().map(|file| open_existing(&file.path));
                (opened.collect::<Result<_, _>>()?, Some(extents.into()))
            }
            None => {
                let path = &targets[dir].path;
                let file = scratch::open(path, file_size);
                ([file.map_err(|cause| failure::refusal(path, cause))?.into()].into(), None)
            }
        };
        Ok(Self { extents, file_size, ..Self::of_files(setup, number, opened, buffers, pages)? })
    }

    /// With files that are open already, and that it does not fill.
    pub fn of_files(
        setup: &Setup,
        number: usize,
        opened: Files,
        buffers: &[Size],
        pages: Pages,
    ) -> Result<Self, Refusal> {
        let (dir, extents, file_size) = (number % setup.storage.targets.len(), None, 0);
        let Target { path, place, .. } = setup.storage.targets[dir].clone();
        let (file, reopened, is_filled) = (Arc::clone(&opened[0]), [None, None], false);
        let stream = |&size: &Size| {
            Stream::new(size.0 as usize, pages).map_err(|cause| Refusal::NoMemory { size, cause })
        };
        let streams = buffers.iter().map(stream).collect::<Result<_, _>>()?;
        let data = Data { seed: fastrand::u64(..), file: number as u16, offset: 0, generation: 0 };
        Ok(Self {
            number,
            dir,
            path,
            place,
            file,
            opened,
            reopened,
            extents,
            file_size,
            data,
            is_filled,
            streams,
        })
    }

    /// The same list each time, so that threads can tell whether they have it.
    pub fn files(&mut self, is_direct: bool) -> io::Result<Files> {
        let known = &mut self.reopened[usize::from(is_direct)];
        let each = self.opened.iter().map(|file| files::reopen(file, is_direct));
        let own = known.take().map_or_else(|| each.collect(), Ok)?;
        Ok(Arc::clone(known.insert(own)))
    }

    pub fn evict_files(&self) -> io::Result<()> {
        self.opened.iter().try_for_each(|file| files::evict(file))
    }

    /// After a failure, nobody knows what the file and the buffers hold.
    pub fn mark_damaged(&mut self) {
        (self.data.seed, self.is_filled) = (fastrand::u64(..), false);
        self.streams.iter_mut().for_each(|stream| stream.has_data = false);
    }

    /// Says whether that worked.
    pub fn renew_file(&mut self) -> bool {
        (self.data.seed, self.is_filled) = (fastrand::u64(..), false);
        scratch::reallocate(&self.file, self.file_size).is_ok()
    }

    /// Touches up to `most` bytes of each buffer after `earlier_memory`, if there is any. The
    /// kernel gives out its most scattered pages first, and requests on those can be several times
    /// slower. A job or a server has used them up before it makes its buffers.
    pub fn touch_after(workers: &mut [Self], earlier_memory: Size, most: usize) {
        let share = earlier_memory.0 as usize / workers.len().max(1);
        let take = |worker: &Self| {
            let mut buffer = Buffer::new(share, Pages::Normal).ok()?;
            data::touch_on_one_cpu(&mut buffer, share, &worker.place);
            Some(buffer)
        };
        if share > 0 {
            let _held = Vec::from_iter(workers.iter().filter_map(take));
            for Self { streams, place, .. } in workers {
                for Stream { buffer, keeps_pages, .. } in streams {
                    data::touch_on_one_cpu(buffer, most, place);
                    *keeps_pages = true;
                }
            }
        }
    }

    /// Takes the page faults now, off the clock.
    pub fn touch(&mut self) {
        for Stream { buffer, is_touched, .. } in &mut self.streams {
            if !std::mem::replace(is_touched, true) {
                data::touch(buffer, &self.place);
            }
        }
    }
}

pub fn open_existing(path: &Path) -> Result<Arc<File>, Refusal> {
    let file = files::open_read_only(path);
    Ok(file.map_err(|cause| Refusal::Unreadable { path: path.into(), cause })?.into())
}

impl Stream {
    fn new(len: usize, pages: Pages) -> io::Result<Self> {
        let buffer = Buffer::new(len, pages)?;
        let (huge_share, is_touched, has_data, keeps_pages, set_aside) = Default::default();
        Ok(Self { buffer, huge_share, is_touched, has_data, keeps_pages, set_aside })
    }

    /// Unless it keeps its pages, only one buffer has memory at a time.
    pub fn use_pages(&mut self, pages: Pages) -> io::Result<()> {
        if self.buffer.pages() != pages {
            let next = match self.set_aside.take() {
                Some(kept) => Self { has_data: false, ..*kept },
                None => Self::new(self.buffer.capacity(), pages)?,
            };
            let last = std::mem::replace(self, next);
            self.set_aside = last.keeps_pages.then(|| Box::new(last));
        }
        Ok(())
    }

    /// Must come before writes that only stamp the sectors. Reads of written data keep them valid.
    pub fn fill_once(&mut self) {
        if !std::mem::replace(&mut self.has_data, true) {
            let data = Data { seed: fastrand::u64(..), file: 0, offset: 0, generation: 0 };
            data.fill(self.buffer.bytes());
        }
    }

    /// Before a checked read, so that a read that does nothing cannot pass.
    pub fn spoil(&mut self) {
        self.has_data = false;
        data::spoil(self.buffer.bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_chosen_pages_outlast_a_turn_on_other_pages() {
        for keeps_pages in [true, false] {
            let mut stream = Stream { keeps_pages, ..Stream::new(4096, Pages::Normal).unwrap() };
            stream.buffer.bytes()[0] = 7;
            for pages in [Pages::Huge, Pages::Normal, Pages::Huge, Pages::Normal] {
                stream.use_pages(pages).unwrap();
                assert_eq!(stream.buffer.pages(), pages);
                assert_eq!(stream.buffer.bytes()[0] == 7, keeps_pages && pages == Pages::Normal);
            }
        }
    }
}
