// SPDX-License-Identifier: GPL-2.0

//! The guest's memory, which QEMU shares as files.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{fence, Ordering};

use memmap2::MmapRaw;

use crate::ifc::Layout;

/// Mappings by their guest address. Outside them, reads give zeros and writes are lost.
#[derive(Default)]
pub struct Memory(pub BTreeMap<u64, MmapRaw>);

impl Memory {
    fn find(&self, address: u64, length: usize) -> Option<*mut u8> {
        let (start, mapping) = self.0.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        (offset.checked_add(length)? <= mapping.len())
            .then(|| mapping.as_mut_ptr().wrapping_add(offset))
    }

    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        if let Some(source) = self.find(address, length) {
            // SAFETY: `find` has checked that the mapping holds that many bytes.
            unsafe { source.copy_to(bytes.as_mut_ptr(), length) };
        }
        bytes
    }

    /// Reads a word of a doorbell record in one access, since the guest may be changing it.
    pub fn doorbell(&self, address: u64) -> u32 {
        let word = self.find(address & !3, 4);
        // SAFETY: The word is in the mapping, and is aligned because mappings begin on a page.
        let value = word.map_or(0, |word| unsafe { word.cast::<u32>().read_volatile() });
        fence(Ordering::SeqCst);
        u32::from_be(value)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        if let Some(target) = self.find(address, bytes.len()) {
            // SAFETY: `find` has checked that the mapping holds that many bytes.
            unsafe { target.copy_from(bytes.as_ptr(), bytes.len()) };
        }
    }

    /// Writes an entry whose last byte gives it to the driver.
    pub fn hand_over(&self, address: u64, entry: &[u8; 64]) {
        self.write(address, &entry[..63]);
        fence(Ordering::SeqCst);
        self.write(address + 63, &entry[63..]);
    }
}

/// A buffer that the driver has described by a list of pages.
#[derive(Clone)]
pub struct Pages {
    addresses: Vec<u64>,
    size: u64,
    start: u64,
}

impl Pages {
    /// The buffer begins `start` bytes into the first page.
    pub fn new(list: &[u8], log_size: u32, start: u64) -> Self {
        let addresses = list
            .chunks_exact(8)
            .map(|entry| entry.be(0, 8) & !0xfff)
            .collect();
        Self {
            addresses,
            size: 1 << log_size,
            start,
        }
    }

    /// A queue's context counts its page size from 4 KiB, and its offset in 64ths of a page.
    pub fn of_queue(list: &[u8], log_page_size: u32, page_offset: u32) -> Self {
        Self::new(
            list,
            log_page_size + 12,
            u64::from(page_offset) << (log_page_size + 6),
        )
    }

    pub fn address(&self, offset: u64) -> u64 {
        let at = self.start + offset;
        let page = self.addresses.get((at / self.size) as usize);
        page.map_or(u64::MAX / 2, |page| page + at % self.size)
    }

    /// The guest addresses of a part of the buffer.
    pub fn ranges(&self, mut offset: u64, length: u64) -> Vec<Range<u64>> {
        let (end, mut ranges) = (offset + length, Vec::new());
        while offset < end {
            let step = (end - offset).min(self.size - (self.start + offset) % self.size);
            ranges.push(self.address(offset)..self.address(offset) + step);
            offset += step;
        }
        ranges
    }
}
