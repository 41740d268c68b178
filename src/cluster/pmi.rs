//! PMI-1, which MPICH and `srun --mpi=pmi2` speak on an inherited socket: one line each way.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::board::Board;
use super::link::Shared;
use crate::sys::inherited;

/// Slurm caps a whole line near 1 KB.
const CHUNK: usize = 800;
/// Not among the characters of the encoding.
const END: char = '.';

pub(super) struct Pmi {
    socket: BufReader<UnixStream>,
    store: String,
    rank: u32,
}

impl Pmi {
    pub fn connect(number: i32, rank: u32, shared: &Shared) -> io::Result<Self> {
        let socket = inherited::socket(number)
            .map_err(|cause| io::Error::other(format!("PMI_FD is {number}, but {cause}")))?;
        let spare = socket.try_clone()?;
        let mut pmi = Self { socket: BufReader::new(socket), store: String::new(), rank };
        pmi.ask("init pmi_version=1 pmi_subversion=1", "rc")?;
        pmi.store = pmi.ask("get_my_kvsname", "kvsname")?;
        let _ = shared
            .abort
            .set(Box::new(move |_| drop((&spare).write_all(b"cmd=abort exitcode=1\n"))));
        Ok(pmi)
    }

    /// Gives one field of the reply, which may be empty.
    fn ask(&mut self, command: &str, wanted: &str) -> io::Result<String> {
        let sent = self.socket.get_mut().write_all(format!("cmd={command}\n").as_bytes());
        let mut reply = String::new();
        if sent.is_err() || self.socket.read_line(&mut reply)? == 0 {
            return Err(io::Error::other(
                "the launcher closed its PMI socket, which serves one program per rank",
            ));
        }
        let field = |name: &str| {
            reply.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        match field("rc") {
            None | Some("0") => Ok(field(wanted).unwrap_or_default().to_owned()),
            Some(_) => Err(io::Error::other(format!("the launcher answered {:?}", reply.trim()))),
        }
    }
}

/// MPICH can give a wrong value for a key that is used twice.
fn key(turn: u64, rank: u32, chunk: usize) -> String {
    format!("key=aiobench-{turn}-{rank}-{chunk}")
}

impl Board for Pmi {
    fn post(&mut self, turn: u64, bytes: &[u8]) -> io::Result<()> {
        let text = format!("{}{END}", URL_SAFE_NO_PAD.encode(bytes));
        for (chunk, start) in (0..text.len()).step_by(CHUNK).enumerate() {
            let value = &text[start..text.len().min(start + CHUNK)];
            self.ask(
                &format!(
                    "put kvsname={} {} value={value}",
                    self.store,
                    key(turn, self.rank, chunk)
                ),
                "rc",
            )?;
        }
        Ok(())
    }

    fn fence(&mut self) -> io::Result<()> {
        self.ask("barrier_in", "rc").map(drop)
    }

    fn read(&mut self, turn: u64, rank: u32) -> io::Result<Vec<u8>> {
        let mut text = String::new();
        for chunk in 0.. {
            let value = self
                .ask(&format!("get kvsname={} {}", self.store, key(turn, rank, chunk)), "value")?;
            text += &value;
            if value.len() < CHUNK || value.ends_with(END) {
                break;
            }
        }
        URL_SAFE_NO_PAD.decode(text.trim_end_matches(END)).map_err(io::Error::other)
    }

    fn finalize(&mut self) {
        let _ = self.ask("finalize", "rc");
    }
}
