//! Undoes what happens to a log on its way here, for every source alike.

mod decode;
mod prefix;
mod terminal;

pub use decode::{decode, is_binary};
pub use prefix::{Stream, streams};
pub use terminal::plain;
