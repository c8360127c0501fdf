// SPDX-License-Identifier: GPL-2.0

//! The note that a connected QP leaves, by which its peer can later be told whom it has lost.

use core::fmt::{self, Display, Formatter};

use super::{
    column::Gid,
    fault::User,
    quoting::{OrDash, Quoted},
};

/// What the notes of one process on one device have in common.
#[derive(Clone, Copy, PartialEq)]
pub struct Closer {
    pub user: User,
    /// What the process is dying of.
    pub signal: Option<u32>,
    /// The device's name, up to the first NUL.
    pub device: [u8; 64],
}

/// A connected QP that is being destroyed or reset. That is no fault, as every program does it.
#[derive(Clone, Copy)]
pub struct ClosedQp {
    /// The milliseconds since 1970. A fault's seconds cannot tell which of two ends went first.
    pub time_ms: i64,
    pub qpn: u32,
    pub peer: Option<Gid>,
    /// The peer's address on InfiniBand, where it need have no other.
    pub dlid: Option<u16>,
    pub peer_qpn: Option<u32>,
    /// How long ago it has left for ERR, if we saw that.
    pub err_ms: Option<u64>,
    /// For how long we have known it.
    pub lived_ms: u64,
}

/// The line of one note.
pub struct Closing<'a>(pub &'a Closer, pub &'a ClosedQp);

impl Closing<'_> {
    /// No line is longer, even if every byte of its names is escaped.
    pub const LONGEST: usize = 704;

    /// How each line begins.
    pub const MARK: &'static str = "dfx_qp_closed: ";
}

impl Display for Closing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(closer, qp) = self;
        write!(
            f,
            "{}time={} ms={} dev={} pid={} comm={} qpn={} peer={} peer_qpn={} signal={} err_ms={} \
             dlid={} lived_ms={}",
            Self::MARK,
            qp.time_ms / 1000,
            qp.time_ms % 1000,
            Quoted::until_nul(&closer.device),
            OrDash(closer.user.pid),
            Quoted::until_nul(&closer.user.name),
            qp.qpn,
            OrDash(qp.peer),
            OrDash(qp.peer_qpn),
            OrDash(closer.signal),
            OrDash(qp.err_ms),
            OrDash(qp.dlid),
            qp.lived_ms,
        )
    }
}
