// SPDX-License-Identifier: GPL-2.0

//! The note that a connected QP leaves, by which its peer can later be told whom it has lost.

use core::fmt::{self, Display, Formatter};

use super::{
    column::Gid,
    fault::User,
    quoting::{OrDash, Quoted},
};

/// A connected QP that is being destroyed or reset. That is no fault, as every program does it.
pub struct Closing {
    /// The milliseconds since 1970. A fault's seconds cannot tell which of two ends went first.
    pub time_ms: i64,
    /// The device's name, up to the first NUL.
    pub device: [u8; 64],
    pub user: User,
    pub qpn: u32,
    pub peer: Gid,
    pub peer_qpn: Option<u32>,
    /// What its process is dying of.
    pub signal: Option<u32>,
    /// How long ago it has left for ERR, if we saw that.
    pub err_ms: Option<u64>,
}

impl Closing {
    /// No line is longer, even if every byte of its names is escaped.
    pub const LONGEST: usize = 640;

    /// How each line begins.
    pub const MARK: &'static str = "dfx_qp_closed: ";
}

impl Display for Closing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}time={} ms={} dev={} pid={} comm={} qpn={} peer={} peer_qpn={} signal={} err_ms={}",
            Self::MARK,
            self.time_ms / 1000,
            self.time_ms % 1000,
            Quoted::until_nul(&self.device),
            OrDash(self.user.pid),
            Quoted::until_nul(&self.user.name),
            self.qpn,
            self.peer,
            OrDash(self.peer_qpn),
            OrDash(self.signal),
            OrDash(self.err_ms),
        )
    }
}
