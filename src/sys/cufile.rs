//! cuFile, the library of GPUDirect Storage (GDS), which is loaded at run time.
//!
//! `cudarc` gives the structures. Its loader does not try `libcufile.so.0`, which is all that pip
//! and the run-time packages install.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{io, ptr};

use cudarc::cufile::sys::{CUfileDescr_t, CUfileDriverStatusFlags, CUfileDrvProps_t};

use super::cuda::DeviceMemory;
use super::library::symbol;
use crate::model::op::Direction;
use crate::model::refusal::Obstacle;

/// Its own error codes start here, above every errno.
const FIRST_ERROR: c_int = 5000;
const DESCRIPTOR_HANDLE: u32 = 1;
/// It takes seconds on a large node, and version 1.15 spins for ever without `/proc/modules`.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// As `CUfileError_t`, but with room for the codes of later versions.
#[repr(C)]
struct Status {
    code: c_int,
    cuda_code: c_int,
}

type Handle = *mut c_void;
type Transfer = unsafe extern "C" fn(Handle, u64, usize, i64, i64) -> isize;

struct Library {
    register_file: unsafe extern "C" fn(*mut Handle, *mut CUfileDescr_t) -> Status,
    deregister_file: unsafe extern "C" fn(Handle),
    register_memory: unsafe extern "C" fn(u64, usize, c_int) -> Status,
    deregister_memory: unsafe extern "C" fn(u64) -> Status,
    /// By direction.
    transfer: [Transfer; 2],
    drivers: Drivers,
}

/// What cuFile has found that can move data between a drive and a GPU directly.
#[derive(Clone, Copy)]
pub struct Drivers {
    pub has_nvidia_fs: bool,
    /// The kernel's own P2PDMA, for NVMe drives.
    pub has_peer_to_peer: bool,
}

/// Starts cuFile, once. `cuda::gpus` must have found a GPU.
pub fn drivers() -> Result<Drivers, Obstacle> {
    library().map(|library| library.drivers)
}

fn library() -> Result<&'static Library, Obstacle> {
    static LIBRARY: LazyLock<Result<Library, Obstacle>> = LazyLock::new(load);
    LIBRARY.as_ref().map_err(Obstacle::clone)
}

fn started() -> io::Result<&'static Library> {
    library().map_err(|obstacle| io::Error::other(obstacle.cause))
}

fn load() -> Result<Library, Obstacle> {
    // SAFETY: loading runs the library's initialisers, as linking to it would.
    let file = unsafe { libloading::Library::new("libcufile.so.0") }.map_err(|_| Obstacle {
        cause: "NVIDIA's cuFile (libcufile.so.0) is not installed".into(),
        remedy: Some(
            "install the CUDA toolkit or pip's nvidia-cufile, and put its lib folder into \
             LD_LIBRARY_PATH",
        ),
    })?;
    let (answer, answers) = mpsc::channel();
    let starting = move || drop(answer.send(start(Box::leak(Box::new(file)))));
    let no_answer = |_| io::Error::other(format!("it gave no answer within {START_TIMEOUT:?}"));
    let started = (std::thread::Builder::new().spawn(starting))
        .and_then(|_| answers.recv_timeout(START_TIMEOUT).map_err(no_answer)?);
    started.map_err(|cause| Obstacle {
        cause: format!("cuFile does not start: {cause}"),
        remedy: Some("set CUFILE_LOGFILE_PATH to a file, in which cuFile then says why"),
    })
}

fn start(file: &'static libloading::Library) -> io::Result<Library> {
    // SAFETY: each type is that function's in `cufile.h`, and the library is never unloaded. All
    // zeros are valid properties, which the second call fills in.
    unsafe {
        symbol::<unsafe extern "C" fn() -> Status>(file, "cuFileDriverOpen")?().checked()?;
        let mut found: CUfileDrvProps_t = std::mem::zeroed();
        let ask: unsafe extern "C" fn(*mut CUfileDrvProps_t) -> Status =
            symbol(file, "cuFileDriverGetProperties")?;
        ask(&mut found).checked()?;
        let peer_to_peer = 1 << CUfileDriverStatusFlags::CU_FILE_NVME_P2P_SUPPORTED as u32;
        Ok(Library {
            register_file: symbol(file, "cuFileHandleRegister")?,
            deregister_file: symbol(file, "cuFileHandleDeregister")?,
            register_memory: symbol(file, "cuFileBufRegister")?,
            deregister_memory: symbol(file, "cuFileBufDeregister")?,
            transfer: [symbol(file, "cuFileRead")?, symbol(file, "cuFileWrite")?],
            drivers: Drivers {
                has_nvidia_fs: found.nvfs.major_version > 0,
                has_peer_to_peer: found.nvfs.dstatusflags & peer_to_peer != 0,
            },
        })
    }
}

