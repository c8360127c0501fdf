// SPDX-License-Identifier: GPL-2.0

//! What a test can set and ask from inside the guest. README.md describes each control.

use std::collections::HashMap;

use crate::nic::Nic;

macro_rules! controls {
    ($($switch:ident)+) => {
        #[derive(Default)]
        pub struct Controls {
            $(pub $switch: u32,)+
            /// How many commands have had each opcode.
            pub commands: HashMap<u32, u32>,
            pub answer: u32,
            line: String,
        }

        impl Controls {
            fn switch(&mut self, name: &str) -> Option<&mut u32> {
                match name {
                    $(stringify!($switch) => Some(&mut self.$switch),)+
                    _ => None,
                }
            }
        }
    };
}

controls! {
    no_resource_dump no_qpc_ext devx command_timeout_ms
    qpc_shift rewind hw_counts_acked acked_is_next acked_starts_at_zero sw_rq_lags
    no_syndrome syndrome_needs_event no_events
    cut fail hang dead
}

impl Nic {
    /// Collects a line of text, and then carries it out. The answer to a bad one is all ones.
    pub fn take_control_text(&mut self, bytes: &[u8]) {
        self.controls.line.push_str(&String::from_utf8_lossy(bytes));
        if self.controls.line.contains('\n') {
            let line = std::mem::take(&mut self.controls.line);
            self.controls.answer = self.control(&line).unwrap_or(u32::MAX);
        }
    }

    fn control(&mut self, line: &str) -> Option<u32> {
        let mut words = line.split_whitespace();
        let name = words.next()?;
        let numbers: Vec<u32> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
        match (name, &numbers[..]) {
            ("commands", []) => Some(self.controls.commands.values().sum()),
            ("commands", [opcode]) => Some(*self.controls.commands.get(opcode).unwrap_or(&0)),
            ("held", []) => Some(self.firmware.held_slots.count_ones()),
            ("event", &[kind, number]) => {
                self.raise(kind as u8, number);
                Some(0)
            }
            (_, []) => self.controls.switch(name).copied(),
            (_, &[value]) => {
                let before = std::mem::replace(self.controls.switch(name)?, value);
                if name == "hang" && self.controls.dead == 0 {
                    self.release_commands();
                }
                Some(before)
            }
            _ => None,
        }
    }
}
