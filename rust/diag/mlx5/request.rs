// SPDX-License-Identifier: GPL-2.0

//! The requests in a QP's rings. Those of a process's rings may be any bytes, and have no `wr_id`.

use super::{
    super::verbs::{QpType, WorkRequest, WrOpcode},
    layout::wqe,
};

/// The unit that a request consists of.
pub type Segment = [u8; 16];

/// The verbs' name for one of the device's send opcodes, if they have just one.
pub fn opcode(number: u8) -> Option<WrOpcode> {
    Some(match number {
        0x01 => WrOpcode::SendWithInvalidate,
        0x08 => WrOpcode::Write,
        0x09 => WrOpcode::WriteWithImmediate,
        0x0a => WrOpcode::Send,
        0x0b => WrOpcode::SendWithImmediate,
        0x10 => WrOpcode::Read,
        0x11 => WrOpcode::CompareAndSwap,
        0x12 => WrOpcode::FetchAndAdd,
        _ => return None,
    })
}

/// The send at this index of its ring, unless a later one has taken its place. `segment` gives each
/// of its segments by number.
pub fn send(
    index: u16,
    transport: QpType,
    segment: impl Fn(usize) -> Option<Segment>,
) -> Option<WorkRequest> {
    let control = segment(0).filter(|control| wqe::INDEX.of(control) == index.into())?;
    let opcode = opcode(wqe::OPCODE.of(&control) as u8)?;
    let for_transport = match transport {
        QpType::Rc | QpType::Uc => 0,
        QpType::XrcInitiator => 1,
        QpType::Ud => 3,
        _ => return None,
    };
    let for_opcode = match opcode {
        WrOpcode::Write | WrOpcode::WriteWithImmediate | WrOpcode::Read => 1,
        WrOpcode::CompareAndSwap | WrOpcode::FetchAndAdd => 2,
        _ => 0,
    };
    let mut len: u32 = 0;
    for number in 1 + for_transport + for_opcode..wqe::SEGMENTS.of(&control) as usize {
        let data = segment(number)?;
        len = len.checked_add(wqe::LENGTH.of(&data))?;
        // The rest of the request is payload.
        if wqe::IS_INLINE.of(&data) == 1 {
            break;
        }
    }
    let id = None;
    Some(WorkRequest { opcode, len, id })
}

/// A receive. `segment` gives each of its scatter entries, or `None` past the room for them.
pub fn receive(segment: impl Fn(usize) -> Option<Segment>) -> Option<WorkRequest> {
    /// No device takes more, and the size of a ring's entries is the process's choice.
    const MOST_ENTRIES: usize = 64;

    segment(0)?;
    let entries = (0..MOST_ENTRIES).map_while(segment);
    let lengths = entries.map(|entry| wqe::LENGTH.of(&entry));
    Some(WorkRequest {
        opcode: WrOpcode::Receive,
        // An empty entry ends the list.
        len: lengths
            .take_while(|&len| len != 0)
            .try_fold(0, u32::checked_add)?,
        id: None,
    })
}
