//! A JSON document with its repeated keys kept, since fio repeats them and their order matters.

use jsonc_parser::ast::Value;
use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, parse_to_ast};

use crate::logs::limits::MOST_JSON_VALUES;

/// fio's own go seven deep.
const DEEPEST: usize = 32;

/// The document that starts the text, and its length.
pub fn parse(text: &str) -> Result<(Value<'_>, usize), String> {
    let length = length_of_document(text)?;
    let parsed = parse_to_ast(&text[..length], &Default::default(), &Default::default());
    let value = parsed.map_err(damaged)?.value.ok_or_else(|| damaged("it is empty"))?;
    Ok((value, length))
}

/// Also checks the limits, before any memory is taken.
fn length_of_document(text: &str) -> Result<usize, String> {
    let mut scanner = Scanner::new(text, &Default::default());
    let (mut depth, mut values) = (0usize, 0);
    while depth <= DEEPEST && values <= MOST_JSON_VALUES {
        match scanner.scan() {
            Ok(Some(Token::OpenBrace | Token::OpenBracket)) => depth += 1,
            Ok(Some(Token::CloseBrace | Token::CloseBracket)) if depth <= 1 => {
                return Ok(scanner.token_end());
            }
            Ok(Some(Token::CloseBrace | Token::CloseBracket)) => {
                (depth, values) = (depth - 1, values + 1);
            }
            Ok(Some(Token::Comma | Token::Colon)) => {}
            // A key.
            Ok(Some(Token::String(_)))
                if text[scanner.token_end()..].trim_start().starts_with(':') => {}
            Ok(Some(_)) => values += 1,
            Err(error) if error.range().end < text.trim_end().len() => return Err(damaged(error)),
            _ => return Err("fio's JSON is cut off".into()),
        }
    }
    Err(match depth > DEEPEST {
        true => damaged(format_args!("it is nested more than {DEEPEST} deep")),
        false => format!("fio's JSON has more than {MOST_JSON_VALUES} values, the limit"),
    })
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("fio's JSON is damaged: {cause}")
}

/// A part of a document, which may be missing.
#[derive(Clone, Copy)]
pub struct Node<'a>(pub Option<&'a Value<'a>>);

impl<'a> Node<'a> {
    /// Of a repeated key, the last.
    pub fn get(self, key: &str) -> Self {
        self.entries().rfind(|(known, _)| *known == key).map_or(Self(None), |(_, node)| node)
    }

    pub fn entries(self) -> impl DoubleEndedIterator<Item = (&'a str, Self)> {
        let object = self.0.and_then(Value::as_object);
        let entries = object.map_or(&[][..], |object| &object.properties).iter();
        entries.map(|entry| (entry.name.as_str(), Self(Some(&entry.value))))
    }

    /// The entries whose values are text.
    pub fn texts(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.entries().filter_map(|(key, value)| Some((key, value.text()?)))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let array = self.0.and_then(Value::as_array);
        array.into_iter().flat_map(|array| &array.elements).map(|item| Self(Some(item)))
    }

    pub fn is_object(self) -> bool {
        matches!(self.0, Some(Value::Object(_)))
    }

    pub fn text(self) -> Option<&'a str> {
        Some(&self.0?.as_string_lit()?.value)
    }

    pub fn integer<T: std::str::FromStr>(self) -> Option<T> {
        self.0?.as_number_lit()?.value.parse().ok()
    }

    pub fn number(self) -> Option<f64> {
        super::job::number(self.0?.as_number_lit()?.value)
    }
}
