// SPDX-License-Identifier: GPL-2.0

//! The state of one device.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::time::Instant;

use crate::completions::Cq;
use crate::controls::Controls;
use crate::events::Eq;
use crate::ifc::Field;
use crate::keys::Key;
use crate::memory::Memory;
use crate::qp::Qp;
use crate::rings::Srq;
use crate::wire::{Gid, Packet};

#[derive(Default)]
pub struct Nic {
    pub index: u32,
    pub memory: Memory,
    /// The eventfd of each MSI-X vector.
    pub vectors: BTreeMap<u64, File>,
    pub pci_command: u8,
    pub heartbeat: u32,
    /// A doorbell has two words, and this keeps the first.
    pub last_written: u32,
    pub controls: Controls,
    pub firmware: Firmware,
    pub outbox: Vec<Packet>,
}

/// What the device forgets when a driver starts it.
#[derive(Default)]
pub struct Firmware {
    pub command_queue: u64,
    /// The slots whose commands are made to hang.
    pub held_slots: u32,
    /// The numbers in use, by the opcode that gives them out.
    pub numbers: HashMap<u32, BTreeSet<u32>>,
    pub last_number: u32,
    pub gids: BTreeMap<u32, Gid>,
    /// By counter set, and place in the answer to QUERY_Q_COUNTER.
    pub counters: HashMap<(u32, Field), u32>,
    pub eqs: BTreeMap<u32, Eq>,
    pub cqs: BTreeMap<u32, Cq>,
    pub keys: BTreeMap<u32, Key>,
    pub srqs: BTreeMap<u32, Srq>,
    pub qps: BTreeMap<u32, Qp>,
}

impl Nic {
    pub fn start_firmware(&mut self, command_queue: u64) {
        self.firmware = Firmware {
            command_queue,
            ..Firmware::default()
        };
    }

    /// Lends a QP out, if it exists, so that `action` can change the device too.
    pub fn with_qp(&mut self, qpn: u32, action: impl FnOnce(&mut Self, &mut Qp)) {
        if let Some(mut qp) = self.firmware.qps.remove(&qpn) {
            action(self, &mut qp);
            self.firmware.qps.insert(qpn, qp);
        }
    }

    pub fn count(&mut self, qp: &Qp, counter: Field) {
        let set = qp.get(field!(qpc.counter_set_id));
        *self.firmware.counters.entry((set, counter)).or_default() += 1;
    }

    /// When each QP's timer runs out.
    pub fn alarms(&self) -> impl Iterator<Item = (u32, Instant)> + '_ {
        let running = self
            .firmware
            .qps
            .values()
            .filter(|_| self.controls.dead == 0);
        running.filter_map(|qp| Some((qp.number, qp.alarm?)))
    }
}
