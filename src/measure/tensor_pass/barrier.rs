//! Decides when the threads of a turn begin each pass, and which pass is the last.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A pass begins once every thread has sent all its requests of the one before. Those are still in
/// flight then, so the drive does not rest, and yet all threads do the same passes.
pub struct PassBarrier {
    threads: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The threads that have sent all of the passes that are open.
    arrived: usize,
    open_passes: u64,
    most_passes: u64,
    /// When the first and the latest pass were opened.
    first_ns: u64,
    latest_ns: u64,
    /// No pass begins later than this after the first.
    length_ns: u64,
}

#[derive(PartialEq)]
pub enum Admission {
    /// Since this time.
    Open(u64),
    NotYet,
    Never,
}

impl PassBarrier {
    pub fn new(threads: usize, most_passes: u64, length_ns: u64) -> Self {
        let state = State { most_passes, length_ns, ..State::default() };
        Self { threads, state: state.into(), changed: Condvar::new() }
    }

    /// A thread calls it once before each pass.
    pub fn arrive(&self, now_ns: u64) {
        let mut state = self.lock();
        state.arrived += 1;
        if state.arrived < self.threads {
            return;
        }
        if state.open_passes == 0 {
            state.first_ns = now_ns;
        } else if now_ns.saturating_sub(state.first_ns) >= state.length_ns {
            state.most_passes = state.open_passes;
        }
        if state.open_passes < state.most_passes {
            (state.arrived, state.open_passes, state.latest_ns) =
                (0, state.open_passes + 1, now_ns);
        }
        drop(state);
        // Waking nobody is still a system call.
        if self.threads > 1 {
            self.changed.notify_all();
        }
    }

    /// `pass` counts from 0.
    pub fn admission(&self, pass: u64) -> Admission {
        self.lock().admission(pass)
    }

    /// Blocks until the answer for `pass` is known.
    pub fn wait(&self, pass: u64) {
        let is_undecided = |state: &mut State| state.admission(pass) == Admission::NotYet;
        drop(self.changed.wait_while(self.lock(), is_undecided));
    }

    /// Makes the pass under way the last.
    pub fn close(&self) {
        let mut state = self.lock();
        state.most_passes = state.open_passes;
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn admission(&self, pass: u64) -> Admission {
        match pass {
            _ if pass < self.open_passes => Admission::Open(self.latest_ns),
            _ if pass < self.most_passes => Admission::NotYet,
            _ => Admission::Never,
        }
    }
}
