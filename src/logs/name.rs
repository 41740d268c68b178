//! The file name of a point's log.

use crate::model::axis::{AXES, InName};
use crate::model::point::Point;
use crate::model::value::Value;

/// Such as `read_block_overlap_t4_p1_d32_bs1M_libaio_r2.txt`.
pub fn log_name(point: &Point, round: u32) -> String {
    let axis_words = AXES.iter().filter_map(|axis| match (axis.in_name, (axis.get)(point)) {
        (InName::Always(prefix), Value::Bytes(size)) => {
            Some(format!("{prefix}{}", size.in_log_name()))
        }
        (InName::Always(prefix), value) => Some(format!("{prefix}{value}")),
        (InName::UnlessDefault, value) => {
            (value != axis.default_value()).then(|| value.to_string())
        }
    });
    let repeat = (round > 1).then(|| format!("r{round}"));
    axis_words.chain(repeat).collect::<Vec<_>>().join("_") + ".txt"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::point::{Engine, Pattern};

    #[test]
    fn only_what_differs_from_the_default_adds_a_word() {
        let mut point = Point::default();
        assert_eq!(log_name(&point, 1), "read_block_overlap_t1_p1_d32_bs1M.txt");
        (point.engine, point.pattern) = (Engine::Libaio, Pattern::Random);
        assert_eq!(log_name(&point, 2), "read_block_overlap_t1_p1_d32_bs1M_libaio_random_r2.txt");
    }
}
