// SPDX-License-Identifier: GPL-2.0

//! Enums whose values are a word in attributes and events, and a number in raw records.

/// An enum that [`words!`] has defined.
pub trait Word: Copy + 'static {
    /// Every value, in the order of the table.
    const ALL: &'static [Self];

    /// The name of its C enum, and the start of the enumerators' names if our header declares it.
    const C_NAMES: (&'static str, Option<&'static str>);

    /// The number in raw records. Once released, it never changes.
    fn number(self) -> u32;

    /// The word in attributes and events. Once released, it never changes.
    fn word(self) -> &'static str;

    /// The value with this number, if there is one.
    fn from_number(number: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.number() == number)
    }
}

/// Defines a [`Word`] from a table with a row `Variant = number "word"` for each value.
macro_rules! words {
    (
        $(#[$doc:meta])*
        enum $name:ident: $c_names:expr;
        $($(#[$variant_doc:meta])* $variant:ident = $number:literal $word:literal,)+
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* $variant = $number,)+
        }

        impl $crate::diag::words::Word for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];
            const C_NAMES: (&'static str, Option<&'static str>) = $c_names;

            fn number(self) -> u32 {
                self as u32
            }

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }
    };
}
pub(super) use words;
