// SPDX-License-Identifier: GPL-2.0

//! The module's attributes: which there are, and reading them into typed fields.

use std::{collections::HashSet, net::Ipv6Addr, sync::LazyLock};

use crate::model::{field::Value, name::Name};
use diag::{
    column::{Column, Format},
    field::{Field, Report, Visitor},
    manual::{note::Type, unlisted},
    report::{CqReport, MrReport, QpReport, SrqReport},
    verbs::Access,
};

/// The names from `diag`'s tables, but for those that are hexadecimal.
#[derive(Default)]
struct Plain(HashSet<String>);

impl Visitor for Plain {
    fn field<T: Column>(&mut self, name: &'static str, _: Field, _: Option<T>) {
        match T::FORMAT {
            Format::Hex32 | Format::Hex64 => {}
            Format::Ring => self
                .0
                .extend(["pi", "ci", "used"].map(|end| format!("{name}_{end}"))),
            Format::Rights => self
                .0
                .extend(Access::ATTRIBUTES.map(|(name, _)| name.into())),
            _ => _ = self.0.insert(name.into()),
        }
    }
}

/// Whether an attribute is the module's, and can hold no key, address in memory or `wr_id`.
///
/// The module shows all of those in hexadecimal. What a driver's own attribute holds is not known.
pub fn is_harmless(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
        use unlisted::{CM_ID, CONTEXT, CQ, MR, PD, QP, SRQ};

        let mut names = Plain::default();
        QpReport::default().visit(&mut names);
        MrReport::default().visit(&mut names);
        CqReport::default().visit(&mut names);
        SrqReport::default().visit(&mut names);
        let notes = [QP, MR, CQ, SRQ, PD, CONTEXT, CM_ID].into_iter().flatten();
        let plain = notes.filter(|note| note.value_type != Some(Type::Hex));
        names
            .0
            .extend(plain.flat_map(|note| note.names).map(|&name| name.into()));
        // A QP's rights are hexadecimal too, and are only flags.
        names.0.insert("access".into());
        names.0
    });
    NAMES.contains(name)
}

/// The type of an attribute's field.
pub(super) trait Attribute: Sized {
    /// It is `None` for a value of another type.
    fn read(value: Value<'_>) -> Option<Self>;
}

/// A time in milliseconds, too short for sums of them to overflow.
#[derive(Clone, Copy)]
pub(super) struct Ms(pub(super) u64);

/// One of the module's words, or `None` for its `none`.
pub(super) type Said = Option<Name>;

macro_rules! read_by {
    ($($type:ty: $read:expr,)+) => {$(
        impl Attribute for $type {
            fn read(value: Value<'_>) -> Option<Self> {
                let read: fn(Value<'_>) -> Option<Self> = $read;
                read(value)
            }
        }
    )+};
}

read_by! {
    u16: |value| value.number(),
    u32: |value| value.number(),
    u64: |value| value.number(),
    Ipv6Addr: |value| value.parsed(),
    Ms: |value| value.milliseconds().map(Ms),
    Said: |value| match value {
        Value::Text(b"none") => Some(None),
        _ => value.name().map(Some),
    },
}

/// Defines a struct with an optional field for each attribute of that name.
macro_rules! attributes {
    (struct $name:ident { $($($field:ident)+: $type:ty,)+ }) => {
        #[derive(Default)]
        struct $name {
            $($($field: Option<$type>,)+)+
        }

        impl $name {
            #[cfg(test)]
            const NAMES: &[&str] = &[$($(stringify!($field),)+)+];

            /// Takes an attribute. It is `None` if that is one of ours with a bad value.
            #[allow(non_upper_case_globals, reason = "each is named after its field")]
            fn set(&mut self, name: &[u8], value: $crate::model::field::Value<'_>) -> Option<()> {
                use $crate::source::attributes::Attribute;

                // This runs a million times in a large dump. Patterns of bytes compile to a tree of
                // tests, where a comparison of texts would be a call for each name.
                $($(const $field: &[u8] = stringify!($field).as_bytes();)+)+
                match name {
                    $($($field => self.$field = Some(Attribute::read(value)?),)+)+
                    _ => {}
                }
                Some(())
            }
        }
    };
}
pub(super) use attributes;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_addresses_and_strangers_are_not_harmless() {
        let secrets = ["lkey", "err_rkey", "err_lkey", "iova", "err_va", "wr_id"];
        // These are bnxt_re's and cxgb4's.
        let strangers = ["va", "hwq", "memsize", "stag"];
        assert!(!secrets.into_iter().chain(strangers).any(is_harmless));
        assert!(["sq_used", "lw_en", "tx_pkts", "chk_flg", "access"]
            .into_iter()
            .all(is_harmless));
    }
}
