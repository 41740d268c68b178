//! A channel through a rendezvous folder that all ranks share.
//!
//! Rank 0 locks that folder, makes a session folder with a random name in it, and writes the name
//! into the file `call`. In each round, every other rank writes its message into the session
//! folder, and rank 0 replies in one file. Its first reply echoes the token of each hello.
//!
//! Only the job's id tells the ranks of two jobs apart. So a second rank 0 is refused, and a job
//! ends at the first sign that it may have admitted a rank of the other.

mod files;
mod hello;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;

use self::files::{fetch, names_in, put, try_lock};
use self::hello::Hello;
use super::channel::{Channel, JobConflict, SharedState};

/// Holds the name of the session folder.
const CALL: &str = "call";
const LOCK: &str = "lock";
/// Holds the cause with which a rank aborted the job.
const ABORT: &str = "alarm";
const TOKEN_BYTES: usize = 8;
/// It bounds the skew between the ranks' starts.
const POLL_INTERVAL: Duration = Duration::from_millis(4);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);
/// For the lock's holder to write its `call`, or to finish dying.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(300);
/// For a second hello of the same rank, once a second rank 0 has been seen.
const DUPLICATE_WAIT: Duration = Duration::from_secs(3);

fn conflict(cause: impl Into<String>) -> io::Error {
    io::Error::other(JobConflict(cause.into()))
}

#[derive(Default)]
pub struct FolderChannel {
    rendezvous: PathBuf,
    /// The session folder, once this rank is sure that it belongs to this job.
    session: Option<PathBuf>,
    own: Hello,
    round: u64,
    /// The latest message of this rank.
    message: Vec<u8>,
    /// Rank 0 holds it from its first message until it finalizes.
    lock: Option<File>,
    /// For rank 0, the hellos of the other ranks, in their order.
    members: Vec<Hello>,
    /// Whether a second rank 0 came before this job had all its ranks.
    is_contested: bool,
    /// A rank that came a second time after that, so that the first may be the other job's.
    duplicate_rank: Option<u32>,
    shared: Arc<SharedState>,
}

impl FolderChannel {
    pub fn new(rendezvous: PathBuf, rank: u32, size: u32, shared: Arc<SharedState>) -> Self {
        // Unlike a seeded generator, this differs between clones of one machine.
        let token = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), rank);
        Self { rendezvous, own: Hello { rank, size, token }, shared, ..Self::default() }
    }

    fn enter(&mut self, session: PathBuf) {
        self.session = Some(session.clone());
        self.shared.on_abort(move |cause| drop(put(&session, ABORT, cause.as_bytes())));
    }

    fn message_name(&self, rank: u32) -> String {
        format!("{}-{rank}", self.round)
    }

    fn reply_name(round: u64) -> String {
        format!("{round}-answer")
    }

    fn announced_session(&self) -> Option<PathBuf> {
        let name = String::from_utf8(fetch(&self.rendezvous, CALL)?).ok()?;
        let is_a_token =
            name.len() == 2 * TOKEN_BYTES && name.bytes().all(|it| it.is_ascii_hexdigit());
        is_a_token.then(|| self.rendezvous.join(name))
    }

    fn set_awaited(&self, ranks: Vec<u32>) {
        *self.shared.awaited.lock().unwrap_or_else(PoisonError::into_inner) = ranks;
    }

    fn poll<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> T {
        let mut checked = Instant::now();
        loop {
            if let Some(found) = attempt(self) {
                self.set_awaited(Vec::new());
                return found;
            }
            std::thread::sleep(POLL_INTERVAL);
            if checked.elapsed() > 50 * POLL_INTERVAL {
                self.check_for_abort();
                checked = Instant::now();
            }
        }
    }

    fn check_for_abort(&self) {
        if let Some(cause) = self.session.as_ref().and_then(|session| fetch(session, ABORT)) {
            let _ = self.shared.abort_cause.set(String::from_utf8_lossy(&cause).into_owned());
            self.shared.stop.store(true, Ordering::SeqCst);
        }
    }

    /// The ranks whose message of this round is not among `names`.
    fn absent(&self, names: &HashSet<String>) -> Vec<u32> {
        (1..self.own.size).filter(|rank| !names.contains(&self.message_name(*rank))).collect()
    }

    fn create_session(&mut self) -> io::Result<PathBuf> {
        self.lock = try_lock(&self.rendezvous.join(LOCK))?;
        if self.lock.is_none() {
            std::thread::sleep(LOCK_RETRY_DELAY);
            self.lock = try_lock(&self.rendezvous.join(LOCK))?;
        }
        if self.lock.is_none() {
            // Tells the first rank 0 that ranks of this job may send it their hellos.
            let _ =
                self.announced_session().map(|session| put(&session, &self.own.file_name(), &[]));
            return Err(conflict("it has a rank 0 already"));
        }
        let name = format!("{:016x}", self.own.token);
        let session = self.rendezvous.join(&name);
        fs::create_dir(&session)?;
        self.enter(session.clone());
        put(&self.rendezvous, CALL, name.as_bytes()).map(|()| session)
    }

    /// Waits for one hello from each rank.
    fn admit(&mut self, session: &Path) -> io::Result<Vec<Hello>> {
        let (size, mut complete_since) = (self.own.size, None);
        self.poll(|folder| {
            let mut members = Vec::new();
            for hello in Hello::all_among(&names_in(session)) {
                if hello.size != size {
                    hello.refuse(session, &format!("it has {size} ranks"));
                } else if hello.rank == 0 {
                    folder.is_contested = true;
                    let _ = hello.remove(session);
                } else if hello.rank < size {
                    members.push(hello);
                }
            }
            members.sort_by_key(|hello| hello.rank);
            if let Some(rank) = members.iter().map(|hello| hello.rank).duplicates().next() {
                let cause = format!("two processes came as rank {rank}");
                members.iter().for_each(|hello| hello.refuse(session, &cause));
                return Some(Err(conflict(cause)));
            }
            let is_absent = |rank: &u32| members.binary_search_by_key(rank, |it| it.rank).is_err();
            folder.set_awaited((1..size).filter(is_absent).collect());
            if members.len() + 1 < size as usize {
                return None;
            }
            let waited = complete_since.get_or_insert_with(Instant::now).elapsed();
            (!folder.is_contested || waited > DUPLICATE_WAIT).then_some(Ok(members))
        })
    }

    /// A hello that comes after the job has begun is another job's.
    fn refuse_latecomers(&mut self, session: &Path, names: &HashSet<String>) {
        for hello in Hello::all_among(names) {
            if self.members.iter().any(|member| member.token == hello.token) {
                continue;
            } else if self.is_contested && hello.rank > 0 && hello.size == self.own.size {
                self.duplicate_rank = Some(hello.rank);
            }
            hello.refuse(session, "it has begun, and has all its ranks");
        }
    }

    /// Writes a hello into the folder that rank 0 names, and waits until a reply echoes our token.
    fn join(&mut self) -> io::Result<Vec<u8>> {
        let (mut sent_to, own) = (None, self.own);
        let (session, reply) = self.poll(|folder| {
            let session = folder.announced_session()?;
            if sent_to.as_ref() != Some(&session) {
                put(&session, &own.file_name(), &folder.message).ok()?;
                sent_to = Some(session.clone());
            }
            if let Some(cause) = fetch(&session, &own.refusal_name()) {
                return Some(Err(conflict(String::from_utf8_lossy(&cause))));
            }
            let reply = fetch(&session, &Self::reply_name(1))?;
            let (echoes, reply) = reply.split_at_checked(TOKEN_BYTES * (own.size as usize - 1))?;
            (echoes.chunks(TOKEN_BYTES).nth(own.rank as usize - 1)? == own.token.to_le_bytes())
                .then(|| Ok((session, reply.to_vec())))
        })?;
        self.enter(session);
        Ok(reply)
    }
}

