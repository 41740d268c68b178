//! Values as Python's `repr` prints them.

use std::cmp::Ordering;

/// Rust changes notation at the same sizes, but spells the exponent `e-5` and `e16`.
pub fn float(number: f64) -> String {
    let text = shortest_digits(number);
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

/// Halfway between two shortest spellings, `{:?}` rounds up; Python, like `{:.N}`, rounds to even.
fn shortest_digits(number: f64) -> String {
    let shortest = format!("{number:?}");
    // Only a number of at most 18 digits lies halfway, and one with over 25 binary places has more.
    if (number * f64::from(1 << 25)).fract() != 0.0 {
        return shortest;
    }
    let decimals = shortest.split(['.', 'e']).nth(1).filter(|_| shortest.contains('.'));
    let even = match (decimals.map_or(0, str::len), shortest.contains('e')) {
        (decimals, true) => format!("{number:.decimals$e}"),
        (decimals, false) => format!("{number:.decimals$}"),
    };
    if even.parse() == Ok(number) { even } else { shortest }
}

/// Part of a file name, in which Python holds each byte that is not UTF-8 as a surrogate.
#[derive(PartialEq, Eq)]
pub struct Str<'a>(pub &'a [u8]);

impl Str<'_> {
    fn code_points(&self) -> impl Iterator<Item = u32> {
        self.0.utf8_chunks().flat_map(|chunk| {
            let surrogates = chunk.invalid().iter().map(|byte| 0xdc00 + u32::from(*byte));
            chunk.valid().chars().map(u32::from).chain(surrogates)
        })
    }
}

impl Ord for Str<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.code_points().cmp(other.code_points()) }
    }
}

impl PartialOrd for Str<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub fn string(bytes: &[u8]) -> String {
    if let Ok(word) = str::from_utf8(bytes)
        && bytes.iter().all(u8::is_ascii_alphanumeric)
    {
        return ["'", word, "'"].concat();
    }
    let quote = if bytes.contains(&b'\'') && !bytes.contains(&b'"') { '"' } else { '\'' };
    let mut text = String::from(quote);
    for chunk in bytes.utf8_chunks() {
        text.extend(chunk.valid().chars().map(|character| escaped(character, quote)));
        text.extend(chunk.invalid().iter().map(|byte| format!("\\udc{byte:02x}")));
    }
    text.push(quote);
    text
}

pub fn tuple(items: &[String]) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn escaped(character: char, quote: char) -> String {
    match (character, u32::from(character)) {
        ('\\' | '\n' | '\r' | '\t', _) => character.escape_default().to_string(),
        _ if character == quote => format!("\\{quote}"),
        _ if is_printable(character) => character.to_string(),
        (_, code @ ..0x100) => format!("\\x{code:02x}"),
        (_, code @ ..0x1_0000) => format!("\\u{code:04x}"),
        (_, code) => format!("\\U{code:08x}"),
    }
}

/// Past a string's first character, `escape_debug` goes by the same Unicode classes as Python.
fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~') || format!("a{character}").escape_debug().count() == 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_change_notation_where_python_does() {
        for text in ["2.0", "0.0001", "9.9e-05", "1000000000000000.0", "1e+16", "1.5e+100"] {
            assert_eq!(float(text.parse().unwrap()), text);
        }
    }

    #[test]
    fn halfway_cases_round_to_even() {
        assert_eq!(float(2f64.powi(-25)), "2.9802322387695312e-08");
        assert_eq!(float(1.0 + 2f64.powi(-17)), "1.0000076293945312");
    }

    #[test]
    fn a_stray_byte_sorts_as_its_surrogate() {
        assert!(Str("é".as_bytes()) < Str(b"\x80") && Str(b"\xff") < Str("😀".as_bytes()));
    }

    #[test]
    fn strings_are_quoted_and_escaped_as_in_python() {
        assert_eq!(string(b"it's"), r#""it's""#);
        assert_eq!(string(b"'\"\\\x1b\xff"), r#"'\'"\\\x1b\udcff'"#);
        assert_eq!(string("é\u{202e}\u{a0}".as_bytes()), r"'é\u202e\xa0'");
    }
}
