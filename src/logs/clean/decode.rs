//! A file's bytes as text, unpacked if they are gzip.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use crate::logs::limits::Limits;
use crate::model::text;

const GZIP: &[u8] = b"\x1f\x8b";

pub fn decode(bytes: &[u8], limits: Limits) -> io::Result<Cow<'_, str>> {
    if !bytes.starts_with(GZIP) {
        return Ok(text::decode(bytes));
    }
    let mut unpacked = Vec::new();
    (MultiGzDecoder::new(bytes).take(limits.bytes.0 + 1).read_to_end(&mut unpacked)).map_err(
        |error| io::Error::other(format!("its gzip data is cut off or damaged: {error}")),
    )?;
    limits.check_size(unpacked.len() as u64)?;
    Ok(text::decode(&unpacked).into_owned().into())
}
