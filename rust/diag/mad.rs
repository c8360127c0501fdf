// SPDX-License-Identifier: GPL-2.0

//! The two messages of the connection manager that tell of a request which nobody listens for.

use super::{column::Gid, connection::REJECT_NO_LISTENER, listener::Unheard};

/// The bytes in the header of a management datagram.
pub const HEADER: usize = 24;

/// The bytes that are needed of a message of the connection manager's, with that header.
pub const NEEDED: usize = HEADER + 88;

fn field<const N: usize>(message: &[u8], offset: usize) -> Option<[u8; N]> {
    message.get(offset..)?.first_chunk().copied()
}

/// Which of the connection manager's messages has this header, if any.
fn attribute(header: &[u8]) -> Option<u16> {
    const CLASS: u8 = 7;

    let is_ours = field(header, 1) == Some([CLASS]);
    field(header, 16)
        .filter(|_| is_ours)
        .map(u16::from_be_bytes)
}

/// Whether this is the header of a message of the connection manager's.
pub fn is_for_connections(header: &[u8]) -> bool {
    attribute(header).is_some()
}

/// Whether it is a REJ that says that nobody listens.
pub fn rejects_for_no_listener(message: &[u8]) -> bool {
    let reason = field(message, HEADER + 10).map(|it| u16::from_be_bytes(it).into());
    attribute(message) == Some(0x12) && reason == Some(REJECT_NO_LISTENER)
}

/// What it asks for, if it is a REQ.
pub fn request(message: &[u8]) -> Option<Unheard> {
    attribute(message).filter(|&it| it == 0x10)?;
    Some(Unheard {
        service_id: u64::from_be_bytes(field(message, HEADER + 8)?),
        peer_qpn: u32::from_be_bytes(field(message, HEADER + 32)?) >> 8,
        peer: Gid(field(message, HEADER + 56)?),
        source: Gid(field(message, HEADER + 72)?),
    })
}
