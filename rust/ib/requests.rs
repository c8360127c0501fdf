// SPDX-License-Identifier: GPL-2.0

//! Checking again what a verb asked of a driver, after it has failed.

use kernel::{page::PAGE_SIZE, prelude::*};

use super::{
    driver::{limits, Driver},
    modify::{Modification, QpAttribute},
    qp::Qp,
};
use crate::base::{
    live::{read, Live},
    process,
};
use crate::diag::{
    errno::Errno,
    fault::User,
    refusal::{
        memory::{Registration, Span},
        sizes::{QpSize, QueueSize},
        transition::{QpNumbers, Transition},
        Refusal, VerbName,
    },
    verbs::{Access, QpState, QpType},
    words::Word,
};
use crate::sys;

/// The number of an error.
pub(crate) fn errno(error: Error) -> Errno {
    Errno(error.to_errno().unsigned_abs())
}

/// A registration of the current process's memory. `span` is its start, its length and its iova.
pub(crate) fn registration(span: Option<[u64; 3]>, access: Option<u32>) -> Registration {
    Registration {
        span: span.map(|[start, len, iova]| Span {
            start: process::untagged(start),
            len,
            iova,
        }),
        access: access.map(Access),
        page_size: PAGE_SIZE as u64,
    }
}

/// The size of a new QP. The driver overwrites what was asked with what it grants.
pub(crate) fn qp_size(init: Live<'_, sys::ib_qp_init_attr>) -> QpSize {
    QpSize {
        send: QueueSize {
            requests: read!(init, cap.max_send_wr),
            sge: read!(init, cap.max_send_sge),
        },
        receive: read!(init, srq).is_null().then(|| QueueSize {
            requests: read!(init, cap.max_recv_wr),
            sge: read!(init, cap.max_recv_sge),
        }),
        inline_data: read!(init, cap.max_inline_data),
    }
}

/// The size of an SRQ, likewise.
pub(crate) fn srq_size(attr: Live<'_, sys::ib_srq_attr>) -> QueueSize {
    QueueSize {
        requests: read!(attr, max_wr),
        sge: read!(attr, max_sge),
    }
}

/// The kernel's test of a transition. `None` stands for a transport that needs no attributes.
fn accepts(from: QpState, to: QpState, transport: Option<QpType>, mask: u32) -> bool {
    let transport = transport.map_or(sys::IB_QPT_RAW_IPV6, Word::number);
    if transport >= sys::IB_QPT_MAX {
        return false;
    }
    // SAFETY: It indexes a table by the two states and the transport, which are all in range.
    unsafe { sys::ib_modify_qp_is_ok(from.number(), to.number(), transport, mask) }
}

/// The transition that was asked for, if it is known and the kernel's table applies to it.
fn transition<D: Driver>(
    qp: Qp<'_, D>,
    change: &Modification,
    attr: Live<'_, sys::ib_qp_attr>,
) -> Option<Transition> {
    // Drivers take the caller's word for the present state.
    let from = match change.mask.contains(QpAttribute::CurrentState) {
        true => QpState::from_number(read!(attr, cur_qp_state)).or(change.from),
        false => change.from,
    };
    let (from, to, transport) = (from?, change.to?, qp.transport());
    (!qp.device().is_iwarp() && transport != QpType::Driver).then(|| Transition {
        transport,
        from,
        to,
        mask: change.mask.into(),
        is_possible: accepts(from, to, None, 0),
    })
}

/// Who has refused a `modify_qp`.
#[derive(Clone, Copy)]
pub(crate) enum Refuser {
    Core,
    Driver,
}

/// Finds out why a `modify_qp` was refused. It does not sleep.
pub(crate) fn refused_modify<D: Driver>(
    (qp, user): (Qp<'_, D>, User),
    (change, attr): (&Modification, Live<'_, sys::ib_qp_attr>),
    refuser: Refuser,
    error: Error,
) -> Refusal {
    let Modification { mask, settings, .. } = *change;
    let mut refusal = Refusal::new(VerbName::ModifyQp, errno(error), user);
    refusal.fault.qpn = Some(qp.number());
    (refusal.fault.peer, refusal.fault.peer_qpn) = (settings.dgid(), settings.dest_qpn);
    match refuser {
        Refuser::Core if mask.contains(QpAttribute::Address) => {
            let grh = settings
                .destination
                .and_then(|it| it.sgid_index.zip(it.dgid));
            refusal.check_address(
                qp.device()
                    .address_vector(read!(attr, ah_attr.port_num), grh),
            );
        }
        Refuser::Core => {}
        Refuser::Driver => {
            if qp.device().is_iwarp() && mask.contains(QpAttribute::State) {
                refusal.excuse_iwarp_close(change.to);
            }
            if let Some(asked) = transition(qp, change, attr) {
                let Transition { from, to, .. } = asked;
                let transport = Some(asked.transport);
                refusal.check_transition(asked, |mask| accepts(from, to, transport, mask));
            }
            let if_set = |bit, number: u32| if mask.contains(bit) { number } else { 0 };
            let numbers = QpNumbers {
                path_mtu: if_set(QpAttribute::PathMtu, read!(attr, path_mtu)),
                reads: settings.max_rd_atomic.unwrap_or(0).into(),
                peer_reads: settings.max_dest_rd_atomic.unwrap_or(0).into(),
                ack_timeout: if_set(QpAttribute::AckTimeout, read!(attr, timeout).into()),
            };
            refusal.check_qp_numbers(numbers, &limits(qp.device()));
        }
    }
    refusal
}
