// SPDX-License-Identifier: GPL-2.0

//! The addresses that a QP's packets travel between.

use core::net::Ipv4Addr;

use super::{driver::rxe_dev_of, pool::with_pooled, qp::RxeQp, queue::SendSlot};
use crate::base::live::{part, read, Live};
use crate::diag::{column::Gid, verbs::QpState};
use crate::sys::{self, rxe_ah, rxe_av};

/// The two ends of a connection, or of a datagram's way.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub(crate) sgid_index: u8,
    pub(crate) sgid: Gid,
    pub(crate) dgid: Gid,
}

impl Path {
    fn of(av: Live<'_, rxe_av>) -> Option<Self> {
        // SAFETY: Every member of these unions is plain bytes.
        let (v4, v6, dgid) = unsafe {
            (
                read!(av, sgid_addr._sockaddr_in.sin_addr.s_addr),
                read!(av, sgid_addr._sockaddr_in6.sin6_addr.in6_u.u6_addr8),
                read!(av, grh.dgid.raw),
            )
        };
        let sgid = match read!(av, network_type).into() {
            sys::RXE_NETWORK_TYPE_IPV4 => Ipv4Addr::from(v4.to_ne_bytes()).into(),
            sys::RXE_NETWORK_TYPE_IPV6 => Gid(v6),
            _ => return None,
        };
        Some(Self {
            sgid_index: read!(av, grh.sgid_index),
            sgid,
            dgid: Gid(dgid),
        })
    }

    /// The path of a QP, if it is connected.
    pub(crate) fn of_qp(qp: RxeQp<'_>) -> Option<Self> {
        // RESET leaves the old path behind.
        if qp.0.transport().is_datagram() || qp.state() < QpState::ReadyToReceive {
            return None;
        }
        Self::of(part!(qp, pri_av))
    }

    /// The path of one of a QP's requests, in task context.
    pub(crate) fn of_request(qp: RxeQp<'_>, slot: SendSlot<'_>) -> Option<Self> {
        if !qp.0.transport().is_datagram() {
            return Self::of_qp(qp);
        }
        let pool = part!(rxe_dev_of(qp.0.device()), ah_pool);
        let look = |ah: Live<'_, rxe_ah>| {
            Self::of(part!(ah, av)).filter(|_| read!(ah, ibah.pd) == read!(qp, ibqp.pd))
        };
        // SAFETY: Every member of the union is plain bytes. rxe initialises its pools before it
        // registers the device, and this one has AHs.
        unsafe { with_pooled(pool, read!(slot, wr.wr.ud.ah_num) as usize, look) }
    }
}
