//! Describes the machine and the storage behind a folder, and says what limits them.

mod device;
mod folder;
mod machine;

pub use folder::examine as folder;
pub use machine::examine as machine;
