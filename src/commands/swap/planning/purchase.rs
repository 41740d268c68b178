//! The bandwidth, drives and nodes that a target step time needs.

use super::Hardware;
use crate::deepspeed::swapper::Swapper;
use crate::deepspeed::traffic::Traffic;
use crate::model::size::GIB;

const MOST_DRIVES: u64 = 1024;
const MOST_NODES: u64 = 4096;
/// In bytes a second.
const MOST_BANDWIDTH: u64 = 1 << 60;

/// Each is `None` where no amount is enough, or where it takes speeds that are not known.
#[derive(serde::Serialize)]
pub struct Purchase {
    pub seconds: f64,
    /// GiB/s for each node, if reads and writes have the same speed.
    pub speed: Option<f64>,
    /// For each node, with as many nodes as the job has.
    pub drives: Option<u64>,
    /// Each with the drives that it has, and with room for its part of the job.
    pub nodes: Option<u64>,
}

impl Purchase {
    pub fn of(swapper: &Swapper, traffic: &Traffic, hardware: &Hardware, seconds: f64) -> Self {
        let Hardware { node, drives, speeds, .. } = *hardware;
        let is_in_time =
            |traffic: &Traffic, speeds: [f64; 2]| traffic.seconds_at(speeds, node.ranks) <= seconds;
        let has_drives = |speeds: [f64; 2], count: u64| {
            let scale = count as f64 / f64::from(drives);
            let needed = traffic.disk_bytes as f64 * node.ranks as f64;
            is_in_time(traffic, speeds.map(|speed| speed * scale))
                && node.free_disk.is_none_or(|room| needed <= room.0 as f64 * scale)
        };
        let has_nodes = |speeds, count: u64| {
            let spread = swapper.on(count * node.ranks);
            let traffic = spread.traffic();
            is_in_time(&traffic, speeds) && node.holds(spread, traffic.disk_bytes)
        };
        let bandwidth = least(MOST_BANDWIDTH, |speed| is_in_time(traffic, [speed as f64; 2]));
        Self {
            seconds,
            speed: bandwidth.map(|speed| speed as f64 / GIB as f64),
            drives: speeds.and_then(|speeds| least(MOST_DRIVES, |it| has_drives(speeds, it))),
            nodes: speeds.and_then(|speeds| least(MOST_NODES, |it| has_nodes(speeds, it))),
        }
    }
}

/// The least count from 1 to `most` that is enough, if more never hurts.
fn least(most: u64, is_enough: impl Fn(u64) -> bool) -> Option<u64> {
    let doubling = std::iter::successors(Some(1), |count| Some(count * 2));
    let mut enough = doubling.take_while(|count| *count <= most).find(|it| is_enough(*it))?;
    let mut too_few = enough / 2;
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if is_enough(middle) { &mut enough } else { &mut too_few }) = middle;
    }
    Some(enough)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(200))]

        #[test]
        fn the_least_count_is_found_unless_it_is_over_the_most(needed in 1..1500u64) {
            let found = super::least(1024, |count| count >= needed);
            prop_assert_eq!(found, Some(needed).filter(|needed| *needed <= 1024));
        }
    }
}
