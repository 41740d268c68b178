//! A rank's first message, whose file name says who sent it.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use itertools::Itertools;

use super::files::put;

#[derive(Clone, Copy, Default)]
pub struct Hello {
    pub rank: u32,
    pub size: u32,
    /// Random, so that no reply to an earlier job can pass for the reply to this hello.
    pub token: u64,
}

impl Hello {
    pub fn file_name(self) -> String {
        format!("hello-{}-{}-{}", self.rank, self.size, self.token)
    }

    pub fn all_among(names: &HashSet<String>) -> impl Iterator<Item = Self> {
        names.iter().filter_map(|name| Self::parse(name))
    }

    fn parse(name: &str) -> Option<Self> {
        let (rank, size, token) = name.strip_prefix("hello-")?.split('-').collect_tuple()?;
        Some(Self {
            rank: rank.parse().ok()?,
            size: size.parse().ok()?,
            token: token.parse().ok()?,
        })
    }

    pub fn refusal_name(self) -> String {
        format!("refused-{}", self.token)
    }

    /// Should this fail, the rank runs into its timeout.
    pub fn refuse(self, session: &Path, cause: &str) {
        let _ = (put(session, &self.refusal_name(), cause.as_bytes()), self.remove(session));
    }

    pub fn remove(self, session: &Path) -> io::Result<()> {
        fs::remove_file(session.join(self.file_name()))
    }
}
