//! Values as bytes that sort as the values do. Comparing keys is several times as fast as
//! comparing rows, which lie far apart in memory.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::model::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<u8>);

const END: u8 = 0;
const NUMBER: u8 = 1;
const TEXT: u8 = 2;
const UNKNOWN: u8 = u8::MAX;

impl Key {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, value: &Value) {
        match (value.as_number(), value.as_text()) {
            (Some(number), _) => {
                let flipped = if number.is_sign_negative() { u64::MAX } else { 1 << 63 };
                self.0.push(NUMBER);
                self.0.extend((number.to_bits() ^ flipped).to_be_bytes());
            }
            (_, Some(text)) => self.push_text(text),
            _ => self.0.push(UNKNOWN),
        }
    }

    /// The largest first, but unknown still last.
    pub fn push_reversed(&mut self, value: &Value) {
        let start = self.0.len();
        self.push(value);
        if value.is_known() {
            self.0[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    pub fn push_text(&mut self, text: &str) {
        self.0.push(TEXT);
        // UTF-8 never holds 255, so shifting frees the zero to end the text.
        self.0.extend(text.bytes().map(|byte| byte + 1));
        self.end_list();
    }

    pub fn push_path(&mut self, path: Option<&Path>) {
        self.0.extend(path.map_or(&[][..], |path| path.as_os_str().as_bytes()));
        self.end_list();
    }

    pub fn end_list(&mut self) {
        self.0.push(END);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        prop_oneof![
            (0..4u64).prop_map(Value::Count),
            (-3.0..3.0).prop_map(Value::Real),
            "[a\0é]{0,2}".prop_map(Value::from),
            Just(Value::Unknown),
        ]
    }

    fn key(values: &[Value], push: fn(&mut Key, &Value)) -> Key {
        let mut key = Key::with_capacity(0);
        values.iter().for_each(|value| push(&mut key, value));
        key
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(512))]
        #[test]
        fn keys_sort_as_values_do(
            left in [any_value(), any_value()],
            right in [any_value(), any_value()],
        ) {
            prop_assert_eq!(key(&left, Key::push).cmp(&key(&right, Key::push)), left.cmp(&right));
            let reversed =
                key(&left[..1], Key::push_reversed).cmp(&key(&right[..1], Key::push_reversed));
            let order = left[0].cmp(&right[0]);
            let both_known = left[0].is_known() && right[0].is_known();
            prop_assert_eq!(reversed, if both_known { order.reverse() } else { order });
        }
    }
}
