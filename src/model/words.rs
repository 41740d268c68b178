//! Enums whose values are words in flags, names and logs.

/// Derives `ValueEnum`, and adds what clap lacks: each word as a `&'static str`, and `Display`.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name { $(#[value(name = $word)] $variant),+ }

        impl $name {
            pub const WORDS: &'static [&'static str] = &[$($word),+];

            pub fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let all = <Self as clap::ValueEnum>::value_variants();
                (all.iter().copied().find(|each| each.word().eq_ignore_ascii_case(text.trim())))
                    .ok_or_else(|| format!("{text:?} is not one of {}", Self::WORDS.join(", ")))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl From<$name> for $crate::model::value::Value {
            fn from(value: $name) -> Self {
                value.word().into()
            }
        }
    };
}

pub(crate) use words;
