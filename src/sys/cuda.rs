//! The CUDA driver, which is loaded at run time: GPUs, their memory, and copies to and from it.

use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;
use std::{io, ptr};

use cudarc::driver::{DriverError, result, sys};

use crate::model::refusal::Obstacle;
use crate::model::size::Size;
use crate::model::target::Gpu;

/// Without it, cuFile appends to a `cufile.log` in the current folder, whoever made that.
const CUFILE_LOG: &str = "CUFILE_LOGFILE_PATH";

/// Those that this process may use; at least one. Everything else here needs one of them.
pub fn gpus() -> Result<&'static [Gpu], Obstacle> {
    static GPUS: LazyLock<Result<Vec<Gpu>, Obstacle>> = LazyLock::new(load);
    GPUS.as_deref().map_err(Obstacle::clone)
}

/// Whether there is a driver that [`gpus`] could start.
pub fn is_installed() -> bool {
    // The library would bring a second C library into a static binary, and crash.
    // SAFETY: loading runs the library's initialisers, as linking to it would.
    !cfg!(target_feature = "crt-static") && unsafe { sys::is_culib_present() }
}

fn load() -> Result<Vec<Gpu>, Obstacle> {
    let obstacle = |cause: &str, remedy| Obstacle { cause: cause.into(), remedy: Some(remedy) };
    if cfg!(target_feature = "crt-static") {
        let cause = "this static build of aiobench cannot load NVIDIA's driver";
        return Err(obstacle(cause, "use the wheel, or any other build"));
    } else if !is_installed() {
        return Err(obstacle(
            "NVIDIA's driver (libcuda.so.1) is not installed",
            "run it on a node with an NVIDIA GPU; a container needs --gpus all",
        ));
    }
    if std::env::var_os(CUFILE_LOG).is_none() {
        // SAFETY: our threads read the environment only through `std`, which locks it, and neither
        // the driver nor PMIx has started threads of its own yet.
        unsafe { std::env::set_var(CUFILE_LOG, "/dev/null") };
    }
    let count = result::init().and_then(|()| result::device::get_count()).map_err(explained);
    let found = count.and_then(|count| (0..count).map(describe).collect::<io::Result<Vec<_>>>());
    let remedy = "see that nvidia-smi shows one, and that CUDA_VISIBLE_DEVICES does not hide it";
    match found {
        Ok(gpus) if gpus.is_empty() => Err(obstacle("NVIDIA's driver finds no GPU", remedy)),
        Ok(gpus) => Ok(gpus),
        Err(cause) => Err(obstacle(&format!("NVIDIA's driver has no GPU to use: {cause}"), remedy)),
    }
}

fn describe(number: c_int) -> io::Result<Gpu> {
    let device = result::device::get(number).map_err(explained)?;
    let text = |ask: unsafe fn(*mut c_char, c_int, sys::CUdevice) -> sys::CUresult| {
        let mut bytes = [0u8; 256];
        // SAFETY: the call writes at most that many bytes, and the device exists.
        checked(unsafe { ask(bytes.as_mut_ptr().cast(), bytes.len() as c_int, device) })?;
        let text = CStr::from_bytes_until_nul(&bytes).map_err(io::Error::other)?;
        io::Result::Ok(text.to_string_lossy().into_owned())
    };
    // SAFETY: the device exists.
    let memory = unsafe { result::device::total_mem(device) }.map_err(explained)?;
    Ok(Gpu {
        number: number as u32,
        model: text(sys::cuDeviceGetName)?,
        pci_address: text(sys::cuDeviceGetPCIBusId)?.to_lowercase(),
        memory: Size(memory as u64),
    })
}

fn checked(status: sys::CUresult) -> io::Result<()> {
    status.result().map_err(explained)
}

fn explained(error: DriverError) -> io::Error {
    let text = error.error_string().map_or("unknown error".into(), CStr::to_string_lossy);
    io::Error::other(format!("{text} (CUDA error {})", error.0 as u32))
}

/// A GPU's primary context, which stays until the process ends.
#[derive(Clone, Copy)]
pub struct Context(usize);

