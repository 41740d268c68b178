//! An exchange through a folder that all ranks share.
//!
//! Rank 0 locks the job's folder, makes a room with a random name and writes that name into `call`.
//! Each rank leaves its messages there, and rank 0 answers all in one file. A rank's first message,
//! its hello, has a random token in its name. The first answer repeats the tokens, so that no file
//! of an earlier job can pass for it.
//!
//! Only an id tells the ranks of two jobs apart. So a second rank 0 is refused, and a job ends as
//! soon as there is a sign that it may have been given a rank of the other.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::link::{Channel, Shared};
use crate::sys::atomic_file;

const CALL: &str = "call";
const LOCK: &str = "lock";
const ALARM: &str = "alarm";
const TOKEN: usize = 8;
/// It bounds how unequally the ranks start.
const PAUSE: Duration = Duration::from_millis(4);
const LONGEST_WAIT_TO_CLEAN: Duration = Duration::from_secs(5);
/// For the lock's holder to write its `call`, or to finish dying.
const WAIT_FOR_THE_LOCK: Duration = Duration::from_millis(300);
/// For the second claim to a rank, once a second rank 0 has been seen.
const WAIT_FOR_A_DOUBLE: Duration = Duration::from_secs(3);

/// Why this process cannot go on beside another job.
#[derive(Debug)]
pub(super) struct Clash(pub String);

impl std::fmt::Display for Clash {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Clash {}

fn clash(cause: impl Into<String>) -> io::Error {
    io::Error::other(Clash(cause.into()))
}

#[derive(Clone, Copy)]
struct Hello {
    rank: u32,
    size: u32,
    token: u64,
}

impl Hello {
    fn name(self) -> String {
        format!("hello-{}-{}-{}", self.rank, self.size, self.token)
    }

    fn of_name(name: &str) -> Option<Self> {
        let (rank, size, token) = name.strip_prefix("hello-")?.split('-').collect_tuple()?;
        Some(Self {
            rank: rank.parse().ok()?,
            size: size.parse().ok()?,
            token: token.parse().ok()?,
        })
    }

    fn refusal(self) -> String {
        format!("refused-{}", self.token)
    }

    /// Should this fail, the rank runs into its timeout.
    fn refuse(self, room: &Path, cause: &str) {
        let _ = (put(room, &self.refusal(), cause.as_bytes()), self.remove(room));
    }

