//! Boots a QEMU guest, without KVM or root, and runs commands in it. `docs/lab.md` has an example.

#![allow(dead_code, unused_imports, reason = "it offers more than today's tests use")]

mod drive;
mod guest;
mod kernel;
mod machine;
mod storage;

pub use drive::Drive;
pub use guest::{Guest, Job};
pub use kernel::Kernel;
pub use machine::Machine;
pub use storage::{FileSystem, Stack};

/// Makes a test of `fn NAME(kernel: Kernel)` for each kernel. Plain `cargo test` runs those under
/// `core`, and `scripts/lab.sh` the `extra` ones too.
macro_rules! lab_test {
    ($name:ident $(, core: [$($core:ident),+])? $(, extra: [$($extra:ident),+])?) => {
        #[allow(non_snake_case)]
        mod $name {
            use $crate::harness::Kernel;

            fn on(kernel: Kernel) {
                need!(kernel.is_prepared(), &kernel.needs());
                super::$name(kernel)
            }
            $($(
                #[test]
                fn $core() {
                    on(Kernel::$core)
                }
            )+)?
            $($(
                #[test]
                #[ignore = "scripts/lab.sh runs it"]
                fn $extra() {
                    on(Kernel::$extra)
                }
            )+)?
        }
    };
}
