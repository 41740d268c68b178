//! The ranks' one operation: each sends a message to rank 0, and all wait for its reply.
//!
//! The channel runs on a thread of its own, so that every wait can time out.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::channel::{Channel, JobConflict, SharedState};
use super::folder::FolderChannel;
use super::kvs::KvsChannel;
use super::pmi::Pmi;
use crate::sys::pmix::Pmix;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
const FINALIZE_TIMEOUT: Duration = Duration::from_secs(6);
const LARGEST_MESSAGE: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub enum Transport {
    /// With the inherited socket's descriptor.
    Pmi(i32),
    /// With the rendezvous folder to use if the library is missing.
    Pmix(PathBuf),
    Folder(PathBuf),
}

impl Transport {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pmi(_) => "pmi",
            Self::Pmix(_) => "pmix",
            Self::Folder(_) => "folder",
        }
    }
}

#[derive(Debug)]
pub enum LinkError {
    /// By a signal, `--timeout` or another rank's abort.
    Stopped,
    TimedOut,
    /// Another job uses the same rendezvous folder.
    Conflict(String),
    Io(io::Error),
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        error.downcast().map_or_else(Self::Io, |JobConflict(cause)| Self::Conflict(cause))
    }
}

type Messages = io::Result<Vec<Vec<u8>>>;
type Task = Box<dyn FnOnce(&mut dyn Channel) -> Messages + Send>;

pub struct Link {
    tasks: Sender<Task>,
    results: Receiver<Messages>,
    shared: Arc<SharedState>,
    connected: Arc<OnceLock<Transport>>,
    rank: u32,
    /// Just before the last reply went out.
    last_reply: Cell<Instant>,
}

impl Link {
    pub fn open(
        transport: Transport,
        rank: u32,
        size: u32,
        stop: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        let ((tasks, inbox), (outbox, results)) = (mpsc::channel::<Task>(), mpsc::channel());
        let shared = Arc::new(SharedState { stop, ..SharedState::default() });
        let connected = Arc::new(OnceLock::new());
        let (state, in_use) = (Arc::clone(&shared), Arc::clone(&connected));
        std::thread::Builder::new().name("link".into()).spawn(move || {
            let (transport, mut channel) = match connect(transport, rank, size, state) {
                Ok(connection) => connection,
                Err(error) => return drop(outbox.send(Err(error))),
            };
            let _ = in_use.set(transport);
            loop {
                match inbox.recv_timeout(IDLE_INTERVAL) {
                    Ok(task) => drop(outbox.send(task(&mut *channel))),
                    Err(RecvTimeoutError::Timeout) => channel.idle(),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        })?;
        Ok(Self { tasks, results, shared, connected, rank, last_reply: Instant::now().into() })
    }

    /// The one in use, once it is connected.
    pub fn transport(&self) -> Option<&Transport> {
        self.connected.get()
    }

    /// Why another rank aborted the job, if one did.
    pub fn abort_cause(&self) -> Option<&str> {
        self.shared.abort_cause.get().map(String::as_str)
    }

    /// The ranks that this one is waiting for, where the transport can tell.
    pub fn awaited(&self) -> Vec<u32> {
        self.shared.awaited.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Only rank 0 calls `decide`. It gets the messages in the order of the ranks, and the time
    /// from its last reply until the last of them arrived.
    pub fn exchange<M: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned>(
        &self,
        message: &M,
        timeout: Duration,
        decide: impl FnOnce(Vec<M>, Duration) -> R,
    ) -> Result<R, LinkError> {
        let (mut deadline, message) = (Instant::now() + timeout, encode(message)?);
        self.call(deadline, move |channel| channel.send(&message).map(|()| Vec::new()))?;
        // Taken now, since reading a thousand messages is no part of that time.
        let elapsed = self.last_reply.get().elapsed();
        let mut reply = Vec::new();
        if self.rank == 0 {
            let messages = self.call(deadline, |channel| channel.gather())?;
            let messages = messages.iter().map(|bytes| decode(bytes)).collect::<io::Result<_>>()?;
            reply = encode(&decide(messages, elapsed))?;
            // Deciding may have used up the timeout.
            deadline = Instant::now() + timeout;
        }
        self.last_reply.set(Instant::now());
        let replies = self.call(deadline, move |channel| Ok(vec![channel.broadcast(&reply)?]))?;
        Ok(decode(&replies[0])?)
    }

    /// After the last exchange.
    pub fn finalize(self) {
        let _ = self.call(Instant::now() + FINALIZE_TIMEOUT, |channel| {
            channel.finalize();
            Ok(Vec::new())
        });
    }

    /// Ends every rank. The launcher may kill this process before it returns.
    pub fn abort(&self, cause: &str) {
        self.shared.abort.get().into_iter().for_each(|abort| abort(cause));
    }

    fn call(
        &self,
        deadline: Instant,
        task: impl FnOnce(&mut dyn Channel) -> Messages + Send + 'static,
    ) -> Result<Vec<Vec<u8>>, LinkError> {
        // If the thread has ended, its error is among the results.
        let _ = self.tasks.send(Box::new(task));
        loop {
            return Err(match self.results.recv_timeout(STOP_CHECK_INTERVAL) {
                Ok(messages) => return Ok(messages?),
                Err(RecvTimeoutError::Disconnected) => {
                    io::Error::other("its thread crashed").into()
                }
                Err(_) if self.shared.stop.load(Ordering::Relaxed) => LinkError::Stopped,
                Err(_) if Instant::now() > deadline => LinkError::TimedOut,
                Err(_) => continue,
            });
        }
    }
}

fn connect(
    transport: Transport,
    rank: u32,
    size: u32,
    shared: Arc<SharedState>,
) -> io::Result<(Transport, Box<dyn Channel>)> {
    let channel: Box<dyn Channel> = match transport.clone() {
        Transport::Pmi(socket) => {
            Box::new(KvsChannel::new(Pmi::connect(socket, rank, &shared)?, size))
        }
        Transport::Pmix(fallback) => match Pmix::connect()? {
            None => return connect(Transport::Folder(fallback), rank, size, shared),
            Some(pmix) => {
                shared.on_abort(move |_| pmix.abort());
                Box::new(KvsChannel::new(pmix, size))
            }
        },
        Transport::Folder(path) => Box::new(FolderChannel::new(path, rank, size, shared)),
    };
    Ok((transport, channel))
}

/// JSON in zlib, whose checksum catches a launcher that silently truncates a value.
fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serde_json::to_vec(message)?)?;
    encoder.finish()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    Ok(serde_json::from_str(&io::read_to_string(ZlibDecoder::new(bytes).take(LARGEST_MESSAGE))?)?)
}
