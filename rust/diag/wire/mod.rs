// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transport headers, as far as diagnosis needs them.

mod opcode;
mod packet;
mod psn;

pub(crate) use opcode::{Opcode, Operation};
pub(crate) use packet::{ip_addresses, Nak, Packet, Target, MULTICAST_QPN};
pub(crate) use psn::Psn;