impl Context {
    pub fn of(gpu: &Gpu) -> io::Result<Self> {
        let device = result::device::get(gpu.number as c_int).map_err(explained)?;
        // SAFETY: the device exists.
        let context = unsafe { result::primary_ctx::retain(device) }.map_err(explained)?;
        Ok(Self(context.expose_provenance()))
    }

    /// Makes this thread's next calls go to this GPU.
    pub fn bind(self) -> io::Result<()> {
        // SAFETY: the context is never released.
        checked(unsafe { sys::cuCtxSetCurrent(ptr::with_exposed_provenance_mut(self.0)) })
    }
}

pub struct DeviceMemory {
    pub context: Context,
    address: sys::CUdeviceptr,
    len: usize,
}

impl DeviceMemory {
    pub fn new(context: Context, len: usize) -> io::Result<Self> {
        context.bind()?;
        let mut address = 0;
        // SAFETY: the call only writes the address.
        checked(unsafe { sys::cuMemAlloc_v2(&mut address, len) })?;
        Ok(Self { context, address, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The GPU's address of `len` bytes from `offset` on.
    pub fn at(&self, offset: usize, len: usize) -> sys::CUdeviceptr {
        assert!(offset + len <= self.len, "not inside the GPU's tensor");
        self.address + offset as u64
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: we own it, and the driver waits for the copies that use it.
        let _ = self.context.bind().map(|()| unsafe { sys::cuMemFree_v2(self.address) });
    }
}

/// Host memory that the GPU can reach by DMA, for as long as this lives.
pub struct Pinned(Context, usize);

impl Pinned {
    /// # Safety
    /// The memory stays mapped until this is dropped.
    pub unsafe fn new(context: Context, memory: *mut u8, len: usize) -> io::Result<Self> {
        context.bind()?;
        // SAFETY: the caller vouches for the memory.
        checked(unsafe { sys::cuMemHostRegister_v2(memory.cast(), len, 0) })?;
        Ok(Self(context, memory.expose_provenance()))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let memory = ptr::with_exposed_provenance_mut(self.1);
        // SAFETY: `new` registered this address.
        let _ = self.0.bind().map(|()| unsafe { sys::cuMemHostUnregister(memory) });
    }
}

/// Work that a GPU does in order. It binds the thread that makes it to that GPU.
pub struct Stream(sys::CUstream);

impl Stream {
    pub fn new(context: Context) -> io::Result<Self> {
        context.bind()?;
        result::stream::create(result::stream::StreamKind::NonBlocking).map(Self).map_err(explained)
    }

    /// Starts a copy from the host.
    ///
    /// # Safety
    /// `len` bytes at `host` stay mapped and unchanged until `finish` has succeeded.
    pub unsafe fn upload(&self, gpu: u64, host: *const u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller vouches for the host's memory, and the driver checks the GPU's.
        checked(unsafe { sys::cuMemcpyHtoDAsync_v2(gpu, host.cast(), len, self.0) })
    }

    /// Starts a copy to the host.
    ///
    /// # Safety
    /// `len` bytes at `host` stay mapped and untouched until `finish` has succeeded.
    pub unsafe fn download(&self, gpu: u64, host: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: as in `upload`.
        checked(unsafe { sys::cuMemcpyDtoHAsync_v2(host.cast(), gpu, len, self.0) })
    }

    /// Starts to put `word` at `gpu`, and then every `pitch` bytes, `count` times in all.
    pub fn scatter(&self, word: u32, gpu: u64, pitch: usize, count: usize) -> io::Result<()> {
        // SAFETY: it changes only the GPU's memory, whose bounds the driver checks.
        checked(unsafe { sys::cuMemsetD2D32Async(gpu, pitch, word, 1, count, self.0) })
    }

    /// Waits for all that was started.
    pub fn finish(&self) -> io::Result<()> {
        // SAFETY: the stream exists.
        checked(unsafe { sys::cuStreamSynchronize(self.0) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: we own it, and the driver lets its work end first.
        let _ = unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}
