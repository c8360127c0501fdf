// SPDX-License-Identifier: GPL-2.0

//! The arguments of a `modify_qp`.

use super::{
    device::{Brand, Device},
    driver::Driver,
    qp::Qp,
};
use crate::base::live::{part, read, Live};
use crate::diag::{
    column::Gid,
    settings::{Destination, QpSettings},
    verbs::{Access, QpState},
    words::Word,
};
use crate::sys;

/// Converts an `enum ib_qp_state`. No verb accepts another number, so that counts as ERR.
pub(crate) fn state_from_raw(raw: u32) -> QpState {
    QpState::from_number(raw).unwrap_or(QpState::Error)
}

kernel::impl_flags!(
    /// The attributes that a `modify_qp` sets, as an `enum ib_qp_attr_mask`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct AttributeMask(u32);

    /// The bits of an [`AttributeMask`] that matter here.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) enum QpAttribute {
        State = sys::IB_QP_STATE,
        AccessFlags = sys::IB_QP_ACCESS_FLAGS,
        Port = sys::IB_QP_PORT,
        Qkey = sys::IB_QP_QKEY,
        Address = sys::IB_QP_AV,
        PathMtu = sys::IB_QP_PATH_MTU,
        AckTimeout = sys::IB_QP_TIMEOUT,
        Retries = sys::IB_QP_RETRY_CNT,
        RnrRetries = sys::IB_QP_RNR_RETRY,
        RnrTimer = sys::IB_QP_MIN_RNR_TIMER,
        CurrentState = sys::IB_QP_CUR_STATE,
        SendPsn = sys::IB_QP_SQ_PSN,
        DestinationQpn = sys::IB_QP_DEST_QPN,
        MaxReads = sys::IB_QP_MAX_QP_RD_ATOMIC,
        MaxPeerReads = sys::IB_QP_MAX_DEST_RD_ATOMIC,
    }
);

impl AttributeMask {
    /// Takes any bits, since a request that is refused may have unknown ones.
    pub(super) fn from_raw(mask: u32) -> Self {
        Self(mask)
    }
}

/// Where an address vector leads.
fn destination_of<D: Brand>(
    device: Device<'_, D>,
    vector: Live<'_, sys::rdma_ah_attr>,
) -> Destination {
    let is_global = u32::from(read!(vector, ah_flags)) & sys::IB_AH_GRH != 0;
    let is_infiniband = read!(vector, type_) == sys::RDMA_AH_ATTR_TYPE_IB;
    let sgid_index = is_global.then(|| read!(vector, grh.sgid_index));
    // SAFETY: Every member of either union is plain bytes.
    let (dlid, dgid) = unsafe {
        (
            is_infiniband.then(|| read!(vector, __bindgen_anon_1.ib.dlid)),
            is_global.then(|| Gid(read!(vector, grh.dgid.raw))),
        )
    };
    Destination {
        dlid,
        dgid,
        sgid: sgid_index.and_then(|index| device.gid(read!(vector, port_num), index)),
        sgid_index,
    }
}

/// What a `modify_qp` asks for.
#[derive(Clone, Copy)]
pub(crate) struct Modification {
    /// It is `None` for a QP whose state only its foreign driver knows.
    pub(crate) from: Option<QpState>,
    /// It is `None` only if such a QP stays in its state.
    pub(crate) to: Option<QpState>,
    pub(crate) mask: AttributeMask,
    pub(crate) settings: QpSettings,
}

impl Modification {
    /// Reads the arguments of a `modify_qp`. It does not sleep.
    pub(crate) fn new<D: Driver>(
        qp: Qp<'_, D>,
        attr: Live<'_, sys::ib_qp_attr>,
        mask: u32,
    ) -> Self {
        use QpAttribute::*;

        let (from, mask) = (D::qp_state(qp), AttributeMask(mask));
        // A kernel caller leaves the fields outside the mask unset.
        let byte = |bit, field: Live<'_, u8>| mask.contains(bit).then(|| field.get());
        Self {
            from,
            to: match mask.contains(State) {
                true => Some(state_from_raw(read!(attr, qp_state))),
                false => from,
            },
            mask,
            settings: QpSettings {
                access: mask
                    .contains(AccessFlags)
                    .then(|| Access(read!(attr, qp_access_flags) as u32)),
                destination: mask
                    .contains(Address)
                    .then(|| destination_of(qp.device(), part!(attr, ah_attr))),
                dest_qpn: mask
                    .contains(DestinationQpn)
                    .then(|| read!(attr, dest_qp_num)),
                mtu: mask.contains(PathMtu).then(|| read!(attr, path_mtu) as u8),
                ack_timeout: byte(AckTimeout, part!(attr, timeout)),
                retry_limit: byte(Retries, part!(attr, retry_cnt)),
                rnr_limit: byte(RnrRetries, part!(attr, rnr_retry)),
                min_rnr_timer: byte(RnrTimer, part!(attr, min_rnr_timer)),
                max_rd_atomic: byte(MaxReads, part!(attr, max_rd_atomic)),
                max_dest_rd_atomic: byte(MaxPeerReads, part!(attr, max_dest_rd_atomic)),
            },
        }
    }
}