impl Status {
    fn checked(self) -> io::Result<()> {
        match explain(self.code) {
            _ if self.code == 0 => Ok(()),
            Some(text) => Err(io::Error::other(text)),
            None => Err(io::Error::from_raw_os_error(self.code.abs())),
        }
    }
}

/// The text for a code of cuFile's own, which the library has no call for.
pub fn explain(code: c_int) -> Option<String> {
    let meaning = match code.checked_sub(FIRST_ERROR).filter(|own| *own > 0)? {
        1 => "the nvidia-fs driver is not loaded, and cufile.json forbids the compatibility mode",
        7 | 9 => "this machine or GPU does not support GDS",
        8 | 18 => "this file system does not support GDS",
        11 => "a call to NVIDIA's driver failed",
        16 | 36 => "the GPU cannot expose so much memory to the drive",
        27 => "it cannot identify the drive, for which it needs udev's records",
        34 => "cufile.json switches GDS off for this file",
        _ => "cuFile failed",
    };
    Some(format!("{meaning} (cuFile error {code})"))
}

/// GPU memory that a drive can reach, for as long as this lives. It must go before that memory.
pub struct RegisteredMemory(&'static Library, u64);

impl RegisteredMemory {
    pub fn new(memory: &DeviceMemory) -> io::Result<Self> {
        let (library, address) = (started()?, memory.at(0, memory.len()));
        memory.context.bind()?;
        // SAFETY: that range is one allocation on the GPU.
        unsafe { (library.register_memory)(address, memory.len(), 0) }.checked()?;
        Ok(Self(library, address))
    }
}

impl Drop for RegisteredMemory {
    fn drop(&mut self) {
        // SAFETY: `new` registered this address.
        unsafe { (self.0.deregister_memory)(self.1) };
    }
}

pub struct RegisteredFile {
    library: &'static Library,
    handle: Handle,
    /// Keeps its descriptor open.
    _file: File,
}

// SAFETY: cuFile takes calls on one handle from any thread, and from several at once.
unsafe impl Send for RegisteredFile {}
// SAFETY: as above.
unsafe impl Sync for RegisteredFile {}

impl RegisteredFile {
    /// The file must have a name, which it may lose afterwards.
    pub fn new(file: &File) -> io::Result<Self> {
        let (library, file, mut handle) = (started()?, file.try_clone()?, ptr::null_mut());
        // SAFETY: the description gets a valid type before it is used, and the file stays open for
        // as long as the handle.
        unsafe {
            let mut described = std::mem::MaybeUninit::<CUfileDescr_t>::zeroed();
            let fields = described.as_mut_ptr();
            (&raw mut (*fields).type_).cast::<u32>().write(DESCRIPTOR_HANDLE);
            (*fields).handle.fd = file.as_raw_fd();
            (library.register_file)(&mut handle, fields).checked()?;
        }
        Ok(Self { library, handle, _file: file })
    }

    /// Blocks until it has moved `len` bytes between `offset` and that `place` of the memory. Gives
    /// the bytes moved, or else a negated errno or code of cuFile's.
    pub fn transfer(
        &self,
        direction: Direction,
        offset: u64,
        (memory, place): (&DeviceMemory, usize),
        len: usize,
    ) -> i64 {
        // A registered buffer is known only by its start.
        let start = memory.at(place, len) - place as u64;
        let call = self.library.transfer[direction as usize];
        // SAFETY: the handle is registered, and the call touches only that part of the GPU.
        match unsafe { call(self.handle, start, len, offset as i64, place as i64) } {
            -1 => {
                let errno = io::Error::last_os_error().raw_os_error().filter(|errno| *errno > 0);
                -i64::from(errno.unwrap_or(libc::EIO))
            }
            moved => moved as i64,
        }
    }
}

impl Drop for RegisteredFile {
    fn drop(&mut self) {
        // SAFETY: `new` registered this handle.
        unsafe { (self.library.deregister_file)(self.handle) };
    }
}
