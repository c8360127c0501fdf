// SPDX-License-Identifier: GPL-2.0

//! What we keep for a QP of any driver.

use kernel::prelude::*;

use crate::base::shared::Shared;
use crate::diag::{refusal::sizes::QpSize, verbs::QpState, words::Word};
use crate::features::{settings::KeptSettings, watch::QpWatch};
use crate::ib::device::Brand;
use crate::tables::qps::QpTable;

/// The brand of the devices and objects whose driver is a stranger to us.
#[derive(Clone, Copy)]
pub(crate) struct Generic;

impl Brand for Generic {}

/// The backend of one such device.
pub(crate) struct GenericBackend;

/// What we track for one of its QPs.
#[pin_data]
pub(crate) struct Tracking {
    #[pin]
    pub(super) settings: KeptSettings,
    /// The number of its state as we last heard of it, or one that no state has.
    state: Shared<u32>,
}

impl Tracking {
    /// Starts with the size of a new QP, or with nothing.
    pub(super) fn new(size: Option<QpSize>) -> impl PinInit<Self> {
        pin_init!(Self {
            settings <- KeptSettings::new(size),
            state: Shared::new(size.map_or(u32::MAX, |_| QpState::Reset.number())),
        })
    }

    /// The state as we last heard of it. A failed completion changes it unheard.
    pub(super) fn state(&self) -> Option<QpState> {
        QpState::from_number(self.state.get())
    }

    /// Notes that.
    pub(super) fn set_state(&self, state: QpState) {
        self.state.set(state.number());
    }
}

/// The watches of every such QP.
pub(super) static QPS: QpTable<Generic, QpWatch<Tracking>> = QpTable::new();
