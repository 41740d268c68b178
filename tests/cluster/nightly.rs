//! What may become a night's baseline.

use crate::common::{Ran, Sandbox, works};

fn night(sandbox: &Sandbox, dir: &str) -> Ran {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nightly/measure.sh");
    sandbox.shell(&format!(
        "FAIL_BELOW=0.001 bash '{script}' out localhost {dir} --op read --size 1M --threads 1 \
         --queue-depth 1 --loops 2"
    ))
}

#[test]
fn a_run_that_is_dated_in_the_future_does_not_stay_the_last_good_one() {
    let sandbox = Sandbox::new();
    night(&sandbox, ".").exits(0);
    let postdate = "cd out/localhost/* && mv 2* 2999-01-01T00-00-00.000Z && \
                    sed -i 's/^started = ..../started = 2999/' 2*/*.txt && \
                    ln -sfn ../$(echo 2*) .aiobench/last-good";
    sandbox.shell(postdate).exits(0);
    assert!(night(&sandbox, ".").exits(0).stdout.contains("ratio"));
    let last_good = sandbox.shell("readlink out/localhost/*/.aiobench/last-good").exits(0).stdout;
    assert!(last_good.starts_with("../20"), "{last_good}");
}

#[test]
fn a_night_that_measured_memory_never_becomes_the_baseline() {
    need!(works("test -w /dev/shm && stat -f -c %T /dev/shm | grep -qx tmpfs"), "/dev/shm");
    let sandbox = Sandbox::new();
    night(&sandbox, "/dev/shm").exits(1).says("no result shows a drive's speed");
    assert_eq!(sandbox.shell("find out -name last-good").stdout, "");
}
