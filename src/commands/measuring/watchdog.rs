//! Turns Ctrl-C, its kin and `--timeout` into a request to stop, and sees that it is met in time.

use std::fs::File;
use std::io::{self, PipeReader};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use crate::cli::console;
use crate::commands::failure::{Failure, Status};
use crate::host::limits;
use crate::sys::signals;

const STOPPING: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
/// Longer than the runner waits for its queues, and short enough to have printed within a second.
const PATIENCE: Duration = Duration::from_millis(700);
/// For a full pipe or a frozen file system.
const PATIENCE_WITH_OUTPUT: Duration = Duration::from_secs(2);
const HELD_BACK: &str = "note: the kernel has not finished the last requests, and may hold back \
                         the exit and the scratch space until it has";

/// What the main thread is doing.
enum Phase {
    /// With what to print in its place.
    Working(Box<dyn FnOnce() + Send>),
    Printing,
    Leaving(Status),
    Done,
}

#[derive(Clone)]
pub struct Watchdog {
    pub stop: Arc<AtomicBool>,
    /// Set when the process goes on after Ctrl-Z or a scheduler's suspension.
    pub continued: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    timeout: Option<Duration>,
    /// With the time when it began.
    phase: Arc<Mutex<(Phase, Instant)>>,
}

impl Watchdog {
    /// Must come before any other thread is started.
    pub fn start(timeout: Option<Duration>) -> Result<Self, Failure> {
        let (stop, continued, signal) = Default::default();
        let phase = Arc::new(Mutex::new((Phase::Working(Box::new(|| ())), Instant::now())));
        let watchdog = Self { stop, continued, signal, timeout, phase };
        // A signal that went to a thread that hangs in the kernel would hang with it.
        signals::block(&STOPPING);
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
        for signal in STOPPING
            .into_iter()
            .filter(|signal| *signal != SIGHUP || !limits::ignores_signal(SIGHUP))
        {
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

    /// What to print in the main thread's place if it is still stuck soon after a stop.
    pub fn on_hang(&self, last_words: impl FnOnce() + Send + 'static) {
        self.enter(Phase::Working(Box::new(last_words)));
    }

    /// The main thread is about to print. It never returns if the watchdog came first.
    pub fn stand_down(&self) {
        self.enter(Phase::Printing);
    }

    /// Lets go of files and memory, which a hung drive can hold up too.
    pub fn leave<T>(&self, status: Status, resources: T) -> Status {
        self.enter(Phase::Leaving(status));
        drop(resources);
        self.enter(Phase::Done);
        status
    }

    fn enter(&self, phase: Phase) {
        *self.phase.lock().unwrap_or_else(PoisonError::into_inner) = (phase, Instant::now());
    }

    pub fn status_of_stop(&self) -> Status {
        match self.signal.load(Ordering::SeqCst) as u8 {
            0 => Status::Failed,
            signal => Status::Interrupted { signal },
        }
    }

    /// Says why the command was stopped, after `progress` such as `3 of 8 points`.
    pub fn explain_stop(&self, progress: Option<String>) -> Status {
        let after = progress.map(|progress| format!(" after {progress}")).unwrap_or_default();
        if let interrupted @ Status::Interrupted { .. } = self.status_of_stop() {
            console::say(format_args!("interrupted{after}"));
            return interrupted;
        }
        let cause = format!("--timeout {:?} ran out{after}", self.timeout.unwrap_or_default());
        console::failure(&Failure::failed(
            cause,
            "raise it; --resume finishes a run that has logs and only one rank",
        ));
        Status::Failed
    }

    /// Sleeps until there is work: a ticking thread would count in the CPU figures.
    fn watch(self, bell: &PipeReader) {
        signals::unblock(&STOPPING);
        let start = Instant::now();
        while !self.stop.load(Ordering::SeqCst) {
            let left = self.timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO) {
                self.stop.store(true, Ordering::SeqCst);
            }
            // Whatever ends the wait, the loop looks again.
            let _ = poll(
                &mut [PollFd::new(bell, PollFlags::IN)],
                left.and_then(|time| Timespec::try_from(time).ok()).as_ref(),
            );
        }
        let stopped = Instant::now();
        loop {
            std::thread::sleep(PATIENCE / 20);
            let mut now = self.phase.lock().unwrap_or_else(PoisonError::into_inner);
            let patience =
                if matches!(now.0, Phase::Printing) { PATIENCE_WITH_OUTPUT } else { PATIENCE };
            if stopped.max(now.1).elapsed() > patience {
                self.take_over(std::mem::replace(&mut now.0, Phase::Done));
                return;
            }
        }
    }

    fn take_over(&self, phase: Phase) {
        match phase {
            Phase::Working(last_words) => {
                let (done, finished) = mpsc::channel::<()>();
                let _ = std::thread::Builder::new().spawn(move || (last_words(), drop(done)));
                let _ = finished.recv_timeout(PATIENCE_WITH_OUTPUT);
                leave_despite_the_kernel(self.explain_stop(None));
            }
            Phase::Printing => {
                console::say(
                    "note: nothing took the results in time; the logs that were saved have them",
                );
                low_level::exit(self.explain_stop(None).code().into());
            }
            Phase::Leaving(status) => leave_despite_the_kernel(status),
            Phase::Done => {}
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
