// SPDX-License-Identifier: GPL-2.0

//! An attribute of an object, alike whether netlink or a file has given it.

use std::str::{self, FromStr};

use super::name::{word, Name};
use diag::words::Word;

/// No time in milliseconds is longer, and none since 1970 is later.
pub const LONGEST_MS: u64 = 1 << 48;

/// An attribute's value.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Number(u64),
    Text(&'a [u8]),
    /// A list of numbers below 256.
    Bytes(&'a [u8]),
    /// Something of which we make no use.
    Other,
}

impl Value<'_> {
    /// A number, or a count, which is one in a string.
    pub fn number<T: TryFrom<u64>>(self) -> Option<T> {
        match self {
            Self::Number(number) => number.try_into().ok(),
            _ => self.parsed::<u64>()?.try_into().ok(),
        }
    }

    /// A time in milliseconds. None is so long that sums of them could overflow.
    pub fn milliseconds(self) -> Option<u64> {
        self.number().filter(|&it| it <= LONGEST_MS)
    }

    /// Text, as whatever it spells.
    pub fn parsed<T: FromStr>(self) -> Option<T> {
        match self {
            Self::Text(text) => str::from_utf8(text).ok()?.parse().ok(),
            _ => None,
        }
    }

    /// The value of one of the module's tables that some text is the word for, if it is.
    pub fn word<W: Word>(self) -> Option<Option<W>> {
        match self {
            Self::Text(text) => Some(str::from_utf8(text).ok().and_then(word)),
            _ => None,
        }
    }

    /// Text that is short enough to be a name.
    pub fn name(self) -> Option<Name> {
        match self {
            Self::Text(text) if text.len() <= Name::LONGEST => Some(Name::new(text)),
            _ => None,
        }
    }
}

/// Who has given an attribute, with its name in `rdma -j`.
#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    Core(&'a [u8]),
    /// The module or the driver has. `rdma` puts `drv_` before this name.
    Driver(&'a [u8]),
}

impl<'a> Key<'a> {
    /// What `rdma` puts before the name of a driver's attribute.
    pub const DRIVER_PREFIX: &'static str = "drv_";

    /// The key that `rdma` shows so.
    pub fn shown_as(name: &'a [u8]) -> Self {
        name.strip_prefix(Self::DRIVER_PREFIX.as_bytes())
            .map_or(Self::Core(name), Self::Driver)
    }
}

/// An object that is read one attribute at a time.
pub trait FromFields: Default {
    /// Takes an attribute, and ignores one that it does not know. It is `None` for a bad value.
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()>;

    /// Says what is wrong with an entry of a file, if it is not of this kind.
    fn check(&self) -> Result<(), &'static str> {
        Ok(())
    }
}