impl Channel for FolderChannel {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.round += 1;
        self.message = message.to_vec();
        match (self.own.rank, self.session.clone()) {
            (0, Some(session)) => self.poll(|folder| {
                let names = names_in(&session);
                folder.refuse_latecomers(&session, &names);
                let absent = folder.absent(&names);
                folder.set_awaited(absent.clone());
                absent.is_empty().then_some(())
            }),
            (0, None) => {
                let session = self.create_session()?;
                self.members = self.admit(&session)?;
            }
            (rank, Some(session)) => put(&session, &self.message_name(rank), message)?,
            (_, None) => {}
        }
        self.duplicate_rank.map_or(Ok(()), |rank| {
            Err(conflict(format!("two processes came as rank {rank}, so these logs may mix both")))
        })
    }

    fn gather(&mut self) -> io::Result<Vec<Vec<u8>>> {
        let session = self.session.as_ref().expect("rank 0 has sent its message");
        let take = |member: &Hello| {
            let name =
                if self.round == 1 { member.file_name() } else { self.message_name(member.rank) };
            let message = fs::read(session.join(&name))?;
            fs::remove_file(session.join(name)).map(|()| message)
        };
        // Every rank has read the last reply, or it would not have sent another message.
        let _ = fs::remove_file(session.join(Self::reply_name(self.round - 1)));
        [Ok(self.message.clone())].into_iter().chain(self.members.iter().map(take)).collect()
    }

    fn broadcast(&mut self, reply: &[u8]) -> io::Result<Vec<u8>> {
        let name = Self::reply_name(self.round);
        match (self.own.rank, self.session.clone()) {
            (0, Some(session)) => {
                let admitted = self.members.iter().filter(|_| self.round == 1);
                let tokens = admitted.flat_map(|hello| hello.token.to_le_bytes()).collect_vec();
                put(&session, &name, &[&tokens, reply].concat()).map(|()| reply.to_vec())
            }
            (_, Some(session)) => Ok(self.poll(|_| fetch(&session, &name))),
            (_, None) => self.join(),
        }
    }

    fn finalize(&mut self) {
        let Some(session) = self.session.clone() else { return };
        self.round += 1;
        if self.own.rank > 0 {
            return drop(put(&session, &self.message_name(self.own.rank), &[]));
        }
        let start = Instant::now();
        self.poll(|folder| {
            (folder.absent(&names_in(&session)).is_empty() || start.elapsed() > CLEANUP_TIMEOUT)
                .then_some(())
        });
        // What cannot be removed does no harm.
        let _ = [CALL, LOCK].map(|name| fs::remove_file(self.rendezvous.join(name)));
        self.lock = None;
        let _ = (fs::remove_dir_all(&session), fs::remove_dir(&self.rendezvous));
    }

    fn idle(&mut self) {
        // Once rank 0 has finalized, a hello is for the next job.
        if let Some(session) = self.session.clone().filter(|_| self.lock.is_some()) {
            self.refuse_latecomers(&session, &names_in(&session));
        }
        self.check_for_abort();
    }
}
