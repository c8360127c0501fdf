// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transport headers, as far as diagnosis needs them.

mod opcode;
mod packet;
mod psn;

pub use opcode::{Opcode, Operation};
pub use packet::{ip_addresses, Nak, Packet, Target, MULTICAST_QPN};
pub use psn::Psn;
