// SPDX-License-Identifier: GPL-2.0

//! Carries commands and their answers: `struct mlx5_cmd_layout` and its chains of blocks.

use crate::events;
use crate::ifc::Layout;
use crate::nic::Nic;

const INLINE: usize = 16;
const BLOCK: usize = 512;
const INTERNAL_ERROR: u8 = 1;
/// Room for the longest answer, of which the driver may want only the start.
const LONGEST_ANSWER: usize = 8192;

impl Nic {
    pub fn run_commands(&mut self, slots: u32) {
        for slot in (0..32).filter(|slot| slots & (1 << slot) != 0) {
            self.run_command(slot, false);
        }
    }

    /// Answers the commands that hang. If they can have timed out, they fail: the driver has then
    /// freed their blocks, and only the answer to a failed command needs none.
    pub fn release_commands(&mut self) {
        let slots = std::mem::take(&mut self.firmware.held_slots);
        for slot in (0..32).filter(|slot| slots & (1 << slot) != 0) {
            self.run_command(slot, self.controls.command_timeout_ms != 0);
        }
    }

    /// The addresses of the blocks that hold a message of that length.
    fn blocks(&self, first: u64, length: usize) -> Vec<u64> {
        let next = |block: &u64| Some(self.memory.read(block + 560, 8).be(0, 8));
        let count = length.saturating_sub(INLINE).div_ceil(BLOCK);
        std::iter::successors(Some(first), next)
            .take(count)
            .collect()
    }

    fn run_command(&mut self, slot: u32, must_fail: bool) {
        let address = self.firmware.command_queue + u64::from(slot) * 64;
        let mut entry: [u8; 64] = self.memory.read(address, 64).try_into().unwrap();
        let (in_length, out_length) = (entry.be(4, 4) as usize, entry.be(56, 4) as usize);
        let mut input = entry[16..32].to_vec();
        for block in self.blocks(entry.be(8, 8), in_length) {
            input.extend(self.memory.read(block, BLOCK));
        }
        input.truncate(in_length.max(INLINE));

        let opcode = input.get32(field!(nop_in.opcode));
        if opcode == self.controls.hang {
            self.firmware.held_slots |= 1 << slot;
            return;
        }
        *self.controls.commands.entry(opcode).or_default() += 1;
        // The driver polls for the command that makes its EQ, and for the one that destroys it.
        let had_eq = self.eq_for(events::COMMAND).is_some();
        let mut output = vec![0; out_length.max(LONGEST_ANSWER)];
        let outcome = match must_fail || opcode == self.controls.fail {
            true => Err(INTERNAL_ERROR),
            false => self.execute(opcode, &input, &mut output),
        };
        set!(
            output,
            nop_out {
                status: outcome.err().unwrap_or(0)
            }
        );

        let blocks = self.blocks(entry.be(48, 8), outcome.map_or(0, |()| out_length));
        for (block, bytes) in blocks.into_iter().zip(output[INLINE..].chunks(BLOCK)) {
            self.memory.write(block, bytes);
        }
        entry[32..48].copy_from_slice(&output[..INLINE]);
        entry[63] = 0;
        self.memory.hand_over(address, &entry);
        if had_eq {
            self.raise(events::COMMAND, 1 << slot);
        }
    }
}
