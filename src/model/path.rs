//! Takes a file's path apart.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// As [`Path::parent`] and [`Path::file_name`], but many times as fast for a usual path.
pub fn folder_and_name(file: &Path) -> (Option<&Path>, Option<&OsStr>) {
    let bytes = file.as_os_str().as_bytes();
    match memchr::memrchr(b'/', bytes).map(|slash| (&bytes[..slash], &bytes[slash + 1..])) {
        Some((folder @ [.., last], name @ [first, ..]))
            if !b"/.".contains(last) && *first != b'.' =>
        {
            (Some(Path::new(OsStr::from_bytes(folder))), Some(OsStr::from_bytes(name)))
        }
        _ => (file.parent(), file.file_name()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(512))]
        #[test]
        fn agrees_with_the_standard_library(text in "[a./]{0,7}") {
            let file = Path::new(&text);
            let (folder, name) = folder_and_name(file);
            prop_assert_eq!(folder.map(Path::as_os_str), file.parent().map(Path::as_os_str));
            prop_assert_eq!(name, file.file_name());
        }
    }
}
