//! Describes the machine and the storage behind a folder, and says what limits them.

mod device;
mod device_faults;
mod folder;
mod machine;

pub use self::folder::examine as folder;
pub use self::machine::examine as machine;
