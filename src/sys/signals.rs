//! Which threads a signal may go to.

/// For the calling thread, and those that it starts later.
pub fn block(signals: &[i32]) {
    mask(libc::SIG_BLOCK, signals);
}

pub fn unblock(signals: &[i32]) {
    mask(libc::SIG_UNBLOCK, signals);
}

fn mask(how: i32, signals: &[i32]) {
    let mut set = std::mem::MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before the other calls read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.iter().for_each(|signal| _ = libc::sigaddset(set.as_mut_ptr(), *signal));
        libc::pthread_sigmask(how, set.as_ptr(), std::ptr::null_mut());
    }
}
