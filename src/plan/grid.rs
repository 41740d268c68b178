//! A list of values for each axis. Its points are all their combinations.

use itertools::Itertools;

use crate::model::axis::{Axis, count, percent, positive_size, size};
use crate::model::completed::Completed;
use crate::model::engine::Engine;
use crate::model::op::Op;
use crate::model::point::{IoPath, Mode, Pages, Pattern, Point, Poll, Submit, with_axes};
use crate::model::size::Size;
use crate::model::value::Value;

macro_rules! grid {
    ($(
        #[doc = $help:literal] $axis:ident($field:ident: $type:ty) = $default:expr,
        sweep $sweep:tt, parse $parse:expr, words $words:expr, $role:ident, $name:ident $prefix:tt;
    )+) => {
        // An empty list is an axis that was not given, and has the default point's value.
        #[derive(clap::Args, Clone, Debug, Default, PartialEq)]
        pub struct Grid {$(
            #[arg(long, help = Axis::$axis.help, value_name = value_name(Axis::$axis))]
            #[arg(value_delimiter = ',', value_parser = completed($parse, $words))]
            #[arg(hide_possible_values = true)]
            pub $field: Vec<$type>,
        )+}

        impl Grid {
            /// What `aiobench sweep` measures without flags.
            pub fn of_sweep() -> Self {
                Self { $($field: vec!$sweep),+ }
            }

            /// Takes the axes that it lacks from `other`.
            pub fn or(self, other: Self) -> Self {
                Self {
                    $($field: if self.$field.is_empty() { other.$field } else { self.$field }),+
                }
            }

            /// The number of points, without building them.
            pub fn count(&self) -> u64 {
                let lengths = [$(distinct(&self.$field, $default).len() as u64),+];
                lengths.into_iter().fold(1, u64::saturating_mul)
            }

            /// In sorted order.
            pub fn points(&self) -> Vec<Point> {
                let mut points = vec![Point::default()];
                $(
                    let values = distinct(&self.$field, $default);
                    let pairs = points.into_iter().cartesian_product(values);
                    points = pairs.map(|(point, $field)| Point { $field, ..point }).collect();
                )+
                // A plain read is one point, with or without `--read-percent 100`.
                let load = |point: &Point| {
                    let read_percent = point.read_percent.filter(|_| point.shares_queues());
                    Point { read_percent, ..*point }
                };
                let points = points.into_iter().map(Point::normalised).unique_by(load);
                points.sorted_by_key(|point| Value::from(point.op)).collect()
            }
        }

        impl From<Point> for Grid {
            fn from(point: Point) -> Self {
                Self { $($field: vec![point.$field]),+ }
            }
        }
    };
}

with_axes!(grid);

/// Sorted as the rows of a report are.
fn distinct<T: Copy + PartialEq + Into<Value>>(values: &[T], default: T) -> Vec<T> {
    let values = if values.is_empty() { &[default] } else { values };
    values.iter().copied().sorted_by_key(|value| (*value).into()).dedup().collect()
}

fn value_name(axis: Axis) -> String {
    match axis.default_value() {
        Value::Count(_) | Value::Unknown => "N".into(),
        Value::Bytes(_) => "SIZE".into(),
        _ => axis.choices.join("|"),
    }
}

fn completed<P>(parser: P, words: &[&str]) -> Completed<P> {
    Completed { parser, words: words.iter().map(ToString::to_string).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_reads_or_none_is_no_second_point_beside_a_plain_read_or_write() {
        let (op, read_percent) = (vec![Op::Read, Op::Write, Op::Mixed], [0, 50, 100].map(Some));
        let points = Grid { op, read_percent: read_percent.into(), ..Grid::default() }.points();
        assert_eq!(
            points.iter().map(|point| point.op).counts().into_values().collect_vec(),
            [1; 3]
        );
    }
}
