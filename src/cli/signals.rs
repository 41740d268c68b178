//! Turns Ctrl-C and its kin into a request to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::host::limits;

pub struct Interrupt {
    pub stop: Arc<AtomicBool>,
    /// Set when the process goes on after Ctrl-Z or a scheduler's suspension.
    pub continued: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl Interrupt {
    pub fn listen() -> Self {
        let interrupt =
            Self { stop: Arc::default(), continued: Arc::default(), signal: Arc::default() };
        let _ = flag::register(SIGCONT, Arc::clone(&interrupt.continued));
        // Under nohup, a hang-up must stay ignored.
        let hang_up = (!limits::ignores_signal(SIGHUP)).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            // Without a handler the signal ends the process, which leaves no scratch file either.
            let _ = flag::register_usize(signal, Arc::clone(&interrupt.signal), signal as usize);
            let _ = flag::register(signal, Arc::clone(&interrupt.stop));
        }
        interrupt
    }

    pub fn signal(&self) -> Option<u8> {
        Some(self.signal.load(Ordering::SeqCst) as u8).filter(|signal| *signal > 0)
    }
}

/// Makes a write past `ulimit -f` an error that can be reported, instead of a kill.
pub fn survive_file_size_limit() {
    let _ = flag::register(SIGXFSZ, Arc::<AtomicBool>::default());
}
