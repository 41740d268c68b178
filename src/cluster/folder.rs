//! An exchange through a folder that all ranks share.
//!
//! Rank 0 makes a room with a random name and writes that name into `call`. Each rank leaves its
//! message there, and rank 0 answers all in one file. The first answer repeats a random token of
//! each rank, so that no file of an earlier job can pass for it.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use super::link::{Channel, Shared};

const CALL: &str = "call";
const ALARM: &str = "alarm";
const TOKEN: usize = 8;
/// It bounds how unequally the ranks start.
const PAUSE: Duration = Duration::from_millis(4);
const LONGEST_WAIT_TO_CLEAN: Duration = Duration::from_secs(5);

pub(super) struct Folder {
    hall: PathBuf,
    /// Known once this rank is sure that it is this job's.
    room: Option<PathBuf>,
    rank: u32,
    size: u32,
    turn: u64,
    token: [u8; TOKEN],
    /// This rank's first message, or for rank 0 all the tokens.
    greeting: Vec<u8>,
    shared: Arc<Shared>,
}

impl Folder {
    pub fn new(hall: PathBuf, rank: u32, size: u32, shared: Arc<Shared>) -> Self {
        // Unlike a seeded generator, this differs between clones of one machine.
        let token =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), rank).to_le_bytes();
        Self { hall, room: None, rank, size, turn: 0, token, greeting: Vec::new(), shared }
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
                self.look_for_an_alarm();
                looked = Instant::now();
            }
        }
    }

    /// The ranks whose note of this turn is not there yet.
    fn absent(&self, room: &Path) -> Vec<u32> {
        let names: HashSet<_> = fs::read_dir(room)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name())
            .collect();
        (1..self.size)
            .filter(|rank| !names.contains(std::ffi::OsStr::new(&self.note_of(*rank))))
            .collect()
    }

    fn collect(&mut self, room: &Path) -> io::Result<Vec<Vec<u8>>> {
        self.poll(|folder| {
            let absent = folder.absent(room);
            folder.awaits(absent.clone());
            absent.is_empty().then_some(())
        });
        let take = |rank| {
            let path = room.join(self.note_of(rank));
            let note = fs::read(&path)?;
            fs::remove_file(path).map(|()| note)
        };
        let notes = (1..self.size).map(take).collect();
        // Everybody has read it, or they would not have written again.
        let _ = fs::remove_file(room.join(Self::answer_of(self.turn - 1)));
        notes
    }

    /// Greets in whichever room is called, until an answer has this rank's token.
    fn join(&mut self) -> Vec<u8> {
        let (mut greeted, tokens) = (None, TOKEN * (self.size as usize - 1));
        let (room, answer) = self.poll(|folder| {
            let name = String::from_utf8(fetch(&folder.hall, CALL)?).ok().filter(|name| {
                name.len() == 2 * TOKEN && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            })?;
            let room = folder.hall.join(name);
            if greeted.as_ref() != Some(&room) {
                put(&room, &folder.note_of(folder.rank), &folder.greeting).ok()?;
                greeted = Some(room.clone());
            }
            let answer = fetch(&room, &Self::answer_of(1))?;
            let (echoes, answer) = answer.split_at_checked(tokens)?;
            (echoes.chunks(TOKEN).nth(folder.rank as usize - 1)? == folder.token)
                .then(|| (room, answer.to_vec()))
        });
        self.enter(room);
        answer
    }
}

impl Channel for Folder {
    fn gather(&mut self, message: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        self.turn += 1;
        let notes = match (self.rank, self.room.clone()) {
            (0, Some(room)) => self.collect(&room)?,
            (0, None) => {
                let name = format!("{:016x}", u64::from_le_bytes(self.token));
                let room = self.hall.join(&name);
                fs::create_dir_all(&room)?;
                self.enter(room.clone());
                put(&self.hall, CALL, name.as_bytes())?;
                let mut notes = self.collect(&room)?;
                self.greeting =
                    notes.iter_mut().flat_map(|note| note.drain(..TOKEN.min(note.len()))).collect();
                notes
            }
            (rank, Some(room)) => {
                return put(&room, &self.note_of(rank), message).map(|()| Vec::new());
            }
            (_, None) => {
                self.greeting = [&self.token, message].concat();
                return Ok(Vec::new());
            }
        };
        Ok([vec![message.to_vec()], notes].concat())
    }

    fn spread(&mut self, answer: &[u8]) -> io::Result<Vec<u8>> {
        let name = Self::answer_of(self.turn);
        match (self.rank, self.room.clone()) {
            (0, Some(room)) => {
                put(&room, &name, &[&std::mem::take(&mut self.greeting), answer].concat())
                    .map(|()| answer.to_vec())
            }
            (_, Some(room)) => Ok(self.poll(|_| fetch(&room, &name))),
            (_, None) => Ok(self.join()),
        }
    }

    fn leave(&mut self) {
        let Some(room) = self.room.clone() else { return };
        self.turn += 1;
        if self.rank > 0 {
            return drop(put(&room, &self.note_of(self.rank), &[]));
        }
        let start = Instant::now();
        self.poll(|folder| {
            (folder.absent(&room).is_empty() || start.elapsed() > LONGEST_WAIT_TO_CLEAN)
                .then_some(())
        });
        // What cannot be removed does no harm.
        let _ = (
            fs::remove_dir_all(&room),
            fs::remove_file(self.hall.join(CALL)),
            fs::remove_dir(&self.hall),
        );
    }

    fn look_for_an_alarm(&mut self) {
        if let Some(cause) = self.room.as_ref().and_then(|room| fetch(room, ALARM)) {
            let _ = self.shared.alarm.set(String::from_utf8_lossy(&cause).into_owned());
            self.shared.stop.store(true, Ordering::SeqCst);
        }
    }
}

/// The file appears whole or not at all.
fn put(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    draft.write_all(bytes)?;
    // NFS sends the data only now.
    draft.into_temp_path().persist(folder.join(name)).map_err(|failure| failure.error)
}

fn fetch(folder: &Path, name: &str) -> Option<Vec<u8>> {
    // Opening the folder makes NFS forget that the name was missing.
    fs::File::open(folder).ok()?;
    fs::read(folder.join(name)).ok()
}
