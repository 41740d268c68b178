//! The `aio` block of a DeepSpeed config.

use serde_json::{Value as Json, json};

use crate::model::point::{Mode, Point, Submit};

/// With real booleans: the runtime takes the string `"false"` for true.
pub fn of(point: &Point) -> Json {
    json!({
        "single_submit": point.submit == Submit::Single,
        "overlap_events": point.mode == Mode::Overlap,
        // DeepSpeed reads the first since 0.16.4 and the second before, and ignores the other.
        "intra_op_parallelism": point.threads,
        "thread_count": point.threads,
        "queue_depth": point.queue_depth,
        "block_size": point.block_size.0,
    })
}
