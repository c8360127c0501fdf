// SPDX-License-Identifier: GPL-2.0

use diag::wire::{Nak, Opcode, Packet, Psn, Target};

use crate::random::for_all;

pub const TARGET: Target = Target {
    key: 0x0a0b_0c0d,
    address: 0x1122_3344_5566_7788,
    len: 0,
};

/// A base header, `extended` headers, and a padded payload.
pub fn bytes(opcode: u8, extended: &[u8], payload: usize) -> Vec<u8> {
    let padding = payload.next_multiple_of(4) - payload;
    let base = [opcode, (padding as u8) << 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    [&base, extended, &vec![0; payload + padding]].concat()
}

pub fn reth(len: u32) -> Vec<u8> {
    [
        &TARGET.address.to_be_bytes()[..],
        &TARGET.key.to_be_bytes(),
        &len.to_be_bytes(),
    ]
    .concat()
}

pub fn packet(bytes: &[u8]) -> Packet<'_> {
    Packet {
        opcode: Opcode(bytes[0]),
        psn: Psn::new(0xff_fffe),
        bytes,
    }
}

#[test]
fn a_psn_is_before_those_less_than_half_a_circle_ahead() {
    for_all(|random| {
        let psn = Psn::new(random.u32());
        let later = psn.plus(1 + random.below((1 << 23) - 1));
        assert!(psn.is_before(later) && !later.is_before(psn) && !psn.is_before(psn));
        assert!(later.get() < 1 << 24);
    });
}

#[test]
fn syndromes() {
    let table = [
        (0x00, None),
        (0x1f, None),
        (0x20, Some(Nak::Rnr)),
        (0x3f, Some(Nak::Rnr)),
        (0x40, Some(Nak::Reserved)),
        (0x60, Some(Nak::Sequence)),
        (0x61, Some(Nak::InvalidRequest)),
        (0x62, Some(Nak::RemoteAccess)),
        (0x63, Some(Nak::RemoteOperation)),
        (0x64, Some(Nak::Reserved)),
    ];
    for (syndrome, nak) in table {
        assert_eq!(
            packet(&bytes(0x11, &[syndrome, 0, 0, 0], 0)).nak(),
            nak,
            "{syndrome:#x}"
        );
    }
}

#[test]
fn only_a_whole_positive_rc_acknowledgement_is_an_ack() {
    for opcode in 0..=u8::MAX {
        for syndrome in 0..=u8::MAX {
            let bytes = bytes(opcode, &[syndrome, 0, 0, 0], 0);
            assert_eq!(packet(&bytes).is_ack(), opcode == 0x11 && syndrome < 0x20);
            assert!(!packet(&bytes[..12]).is_ack());
        }
    }
}

/// What the packet path assumes of them.
#[test]
fn a_reliable_send_or_write_is_an_rc_request_with_one_psn() {
    let chosen = (0..=u8::MAX).filter(|&opcode| Opcode(opcode).is_reliable_send_or_write());
    assert_eq!(chosen.clone().count(), 12);
    for opcode in chosen {
        assert!(Opcode(opcode).is_reliable() && !Opcode(opcode).is_response());
        let bytes = bytes(opcode, &reth(10240), 0);
        assert_eq!(packet(&bytes).next_psn(|| 1024), Psn::new(0xff_ffff));
    }
}

#[test]
fn payload_that_looks_like_a_syndrome_is_no_nak() {
    assert_eq!(packet(&bytes(0x0e, &[0x60, 0, 0, 0], 0)).nak(), None);
}

#[test]
fn a_read_takes_a_psn_for_each_packet_of_its_answer() {
    for (len, next) in [(0, 0xff_ffff), (1024, 0xff_ffff), (1025, 0), (10240, 8)] {
        assert_eq!(
            packet(&bytes(0x0c, &reth(len), 0)).next_psn(|| 1024),
            Psn::new(next)
        );
    }
    assert_eq!(
        packet(&bytes(0x06, &reth(10240), 1024)).next_psn(|| 1024),
        Psn::new(0xff_ffff)
    );
}

#[test]
fn targets_and_payloads_by_opcode() {
    let atomic = [&reth(0)[..12], &[7; 16]].concat();
    let table = [
        ("send only", 0x04, vec![], 5, None, 0),
        ("send with invalidate", 0x17, vec![0; 4], 5, None, 0),
        ("UD send with immediate", 0x65, vec![0; 12], 6, None, 0),
        ("write first", 0x06, reth(900), 256, Some(900), 2),
        ("write middle", 0x07, vec![], 256, None, 2),
        (
            "write only with immediate",
            0x0b,
            [reth(3), vec![0; 4]].concat(),
            3,
            Some(3),
            2,
        ),
        ("read", 0x0c, reth(77), 0, Some(77), 4),
        ("fetch and add", 0x14, atomic, 0, Some(8), 8),
        (
            "persistent flush",
            0x1c,
            [vec![0, 0, 0, 2], reth(64)].concat(),
            0,
            Some(64),
            512,
        ),
        ("atomic write", 0x1d, reth(8), 8, Some(8), 2),
    ];
    for (name, opcode, extended, payload, len, access) in table {
        let bytes = bytes(opcode, &extended, payload);
        let packet = packet(&bytes);
        assert_eq!(packet.payload_len() as usize, payload, "{name}");
        assert_eq!(
            packet.target(),
            len.map(|len| Target { len, ..TARGET }),
            "{name}"
        );
        assert_eq!(packet.access().0, access, "{name}");
    }
}

#[test]
fn a_truncated_header_names_no_target() {
    let whole = bytes(0x0c, &reth(1), 0);
    for len in 1..whole.len() {
        assert_eq!(packet(&whole[..len]).target(), None);
    }
}
