// SPDX-License-Identifier: GPL-2.0

//! The layouts of the raw records, read from the reports' tables and checked.

use diag::{
    column::{Column, Format},
    field::{Field, Report, Shown, ValidBit, Visitor},
    record::{Record, CAPACITY, HEADER_SIZE},
    report::{CqReport, MrReport, QpReport, SrqReport},
};

/// A field of a raw record.
pub struct Member {
    pub name: &'static str,
    pub format: Format,
    pub offset: usize,
    pub shown: Shown,
    pub valid: Option<ValidBit>,
}

/// The raw record of one kind of object.
pub struct Layout {
    pub name: &'static str,
    pub record_type: u16,
    pub size: usize,
    /// They are in the order of their offsets. The first is the header's number.
    pub members: Vec<Member>,
}

/// Collects the fields of a report that have a place in its raw record.
#[derive(Default)]
struct Members(Vec<Member>);

impl Visitor for Members {
    fn field<T: Column>(&mut self, name: &'static str, field: Field, _: Option<T>) {
        self.0.extend(field.offset.map(|offset| Member {
            name,
            format: T::FORMAT,
            offset,
            shown: field.shown,
            valid: field.valid,
        }));
    }
}

impl Layout {
    fn of<R: Report>(name: &'static str) -> Result<Self, String> {
        let mut found = Members::default();
        R::default().visit(&mut found);
        let Members(mut members) = found;
        members.sort_by_key(|member| member.offset);

        let mut free = HEADER_SIZE;
        for member in members.iter().skip(1) {
            let Member { offset, format, .. } = *member;
            let alignment = if format.size() == 8 { 8 } else { 4 };
            if offset < free || offset % alignment != 0 {
                return Err(format!("{name}.{} overlaps or is misaligned", member.name));
            }
            free = offset + format.size();
        }
        if free > CAPACITY {
            return Err(format!("the {name} record is over {CAPACITY} bytes"));
        }
        let layout = Self {
            name,
            record_type: R::RECORD_TYPE,
            size: Record::of(&R::default()).bytes().len(),
            members,
        };
        match layout
            .valid_bits()
            .windows(2)
            .find(|it| it[0].bit == it[1].bit)
        {
            Some(pair) => Err(format!("{name} has two valid bits {}", pair[0].bit)),
            None => Ok(layout),
        }
    }

    /// Its valid bits, from the lowest.
    pub fn valid_bits(&self) -> Vec<ValidBit> {
        let mut bits: Vec<_> = self.members.iter().filter_map(|it| it.valid).collect();
        bits.sort_by_key(|valid| (valid.bit, valid.name));
        bits.dedup();
        bits
    }
}

/// The layout of every kind of record.
pub fn all() -> Result<Vec<Layout>, String> {
    Ok(vec![
        Layout::of::<QpReport>("qp")?,
        Layout::of::<MrReport>("mr")?,
        Layout::of::<CqReport>("cq")?,
        Layout::of::<SrqReport>("srq")?,
    ])
}

/// An enum that a record holds.
pub struct Vocabulary {
    pub c_name: &'static str,
    /// It is `None` for an enum that the kernel's headers declare.
    pub c_prefix: Option<&'static str>,
    pub words: Vec<(u32, &'static str)>,
}

/// Every enum that the records hold, once each.
pub fn vocabularies(layouts: &[Layout]) -> Vec<Vocabulary> {
    let mut all: Vec<Vocabulary> = Vec::new();
    for member in layouts.iter().flat_map(|layout| &layout.members) {
        if let Format::Word { c_names, nth } = member.format {
            if all.iter().all(|known| known.c_name != c_names.0) {
                all.push(Vocabulary {
                    c_name: c_names.0,
                    c_prefix: c_names.1,
                    words: (0..).map_while(nth).collect(),
                });
            }
        }
    }
    all
}
