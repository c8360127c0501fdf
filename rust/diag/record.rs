// SPDX-License-Identifier: GPL-2.0

//! Raw records, as `include/uapi/rdma/rdma_dfx.h` declares them.

use super::{
    column::Column,
    field::{Field, Report, Visitor},
};

/// The version of the format. It goes up in each release that appends a field.
pub const VERSION: u16 = 2;

/// The size of the header. Its third word, the object's number, is a field of each report.
pub const HEADER_SIZE: usize = 16;

/// No record is longer. A test of the tables proves it.
pub const CAPACITY: usize = 512;

/// The raw record of one object.
pub struct Record {
    bytes: [u8; CAPACITY],
    len: usize,
    valid: u32,
}

impl Record {
    /// Stores every field that has an offset. What is not known stays zero.
    pub fn of<R: Report>(report: &R) -> Self {
        let mut record = Self {
            bytes: [0; CAPACITY],
            len: HEADER_SIZE,
            valid: 0,
        };
        report.visit(&mut record);
        record.write(0, &VERSION.to_le_bytes());
        record.write(2, &R::RECORD_TYPE.to_le_bytes());
        record.write(4, &(record.len as u32).to_le_bytes());
        record.write(12, &record.valid.to_le_bytes());
        record
    }

    /// The whole record, from its header on.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        for (slot, byte) in self.bytes.iter_mut().skip(offset).zip(bytes) {
            *slot = *byte;
        }
    }
}

impl Visitor for Record {
    fn field<T: Column>(&mut self, _: &'static str, field: Field, value: Option<T>) {
        let Some(offset) = field.offset else {
            return;
        };
        let size = T::FORMAT.size();
        // C pads a structure that has 64-bit members in the same way.
        self.len = self.len.max((offset + size).next_multiple_of(8));
        if let Some(value) = value {
            let bytes = value.stored().to_le_bytes();
            self.write(offset, bytes.get(..size).unwrap_or_default());
            self.valid |= field.valid.map_or(0, |valid| 1 << valid.bit);
        }
    }
}
