// SPDX-License-Identifier: GPL-2.0

//! The probes in the core that stand in for hooks on a foreign driver's devices.

mod dumps;
mod listing;

use core::marker::PhantomData;

use super::{observer::Observer, return_probe::ReturnProbe};
use crate::ib::{cm_id::CmIds, driver, mr::Mrs, qp::Qps, srq::Srqs};

struct Table<O>(PhantomData<O>);

impl<O: Observer> Table<O> {
    const PROBES: &'static [ReturnProbe] = &[
        dumps::probe::<O, Qps>(),
        dumps::probe::<O, Mrs>(),
        dumps::probe::<O, Srqs>(),
        dumps::probe::<O, CmIds>(),
        listing::probe::<O>(),
    ];
}

/// The probes that `O`'s devices need, which is none unless its driver is foreign.
pub(super) fn return_probes<O: Observer>() -> &'static [ReturnProbe] {
    match driver::is_foreign::<O::Driver>() {
        true => Table::<O>::PROBES,
        false => &[],
    }
}
