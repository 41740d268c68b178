//! The line in which a Python program prints its flags: `args = Namespace(read=True, ...)`.

#[derive(Clone)]
pub struct PythonArgs<'a>(Vec<(&'a str, &'a str)>);

impl<'a> PythonArgs<'a> {
    /// `None` for any other line, and for one that was cut off.
    pub fn of_line(line: &'a str) -> Option<Self> {
        let inside = line.strip_prefix("args = Namespace(")?.trim_end().strip_suffix(')')?;
        let mut pairs = Vec::with_capacity(32);
        pairs.extend(items(inside).filter_map(|item| item.split_once('=')));
        Some(Self(pairs))
    }

    /// The value as Python prints it, less the quotes around a string.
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
    let (mut quote, mut escaped, mut depth) = (None, false, 0usize);
    let is_separator = move |character| {
        match (quote, character) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if character == open => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '[') => depth += 1,
            (None, ']') => depth = depth.saturating_sub(1),
            (None, ',') => return depth == 0,
            _ => {}
        }
        false
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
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
