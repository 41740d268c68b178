//! Decodes files as text, and escapes text that is shown on a terminal or written to a log.

use std::borrow::Cow;
use std::io::Read;

use super::size::Size;

/// UTF-8, or UTF-16 if a byte order mark says so. Invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Reads and decodes a text file of at most `most_bytes`. Its lines end in LF.
pub fn read_text(file: impl Read, most_bytes: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    file.take(most_bytes + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    match bytes.len() as u64 > most_bytes {
        true => Err(format!("it is larger than {}", Size(most_bytes).rounded())),
        false => Ok(decode(&bytes).replace("\r\n", "\n").replace('\r', "\n")),
    }
}

/// True for what would break a line, drive a terminal or reorder what is shown.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that a terminal shows as it is.
pub fn printable(text: &str) -> Cow<'_, str> {
    // With no early exit, the bytes are checked many at a time.
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain { text.into() } else { escape_where(text, is_unsafe) }
}

/// As one word of a shell's command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    // The crate would quote these too, and so most lists and labels.
    let is_plain = |sign: char| sign.is_ascii_alphanumeric() || "-_./=,:".contains(sign);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.into(),
        false => shlex::try_quote(text).unwrap_or_default(),
    }
}

/// As [`printable`], but [`unescape`] gives the text back.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_where(text, |character| character == '\\' || is_unsafe(character))
}

fn escape_where(text: &str, needs_escape: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// A backslash that starts no escape stays as it is.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, tail) = leading_escape(after).unwrap_or(('\\', after));
        plain.push_str(before);
        plain.push(character);
        rest = tail;
    }
    (plain + rest).into()
}

fn leading_escape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    match letter {
        "\\" => Some(('\\', rest)),
        "n" => Some(('\n', rest)),
        "r" => Some(('\r', rest)),
        "t" => Some(('\t', rest)),
        "u" => {
            let digits = rest.strip_prefix('{')?;
            let end = digits.bytes().take(7).position(|byte| byte == b'}')?;
            let code = u32::from_str_radix(&digits[..end], 16).ok()?;
            Some((char::from_u32(code)?, &digits[end + 1..]))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn terminal_codes_become_text_and_accents_stay() {
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(256))]
        #[test]
        fn escaped_text_is_one_line_and_reads_back(text in "[\\\\nu{}1é\n\r\t\x1b\u{202e}]{0,12}") {
            let escaped = escape(&text);
            prop_assert!(!escaped.contains(is_unsafe));
            prop_assert_eq!(unescape(&escaped), text.as_str());
        }
    }
}
