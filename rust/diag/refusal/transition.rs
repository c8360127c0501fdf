// SPDX-License-Identifier: GPL-2.0

//! A `modify_qp` that the QP's state or the device does not allow.
//!
//! The kernel exports a test of a transition and not its table, so we ask it about other masks.

use core::fmt::{self, Display, Formatter};

use super::{sizes::Limits, Reason, Refusal};
use crate::diag::{
    errno::Errno,
    verbs::{QpState, QpType},
    words::Word,
};

/// The name of each bit of an `enum ibv_qp_attr_mask`, without `IBV_QP_`.
const ATTRIBUTES: [&str; 21] = [
    "STATE",
    "CUR_STATE",
    "EN_SQD_ASYNC_NOTIFY",
    "ACCESS_FLAGS",
    "PKEY_INDEX",
    "PORT",
    "QKEY",
    "AV",
    "PATH_MTU",
    "TIMEOUT",
    "RETRY_CNT",
    "RNR_RETRY",
    "RQ_PSN",
    "MAX_QP_RD_ATOMIC",
    "ALT_PATH",
    "MIN_RNR_TIMER",
    "SQ_PSN",
    "MAX_DEST_RD_ATOMIC",
    "PATH_MIG_STATE",
    "CAP",
    "DEST_QPN",
];

/// A set of [`ATTRIBUTES`], which shows as `TIMEOUT|RETRY_CNT`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Mask(u32);

impl Mask {
    fn of(is_in: impl Fn(u32, &str) -> bool) -> Self {
        let bits = ATTRIBUTES
            .iter()
            .zip(0..)
            .map(|(&name, nth)| (1 << nth, name));
        Self(
            bits.filter(|&(bit, name)| is_in(bit, name))
                .map(|it| it.0)
                .sum(),
        )
    }

    fn named(names: &str) -> Self {
        Self::of(|_, name| names.split('|').any(|it| it == name))
    }
}

impl Display for Mask {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (name, _) in ATTRIBUTES
            .iter()
            .zip(0..)
            .filter(|it| (self.0 >> it.1) & 1 != 0)
        {
            write!(f, "{}{name}", core::mem::replace(&mut separator, "|"))?;
        }
        Ok(())
    }
}

/// Masks of which one should fit any transition. One is used only if the kernel agrees.
const GUESSES: [&str; 10] = [
    "",
    "PORT",
    "PKEY_INDEX|QKEY",
    "PKEY_INDEX|PORT|QKEY",
    "PKEY_INDEX|PORT|ACCESS_FLAGS",
    "AV|PATH_MTU|DEST_QPN|RQ_PSN",
    "AV|PATH_MTU|DEST_QPN|RQ_PSN|MAX_DEST_RD_ATOMIC|MIN_RNR_TIMER",
    "SQ_PSN",
    "SQ_PSN|TIMEOUT",
    "SQ_PSN|TIMEOUT|RETRY_CNT|RNR_RETRY|MAX_QP_RD_ATOMIC",
];

/// A change of state that was asked for, and the attributes that came with it.
#[derive(Clone, Copy, Debug)]
pub struct Transition {
    pub transport: QpType,
    pub from: QpState,
    pub to: QpState,
    pub mask: u32,
    /// The kernel allows it with the right attributes.
    pub is_possible: bool,
}

/// The numbers in a `modify_qp` that have a limit. Those that it does not set are 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct QpNumbers {
    pub path_mtu: u32,
    pub reads: u32,
    pub peer_reads: u32,
    pub ack_timeout: u32,
}

impl Refusal {
    /// Checks a transition. `accepts` is the kernel's test of a mask for it.
    pub fn check_transition(&mut self, asked: Transition, accepts: impl Fn(u32) -> bool) {
        self.fault.info.add("type", asked.transport.word());
        self.fault.info.add("from", asked.from.word());
        self.fault.info.add("to", asked.to.word());
        self.blame_invalid(Reason::BadTransition, !asked.is_possible);

        let mut guesses = GUESSES.iter().map(|names| Mask::named(names).0);
        let Some(good) = guesses.find(|&mask| accepts(mask)) else {
            return;
        };
        let missing = Mask::of(|bit, _| asked.mask & bit == 0 && !accepts(good & !bit));
        let mut forbidden = Mask::of(|bit, _| asked.mask & bit != 0 && !accepts(good | bit));
        // uverbs itself adds PORT to an AV.
        if forbidden.0 & Mask::named("AV").0 != 0 {
            forbidden.0 &= !Mask::named("PORT").0;
        }
        let reason = match missing {
            Mask(0) => Reason::ForbiddenAttribute,
            _ => Reason::MissingAttribute,
        };
        if let Some(info) = self.blame_invalid(reason, missing.0 | forbidden.0 != 0) {
            info.add_known("missing", Some(missing).filter(|it| it.0 != 0));
            info.add_known("forbidden", Some(forbidden).filter(|it| it.0 != 0));
        }
    }

    /// Excuses the moves by which an iWARP connection is closed: to SQD, and failing that to ERR.
    ///
    /// Programs call `rdma_disconnect` after the peer has closed, and some drivers then refuse.
    pub fn excuse_iwarp_close(&mut self, to: Option<QpState>) {
        self.excuse(matches!(to, Some(QpState::Draining | QpState::Error)));
    }

    /// Checks the numbers that a `modify_qp` sets.
    pub fn check_qp_numbers(&mut self, asked: QpNumbers, limits: &Limits) {
        const MTU_4096: u32 = 5;

        self.check_limit("path_mtu", asked.path_mtu, Some(MTU_4096));
        self.check_limit("max_rd_atomic", asked.reads, limits.reads);
        self.check_limit("max_dest_rd_atomic", asked.peer_reads, limits.peer_reads);
        self.check_limit("timeout", asked.ack_timeout, limits.ack_timeout);
    }

    /// Checks the number of a state, which uverbs does before it looks at the QP's own.
    pub fn check_state_number(&mut self, state: u32) {
        let is_no_state = QpState::from_number(state).is_none();
        if let Some(info) = self.blame_invalid(Reason::BadTransition, is_no_state) {
            info.add("to", state);
        }
    }

    /// Checks a Q_Key, of which those with the top bit are not for everyone.
    pub fn check_qkey(&mut self, qkey: u32) {
        let is_refused = qkey >> 31 != 0 && self.errno == Errno::PERMISSION;
        self.blame(Reason::PrivilegedQkey, is_refused);
    }
}
