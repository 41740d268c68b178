//! Who this process is among a launcher's, and how they all wait for each other.

mod board;
mod folder;
mod launcher;
mod link;
mod pmi;

pub use self::launcher::{Found, Member, Role, is_launched, role};
pub use self::link::{Link, Lost, Way};
