//! The scratch file holds real data, damage to it is noticed, and it never outlives the run.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use rustix::fs::SeekFrom;
use rustix::process::Signal;

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, engines};

fn scratch_file(run: &Running) -> File {
    let [path] = run.scratch_files().try_into().unwrap();
    File::options().read(true).write(true).open(path).unwrap()
}

fn first_sector(file: &File) -> [u8; 512] {
    let mut sector = [0; 512];
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    file.read_exact_at(&mut sector, 0).unwrap();
    sector
}

#[test]
fn the_whole_file_is_written_before_a_read_and_no_sector_repeats() {
    let sandbox = Sandbox::ignoring_other_io();
    let run = Running::start(sandbox.command("run --size 2M --file-size 10M --time 1m"));
    let [path] = run.scratch_files().try_into().unwrap();
    // Space that is only reserved counts as a hole too.
    assert_eq!(rustix::fs::seek(File::open(&path).unwrap(), SeekFrom::Hole(0)), Ok(10 * MIB));
    assert_eq!(
        fs::read(&path).unwrap().chunks(512).collect::<HashSet<_>>().len() as u64,
        10 * MIB / 512
    );
}

#[test]
fn each_write_brings_new_data() {
    let sandbox = Sandbox::ignoring_other_io();
    let run = Running::start(sandbox.command("run --op write --size 1M --time 1m --max-write 20G"));
    let (file, mut seen) = (scratch_file(&run), HashSet::new());
    eventually("five versions", || {
        (seen.insert(first_sector(&file)) && seen.len() == 5).then_some(())
    });
}

#[test]
fn verify_names_a_wrong_and_a_misplaced_block() {
    let sandbox = Sandbox::ignoring_other_io();
    for (is_copy, cause) in [
        (false, "wrong data at offset 8192"),
        (true, "misplaced data at offset 8192: it belongs at offset 0"),
    ] {
        let run = Running::start(sandbox.command("run --size 1M --time 1m --verify"));
        let file = scratch_file(&run);
        file.write_all_at(&if is_copy { first_sector(&file) } else { [7; 512] }, 8192).unwrap();
        let ran = run.finish().exits(1).says(cause);
        assert!(ran.log()["error"].contains(cause) && !ran.stdout.contains("Speed"));
    }
}

#[test]
fn verify_names_a_stale_block() {
    let sandbox = Sandbox::ignoring_other_io();
    let mut run = Running::start(
        sandbox.command("run --op write --size 1M --time 1m --max-write 20G --verify"),
    );
    let file = scratch_file(&run);
    let mut old = vec![0; MIB as usize];
    file.read_exact_at(&mut old, 0).unwrap();
    // It must land between a write and its check.
    eventually("the check to fail", || {
        file.write_all_at(&old[..4096], 0).and_then(|()| file.sync_data()).ok();
        run.has_ended().then_some(())
    });
    run.finish().exits(1).says("stale data at offset");
}

#[test]
fn a_failed_point_names_its_request_and_the_grid_goes_on() {
    let sandbox = Sandbox::ignoring_other_io();
    for engine in engines() {
        let grid =
            format!("--engine {engine} --op read --threads 1 --queue-depth 1,2 --block-size 1M");
        let run = Running::start(
            sandbox.command(&format!("sweep {grid} --size 4M --time 1s --format json")),
        );
        scratch_file(&run).set_len(3 * MIB + 4096).unwrap();
        let mut rows = run.finish().exits(1).rows();
        rows.sort_by_key(|row| row["error"].is_null());
        let [failed, fine] = rows.try_into().unwrap();
        let error = failed["error"].as_str().unwrap();
        assert!(
            error.starts_with("read of 1044480 bytes at offset 3149824 failed: no bytes moved"),
            "{error}"
        );
        assert!(failed["read_speed"].is_null() && fine["read_speed"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn the_space_comes_back_however_the_process_ends() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::ignoring_other_io();
    let _mount = Mount::ext4(&sandbox, 512);
    let free = || rustix::fs::statvfs(sandbox.join("m")).unwrap().f_bfree;
    let before = free();
    for (signal, code) in
        [(Signal::KILL, None), (Signal::INT, Some(130)), (Signal::TERM, Some(143))]
    {
        let run = Running::start(sandbox.command("run m --size 16M --time 1m"));
        run.wait_for_passes();
        assert!(free() < before && sandbox.list("m") == ["lost+found"]);
        run.signal(signal);
        assert_eq!(run.finish().code, code);
        eventually("the space", || (free() == before).then_some(()));
    }
}

#[test]
fn being_stopped_and_continued_fails_no_request_but_is_flagged() {
    let sandbox = Sandbox::ignoring_other_io();
    for engine in engines() {
        let mut run = Running::start(sandbox.command(&format!(
            "run --engine {engine} --mode sequential --size 8M --time 0.3s --verify"
        )));
        run.wait_for_passes();
        eventually("the end", || {
            run.signal(Signal::STOP);
            run.signal(Signal::CONT);
            run.has_ended().then_some(())
        });
        // Every try is suspended, so no figure of the drive is left.
        let ran = run.finish().exits(1).says("[paused]");
        assert!(!ran.log().contains_key("error"), "{}", ran.stdout);
    }
}
