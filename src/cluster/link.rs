//! The ranks' one operation: each reports to rank 0, and all wait for its answer.
//!
//! A thread of its own talks to the launcher, so that no wait is without a deadline.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde_json::Value as Json;

use super::board::OnBoard;
use super::folder::{Clash, Folder};
use super::pmi::Pmi;
use crate::sys::pmix::Pmix;

const LOOK_UP: Duration = Duration::from_millis(50);
const LOOK_FOR_AN_ALARM: Duration = Duration::from_secs(1);
const LONGEST_FAREWELL: Duration = Duration::from_secs(6);
const LARGEST_MESSAGE: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub enum Way {
    Pmi(i32),
    /// With the folder to use if the library is missing.
    Pmix(PathBuf),
    Folder(PathBuf),
}

#[derive(Debug)]
pub enum Lost {
    /// By a signal, a timeout or another rank's alarm.
    Stopped,
    TimedOut,
    /// Another job meets in the same folder.
    Clash(String),
    Broken(io::Error),
}

pub(super) trait Channel {
    /// On rank 0, it returns once all ranks have sent theirs.
    fn send(&mut self, message: &[u8]) -> io::Result<()>;

    /// For rank 0 only: the messages that were just sent, in the order of the ranks.
    fn gather(&mut self) -> io::Result<Vec<Vec<u8>>>;

    /// Only rank 0's answer counts. No rank returns before all have sent.
    fn spread(&mut self, answer: &[u8]) -> io::Result<Vec<u8>>;

    fn leave(&mut self);

    fn look_for_an_alarm(&mut self) {}
}

/// What the talking thread and the main thread both see.
#[derive(Default)]
pub(super) struct Shared {
    pub stop: Arc<AtomicBool>,
    pub awaited: Mutex<Vec<u32>>,
    /// Why another rank ended the job.
    pub alarm: OnceLock<String>,
    /// Ends every rank, even while an exchange hangs.
    pub abort: OnceLock<Abort>,
    pub name: OnceLock<&'static str>,
}

/// It takes the cause.
type Abort = Box<dyn Fn(&str) + Send + Sync>;
type Task = Box<dyn FnOnce(&mut dyn Channel) -> io::Result<Vec<Vec<u8>>> + Send>;

pub struct Link {
    tasks: Sender<Task>,
    answers: Receiver<io::Result<Vec<Vec<u8>>>>,
    shared: Arc<Shared>,
    rank: u32,
    /// Just before the last answer went out.
    released: Cell<Instant>,
}

impl Link {
    pub fn open(way: Way, rank: u32, size: u32, stop: Arc<AtomicBool>) -> io::Result<Self> {
        let ((tasks, inbox), (answer, answers)) = (mpsc::channel::<Task>(), mpsc::channel());
        let shared = Arc::new(Shared { stop, ..Shared::default() });
        let own = Arc::clone(&shared);
        std::thread::Builder::new().name("link".into()).spawn(move || {
            match connect(way, rank, size, &own) {
                Err(error) => drop(answer.send(Err(error))),
                Ok(mut channel) => loop {
                    match inbox.recv_timeout(LOOK_FOR_AN_ALARM) {
                        Ok(task) => drop(answer.send(task(&mut *channel))),
                        Err(RecvTimeoutError::Timeout) => channel.look_for_an_alarm(),
                        Err(RecvTimeoutError::Disconnected) => return,
                    }
                },
            }
        })?;
        Ok(Self { tasks, answers, shared, rank, released: Instant::now().into() })
    }

