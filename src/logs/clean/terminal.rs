//! Removes what terminals and editors add to text.

use std::borrow::Cow;

const ESCAPE: u8 = 0x1b;

/// Lines end in LF alone, with no colour code and no byte order mark. What a progress bar drew
/// over becomes a line of its own.
pub fn plain(text: &str) -> Cow<'_, str> {
    // The third is how a byte order mark starts, which `cat` leaves in the middle of a file.
    if memchr::memchr3(b'\r', ESCAPE, 0xef, text.as_bytes()).is_none() {
        return text.into();
    }
    let text = text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n");
    let mut plain = String::with_capacity(text.len());
    // Line by line, so that a code that never ends swallows no other line.
    for line in text.split_inclusive('\n') {
        if line.as_bytes().contains(&ESCAPE) {
            plain.extend(anstream::adapter::strip_str(line.trim_end_matches('\n')));
            plain.extend(line.ends_with('\n').then_some('\n'));
        } else {
            plain.push_str(line);
        }
    }
    plain.into()
}
