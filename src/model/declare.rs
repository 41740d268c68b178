//! Enums whose variants each stand for one row of a table of properties.

/// Makes the enum, the list `$all` of its variants, and access to each one's `$spec` by `Deref`.
macro_rules! declare {
    (
        $(#[$doc:meta])* $name:ident: $spec:ident in $all:ident {
            $($(#[$variant_doc:meta])* $variant:ident => $row:expr),+ $(,)?
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant),+ }

        pub const $all: [$name; [$($name::$variant),+].len()] = [$($name::$variant),+];

        impl $name {
            /// For a name that comes from a user or a log.
            #[inline]
            pub fn named(name: &str) -> Option<Self> {
                $all.into_iter().find(|each| each.name == name)
            }
        }

        impl std::ops::Deref for $name {
            type Target = $spec;

            #[inline]
            fn deref(&self) -> &$spec {
                const ROWS: &[$spec] = &[$($row),+];
                &ROWS[*self as usize]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name)
            }
        }
    };
}

pub(super) use declare;
