// SPDX-License-Identifier: GPL-2.0

//! Memory keys, and the accesses that they allow.

use std::ops::Range;

use crate::ifc::{Field, Layout};
use crate::memory::Pages;
use crate::nic::Nic;
use crate::qp::Qp;

pub struct Key {
    pub context: Vec<u8>,
    /// A key without pages takes physical addresses.
    pages: Option<Pages>,
}

impl Key {
    pub fn new(input: &[u8]) -> Self {
        let context = input
            .part(field!(create_mkey_in.memory_key_mkey_entry))
            .to_vec();
        let log_size = context.get32(field!(mkc.log_page_size));
        let start = context.get64(field!(mkc.start_addr)) % (1 << log_size);
        let list = input.onward(field!(create_mkey_in.klm_pas_mtt));
        let pages = context
            .has(field!(mkc.access_mode_1_0))
            .then(|| Pages::new(list, log_size, start));
        Self { context, pages }
    }
}

/// Memory as a request names it.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub key: u32,
    pub address: u64,
    pub length: usize,
}

impl Nic {
    /// The guest addresses of a span, if its key gives this QP that right of `mkc`.
    fn translate(&self, qp: &Qp, span: Span, right: Field) -> Option<Vec<Range<u64>>> {
        if span.length == 0 {
            return Some(Vec::new());
        }
        let Key { context, pages } = self.firmware.keys.get(&(span.key >> 8))?;
        let length = span.length as u64;
        let offset = span
            .address
            .checked_sub(context.get64(field!(mkc.start_addr)))?;
        let end = offset.checked_add(length)?;
        let allowed = context.get32(field!(mkc.mkey_7_0)) == span.key & 0xff
            && context.get32(field!(mkc.pd)) == qp.get(field!(qpc.pd))
            && context.has(right)
            && !context.has(field!(mkc.free))
            && (context.has(field!(mkc.length64)) || end <= context.get64(field!(mkc.len)));
        allowed.then(|| match pages {
            Some(pages) => pages.ranges(offset, length),
            None => std::iter::once(span.address..span.address + length).collect(),
        })
    }

    pub fn gather(&self, qp: &Qp, spans: &[Span], right: Field) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for span in spans {
            for range in self.translate(qp, *span, right)? {
                bytes.extend(
                    self.memory
                        .read(range.start, (range.end - range.start) as usize),
                );
            }
        }
        Some(bytes)
    }

    /// Only the spans that the bytes reach are checked.
    pub fn scatter(&self, qp: &Qp, spans: &[Span], right: Field, mut bytes: &[u8]) -> Option<()> {
        for span in spans {
            let length = span.length.min(bytes.len());
            for range in self.translate(qp, Span { length, ..*span }, right)? {
                let (now, later) = bytes.split_at((range.end - range.start) as usize);
                self.memory.write(range.start, now);
                bytes = later;
            }
        }
        Some(())
    }
}
