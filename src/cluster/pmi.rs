//! PMI-1, which MPICH and `srun --mpi=pmi2` speak on an inherited socket: one line each way.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::channel::SharedState;
use super::kvs::KeyValueStore;
use crate::sys::inherited;

/// Slurm caps a whole line near 1 KB.
const CHUNK: usize = 800;
/// Ends a value. It is not in the base64 alphabet.
const END: char = '.';

pub struct Pmi {
    socket: BufReader<UnixStream>,
    kvs_name: String,
    rank: u32,
}

impl Pmi {
    pub fn connect(descriptor: i32, rank: u32, shared: &SharedState) -> io::Result<Self> {
        let socket = inherited::socket(descriptor)
            .map_err(|cause| io::Error::other(format!("PMI_FD is {descriptor}, but {cause}")))?;
        let second = socket.try_clone()?;
        let mut pmi = Self { socket: BufReader::new(socket), kvs_name: String::new(), rank };
        pmi.request("init pmi_version=1 pmi_subversion=1", "rc")?;
        pmi.kvs_name = pmi.request("get_my_kvsname", "kvsname")?;
        shared.on_abort(move |_| drop((&second).write_all(b"cmd=abort exitcode=1\n")));
        Ok(pmi)
    }

    /// Gives one field of the reply, which may be empty.
    fn request(&mut self, command: &str, wanted: &str) -> io::Result<String> {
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

    /// MPICH can give a wrong value for a key that is used twice.
    fn key(&self, round: u64, rank: u32, chunk: usize) -> String {
        format!("kvsname={} key=aiobench-{round}-{rank}-{chunk}", self.kvs_name)
    }
}

impl KeyValueStore for Pmi {
    fn put_and_fence(&mut self, round: u64, bytes: &[u8]) -> io::Result<()> {
        let text = format!("{}{END}", URL_SAFE_NO_PAD.encode(bytes));
        for (chunk, start) in (0..text.len()).step_by(CHUNK).enumerate() {
            let value = &text[start..text.len().min(start + CHUNK)];
            let key = self.key(round, self.rank, chunk);
            self.request(&format!("put {key} value={value}"), "rc")?;
        }
        self.request("barrier_in", "rc").map(drop)
    }

    fn get(&mut self, round: u64, rank: u32) -> io::Result<Vec<u8>> {
        let mut text = String::new();
        for chunk in 0.. {
            let value = self.request(&format!("get {}", self.key(round, rank, chunk)), "value")?;
            text += &value;
            if value.len() < CHUNK || value.ends_with(END) {
                break;
            }
        }
        URL_SAFE_NO_PAD.decode(text.trim_end_matches(END)).map_err(io::Error::other)
    }

    fn finalize(&mut self) {
        let _ = self.request("finalize", "rc");
    }
}
