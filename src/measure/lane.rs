//! One worker's file and tensor, and what each of them holds.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::data::{self, Data, Mismatch};
use super::failure;
use crate::engine::{Tensor, resident_share, scratch};
use crate::model::geometry::Geometry;
use crate::model::placement::Place;
use crate::model::point::Pages;
use crate::model::refusal::Refusal;
use crate::model::target::Target;

pub struct Lane {
    pub dir: PathBuf,
    pub place: Place,
    pub file: Arc<File>,
    pub tensor: Tensor,
    /// How much of the tensors is on huge pages, once somebody has looked.
    pub huge_share: Option<f64>,
    geometry: Geometry,
    /// The file as it was last filled.
    filling: Data,
    is_filled: bool,
    is_touched: bool,
    /// Since the filling. Write `n` goes to region `n % regions`.
    writes: u64,
    reads: u64,
    /// The body that the tensor is known to hold.
    tensor_holds: Option<u64>,
}

impl Lane {
    pub fn open(
        target: &Target,
        geometry: Geometry,
        pages: Pages,
        seed: u64,
        number: u16,
    ) -> Result<Self, Refusal> {
        let (dir, place) = (target.path.clone(), target.place.clone());
        let file = scratch::open(&dir, geometry.file_size().0)
            .map(Arc::new)
            .map_err(|cause| failure::refusal(&dir, cause))?;
        let size = geometry.tensor;
        let tensor = Tensor::new(size.0 as usize, pages)
            .map_err(|cause| Refusal::NoMemory { size, cause })?;
        let period = data::SHORTEST_PERIOD.next_multiple_of(size.0);
        let filling = Data { seed, file: number, offset: 0, generation: 0, period };
        Ok(Self {
            dir,
            place,
            file,
            tensor,
            huge_share: None,
            geometry,
            filling,
            is_filled: false,
            is_touched: false,
            writes: 0,
            reads: 0,
            tensor_holds: None,
        })
    }

    pub fn reshape(&mut self, geometry: Geometry) {
        (self.geometry, self.tensor_holds) = (geometry, None);
        self.filling.period = data::SHORTEST_PERIOD.next_multiple_of(geometry.tensor.0);
        self.tensor.resize(geometry.tensor.0 as usize);
    }

    /// Only one tensor has memory at a time, since the new one is touched later.
    pub fn use_pages(&mut self, pages: Pages) -> io::Result<()> {
        if self.tensor.pages() != pages {
            self.tensor = Tensor::new(self.tensor.capacity(), pages)?;
            self.tensor.resize(self.geometry.tensor.0 as usize);
            (self.is_touched, self.tensor_holds, self.huge_share) = (false, None, None);
        }
        Ok(())
    }

    pub fn touch(&mut self) {
        if !std::mem::replace(&mut self.is_touched, true) {
            self.tensor.resize(self.tensor.capacity());
            data::touch(&mut self.tensor, &self.place);
            self.tensor.resize(self.geometry.tensor.0 as usize);
        }
    }

    /// What the file must be filled with, if it has yet to be.
    pub fn wanted_filling(&self) -> Option<Data> {
        (!self.is_filled).then_some(self.filling)
    }

    pub fn mark_filled(&mut self) {
        self.is_filled = true;
    }

    /// After a failure, nobody knows what the file holds.
    pub fn mark_damaged(&mut self) {
        self.filling.generation += std::mem::take(&mut self.writes) + 1;
        self.is_filled = false;
    }

    /// Gives what the next region holds.
    pub fn begin_read(&mut self) -> Data {
        let region = self.reads % self.geometry.regions;
        (self.reads, self.tensor_holds) = (self.reads + 1, None);
        let since = self.writes.checked_sub(region + 1);
        self.region(region, since.map_or(0, |since| self.writes - since % self.geometry.regions))
    }

    /// Puts new data for the next region into the tensor.
    pub fn begin_write(&mut self) -> Data {
        let data = self.region(self.writes % self.geometry.regions, self.writes + 1);
        self.writes += 1;
        match self.tensor_holds.replace(data.body()) == Some(data.body()) {
            true => data.restamp(self.tensor.bytes()),
            false => data.fill(self.tensor.bytes()),
        }
        data
    }

    /// Frees the blocks that the next write goes to.
    pub fn release(&self, region: Data) -> io::Result<()> {
        scratch::release(&self.file, region.offset, self.geometry.tensor.0)
    }

    pub fn cached_share(&self, region: Data) -> Option<f64> {
        resident_share(&self.file, region.offset, self.geometry.tensor.0 as usize)
    }

    pub fn spoil(&mut self) {
        self.tensor_holds = None;
        data::spoil(self.tensor.bytes());
    }

    pub fn check(&mut self, data: Data) -> Result<(), Mismatch> {
        data.check(self.tensor.bytes())?;
        self.tensor_holds = Some(data.body());
        Ok(())
    }

    /// `write` counts from 1; 0 is the filling.
    fn region(&self, region: u64, write: u64) -> Data {
        Data {
            offset: region * self.geometry.tensor.0,
            generation: self.filling.generation + write,
            ..self.filling
        }
    }
}
