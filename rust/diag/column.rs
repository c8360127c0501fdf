// SPDX-License-Identifier: GPL-2.0

//! The types that a field of a report can have: how each is shown, and how it is stored.

use core::{
    fmt::{self, Display, Formatter},
    net::{Ipv4Addr, Ipv6Addr},
};

use super::{
    ring::Ring,
    value::{Name, Put, Value},
    verbs::Access,
    words::Word,
};

/// The form of a field in a raw record, from which its C type and its decoding follow.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "the module itself needs only the size")]
pub enum Format {
    Number,
    Count,
    Hex32,
    Hex64,
    Gid,
    Ring,
    Rights,
    Word {
        c_names: (&'static str, Option<&'static str>),
        /// Gives the number and the word of each value in turn.
        nth: fn(usize) -> Option<(u32, &'static str)>,
    },
}

impl Format {
    /// The bytes that it takes.
    pub fn size(self) -> usize {
        match self {
            Self::Number | Self::Hex32 | Self::Rights | Self::Word { .. } => 4,
            Self::Count | Self::Hex64 => 8,
            Self::Gid | Self::Ring => 16,
        }
    }
}

/// The type of a field.
pub trait Column: Copy {
    /// Its form in a raw record.
    const FORMAT: Format;

    /// Puts the attributes of a field with this name and value.
    fn show(self, name: &'static str, put: Put<'_>);

    /// Its bytes in a raw record, as one little-endian number.
    fn stored(self) -> u128;
}

impl Column for u32 {
    const FORMAT: Format = Format::Number;

    fn show(self, name: &'static str, put: Put<'_>) {
        put(name.into(), Value::Number(self.into()));
    }

    fn stored(self) -> u128 {
        self.into()
    }
}

/// A `u64` is a length, a count or a time, which may be too large for a number.
impl Column for u64 {
    const FORMAT: Format = Format::Count;

    fn show(self, name: &'static str, put: Put<'_>) {
        put(name.into(), Value::Count(self));
    }

    fn stored(self) -> u128 {
        self.into()
    }
}

/// A key, an address or a set of flags, which reads best in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hex<T>(pub T);

impl<T: Copy + Into<u64>> Column for Hex<T> {
    const FORMAT: Format = match size_of::<T>() {
        8 => Format::Hex64,
        _ => Format::Hex32,
    };

    fn show(self, name: &'static str, put: Put<'_>) {
        put(name.into(), Value::Hex(self.0.into()));
    }

    fn stored(self) -> u128 {
        self.0.into().into()
    }
}

/// An address in RoCE, which is an IPv6 address in network order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gid(pub [u8; 16]);

impl Gid {
    /// Whether it stands for an IPv4 address.
    pub fn is_ipv4(self) -> bool {
        Ipv6Addr::from(self.0).to_ipv4_mapped().is_some()
    }
}

impl Display for Gid {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(self.0).fmt(f)
    }
}

impl From<Ipv4Addr> for Gid {
    fn from(address: Ipv4Addr) -> Self {
        Self(address.to_ipv6_mapped().octets())
    }
}

impl Column for Gid {
    const FORMAT: Format = Format::Gid;

    fn show(self, name: &'static str, put: Put<'_>) {
        put(name.into(), Value::Gid(self.0));
    }

    fn stored(self) -> u128 {
        u128::from_le_bytes(self.0)
    }
}

impl Column for Ring {
    const FORMAT: Format = Format::Ring;

    fn show(self, name: &'static str, put: Put<'_>) {
        put(Name(name, "_pi"), Value::Number(self.producer.into()));
        put(Name(name, "_ci"), Value::Number(self.consumer.into()));
        put(Name(name, "_used"), Value::Number(self.used().into()));
    }

    fn stored(self) -> u128 {
        let kib = self.kib.try_into().unwrap_or(u32::MAX);
        [kib, self.shift(), self.consumer, self.producer]
            .into_iter()
            .fold(0, |stored, word| (stored << 32) | u128::from(word))
    }
}

impl Column for Access {
    const FORMAT: Format = Format::Rights;

    fn show(self, _: &'static str, put: Put<'_>) {
        for (name, flag) in Self::ATTRIBUTES {
            put(name.into(), Value::Number(self.contains(flag).into()));
        }
    }

    fn stored(self) -> u128 {
        self.0.into()
    }
}

impl<W: Word> Column for W {
    const FORMAT: Format = Format::Word {
        c_names: W::C_NAMES,
        nth: |index| W::ALL.get(index).map(|it| (it.number(), it.word())),
    };

    fn show(self, name: &'static str, put: Put<'_>) {
        put(name.into(), Value::Text(self.word()));
    }

    fn stored(self) -> u128 {
        self.number().into()
    }
}
