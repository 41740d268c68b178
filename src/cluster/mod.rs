//! Launchers, and the transports over which their ranks exchange messages.

mod channel;
mod folder;
mod kvs;
mod launcher;
mod link;
mod pmi;
mod pmix;

pub use self::launcher::{Detection, Launcher, Role, is_launched, role};
pub use self::link::{Link, LinkError, Transport};
