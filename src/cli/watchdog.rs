//! Turns Ctrl-C, its kin and `--timeout` into a request to stop, and sees that it is met in time.

use std::fs::File;
use std::io::{self, PipeReader};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use super::console;
use super::failure::{Failure, Status};
use crate::host::limits;

/// Longer than the rig waits for its queues, and short enough to have printed within a second.
const PATIENCE: Duration = Duration::from_millis(800);
const HELD_BACK: &str = "note: the kernel has not finished the last requests, and may hold back the exit and the scratch space until it has";

type LastWords = Box<dyn FnOnce() -> Option<Status> + Send>;

#[derive(Clone)]
pub struct Watchdog {
    pub stop: Arc<AtomicBool>,
    /// Set when the process goes on after Ctrl-Z or a scheduler's suspension.
    pub continued: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    timeout: Option<Duration>,
    last_words: Arc<Mutex<Option<LastWords>>>,
}

impl Watchdog {
    pub fn start(timeout: Option<Duration>) -> Result<Self, Failure> {
        let (stop, continued, signal, last_words) = Default::default();
        let watchdog = Self { stop, continued, signal, timeout, last_words };
        watchdog.on_hang(|| None);
        watchdog.listen().map_err(|cause| {
            Failure::refused(
                format!("cannot start a thread to watch for signals: {cause}"),
                "raise ulimit -u and ulimit -n",
            )
        })?;
        Ok(watchdog)
    }

    fn listen(&self) -> io::Result<()> {
        let (bell, rope) = io::pipe()?;
        flag::register(SIGCONT, Arc::clone(&self.continued))?;
        survive_file_size_limit();
        // Under nohup, a hang-up must stay ignored.
        let hang_up = (!limits::ignores_signal(SIGHUP)).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            flag::register_usize(signal, Arc::clone(&self.signal), signal as usize)?;
            flag::register(signal, Arc::clone(&self.stop))?;
            low_level::pipe::register(signal, rope.try_clone()?)?;
        }
        let watchdog = self.clone();
        std::thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || watchdog.watch(&bell))
            .map(drop)
    }

    /// What to print in the main thread's place if it is still stuck soon after a stop. It may
    /// give the status to exit with.
    pub fn on_hang(&self, last_words: impl FnOnce() -> Option<Status> + Send + 'static) {
        *self.last_words.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(Box::new(last_words));
    }

    /// The main thread is about to print. It never returns if the watchdog came first.
    pub fn stand_down(&self) {
        self.last_words.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// Says why the command was stopped, after `progress` such as `3 of 8 points`.
    pub fn explain_stop(&self, progress: Option<String>) -> Status {
        let after = progress.map(|progress| format!(" after {progress}")).unwrap_or_default();
        if let signal @ 1.. = self.signal.load(Ordering::SeqCst) as u8 {
            console::say(format_args!("interrupted{after}"));
            return Status::Interrupted { signal };
        }
        let cause = format!("--timeout {:?} ran out{after}", self.timeout.unwrap_or_default());
        console::failure(&Failure::failed(
            cause,
            "raise it; --resume finishes a run that has logs",
        ));
        Status::Failed
    }

    /// Sleeps until there is work: a ticking thread would count in the CPU figures.
    fn watch(self, bell: &PipeReader) {
        let start = Instant::now();
        while !self.stop.load(Ordering::SeqCst) {
            let left = self.timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO) {
                self.stop.store(true, Ordering::SeqCst);
            }
            // Whatever ends the wait, the loop looks again.
            let _ = poll(
                &mut [PollFd::new(bell, PollFlags::IN)],
                left.and_then(|it| Timespec::try_from(it).ok()).as_ref(),
            );
        }
        loop {
            std::thread::sleep(PATIENCE);
            let mut slot = self.last_words.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(last_words) = slot.take() {
                let status = last_words().unwrap_or_else(|| self.explain_stop(None));
                leave_despite_the_kernel(status);
            }
        }
    }
}

/// Makes a write past `ulimit -f` an error that can be reported, instead of a kill.
pub fn survive_file_size_limit() {
    let _ = flag::register(SIGXFSZ, Arc::<AtomicBool>::default());
}

/// A process that the kernel holds keeps its descriptors, and whoever reads its output would wait.
pub fn leave_despite_the_kernel(status: Status) -> ! {
    console::say(HELD_BACK);
    if let Ok(nowhere) = File::options().write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdout(&nowhere), rustix::stdio::dup2_stderr(&nowhere));
    }
    low_level::exit(status.code().into())
}
