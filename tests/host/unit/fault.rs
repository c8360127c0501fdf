// SPDX-License-Identifier: GPL-2.0

use diag::{
    column::Gid,
    fault::{Entry, Fault, FaultKind, User},
    quoting::Quoted,
};

#[test]
fn a_value_is_quoted_only_where_it_could_be_misread() {
    let shown = |bytes: &[u8]| Quoted(bytes).to_string();
    assert_eq!(shown(b"ib_send_bw"), "ib_send_bw");
    assert_eq!(shown(b""), "-");
    assert_eq!(shown(b"-"), r#""-""#);
    assert_eq!(shown(b"a b"), r#""a b""#);
    assert_eq!(shown(b"pid=1"), r#""pid=1""#);
    assert_eq!(shown(b"\"\\\n\x1b\xff"), r#""\"\\\n\x1b\xff""#);
}

#[test]
fn a_figure_that_does_not_fit_is_left_out_whole() {
    let mut info = Fault::new(FaultKind::Device, User::default()).info;
    info.add("first", 1);
    info.add("long", "x".repeat(200));
    info.add("last", 2);
    assert_eq!(info.quoted().0, b"first=1 last=2");
}

#[test]
fn the_longest_line_fits_its_buffer() {
    let user = User {
        pid: Some(u32::MAX),
        uid: None,
        name: [0xff; 32],
    };
    let mut fault = Fault {
        qpn: Some(u32::MAX),
        peer: Some(Gid([0xee; 16])),
        peer_qpn: Some(u32::MAX),
        cause: Some("remote_invalid_request"),
        detail: Some("read_response_failed"),
        ..Fault::new(FaultKind::QpAbandoned, user)
    };
    (0..200).for_each(|_| fault.info.add("a", 1));
    let entry = Entry {
        time: i64::MIN,
        device: [0xff; 64],
        fault,
    };
    assert!(entry.to_string().len() < Entry::LONGEST);
}
