// SPDX-License-Identifier: GPL-2.0

//! The faults of rdma_cm's listening side: a bind that fails, and a request that no program sees.

use super::{
    column::Gid,
    connection::{CmEvent, CmReason, Ends},
    errno::Errno,
    fault::Fault,
    words::Word,
};

impl Ends {
    /// The fault of an `rdma_bind_addr` or an `rdma_listen` that has failed, unless it was a probe.
    ///
    /// `is_local` says whether a link has the address, or it is a wildcard.
    pub fn bind_fault(self, errno: Errno, is_local: bool) -> Option<Fault> {
        let reason = match errno {
            Errno::IN_USE => CmReason::InUse,
            // rdma_cm also gives this for a port that is taken, if either address is a wildcard.
            Errno::NO_ADDRESS if is_local => CmReason::InUse,
            Errno::NO_ADDRESS => CmReason::NoAddress,
            Errno::NO_DEVICE => CmReason::NoDevice,
            Errno::ACCESS => CmReason::Unknown,
            _ => return None,
        };
        let is_for_listening = self.port? != 0;
        // libfabric binds to port 0 of each of the host's addresses, to find those with a device.
        // An IPv6 address among them may still be tentative. RDS tests any address in that way.
        let is_probe = !is_for_listening
            && (reason == CmReason::NoDevice
                || self.user.pid.is_none()
                || self.source.is_some_and(|address| !address.is_ipv4()));
        let mut fault = self.fault(is_for_listening, "bind", reason);
        fault.info.add("errno", errno.0);
        (!is_probe).then_some(fault)
    }

    /// The fault of a request for which its listener's queue had no room.
    pub fn backlog_fault(self) -> Fault {
        self.fault(true, CmEvent::Rejected.word(), CmReason::Backlog)
    }

    /// Whether the listener's handler says by this answer to a request that its queue is full.
    pub fn is_backlog_full(&self, answer: Errno) -> bool {
        match self.user.pid {
            Some(_) => answer == Errno::NO_MEMORY,
            // This is SMB Direct's answer. From the kernel's users, ENOMEM means what it says.
            None => answer == Errno::BUSY,
        }
    }
}

/// A request from a peer that was rejected before any program heard of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unheard {
    pub service_id: u64,
    pub source: Gid,
    pub peer: Gid,
    pub peer_qpn: u32,
}

impl Unheard {
    /// Its fault, unless it asked for a service that is not one of rdma_cm's ports.
    ///
    /// `errno` is how rdma_cm's search for a listener has failed, if it came to one.
    pub fn fault(self, errno: Option<Errno>) -> Option<Fault> {
        let reason = match errno {
            // ECONNABORTED comes from a listener that is being destroyed.
            None | Some(Errno::INVALID | Errno::ABORTED) => CmReason::NoListener,
            // The way back to the peer leaves by another link.
            Some(Errno::NO_HOST) => CmReason::NoRoute,
            Some(_) => CmReason::Unknown,
        };
        let ends = Ends {
            source: Some(self.source),
            port: Some(self.service_id as u16),
            peer: Some((self.peer, 0)),
            ..Ends::default()
        };
        let mut fault = ends.fault(true, CmEvent::Rejected.word(), reason);
        fault.peer_qpn = Some(self.peer_qpn);
        fault.info.add_known("errno", errno.map(|errno| errno.0));
        (self.service_id >> 24 == 1).then_some(fault)
    }
}