    /// `pmi`, `pmix` or `folder`, once it is connected.
    pub fn name(&self) -> Option<&'static str> {
        self.shared.name.get().copied()
    }

    pub fn alarm(&self) -> Option<&str> {
        self.shared.alarm.get().map(String::as_str)
    }

    /// Only rank 0 calls `decide`, with the messages in the order of the ranks, and the time
    /// from its last answer until the last of them was there.
    pub fn exchange(
        &self,
        message: &Json,
        patience: Duration,
        decide: impl FnOnce(Vec<Json>, Duration) -> Json,
    ) -> Result<Json, Lost> {
        let (deadline, message) =
            (Instant::now() + patience, packed(message).map_err(Lost::Broken)?);
        self.call(deadline, move |channel| channel.send(&message).map(|()| Vec::new()))?;
        // Taken now, since reading a thousand messages is no part of that time.
        let elapsed = self.released.get().elapsed();
        let answer = match self.rank {
            0 => decide(self.call(deadline, |channel| channel.gather())?, elapsed),
            _ => Json::Null,
        };
        // Deciding may have taken long, and the answer is soon spread.
        let deadline = if answer.is_null() { deadline } else { Instant::now() + patience };
        let answer = packed(&answer).map_err(Lost::Broken)?;
        self.released.set(Instant::now());
        Ok(self.call(deadline, move |channel| Ok(vec![channel.spread(&answer)?]))?.remove(0))
    }

    /// After the last exchange.
    pub fn leave(self) {
        let _ = self.call(Instant::now() + LONGEST_FAREWELL, |channel| {
            channel.leave();
            Ok(Vec::new())
        });
    }

    /// The launcher may kill this process before it returns.
    pub fn abort(&self, cause: &str) {
        self.shared.abort.get().into_iter().for_each(|abort| abort(cause));
    }

    fn call(
        &self,
        deadline: Instant,
        task: impl FnOnce(&mut dyn Channel) -> io::Result<Vec<Vec<u8>>> + Send + 'static,
    ) -> Result<Vec<Json>, Lost> {
        // If the thread is gone, it has left its reason among the answers.
        let _ = self.tasks.send(Box::new(task));
        loop {
            match self.answers.recv_timeout(LOOK_UP) {
                Ok(answer) => {
                    return answer
                        .and_then(|all| all.iter().map(|bytes| unpacked(bytes)).collect())
                        .map_err(|error| match error.downcast() {
                            Ok(Clash(cause)) => Lost::Clash(cause),
                            Err(error) => Lost::Broken(error),
                        });
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Lost::Broken(io::Error::other("its thread crashed")));
                }
                Err(_) if self.shared.stop.load(Ordering::Relaxed) => return Err(Lost::Stopped),
                Err(_) if Instant::now() > deadline => return Err(Lost::TimedOut),
                Err(_) => {}
            }
        }
    }

    /// The ranks that are waited for, where that can be known.
    pub fn awaited(&self) -> Vec<u32> {
        self.shared.awaited.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn connect(way: Way, rank: u32, size: u32, shared: &Arc<Shared>) -> io::Result<Box<dyn Channel>> {
    let (name, channel): (_, Box<dyn Channel>) = match way {
        Way::Pmi(socket) => {
            ("pmi", Box::new(OnBoard::new(Pmi::connect(socket, rank, shared)?, size)))
        }
        Way::Pmix(fallback) => match Pmix::connect()? {
            None => return connect(Way::Folder(fallback), rank, size, shared),
            Some(pmix) => {
                let _ = shared.abort.set(Box::new(move |_| pmix.abort()));
                ("pmix", Box::new(OnBoard::new(pmix, size)))
            }
        },
        Way::Folder(path) => {
            ("folder", Box::new(Folder::new(path, rank, size, Arc::clone(shared))))
        }
    };
    let _ = shared.name.set(name);
    Ok(channel)
}

/// Its checksum also catches a launcher that cuts a value short without a word.
fn packed(message: &Json) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(message.to_string().as_bytes())?;
    encoder.finish()
}

fn unpacked(bytes: &[u8]) -> io::Result<Json> {
    Ok(serde_json::from_str(&io::read_to_string(ZlibDecoder::new(bytes).take(LARGEST_MESSAGE))?)?)
}
