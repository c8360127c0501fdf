// SPDX-License-Identifier: GPL-2.0

//! Remembering what a QP's owner has asked for, where its driver's structures do not tell.

use kernel::prelude::*;

use super::backend::Peer;
use crate::base::irq_lock::{new_irq_lock, IrqLock};
use crate::diag::{
    column::Gid,
    refusal::sizes::QpSize,
    report::QpReport,
    settings::{self, Destination, QpSettings},
    verbs::{QpState, QpType},
};
use crate::ib::{device::Brand, modify::Modification, qp::Qp};

/// The part of one QP's settings that we saw being made. It works in any context.
#[pin_data]
pub(crate) struct KeptSettings {
    size: Option<QpSize>,
    #[pin]
    settings: IrqLock<QpSettings>,
}

impl KeptSettings {
    /// Starts with the size of a new QP, or with nothing.
    pub(crate) fn new(size: Option<QpSize>) -> impl PinInit<Self> {
        pin_init!(Self { size, settings <- new_irq_lock!(QpSettings::default()) })
    }

    /// Follows a `modify_qp` that has succeeded.
    pub(crate) fn follow<D: Brand>(&self, qp: Qp<'_, D>, change: &Modification) {
        let mut settings = self.settings.lock();
        if change.to == Some(QpState::Reset) {
            *settings = QpSettings::default();
        } else if qp.device().is_iwarp() {
            // Its drivers accept the other attributes, and ignore them.
            settings.access = change.settings.access.or(settings.access);
        } else {
            *settings = settings.then(change.settings);
        }
    }

    /// Notes the address that iWARP has connected the QP to.
    pub(crate) fn set_peer(&self, address: Gid) {
        self.settings.lock().destination = Some(Destination {
            dgid: Some(address),
            ..Default::default()
        });
    }

    /// The settings now.
    pub(crate) fn get(&self) -> QpSettings {
        *self.settings.lock()
    }

    /// The other end of the QP.
    pub(crate) fn peer(&self) -> Peer {
        let settings = self.get();
        Peer {
            address: settings.dgid(),
            lid: settings.destination.and_then(|it| it.dlid),
            qpn: settings.dest_qpn,
            heard_ms: None,
        }
    }

    /// Fills in the QP's sizes, and the settings that a device's context does not show.
    pub(crate) fn report(&self, transport: QpType, report: &mut QpReport) {
        if let Some(size) = self.size {
            settings::report_size(size, transport, report);
        }
        self.get().report_limits(report);
    }
}
