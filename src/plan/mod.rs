//! From flags and config files to a checked plan. Whatever can be refused is refused here.

mod check;
pub mod config;
mod conflicts;
mod cost;
pub mod duration;
pub mod fio_job;
mod grid;
mod identity;
mod options;
mod placement;
mod request;

pub use self::cost::Cost;
pub use self::grid::Grid;
pub use self::identity::Identity;
pub use self::options::{Options, ProcessOptions, count_or_zero};
pub use self::request::{Request, Step};
use crate::model::geometry::Geometry;
use crate::model::refusal::Refusal;
use crate::model::size::Size;
use crate::model::storage::StorageInfo;

pub struct Plan {
    pub request: Request,
    pub storage: StorageInfo,
    pub geometry: Geometry,
    pub cost: Cost,
}

impl Plan {
    pub fn new(request: Request, mut storage: StorageInfo) -> Result<Self, Refusal> {
        placement::assign(&request, &mut storage.targets)?;
        let geometry = Geometry::new(&request.options, storage.alignment());
        let cost = Cost::of(&request, &geometry, storage.targets.len() as u64)?;
        let plan = Self { request, storage, geometry, cost };
        check::against_host(&plan)?;
        Ok(plan)
    }

    /// For a workload whose memory and files are not those of tensors.
    pub fn check_room(&self, memory: Size, disk_per_dir: Size) -> Result<(), Refusal> {
        check::enough_memory(self, memory, disk_per_dir)?;
        check::enough_space(self, disk_per_dir, false)
    }
}