    fn remove(self, room: &Path) -> io::Result<()> {
        fs::remove_file(room.join(self.name()))
    }
}

pub(super) struct Folder {
    hall: PathBuf,
    /// Known once this rank is sure that it is this job's.
    room: Option<PathBuf>,
    own: Hello,
    turn: u64,
    /// This rank's latest, where it is not in the room.
    message: Vec<u8>,
    /// Rank 0 holds it from its first message until it leaves.
    lock: Option<File>,
    /// For rank 0, the hellos of the other ranks, in their order.
    members: Vec<Hello>,
    /// Whether a second rank 0 came before this job had all its ranks.
    is_contested: bool,
    /// A rank that came a second time after that, so that the first may be the other job's.
    doubtful: Option<u32>,
    shared: Arc<Shared>,
}

impl Folder {
    pub fn new(hall: PathBuf, rank: u32, size: u32, shared: Arc<Shared>) -> Self {
        // Unlike a seeded generator, this differs between clones of one machine.
        let token = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), rank);
        let (room, turn, message, lock, members, is_contested, doubtful) = Default::default();
        let own = Hello { rank, size, token };
        Self { hall, room, own, turn, message, lock, members, is_contested, doubtful, shared }
    }

    fn enter(&mut self, room: PathBuf) {
        let place = room.clone();
        let _ = self
            .shared
            .abort
            .set(Box::new(move |cause| drop(put(&place, ALARM, cause.as_bytes()))));
        self.room = Some(room);
    }

    fn note_of(&self, rank: u32) -> String {
        format!("{}-{rank}", self.turn)
    }

    fn answer_of(turn: u64) -> String {
        format!("{turn}-answer")
    }

    fn called_room(&self) -> Option<PathBuf> {
        let name = String::from_utf8(fetch(&self.hall, CALL)?).ok()?;
        let is_a_token = name.len() == 2 * TOKEN && name.bytes().all(|it| it.is_ascii_hexdigit());
        is_a_token.then(|| self.hall.join(name))
    }

    fn awaits(&self, ranks: Vec<u32>) {
        *self.shared.awaited.lock().unwrap_or_else(PoisonError::into_inner) = ranks;
    }

    fn poll<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> T {
        let mut looked = Instant::now();
        loop {
            if let Some(found) = attempt(self) {
                self.awaits(Vec::new());
                return found;
            }
            std::thread::sleep(PAUSE);
            if looked.elapsed() > 50 * PAUSE {
                self.heed_an_alarm();
                looked = Instant::now();
            }
        }
    }

    fn heed_an_alarm(&self) {
        if let Some(cause) = self.room.as_ref().and_then(|room| fetch(room, ALARM)) {
            let _ = self.shared.alarm.set(String::from_utf8_lossy(&cause).into_owned());
            self.shared.stop.store(true, Ordering::SeqCst);
        }
    }

    /// The ranks whose note of this turn is not among `names`.
    fn absent(&self, names: &HashSet<String>) -> Vec<u32> {
        (1..self.own.size).filter(|rank| !names.contains(&self.note_of(*rank))).collect()
    }

    fn open_a_room(&mut self) -> io::Result<PathBuf> {
        self.lock = lock(&self.hall)?;
        if self.lock.is_none() {
            std::thread::sleep(WAIT_FOR_THE_LOCK);
            self.lock = lock(&self.hall)?;
        }
        if self.lock.is_none() {
            // The first must know that ranks of this job may come to it.
            let _ = self.called_room().map(|room| put(&room, &self.own.name(), &[]));
            return Err(clash("it has a rank 0 already"));
        }
        let name = format!("{:016x}", self.own.token);
        let room = self.hall.join(&name);
        fs::create_dir(&room)?;
        self.enter(room.clone());
        put(&self.hall, CALL, name.as_bytes()).map(|()| room)
    }

    /// Waits for one hello from each rank.
    fn admit(&mut self, room: &Path) -> io::Result<Vec<Hello>> {
        let (size, mut complete_since) = (self.own.size, None);
        self.poll(|folder| {
            let mut members = Vec::new();
            for hello in hellos(&names_in(room)) {
                if hello.size != size {
                    hello.refuse(room, &format!("it has {size} ranks"));
                } else if hello.rank == 0 {
                    folder.is_contested = true;
                    let _ = hello.remove(room);
                } else if hello.rank < size {
                    members.push(hello);
                }
            }
            members.sort_by_key(|hello| hello.rank);
            if let Some(rank) = members.iter().map(|hello| hello.rank).duplicates().next() {
                let cause = format!("two processes came as rank {rank}");
                members.iter().for_each(|hello| hello.refuse(room, &cause));
                return Some(Err(clash(cause)));
            }
            let is_absent = |rank: &u32| members.binary_search_by_key(rank, |it| it.rank).is_err();
            folder.awaits((1..size).filter(is_absent).collect());
            if members.len() + 1 < size as usize {
                return None;
            }
            let waited = complete_since.get_or_insert_with(Instant::now).elapsed();
            (!folder.is_contested || waited > WAIT_FOR_A_DOUBLE).then_some(Ok(members))
        })
    }

    /// A hello that comes after the job has begun is another job's.
    fn refuse_latecomers(&mut self, room: &Path, names: &HashSet<String>) {
        for hello in hellos(names) {
            if self.members.iter().any(|member| member.token == hello.token) {
                continue;
            } else if self.is_contested && hello.rank > 0 && hello.size == self.own.size {
                self.doubtful = Some(hello.rank);
            }
            hello.refuse(room, "it has begun, and has all its ranks");
        }
    }

    /// Writes a hello into the room that `call` names, and waits until an answer has its token.
    fn join(&mut self) -> io::Result<Vec<u8>> {
        let (mut greeted, own) = (None, self.own);
        let (room, answer) = self.poll(|folder| {
            let room = folder.called_room()?;
            if greeted.as_ref() != Some(&room) {
                put(&room, &own.name(), &folder.message).ok()?;
                greeted = Some(room.clone());
            }
            if let Some(cause) = fetch(&room, &own.refusal()) {
                return Some(Err(clash(String::from_utf8_lossy(&cause))));
            }
            let answer = fetch(&room, &Self::answer_of(1))?;
            let (echoes, answer) = answer.split_at_checked(TOKEN * (own.size as usize - 1))?;
            (echoes.chunks(TOKEN).nth(own.rank as usize - 1)? == own.token.to_le_bytes())
                .then(|| Ok((room, answer.to_vec())))
        })?;
        self.enter(room);
        Ok(answer)
    }
}

