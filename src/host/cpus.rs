//! The CPUs that threads may run on.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::model::placement::NumberSet;
use crate::model::refusal::Refusal;

/// For the calling thread.
pub fn allowed() -> NumberSet {
    let mask = sched_getaffinity(None).unwrap_or_default();
    NumberSet((0..CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).map(|cpu| cpu as u32).collect())
}

/// Takes CPUs out of those allowed. Threads that it starts later inherit them.
pub fn confine_this_thread(cpus: &NumberSet) {
    let mut mask = CpuSet::new();
    cpus.0.iter().for_each(|cpu| mask.set(*cpu as usize));
    // Fails only if all of them have been taken away since.
    let _ = sched_setaffinity(None, &mask);
}

/// Must come before any other thread is started.
pub fn confine_process(asked: &NumberSet) -> Result<(), Refusal> {
    let allowed = allowed();
    if asked.within(&allowed) != *asked {
        return Err(Refusal::Unavailable {
            flag: "--cpus",
            asked: format!("CPUs {asked}"),
            allowed: format!("CPUs {allowed}"),
        });
    }
    confine_this_thread(asked);
    Ok(())
}

pub fn on(cpus: Option<&NumberSet>, work: impl FnOnce()) {
    let before = allowed();
    cpus.into_iter().for_each(confine_this_thread);
    work();
    confine_this_thread(&before);
}

/// How long the calling thread has been ready to run but without a CPU.
pub fn waited_seconds() -> Option<f64> {
    let times: String = super::read_value("/proc/thread-self/schedstat")?;
    Some(times.split(' ').nth(1)?.parse::<f64>().ok()? / 1e9)
}

pub fn are_some_withheld() -> bool {
    super::read_value::<NumberSet>("/sys/devices/system/cpu/online")
        .is_some_and(|online| allowed().len() < online.len())
}
