//! One `--where`, such as `block_size>=1M`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::collections::BTreeSet;

use super::columns::{Column, Kind, speed_behind};
use super::line::Line;
use super::{QueryError, catalog};
use crate::model::fact::Fact;
use crate::model::number::refuse_ambiguous;
use crate::model::op::Direction;
use crate::model::prose::first_few;
use crate::model::row::Row;
use crate::model::size::Size;
use crate::model::speed;
use crate::model::value::Value;

const MOST_CHOICES: usize = 20;
/// Each sign, and the outcomes that satisfy it. Longer signs come first.
const SIGNS: [(&str, &[Ordering]); 7] = [
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

pub struct Condition {
    pub column: Column,
    accepted: &'static [Ordering],
    wanted: Value,
}

impl Condition {
    pub fn parse(text: &str, rows: &[Row], directions: &[Direction]) -> Result<Self, QueryError> {
        let (name, rest) = text.split_at(text.find(['=', '!', '<', '>']).unwrap_or(text.len()));
        let Some((sign, accepted)) = SIGNS.into_iter().find(|(sign, _)| rest.starts_with(sign))
        else {
            return Err(QueryError {
                cause: "it compares nothing".into(),
                fix: "use =, !=, <, <=, > or >=, in quotes, as in --where 'queue_depth>=32'".into(),
            });
        };
        let column = catalog::find(name, rows, directions)?;
        let mut condition = Self { column, accepted, wanted: Value::Unknown };
        let wanted = condition.value_of(rest[sign.len()..].trim(), rows);
        condition.wanted = wanted.map_err(|mut error| {
            let name = &condition.column.name;
            if rows.iter().flat_map(|row| &row.labels).any(|(key, _)| key == name) {
                error.fix += &format!("; the label of that name is label_{name}");
            }
            error
        })?;
        Ok(condition)
    }

    fn asks_for_order(&self) -> bool {
        self.accepted.contains(&Less) != self.accepted.contains(&Greater)
    }

    /// Whether its values may have a unit, as in `1M`.
    fn is_size(&self) -> bool {
        match self.column.kind {
            Kind::Axis(axis) => matches!(axis.default_value(), Value::Bytes(_)),
            Kind::Fact(fact) => {
                fact == Fact::Bytes || matches!((fact.parse)("1"), Some(Value::Bytes(_)))
            }
            _ => false,
        }
    }

    fn value_of(&self, text: &str, rows: &[Row]) -> Result<Value, QueryError> {
        let name = &self.column.name;
        let wrong = |fix| QueryError { cause: format!("{text:?} is not a value of {name}"), fix };
        let numeric = |example| {
            let fix = || wrong(format!("give a number, such as {example}"));
            let is_size = self.is_size();
            // Where fractions are usual, as in GiB/s, three decimals are just that.
            let is_whole = is_size
                || speed_behind(name).is_some()
                || self.column.figures.iter().any(|it| it.metric.decimals == 0);
            refuse_ambiguous(text, |_| is_whole)
                .map_err(|cause| QueryError { cause, fix: "write it one of those ways".into() })?;
            (if is_size { amount(text) } else { number(text) }).map(Value::Real).ok_or_else(fix)
        };
        match self.column.kind {
            _ if text == "unknown" && !self.asks_for_order() => Ok(Value::Unknown),
            kind if kind.is_list() && self.asks_for_order() => {
                Err(wrong(format!("{name} is a list: use = or !=")))
            }
            Kind::Axis(axis) if axis.choices.is_empty() => {
                numeric(axis.default_value().to_string())
            }
            Kind::Axis(axis) => self.choice(text, axis.choices, rows).map_err(wrong),
            Kind::Measured(_) if name.ends_with("speed") && text.ends_with(char::is_alphabetic) => {
                let fix = "give GiB/s as a plain number, or a unit as in 3500MB/s".into();
                speed::parse(text).map(Value::Real).map_err(|cause| QueryError { cause, fix })
            }
            Kind::Measured(_) => numeric("2.5, with no unit".into()),
            Kind::Fact(fact)
                if (fact.parse)("1").is_some_and(|value| value.as_number().is_some()) =>
            {
                numeric("4".into())
            }
            kind if !kind.is_list() && self.accepted == [Equal] => {
                self.choice(text, &[], rows).map_err(wrong)
            }
            _ => Ok(text.to_owned().into()),
        }
    }

    /// One of the declared words, or of those that other tools' logs bring.
    fn choice(&self, text: &str, declared: &[&'static str], rows: &[Row]) -> Result<Value, String> {
        if let Some(word) = declared.iter().find(|word| word.eq_ignore_ascii_case(text)) {
            return Ok((*word).into());
        }
        let values = rows.iter().map(|row| self.column.of_log(row));
        let seen = values.filter(Value::is_known).map(|value| value.to_string());
        let choices: BTreeSet<_> = seen.chain(declared.iter().map(|word| (*word).into())).collect();
        if choices.contains(text) {
            return Ok(text.to_owned().into());
        }
        let all = ["unknown"].into_iter().chain(choices.iter().map(String::as_str));
        Err(format!("use one of {}", first_few(all, MOST_CHOICES, ", ")))
    }

    pub fn holds(&self, line: &Line) -> bool {
        let value = self.column.flat(line);
        let order = match (self.wanted.as_text(), self.column.kind) {
            _ if !value.is_known() && self.asks_for_order() => None,
            (None, _) => Some(value.cmp(&self.wanted)),
            (Some(_), _) if !value.is_known() => Some(Greater),
            (Some(item), kind) if kind.is_list() => {
                Some(if value.to_string().split(' ').any(|own| own == item) { Equal } else { Less })
            }
            (Some(wanted), _) => self.order_of_text(&value.to_string(), wanted),
        };
        order.is_some_and(|order| self.accepted.contains(&order))
    }

    /// A label such as `nodes=16` is more than 4, and a word is neither more nor less.
    fn order_of_text(&self, text: &str, wanted: &str) -> Option<Ordering> {
        match amount(wanted).filter(|_| self.asks_for_order()) {
            Some(wanted) => amount(text)?.partial_cmp(&wanted),
            None => Some(text.cmp(wanted)),
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn amount(text: &str) -> Option<f64> {
    number(text).or_else(|| text.parse().ok().map(|Size(bytes)| bytes as f64))
}
