// SPDX-License-Identifier: GPL-2.0

//! Plain data and decisions. Nothing here uses the kernel, so it is also tested on the host.

pub(crate) mod cause;
pub(crate) mod counts;
pub(crate) mod record;
pub(crate) mod ring;
pub(crate) mod snapshot;
pub(crate) mod wait;
pub(crate) mod wire;

/// Defines an enum whose values have a number in the raw records and a word in the attributes.
macro_rules! words {
    ($(#[$doc:meta])* enum $name:ident { $($variant:ident = $number:literal $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant = $number,)+
        }

        impl $name {
            pub(crate) fn word(self) -> &'static core::ffi::CStr {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl TryFrom<u32> for $name {
            type Error = ();

            fn try_from(number: u32) -> Result<Self, ()> {
                match number {
                    $($number => Ok(Self::$variant),)+
                    _ => Err(()),
                }
            }
        }
    };
}
use words;
