//! The few calls of PMIx that an exchange needs. The library is loaded at run time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{io, ptr};

const GLOBAL: u8 = 3;
const BOOL: u16 = 1;
const BYTE_OBJECT: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy)]
struct Process {
    namespace: [c_char; 256],
    rank: u32,
}

/// Of the union in `pmix_value_t`, only a flag and a byte object are used.
#[repr(C)]
struct Value {
    kind: u16,
    data: [usize; 3],
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    directives: u32,
    value: Value,
}

type Init = unsafe extern "C" fn(*mut Process, *const Info, usize) -> c_int;
type Put = unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int;
type Commit = unsafe extern "C" fn() -> c_int;
type Fence = unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> c_int;
type Get = unsafe extern "C" fn(
    *const Process,
    *const c_char,
    *const Info,
    usize,
    *mut *mut Value,
) -> c_int;
type Abort = unsafe extern "C" fn(c_int, *const c_char, *const Process, usize) -> c_int;
type Finalize = unsafe extern "C" fn(*const Info, usize) -> c_int;

/// All its calls may come from any thread.
#[derive(Clone, Copy)]
pub struct Pmix {
    own: Process,
    put: Put,
    commit: Commit,
    fence: Fence,
    get: Get,
    abort: Abort,
    finalize: Finalize,
}

impl Pmix {
    /// `Ok(None)` where there is no such library.
    pub fn connect() -> io::Result<Option<Self>> {
        // The library would bring a second C library into a static binary, and crash.
        if cfg!(target_feature = "crt-static") {
            return Ok(None);
        }
        // SAFETY: loading runs the library's initialisers, as linking to it would.
        let Ok(library) = (unsafe { libloading::Library::new("libpmix.so.2") }) else {
            return Ok(None);
        };
        let library = Box::leak(Box::new(library));
        // SAFETY: each type is that function's in `pmix.h`, and the library is never unloaded.
        let (init, mut pmix): (Init, _) = unsafe {
            let pmix = Self {
                own: Process { namespace: [0; 256], rank: 0 },
                put: symbol(library, "PMIx_Put")?,
                commit: symbol(library, "PMIx_Commit")?,
                fence: symbol(library, "PMIx_Fence")?,
                get: symbol(library, "PMIx_Get")?,
                abort: symbol(library, "PMIx_Abort")?,
                finalize: symbol(library, "PMIx_Finalize")?,
            };
            (symbol(library, "PMIx_Init")?, pmix)
        };
        // SAFETY: it writes one process to `own`, and reads no directive.
        checked("Init", unsafe { init(&raw mut pmix.own, ptr::null(), 0) }).map(|()| Some(pmix))
    }

    pub fn put(&self, key: &CStr, bytes: &[u8]) -> io::Result<()> {
        let value =
            Value { kind: BYTE_OBJECT, data: [bytes.as_ptr().expose_provenance(), bytes.len(), 0] };
        // SAFETY: the key and the bytes are valid during the call, which copies them.
        checked("Put", unsafe { (self.put)(GLOBAL, key.as_ptr(), &value) })?;
        // SAFETY: it takes no argument.
        checked("Commit", unsafe { (self.commit)() })
    }

    pub fn fence(&self) -> io::Result<()> {
        // Without this directive, Slurm's fence returns without waiting.
        const COLLECT: &[u8] = b"pmix.collect";
        let yes = usize::from_ne_bytes([1; size_of::<usize>()]);
        let mut info =
            Info { key: [0; 512], directives: 0, value: Value { kind: BOOL, data: [yes, 0, 0] } };
        info.key[..COLLECT.len()].copy_from_slice(COLLECT);
        // SAFETY: a null process list means the whole job, and the directive outlives the call.
        checked("Fence", unsafe { (self.fence)(ptr::null(), 0, &info, 1) })
    }

    pub fn get(&self, rank: u32, key: &CStr) -> io::Result<Vec<u8>> {
        let (process, mut found) = (Process { rank, ..self.own }, ptr::null_mut());
        // SAFETY: the process and the key outlive the call, which writes one pointer to `found`.
        checked("Get", unsafe { (self.get)(&process, key.as_ptr(), ptr::null(), 0, &mut found) })?;
        // SAFETY: after a success, `found` is null or a value that is now ours. That of a byte
        // object holds its address and length, and both come from `malloc`.
        unsafe {
            let value =
                found.as_ref().filter(|value| value.kind == BYTE_OBJECT && value.data[0] != 0);
            let [address, len, _] =
                value.ok_or_else(|| io::Error::other("PMIx_Get gave no bytes"))?.data;
            let start = ptr::with_exposed_provenance_mut::<u8>(address);
            let bytes = std::slice::from_raw_parts(start, len).to_vec();
            [start.cast::<c_void>(), found.cast()].into_iter().for_each(|block| libc::free(block));
            Ok(bytes)
        }
    }

    pub fn abort(&self) {
        // SAFETY: the message is static, and a null process list means the whole job.
        unsafe { (self.abort)(1, c"aiobench ended the job".as_ptr(), ptr::null(), 0) };
    }

    pub fn finalize(&self) {
        // SAFETY: it reads no directive.
        unsafe { (self.finalize)(ptr::null(), 0) };
    }
}

/// # Safety
/// `T` is the type of that symbol.
unsafe fn symbol<T: Copy>(library: &libloading::Library, name: &str) -> io::Result<T> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<T>(name.as_bytes()) }.map(|function| *function).map_err(io::Error::other)
}

fn checked(call: &str, status: c_int) -> io::Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(io::Error::other(format!("PMIx_{call} failed with status {status}"))),
    }
}
