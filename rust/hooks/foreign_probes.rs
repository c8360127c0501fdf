// SPDX-License-Identifier: GPL-2.0

//! The probes in the core that stand in for hooks on a foreign driver's devices.

use core::marker::PhantomData;

use super::nldev::foreign_entries;
use crate::ib::{cm_id::CmIds, driver::Driver, mr::Mrs, qp::Qps, srq::Srqs};
use crate::probe::on_return::ReturnProbe;
use crate::tables::observer::Observer;

struct Table<O>(PhantomData<O>);

impl<O: Observer> Table<O> {
    const PROBES: &'static [ReturnProbe] = &[
        foreign_entries::probe::<O, Qps>(),
        foreign_entries::probe::<O, Mrs>(),
        foreign_entries::probe::<O, Srqs>(),
        foreign_entries::probe::<O, CmIds>(),
    ];
}

/// The probes that `O`'s devices need, which is none unless its driver is foreign.
pub(crate) fn return_probes<O: Observer>() -> &'static [ReturnProbe] {
    match O::Driver::IS_FOREIGN {
        true => Table::<O>::PROBES,
        false => &[],
    }
}
