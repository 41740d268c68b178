//! Bytes as text: gzip, UTF-16, and UTF-8 with anything else in it.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use crate::logs::limits::Allowance;

const GZIP: &[u8] = b"\x1f\x8b";

/// Where a signature lies, its bytes, and why such a file is not read.
const UNREAD: [(usize, &[u8], &str); 7] = [
    (0, b"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"),
    (0, b"\xfd7zXZ\0", "it is compressed with xz; unpack it first"),
    (4, b"1AY&SY", "it is compressed with bzip2; unpack it first"),
    (0, b"PK\x03\x04", "it is a zip archive; unpack it if it holds logs"),
    (257, b"ustar", "it is a tar archive; unpack it first"),
    (0, b"\xff\xfe\0\0", "it is UTF-32; save it as UTF-8"),
    (0, b"\0\0\xfe\xff", "it is UTF-32; save it as UTF-8"),
];

pub fn decode(bytes: &[u8], allowance: Allowance) -> io::Result<Cow<'_, str>> {
    if !bytes.starts_with(GZIP) {
        return text_of(bytes);
    }
    let mut unpacked = Vec::new();
    (MultiGzDecoder::new(bytes).take(allowance.bytes.0 + 1).read_to_end(&mut unpacked)).map_err(
        |error| io::Error::other(format!("its gzip data is cut off or damaged: {error}")),
    )?;
    allowance.check_size(unpacked.len() as u64)?;
    Ok(text_of(&unpacked)?.into_owned().into())
}

/// Whether a file that starts like this holds no text in any form that [`decode`] reads.
pub fn is_binary(start: &[u8]) -> bool {
    let zeros = memchr::memchr_iter(0, start).count();
    // Random bytes have a zero in 256, while a log has at most a stray one.
    zeros > start.len() / 1024 && !start.starts_with(GZIP) && utf16_order(start).is_none()
}

fn text_of(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    for (place, signature, cause) in UNREAD {
        if bytes.get(place..).is_some_and(|rest| rest.starts_with(signature)) {
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
    }
    if let Some(unit_of) = utf16_order(bytes) {
        let units = bytes.as_chunks().0.iter().map(|pair| unit_of(*pair));
        return Ok(String::from_utf16_lossy(&units.collect::<Vec<_>>()).into());
    }
    // The strict check is several times as fast as the lossy one.
    Ok(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
}

/// By the byte order mark, or by the zeros between the first ASCII characters.
fn utf16_order(bytes: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match bytes {
        [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}
