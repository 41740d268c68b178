//! The line in which a Python program prints its flags: `args = Namespace(read=True, ...)`.

use super::split_at_byte;

#[derive(Clone)]
pub struct PythonArgs<'a>(Vec<(&'a str, &'a str)>);

impl<'a> PythonArgs<'a> {
    /// `None` for any other line, and for one that was cut off.
    pub fn of_line(line: &'a str) -> Option<Self> {
        let inside = line.strip_prefix("args = Namespace(")?.trim_end().strip_suffix(')')?;
        let mut pairs = Vec::with_capacity(32);
        pairs.extend(items(inside).filter_map(|item| split_at_byte(item, b'=')));
        Some(Self(pairs))
    }

    /// The value as Python prints it, less the quotes around a string.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self.0.iter().find(|(known, _)| *known == key)?;
        Some(unquoted(value))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.get(key)? {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        }
    }

    pub fn list(&self, key: &str) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
        Some(items(self.get(key)?.strip_prefix('[')?.strip_suffix(']')?).map(unquoted))
    }
}

fn unquoted(value: &str) -> &str {
    value.trim_matches(['\'', '"'])
}

/// Splits at the commas outside strings and lists: a folder's name may hold anything.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    let next = move || {
        let text = rest?;
        let end = end_of_item(text.as_bytes());
        rest = text.get(end + 1..);
        Some(text[..end].trim())
    };
    std::iter::from_fn(next).filter(|item| !item.is_empty())
}

fn end_of_item(bytes: &[u8]) -> usize {
    let (mut rest, mut depth) = (bytes.iter(), 0usize);
    while let Some(&byte) = rest.find(|byte| matches!(byte, b',' | b'[' | b']' | b'\'' | b'"')) {
        match byte {
            b',' if depth == 0 => return bytes.len() - rest.len() - 1,
            b',' => {}
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            quote => {
                while rest.find(|inner| **inner == quote || **inner == b'\\') == Some(&b'\\') {
                    rest.next();
                }
            }
        }
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_strings_and_lists_split_nothing() {
        let line = r"args = Namespace(folder='a\', loops=9', map=['x,y:0', 'z:1'], loops=3)";
        let args = PythonArgs::of_line(line).unwrap();
        assert_eq!(
            (args.get("loops"), args.list("map").map(Iterator::count)),
            (Some("3"), Some(2))
        );
        assert!(PythonArgs::of_line(&line[..line.len() - 1]).is_none());
    }
}
