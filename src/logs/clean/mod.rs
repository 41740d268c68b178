//! Undoes compression, encodings, terminal codes and launchers' prefixes, for every kind of log.

mod decode;
mod prefix;
mod terminal;

pub use self::decode::decode;
pub use self::prefix::{Stream, streams};
pub use self::terminal::plain;
