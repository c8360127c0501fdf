// SPDX-License-Identifier: GPL-2.0

//! Event queues and interrupts. An entry is `struct mlx5_eqe`.

use std::io::Write;

use crate::ifc::{Field, Layout};
use crate::memory::Pages;
use crate::nic::Nic;

pub const COMPLETION: u8 = 0x00;
pub const CQ_ERROR: u8 = 0x04;
pub const QP_FATAL: u8 = 0x05;
pub const COMMAND: u8 = 0x0a;
pub const INVALID_REQUEST: u8 = 0x10;
pub const ACCESS_ERROR: u8 = 0x11;
pub const LAST_WQE: u8 = 0x13;

pub struct Eq {
    pages: Pages,
    log_size: u32,
    vector: u64,
    /// A bit for each type of event that this queue takes.
    types: u64,
    produced: u32,
}

impl Eq {
    pub fn new(input: &[u8]) -> Self {
        let context = input.part(field!(create_eq_in.eq_context_entry));
        let log_page_size = context.get32(field!(eqc.log_page_size));
        Self {
            pages: Pages::of_queue(input.onward(field!(create_eq_in.pas)), log_page_size, 0),
            log_size: context.get32(field!(eqc.log_eq_size)),
            vector: context.get64(field!(eqc.intr)),
            types: input.get64(Field {
                width: 64,
                ..field!(create_eq_in.event_bitmask)
            }),
            produced: 0,
        }
    }
}

impl Nic {
    pub fn eq_for(&self, kind: u8) -> Option<u32> {
        let takes = |eq: &Eq| eq.types.checked_shr(kind.into()).unwrap_or(0) & 1 != 0;
        self.firmware
            .eqs
            .iter()
            .find(|(_, eq)| takes(eq))
            .map(|(eqn, _)| *eqn)
    }

    /// Raises an event about the object with that number, or about those command slots.
    pub fn raise(&mut self, kind: u8, number: u32) {
        if let Some(eqn) = self.eq_for(kind) {
            self.raise_on(eqn, kind, number);
        }
    }

    pub fn raise_on(&mut self, eqn: u32, kind: u8, number: u32) {
        let Some(eq) = self.firmware.eqs.get_mut(&eqn) else {
            return;
        };
        let mut entry = [0; 64];
        entry[1] = kind;
        entry.set_be(
            if matches!(kind, COMMAND | CQ_ERROR) {
                32
            } else {
                56
            },
            4,
            number.into(),
        );
        // The syndrome of a CQ's error is an overrun.
        entry[43] = u8::from(kind == CQ_ERROR);
        entry[63] = (eq.produced >> eq.log_size) as u8 & 1;
        let slot = eq.produced % (1 << eq.log_size);
        self.memory
            .hand_over(eq.pages.address(u64::from(slot) * 64), &entry);
        eq.produced = eq.produced.wrapping_add(1);
        let vector = eq.vector;
        self.interrupt(vector);
    }

    /// Every entry interrupts, so arming only has to tell of those that the driver has left.
    pub fn arm_eq(&self, eqn: u32, consumed: u32) {
        match self.firmware.eqs.get(&eqn) {
            Some(eq) if eq.produced & 0xff_ffff != consumed => self.interrupt(eq.vector),
            _ => {}
        }
    }

    fn interrupt(&self, vector: u64) {
        if let Some(mut eventfd) = self.vectors.get(&vector) {
            eventfd
                .write_all(&1u64.to_ne_bytes())
                .expect("an eventfd takes every write");
        }
    }
}
