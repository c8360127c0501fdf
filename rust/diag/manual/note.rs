// SPDX-License-Identifier: GPL-2.0

//! A row of one of the manual's tables, made from a doc comment.

/// The devices that have an attribute or a counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Devices {
    All,
    Rxe,
    /// rxe, while the probes on its packet path are on.
    RxePackets,
    Hns,
    Mlx5,
    /// Those that get the generic driver.
    Other,
}

/// The type of a value, as `rdma -j` prints it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Number,
    Count,
    Hex,
    Text,
}

/// What the manual says of one or more names.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    pub names: &'static [&'static str],
    /// A field of a report has none here, since its type follows from the field's.
    pub value_type: Option<Type>,
    pub devices: &'static [Devices],
    /// "Likewise." adds the names to the row before.
    pub meaning: &'static str,
}

/// Makes a slice of [`Note`]s from rows `names: Type => [Devices]`, each below its doc comment.
macro_rules! notes {
    (@type) => { None };
    (@type $type:ident) => { Some($crate::diag::manual::note::Type::$type) };
    ($(
        $(#[doc = $text:literal])+
        $($name:ident)+ $(: $type:ident)? => [$($devices:ident),+],
    )+) => {
        &[$($crate::diag::manual::note::Note {
            names: &[$(stringify!($name)),+],
            value_type: $crate::diag::manual::note::notes!(@type $($type)?),
            devices: &[$($crate::diag::manual::note::Devices::$devices),+],
            meaning: concat!($($text),+),
        }),+]
    };
}
pub(crate) use notes;
