//! Two jobs with no id in one log folder.

use crate::common::Sandbox;
use crate::common::running::Running;
use crate::job::{SMALL, logs, start, wait_for};

const RENDEZVOUS: &str = "aiobench-logs/.aiobench/job-unnamed";

/// A rank 0 that waits for its ranks, after a second one has been refused.
fn contested(sandbox: &Sandbox, arguments: &str) -> Running {
    let first = start(sandbox, 0, 2, arguments);
    wait_for(sandbox, &format!("{RENDEZVOUS}/call"));
    start(sandbox, 0, 2, arguments).finish().refuses("has a rank 0 already", "--run-id");
    first
}

#[test]
fn a_second_rank_0_is_refused_and_the_first_goes_on_if_each_rank_comes_once() {
    let sandbox = Sandbox::new();
    let first = contested(&sandbox, SMALL);
    start(&sandbox, 1, 2, SMALL).finish().exits(0);
    assert_eq!(first.finish().exits(0).rows().len(), 4);
}

#[test]
fn a_job_that_cannot_tell_which_rank_is_its_own_takes_neither() {
    let sandbox = Sandbox::new();
    let first = start(&sandbox, 0, 3, SMALL);
    let doubles = [1, 1].map(|rank| start(&sandbox, rank, 3, SMALL));
    for rank in doubles.into_iter().chain([first]) {
        rank.finish().refuses("two processes came as rank 1", "--run-id");
    }
    assert_eq!(logs(&sandbox), 0);
}

#[test]
fn a_job_that_may_have_taken_the_others_rank_gives_no_total() {
    let (sandbox, long) = (Sandbox::new(), format!("{SMALL} --rounds 1000"));
    let first = contested(&sandbox, &long);
    let of_the_other = start(&sandbox, 1, 2, &long);
    wait_for(&sandbox, "aiobench-logs/*/rank-0001/*_r2.txt");
    start(&sandbox, 1, 2, &long).finish().refuses("has all its ranks", "--run-id");
    assert_eq!(first.finish().exits(1).says("may mix both").stdout, "");
    of_the_other.finish().exits(1);
}

#[test]
fn a_job_that_has_begun_refuses_all_of_a_second_and_goes_on() {
    let (sandbox, long) = (Sandbox::new(), "run --size 1M --time 1h");
    let mut first = [0, 1].map(|rank| start(&sandbox, rank, 2, long));
    first[0].wait_for_passes();
    let second = [0, 1].map(|rank| start(&sandbox, rank, 2, long));
    second.into_iter().for_each(|rank| rank.finish().refuses("met another job", "--run-id"));
    let named = [0, 1].map(|rank| start(&sandbox, rank, 2, &format!("{SMALL} --run-id b")));
    named.into_iter().for_each(|rank| drop(rank.finish().exits(0)));
    assert!(!first.iter_mut().any(Running::has_ended));
}

#[test]
fn a_rank_of_a_job_of_another_size_is_refused() {
    let sandbox = Sandbox::new();
    let first = start(&sandbox, 0, 2, SMALL);
    start(&sandbox, 1, 3, SMALL).finish().refuses("it has 2 ranks", "--run-id");
    start(&sandbox, 1, 2, SMALL).finish().exits(0);
    first.finish().exits(0);
}

#[test]
fn jobs_that_follow_each_other_at_once_do_not_clash() {
    let script = format!(
        "each() {{ for _ in 1 2 3 4 5; do \"$AIOBENCH\" {SMALL} --world-size 2 --rank $1 || \
         return; done; }}; each 1 & each 0 && wait $!"
    );
    let sandbox = Sandbox::new();
    sandbox.shell(&script).exits(0);
    assert_eq!(logs(&sandbox), 20);
}
