//! The log names and choice of `ds_nvme_tune`.

use std::collections::HashMap;

use crate::model::op::Direction;
use crate::model::point::Point;

pub const LOG_DIR: &str = "_aio_bench_logs";

pub fn log_folder(op: Direction) -> String {
    format!("_aio_bench_{op}_logs")
}

/// `ftd` counts the processes, and `p` is their threads.
pub fn log_name(point: &Point, dirs: usize) -> String {
    let Point { op, submit, mode, threads, procs, queue_depth, block_size, .. } = point;
    let (processes, block) = (dirs * *procs as usize, block_size.in_log_name());
    format!("{op}_{submit}_{mode}_ftd{processes}_d{queue_depth}_bs{block}_p{threads}.txt")
}

#[derive(Debug, PartialEq)]
pub struct Choice {
    pub point: Point,
    pub speeds: Vec<(Direction, f64)>,
}

/// The settings with the highest sum of speeds, of those that have one for each of `ops`.
pub fn choose(speeds: &[(Point, f64)], ops: &[Direction]) -> Option<Choice> {
    let by_point: HashMap<_, _> = speeds.iter().copied().collect();
    let choice = |point: &Point| {
        let speed =
            |op: &Direction| Some((*op, *by_point.get(&Point { op: (*op).into(), ..*point })?));
        Some(Choice { point: *point, speeds: ops.iter().map(speed).collect::<Option<_>>()? })
    };
    let sum = |choice: &Choice| choice.speeds.iter().map(|(_, speed)| speed).sum::<f64>();
    speeds
        .iter()
        .filter_map(|(point, _)| choice(point))
        .max_by(|left, right| sum(left).total_cmp(&sum(right)))
}

#[cfg(test)]
mod tests {
    use Direction::{Read, Write};

    use super::*;

    #[test]
    fn the_highest_sum_wins_but_not_with_a_failed_half() {
        let speeds =
            [(Read, 1, 5.0), (Write, 1, 1.0), (Read, 2, 4.0), (Write, 2, 3.0), (Read, 4, 9.0)];
        let speeds = speeds.map(|(op, threads, speed)| {
            (Point { op: op.into(), threads, ..Point::default() }, speed)
        });
        let both = choose(&speeds, &[Read, Write]).unwrap();
        assert_eq!((both.point.threads, both.speeds), (2, vec![(Read, 4.0), (Write, 3.0)]));
        assert_eq!(choose(&speeds, &[Read]).unwrap().point.threads, 4);
        assert_eq!(choose(&speeds[4..], &[Read, Write]), None);
    }
}
