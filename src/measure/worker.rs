//! One worker: its files, and the buffers through which it moves data.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::data::{self, Data};
use super::failure;
use super::setup::Setup;
use super::stream::Stream;
use crate::engine::queue::Files;
use crate::engine::{Buffer, GpuTensor, RegisteredFile, files, scratch};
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
    /// The same files as cuFile knows them, if some point needs that.
    pub gds_files: Vec<Arc<RegisteredFile>>,
    pub file_size: u64,
    /// What the file holds once it has been filled. Later writes have higher generations.
    pub data: Data,
    pub is_filled: bool,
    pub streams: Vec<Stream>,
}

impl Worker {
    /// Workers take turns among the DIRs. Takes the disk space, address space for the buffers,
    /// and their memory on its GPU.
    pub fn open(
        setup: &Setup,
        number: usize,
        file_size: u64,
        buffers: &[Size],
        pages: Pages,
    ) -> Result<Self, Refusal> {
        let targets = &setup.storage.targets;
        let dir = number % targets.len();
        let Target { path, gds, .. } = &targets[dir];
        let (opened, gds_files, extents): (Files, _, _) = match &setup.options.existing {
            Some(existing) => {
                let base = (number / targets.len()) as u64 * file_size;
                let (own, extents) = Extents::of(&existing.by_dir[dir], base, file_size);
                let opened = own.iter().map(|file| open_existing(&file.path));
                let opened: Files = opened.collect::<Result<_, _>>()?;
                let for_gds = own.iter().zip(&*opened).filter(|_| gds.is_some());
                let registered = for_gds.map(|(own, file)| register_existing(&own.path, file));
                let registered = registered.collect::<Result<_, _>>()?;
                (opened, registered, Some(extents.into()))
            }
            None => {
                let made = match gds {
                    Some(_) => scratch::create_for_gds(path).map(|it| (it.0, vec![it.1.into()])),
                    None => scratch::create(path).map(|file| (file, Vec::new())),
                };
                let reserved = made.and_then(|it| scratch::reserve(&it.0, file_size).map(|()| it));
                let (file, registered) = reserved.map_err(|cause| failure::refusal(path, cause))?;
                ([file.into()].into(), registered, None)
            }
        };
        let worker = Self::of_files(setup, number, opened, buffers, pages)?;
        Ok(Self { gds_files, extents, file_size, ..worker })
    }

    /// With files that are open already, and that it does not fill.
    pub fn of_files(
        setup: &Setup,
        number: usize,
        opened: Files,
        buffers: &[Size],
        pages: Pages,
    ) -> Result<Self, Refusal> {
        let targets = &setup.storage.targets;
        let (dir, extents, file_size) = (number % targets.len(), None, 0);
        let Target { path, place, .. } = targets[dir].clone();
        let (file, reopened, is_filled) = (Arc::clone(&opened[0]), [None, None], false);
        let stream = |&size: &Size| {
            let mut stream = Stream::new(size.0 as usize, pages)
                .map_err(|cause| Refusal::NoMemory { size, cause })?;
            if let Some(gpu) = targets[dir].gpus.get(number / targets.len()) {
                let tensor = GpuTensor::new(gpu, size.0 as usize)
                    .map_err(|cause| Refusal::NoGpuMemory { gpu: gpu.number, size, cause })?;
                stream.buffer.pair_with(Some(tensor.into()));
            }
            Ok(stream)
        };
        let streams = buffers.iter().map(stream).collect::<Result<_, Refusal>>()?;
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
            gds_files: Vec::new(),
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
        self.streams.iter_mut().for_each(Stream::forget_data);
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
                streams.iter_mut().for_each(|stream| stream.touch_on_one_cpu(most, place));
            }
        }
    }

    /// Takes the page faults now, off the clock.
    pub fn touch(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.touch(&self.place));
    }
}

pub fn open_existing(path: &Path) -> Result<Arc<File>, Refusal> {
    let file = files::open_read_only(path);
    Ok(file.map_err(|cause| Refusal::Unreadable { path: path.into(), cause })?.into())
}

pub fn register_existing(path: &Path, file: &Arc<File>) -> Result<Arc<RegisteredFile>, Refusal> {
    let registered = files::reopen(file, true).and_then(|file| RegisteredFile::new(&file));
    Ok(registered.map_err(|cause| Refusal::Unreadable { path: path.into(), cause })?.into())
}
