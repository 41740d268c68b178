//! Turns signals and `--timeout` into a request to stop, and exits if that is not met in time.

use std::fs::File;
use std::io::{self, PipeReader};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use super::console;
use crate::commands::Signals;
use crate::commands::failure::{Failure, Status};
use crate::host::limits;
use crate::sys::signals;

const STOP_SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
/// Longer than the runner waits for its queues, and short enough to have printed within a second.
const GRACE: Duration = Duration::from_millis(700);
/// Printing may wait for a full pipe or a frozen file system.
const PRINTING_GRACE: Duration = Duration::from_secs(2);

/// What the main thread is doing.
pub enum Phase {
    /// Holds what prints the partial results if it hangs.
    Working(Option<Box<dyn FnOnce() + Send>>),
    Printing,
    Freeing(Status),
    Done,
}

#[derive(Clone)]
pub struct Watchdog {
    pub signals: Signals,
    timeout: OnceLock<Duration>,
    /// With the time when it began.
    phase: Arc<Mutex<(Phase, Instant)>>,
}

impl Default for Watchdog {
    fn default() -> Self {
        let phase = Arc::new(Mutex::new((Phase::Working(None), Instant::now())));
        Self { signals: Signals::default(), timeout: OnceLock::new(), phase }
    }
}

impl Watchdog {
    pub fn start(&self, timeout: Option<Duration>) -> Result<(), Failure> {
        if let Some(timeout) = timeout {
            self.timeout.get_or_init(|| timeout);
        }
        // A signal that went to a thread that hangs in the kernel would hang with it.
        signals::block(&STOP_SIGNALS);
        self.spawn().map_err(|cause| {
            Failure::refused(
                format!("cannot start a thread to watch for signals: {cause}"),
                "raise ulimit -u and ulimit -n",
            )
        })
    }

    fn spawn(&self) -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        flag::register(SIGCONT, Arc::clone(&self.signals.continued))?;
        // Under nohup, a hang-up must stay ignored.
        let is_handled = |signal: &i32| *signal != SIGHUP || !limits::ignores_signal(SIGHUP);
        for signal in STOP_SIGNALS.into_iter().filter(is_handled) {
            flag::register_usize(signal, Arc::clone(&self.signals.number), signal as usize)?;
            flag::register(signal, Arc::clone(&self.signals.stop))?;
            low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        let (watchdog, thread) = (self.clone(), std::thread::Builder::new());
        thread.name("watchdog".into()).spawn(move || watchdog.watch(&reader)).map(drop)
    }

    /// Blocks until the process exits if the watchdog has already taken over.
    pub fn enter(&self, phase: Phase) {
        *self.lock_phase() = (phase, Instant::now());
    }

    fn lock_phase(&self) -> MutexGuard<'_, (Phase, Instant)> {
        self.phase.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn explain_stop(&self, progress: Option<String>) -> Status {
        let after = progress.map(|progress| format!(" after {progress}")).unwrap_or_default();
        let status = self.signals.status();
        match self.timeout.get().filter(|_| status == Status::Failed) {
            Some(timeout) => console::failure(&Failure::failed(
                format!("--timeout {timeout:?} ran out{after}"),
                "raise --timeout, or add --resume to finish a sweep on one node",
            )),
            None => console::say(format_args!("interrupted{after}")),
        }
        status
    }

    /// Sleeps until a stop: a ticking thread would count in the CPU figures.
    fn watch(self, signal_pipe: &PipeReader) {
        signals::unblock(&STOP_SIGNALS);
        let (start, stop) = (Instant::now(), &self.signals.stop);
        while !stop.load(Ordering::SeqCst) {
            let left = self.timeout.get().map(|timeout| timeout.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO) {
                stop.store(true, Ordering::SeqCst);
            }
            let left = left.and_then(|time| Timespec::try_from(time).ok());
            let _ = poll(&mut [PollFd::new(signal_pipe, PollFlags::IN)], left.as_ref());
        }
        let stopped = Instant::now();
        loop {
            std::thread::sleep(GRACE / 20);
            let (phase, since) = &mut *self.lock_phase();
            let grace = if matches!(phase, Phase::Printing) { PRINTING_GRACE } else { GRACE };
            if stopped.max(*since).elapsed() > grace && !self.signals.is_excused() {
                return self.take_over(std::mem::replace(phase, Phase::Done));
            }
        }
    }

    fn take_over(&self, phase: Phase) {
        match phase {
            Phase::Working(print_partial) => {
                // On another thread, since printing can hang too.
                let (done, finished) = mpsc::channel::<()>();
                let print = move || (print_partial.map(|print| print()), drop(done));
                let _ = std::thread::Builder::new().spawn(print);
                let _ = finished.recv_timeout(PRINTING_GRACE);
                exit_while_stuck(self.explain_stop(None));
            }
            Phase::Printing => {
                console::say(
                    "note: the program that reads the output did not take the results in time; \
                     aiobench report shows them from the saved logs",
                );
                low_level::exit(self.explain_stop(None).code().into());
            }
            Phase::Freeing(status) => exit_while_stuck(status),
            Phase::Done => {}
        }
    }
}

/// Makes a write past `ulimit -f` an error that can be reported, instead of a kill.
pub fn survive_file_size_limit() {
    let _ = flag::register(SIGXFSZ, Arc::<AtomicBool>::default());
}

/// Closes the output first: the kernel keeps a stuck process's descriptors open, and a pipe's
/// reader would wait for them.
pub fn exit_while_stuck(status: Status) -> ! {
    console::say(
        "note: the kernel has not finished the last requests, so this process and its scratch \
         files may stay until it has; look for drive errors in dmesg",
    );
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdout(&null), rustix::stdio::dup2_stderr(&null));
    }
    low_level::exit(status.code().into())
}
