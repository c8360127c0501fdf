// SPDX-License-Identifier: GPL-2.0

//! What we keep for an rxe device and its QPs.

use super::{access::driver::Rxe, tracking::Tracking};
use crate::diag::counts::Sight;
use crate::features::watch::QpWatch;
use crate::tables::qps::QpTable;

/// The backend of one rxe device.
pub(crate) struct RxeBackend {
    pub(super) sight: Sight,
}

/// The watch of one rxe QP.
pub(super) type RxeWatch = QpWatch<Tracking>;

/// The watches of every rxe QP.
pub(super) static QPS: QpTable<Rxe, RxeWatch> = QpTable::new();
