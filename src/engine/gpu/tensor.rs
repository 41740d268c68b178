//! A tensor's memory on a GPU.

use std::io;
use std::sync::OnceLock;

use crate::model::op::Direction;
use crate::model::target::Gpu;
use crate::sys::cuda::{Context, DeviceMemory};
use crate::sys::cufile::{RegisteredFile, RegisteredMemory};

pub struct GpuTensor {
    /// Comes first, so that it is dropped first.
    registration: OnceLock<RegisteredMemory>,
    pub(in crate::engine) memory: DeviceMemory,
}

impl GpuTensor {
    pub fn new(gpu: &Gpu, len: usize) -> io::Result<Self> {
        Self::in_context(Context::of(gpu)?, len)
    }

    pub(super) fn in_context(context: Context, len: usize) -> io::Result<Self> {
        Ok(Self { registration: OnceLock::new(), memory: DeviceMemory::new(context, len)? })
    }

    /// Lets a drive reach it, so that cuFile needs no buffer in between.
    pub fn register(&self) -> io::Result<()> {
        if self.registration.get().is_none() {
            let _ = self.registration.set(RegisteredMemory::new(&self.memory)?);
        }
        Ok(())
    }

    /// Fills it from the start of `file`.
    pub fn read_from(&self, file: &RegisteredFile) -> io::Result<()> {
        let len = self.memory.len();
        match file.transfer(Direction::Read, 0, (&self.memory, 0), len) {
            moved if moved == len as i64 => Ok(()),
            0.. => Err(io::ErrorKind::UnexpectedEof.into()),
            code => Err(io::Error::from_raw_os_error(-code as i32)),
        }
    }
}