impl Channel for Folder {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.turn += 1;
        self.message = message.to_vec();
        match (self.own.rank, self.room.clone()) {
            (0, Some(room)) => self.poll(|folder| {
                let names = names_in(&room);
                folder.refuse_latecomers(&room, &names);
                let absent = folder.absent(&names);
                folder.awaits(absent.clone());
                absent.is_empty().then_some(())
            }),
            (0, None) => {
                let room = self.open_a_room()?;
                self.members = self.admit(&room)?;
            }
            (rank, Some(room)) => put(&room, &self.note_of(rank), message)?,
            (_, None) => {}
        }
        self.doubtful.map_or(Ok(()), |rank| {
            Err(clash(format!("two processes came as rank {rank}, so these logs may mix both")))
        })
    }

    fn gather(&mut self) -> io::Result<Vec<Vec<u8>>> {
        let room = self.room.as_ref().expect("rank 0 has sent its message");
        let take = |member: &Hello| {
            let name = if self.turn == 1 { member.name() } else { self.note_of(member.rank) };
            let note = fs::read(room.join(&name))?;
            fs::remove_file(room.join(name)).map(|()| note)
        };
        // Everybody has read it, or they would not have written again.
        let _ = fs::remove_file(room.join(Self::answer_of(self.turn - 1)));
        [Ok(self.message.clone())].into_iter().chain(self.members.iter().map(take)).collect()
    }

    fn spread(&mut self, answer: &[u8]) -> io::Result<Vec<u8>> {
        let name = Self::answer_of(self.turn);
        match (self.own.rank, self.room.clone()) {
            (0, Some(room)) => {
                let greeted = self.members.iter().filter(|_| self.turn == 1);
                let tokens = greeted.flat_map(|hello| hello.token.to_le_bytes()).collect_vec();
                put(&room, &name, &[&tokens, answer].concat()).map(|()| answer.to_vec())
            }
            (_, Some(room)) => Ok(self.poll(|_| fetch(&room, &name))),
            (_, None) => self.join(),
        }
    }

    fn leave(&mut self) {
        let Some(room) = self.room.clone() else { return };
        self.turn += 1;
        if self.own.rank > 0 {
            return drop(put(&room, &self.note_of(self.own.rank), &[]));
        }
        let start = Instant::now();
        self.poll(|folder| {
            (folder.absent(&names_in(&room)).is_empty() || start.elapsed() > LONGEST_WAIT_TO_CLEAN)
                .then_some(())
        });
        // What cannot be removed does no harm.
        let _ = [CALL, LOCK].map(|name| fs::remove_file(self.hall.join(name)));
        self.lock = None;
        let _ = (fs::remove_dir_all(&room), fs::remove_dir(&self.hall));
    }

    fn look_for_an_alarm(&mut self) {
        // Once rank 0 has left, a hello is for the next job.
        if let Some(room) = self.room.clone().filter(|_| self.lock.is_some()) {
            self.refuse_latecomers(&room, &names_in(&room));
        }
        self.heed_an_alarm();
    }
}

/// `None` if another process holds it. A file system without locks gives it to all.
fn lock(hall: &Path) -> io::Result<Option<File>> {
    fs::create_dir_all(hall)?;
    // NFS locks only what is open for writing.
    let file = (File::options().write(true).create(true).truncate(false))
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(hall.join(LOCK))?;
    let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    // Its last holder may have removed it since it was opened.
    Ok((!is_taken && file.metadata()?.nlink() > 0).then_some(file))
}

fn names_in(room: &Path) -> HashSet<String> {
    let entries = fs::read_dir(room).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn hellos(names: &HashSet<String>) -> impl Iterator<Item = Hello> {
    names.iter().filter_map(|name| Hello::of_name(name))
}

/// The file appears whole or not at all.
fn put(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    Ok(atomic_file::stage(folder, bytes)?.persist(folder.join(name))?)
}

fn fetch(folder: &Path, name: &str) -> Option<Vec<u8>> {
    // Opening the folder makes NFS forget that the name was missing.
    File::open(folder).ok()?;
    fs::read(folder.join(name)).ok()
}
