// SPDX-License-Identifier: GPL-2.0

//! A row in the table of a report: where its value appears.

use super::{column::Column, value::Put};

/// A bit in a raw record's header, which says whether a group of its fields is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValidBit {
    pub bit: u32,
    /// The end of the bit's name in the C header.
    pub name: &'static str,
}

/// Under which name a field appears, apart from its place in a raw record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shown {
    /// It is an attribute.
    Attribute,
    /// Something else shows it, under this name in the JSON of `rdma -j -dd`.
    Elsewhere(&'static str),
}

/// Where a field appears.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub shown: Shown,
    /// Its place in the raw record, if it has one. Once released, this never changes.
    pub offset: Option<usize>,
    /// It is `None` for a field that every record has.
    pub valid: Option<ValidBit>,
}

/// A field that is shown as an attribute.
pub(super) const ATTRIBUTE: Field = Field {
    shown: Shown::Attribute,
    offset: None,
    valid: None,
};

/// A field that only the raw record needs, since a dump shows it under this name already.
pub(super) const fn shown_as(name: &'static str) -> Field {
    Field {
        shown: Shown::Elsewhere(name),
        ..ATTRIBUTE
    }
}

impl Field {
    /// Stores the field at this offset of the raw record.
    pub(super) const fn at(mut self, offset: usize) -> Self {
        self.offset = Some(offset);
        self
    }

    /// Lets this bit of the raw record say whether the field is known.
    pub(super) const fn when(mut self, valid: ValidBit) -> Self {
        self.valid = Some(valid);
        self
    }
}

/// Goes through the fields of a report.
pub trait Visitor {
    /// Takes one field. Its value is `None` if the device cannot tell.
    fn field<T: Column>(&mut self, name: &'static str, field: Field, value: Option<T>);
}

/// What a row of a report holds: a [`Column`], or several that have a table of their own.
pub(super) trait Row: Sized {
    /// Gives the visitor each field of the row.
    fn visit(value: Option<Self>, name: &'static str, field: Field, visitor: &mut impl Visitor);
}

impl<T: Column> Row for T {
    fn visit(value: Option<T>, name: &'static str, field: Field, visitor: &mut impl Visitor) {
        visitor.field(name, field, value);
    }
}

/// One object at one moment, from which both its attributes and its raw record are made.
pub trait Report: Default {
    /// The type in the header of its raw record.
    const RECORD_TYPE: u16;

    /// Gives the visitor every field, in the order of the attributes.
    fn visit(&self, visitor: &mut impl Visitor);

    /// Puts each attribute that is known.
    fn show(&self, put: Put<'_>) {
        self.visit(&mut Showing(put));
    }
}

struct Showing<'a>(Put<'a>);

impl Visitor for Showing<'_> {
    fn field<T: Column>(&mut self, name: &'static str, field: Field, value: Option<T>) {
        if let (Shown::Attribute, Some(value)) = (field.shown, value) {
            value.show(name, self.0);
        }
    }
}
