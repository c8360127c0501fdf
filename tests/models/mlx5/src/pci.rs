// SPDX-License-Identifier: GPL-2.0

//! The PCI function: its configuration space, and the registers and doorbells in BAR 0.

use crate::ifc::Layout;
use crate::nic::Nic;

pub const VECTORS: u64 = 8;
const REGISTERS: u64 = 0;
const MSIX_TABLE: u64 = 2;
const CONFIG: u64 = 7;

/// The controls are in the configuration space, because the driver claims the BARs.
const CONTROL_TEXT: usize = 0xf0;
const CONTROL_ANSWER: usize = 0xf4;
const PCI_COMMAND: usize = 4;

pub fn region_size(region: u64) -> u64 {
    match region {
        REGISTERS => 32 << 20,
        MSIX_TABLE => 4096,
        CONFIG => 256,
        _ => 0,
    }
}

impl Nic {
    pub fn read(&mut self, region: u64, offset: usize, length: usize) -> Vec<u8> {
        if region == CONFIG {
            return self.config()[offset..][..length].to_vec();
        }
        let words = (offset & !3..offset + length).step_by(4);
        let bytes = words.flat_map(|word| self.register(word).to_be_bytes());
        bytes.skip(offset & 3).take(length).collect()
    }

    pub fn write(&mut self, region: u64, offset: usize, bytes: &[u8]) {
        match (region, offset) {
            (CONFIG, PCI_COMMAND) => self.pci_command = bytes[0],
            (CONFIG, CONTROL_TEXT) => self.take_control_text(bytes),
            (REGISTERS, _) if self.controls.dead == 0 => {
                for (index, word) in bytes.chunks_exact(4).enumerate() {
                    self.set_register(offset + index * 4, word.be(0, 4) as u32);
                }
            }
            _ => {}
        }
    }

    /// A ConnectX-5, whose one capability is MSI-X. QEMU itself plays the BARs and the table.
    fn config(&self) -> [u8; 256] {
        let mut config = [0; 256];
        for (offset, word) in [
            (0x00, 0x1017_15b3),
            (PCI_COMMAND, 0x0010_0000 | u32::from(self.pci_command)),
            (0x08, 0x0200_0000),
            (0x34, 0x40),
            (0x40, ((VECTORS as u32 - 1) << 16) | 0x11),
            (0x44, MSIX_TABLE as u32),
            (0x48, MSIX_TABLE as u32 | 0x800),
            (CONTROL_ANSWER, self.controls.answer),
        ] {
            config[offset..][..4].copy_from_slice(&word.to_le_bytes());
        }
        config
    }

    /// A word of `struct mlx5_init_seg`.
    fn register(&mut self, offset: usize) -> u32 {
        match offset {
            _ if self.controls.dead != 0 => u32::MAX,
            // The firmware is 16.35, and has revision 5 of the command interface.
            0x00 => (35 << 16) | 16,
            0x04 => 5 << 16,
            // The command queue has 32 slots of 64 bytes.
            0x14 => 0x56,
            0xff8 | 0xffc => self.controls.command_timeout_ms,
            0x1010 => {
                self.heartbeat += 1;
                self.heartbeat
            }
            _ => 0,
        }
    }

    fn set_register(&mut self, offset: usize, value: u32) {
        let first_half = std::mem::replace(&mut self.last_written, value);
        match (offset / 4096, offset % 4096) {
            (0, 0x10) => self.start_firmware(u64::from(value) << 32),
            (0, 0x14) => self.firmware.command_queue |= u64::from(value & !0xfff),
            (0, 0x18) => self.run_commands(value),
            (0, _) => {}
            // Every other page is a UAR.
            (_, 0x24) => self.arm_cq(value, first_half),
            (_, 0x40) => self.arm_eq(value >> 24, value & 0xff_ffff),
            (_, within @ 0x800..) if within % 256 == 4 => self.with_qp(value >> 8, Self::ring),
            _ => {}
        }
    }
}
