//! What any log yields.

use super::axis::AXES;
use super::value::Value;

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub settings: [Value; AXES.len()],
    pub error: Option<String>,
}
