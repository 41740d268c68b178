//! `effective_depth` is the depth that was reached.

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{Sandbox, codes, engines};

const RUN: &str = "run --size 16M --block-size 64K --queue-depth 16 --loops 2 --format json";

#[test]
fn a_drive_that_takes_many_requests_at_once_keeps_its_depth() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on ext4, XFS or btrfs");
    // Checksums would make btrfs buffer its writes.
    sandbox.shell("chattr +C .");
    for engine in engines().into_iter().filter(|engine| *engine != "sync") {
        for op in ["read", "write", "mixed"] {
            let row = sandbox.run(&format!("{RUN} --engine {engine} --op {op}")).exits(0).row();
            assert_eq!(row["effective_depth"], 16, "{row}");
            assert!(!codes(&row["warnings"]).contains(&"serial-io"), "{row}");
        }
    }
}

/// ext4 finishes a write that extends a file inside the call, under the file's lock.
#[test]
fn writes_that_the_file_system_takes_one_at_a_time_have_depth_one() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::ext4(&sandbox, 512);
    let ran = sandbox.run(&format!("{RUN} m --engine libaio --op write --fresh-file"));
    let row = ran.exits(0).says("use more --threads").row();
    assert_eq!((&row["queue_depth"], &row["effective_depth"]), (&16.into(), &1.into()));
    assert!(codes(&row["warnings"]).contains(&"serial-io"), "{row}");
}
