//! One worker: its scratch file, and the buffers through which it moves data.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::data::{self, Data};
use super::failure;
use super::stream::Stream;
use crate::engine::{Buffer, GpuTensor, RegisteredFile, scratch};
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
    pub file: Arc<File>,
    /// The same file as cuFile knows it, if some point needs that.
    pub gds_file: Option<Arc<RegisteredFile>>,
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
        targets: &[Target],
        number: usize,
        file_size: u64,
        buffers: &[Size],
        pages: Pages,
    ) -> Result<Self, Refusal> {
        let dir = number % targets.len();
        let (path, place) = (targets[dir].path.clone(), targets[dir].place.clone());
        let made = match targets[dir].gds {
            Some(_) => scratch::create_for_gds(&path).map(|(file, it)| (file, Some(Arc::new(it)))),
            None => scratch::create(&path).map(|file| (file, None)),
        };
        let (file, gds_file) = made
            .and_then(|(file, gds)| scratch::reserve(&file, file_size).map(|()| (file.into(), gds)))
            .map_err(|cause| failure::refusal(&path, cause))?;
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
        let is_filled = false;
        Ok(Self { number, dir, path, place, file, gds_file, file_size, data, is_filled, streams })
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

    /// Touches the start of each buffer after `earlier_memory`, if there is any. The kernel gives
    /// out its most scattered pages first, and requests on those can be several times slower. A
    /// training job has used them up before it makes its buffers.
    pub fn touch_after(workers: &mut [Self], earlier_memory: Size) {
        let share = earlier_memory.0 as usize / workers.len().max(1);
        let take = |worker: &Self| {
            let mut buffer = Buffer::new(share, Pages::Normal).ok()?;
            data::touch_on_one_cpu(&mut buffer, share, &worker.place);
            Some(buffer)
        };
        if share > 0 {
            let _held = Vec::from_iter(workers.iter().filter_map(take));
            for Self { streams, place, .. } in workers {
                streams.iter_mut().for_each(|stream| stream.touch_on_one_cpu(place));
            }
        }
    }

    /// Takes the page faults now, off the clock.
    pub fn touch(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.touch(&self.place));
    }
}
