// SPDX-License-Identifier: GPL-2.0

//! What we keep for an mlx5 device and its QPs.

use kernel::prelude::*;

use super::access::driver::Mlx5;
use crate::base::{
    clock::Tick,
    irq_lock::{new_irq_lock, IrqLock},
    shared::Shared,
};
use crate::diag::{
    mlx5::{completion::Syndromes, context::QpContext},
    refusal::sizes::QpSize,
};
use crate::features::{settings::KeptSettings, watch::QpWatch};
use crate::tables::qps::QpTable;

/// The backend of one mlx5 device.
#[derive(Default)]
pub(crate) struct Mlx5Backend {
    /// A query of ours has failed, and nobody's has succeeded since. Each can take a minute.
    pub(super) is_silent: Shared<bool>,
}

/// A position in the send CQ and one in the receive CQ, before which nothing counts.
pub(super) type Fences = [Option<u32>; 2];

/// What we have learnt of a QP since it left RESET.
#[derive(Clone, Copy, Default)]
pub(super) struct Learnt {
    /// Its context, and when the driver fetched that.
    pub(super) context: Option<(QpContext, Tick)>,
    /// The driver fetches these just before it passes a fatal event on.
    pub(super) syndromes: Option<Syndromes>,
    /// A QP that left RESET before we came has none.
    pub(super) fences: Fences,
    /// Its failure may be much older than the record of it.
    pub(super) is_found_by_dump: bool,
}

/// What we track for one mlx5 QP.
#[pin_data]
pub(crate) struct Tracking {
    #[pin]
    pub(super) settings: KeptSettings,
    #[pin]
    pub(super) learnt: IrqLock<Learnt>,
}

impl Tracking {
    /// Starts with the size of a new QP, or with nothing.
    pub(super) fn new(size: Option<QpSize>) -> impl PinInit<Self> {
        pin_init!(Self {
            settings <- KeptSettings::new(size),
            learnt <- new_irq_lock!(Learnt::default()),
        })
    }
}

/// The watches of every mlx5 QP.
pub(super) static QPS: QpTable<Mlx5, QpWatch<Tracking>> = QpTable::new();
