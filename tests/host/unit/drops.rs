// SPDX-License-Identifier: GPL-2.0

use diag::{
    column::Gid,
    drops::{Addressee, Arrival, DropReason, Unexecuted},
    verbs::{Access, QpState, QpType},
    wire::Opcode,
};

use crate::wire::{bytes, packet, reth};

const HERE: Gid = Gid([1; 16]);
const THERE: Gid = Gid([2; 16]);

/// The reason for which a packet from `THERE` to `HERE`, with the default P_Key, is dropped.
fn on_arrival(mut bytes: Vec<u8>, qp: Addressee) -> Option<DropReason> {
    bytes[2..4].fill(0xff);
    let arrival = Arrival {
        packet: packet(&bytes),
        source: THERE,
        destination: HERE,
        is_misaddressed: false,
        has_known_opcode: true,
    };
    arrival.fault().or(arrival.fault_for(&qp))
}

#[test]
fn arrivals() {
    use {DropReason as Reason, QpState::*};
    let rc = |state, peer| Addressee {
        transport: QpType::Rc,
        state,
        addresses: Some((HERE, peer)),
        qkey: 0,
    };
    let ud = |qkey| Addressee {
        transport: QpType::Ud,
        state: ReadyToReceive,
        addresses: None,
        qkey,
    };
    let (send, ack) = (|| bytes(0x04, &[], 8), || bytes(0x11, &[0; 4], 0));
    let datagram = || bytes(0x64, &[0, 0, 0, 9, 0, 0, 0, 1], 8);
    #[rustfmt::skip]
    let table = [
        ("a send in RTR", send(), rc(ReadyToReceive, THERE), None),
        ("a send in INIT", send(), rc(Init, THERE), Some(Reason::QpState)),
        ("an ACK in RTS", ack(), rc(ReadyToSend, THERE), None),
        ("an ACK in RTR", ack(), rc(ReadyToReceive, THERE), Some(Reason::QpState)),
        ("another peer", send(), rc(ReadyToSend, HERE), Some(Reason::Address)),
        ("half a header", bytes(0x0a, &[0; 8], 0), rc(ReadyToSend, THERE), Some(Reason::Malformed)),
        ("a datagram for RC", datagram(), rc(ReadyToSend, THERE), Some(Reason::Malformed)),
        ("the right Q_Key", datagram(), ud(9), None),
        ("another Q_Key", datagram(), ud(8), Some(Reason::Qkey)),
    ];
    for (name, bytes, qp, reason) in table {
        assert_eq!(on_arrival(bytes, qp), reason, "{name}");
    }
}

type Change = fn(&mut Unexecuted<'_>);

#[test]
fn packets_that_an_unreliable_qp_does_not_carry_out() {
    use DropReason::{Access as Refused, NoReceive, Sequence, TooLong};
    let datagram = || bytes(0x64, &[0; 8], 8);
    let (send, middle) = (|len| bytes(0x24, &[], len), || bytes(0x21, &[], 256));
    let write = || bytes(0x2a, &reth(8), 8);
    #[rustfmt::skip]
    let table: [(&str, Vec<u8>, Change, DropReason); 9] = [
        ("a datagram with a receive", datagram(), |_| {}, TooLong),
        ("a datagram without", datagram(), |it| it.had_receive = false, NoReceive),
        ("a send without", send(8), |it| it.had_receive = false, NoReceive),
        ("a write without", write(), |it| it.had_receive = false, Refused),
        ("a send over the MTU", send(257), |_| {}, TooLong),
        ("a middle with no first", middle(), |_| {}, Sequence),
        ("a middle after a gap", middle(), |it| (it.previous, it.expected) = (Some(Opcode(0x20)), it.expected.plus(1)), Sequence),
        ("the rest of a dropped send", middle(), |it| it.dropping = Some(NoReceive), NoReceive),
        ("the next message", write(), |it| it.dropping = Some(NoReceive), Refused),
    ];
    for (name, bytes, change, reason) in table {
        let packet = packet(&bytes);
        let mut responder = Unexecuted {
            packet,
            had_receive: true,
            expected: packet.psn,
            previous: None,
            dropping: None,
            drops_message: true,
            qp_access: Access::REMOTE_WRITE,
            mtu: 256,
        };
        change(&mut responder);
        assert_eq!(responder.reason(), reason, "{name}");
    }
}
