//! Undoes what happens to a log on its way here, for every source alike.

mod decode;
mod prefix;
mod terminal;

pub use self::decode::decode;
pub use self::prefix::{Stream, streams};
pub use self::terminal::plain;
