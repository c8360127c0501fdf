// SPDX-License-Identifier: GPL-2.0

//! Ports and addresses that lead nowhere.

use super::{Reason, Refusal};
use crate::diag::{column::Gid, errno::Errno};

/// A port that a request names.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub number: u32,
    pub exists: bool,
    /// Its packets cannot do without a GRH, as on RoCE.
    pub needs_grh: bool,
}

/// The global part of an address vector.
#[derive(Clone, Copy, Debug)]
pub struct Grh {
    pub sgid_index: u8,
    /// What the port's table has there.
    pub sgid: Option<Gid>,
    pub dgid: Gid,
}

/// The address vector of a QP or an AH.
#[derive(Clone, Copy, Debug)]
pub struct AddressVector {
    pub port: Port,
    pub grh: Option<Grh>,
}

/// The fields of an address vector that do not choose a destination on RoCE.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marks {
    pub dlid: u16,
    pub flow_label: u32,
    pub hop_limit: u8,
}

/// UCX finds the usable entries of a GID table by making an AH to each, with these marks.
const TABLE_SEARCH: Marks = Marks {
    dlid: 0xc000,
    flow_label: 1,
    hop_limit: 255,
};

impl AddressVector {
    /// Whether it only tries its own entry of the GID table, which may well be empty.
    pub fn is_table_search(self, marks: Marks) -> bool {
        let leads_to_itself = |grh: Grh| grh.sgid.unwrap_or_default() == grh.dgid;
        marks == TABLE_SEARCH && self.grh.is_some_and(leads_to_itself)
    }
}

impl Refusal {
    /// Checks that a port exists.
    pub fn check_port(&mut self, port: Port) {
        if let Some(info) = self.blame_invalid(Reason::BadPort, !port.exists) {
            info.add("port", port.number);
        }
    }

    /// Repeats the core's checks of an address vector, which come before any driver's.
    pub fn check_address(&mut self, AddressVector { port, grh }: AddressVector) {
        self.check_port(port);
        self.blame_invalid(Reason::NoGrh, port.needs_grh && grh.is_none());
        let Some(grh) = grh else {
            return;
        };
        self.fault.info.add("sgid_idx", grh.sgid_index);
        self.fault.info.add_known("sgid", grh.sgid);
        self.fault.info.add("dgid", grh.dgid);
        self.blame(Reason::NoSgid, grh.sgid.is_none());

        let is_mixed = grh
            .sgid
            .is_some_and(|it| it.is_ipv4() != grh.dgid.is_ipv4());
        self.blame_invalid(Reason::AddressFamily, is_mixed);
        let is_unanswered = matches!(
            self.errno,
            Errno::TIMED_OUT | Errno::NO_NETWORK | Errno::NO_HOST
        );
        self.blame(Reason::Unreachable, is_unanswered);
    }
}
