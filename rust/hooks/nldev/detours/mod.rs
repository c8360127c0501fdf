// SPDX-License-Identifier: GPL-2.0

//! Standing in for some of nldev's functions, where the work is too long for a probe.
//!
//! A probe sends the call to a function of ours, which may sleep, as a live patch does. Nothing of
//! ours is left in a socket, so a dump that pauses does not pin the module.
//!
//! The core's other two detours are set with these.

mod dump;
mod owners;

use kernel::prelude::*;

use self::{dump::Dumping, owners::FillingOwner};
use super::admin_check::Answered;
use crate::base::shared::Shared;
use crate::hooks::verbs::listing::Listing;
use crate::ib::{cm_id::CmIds, context::Contexts, cq::Cqs, mr::Mrs, pd::Pds, qp::Qps, srq::Srqs};
use crate::probe::{
    error::AttachError,
    group::{ProbeChoice, ProbeGroup},
    on_entry::{probe_list, Function},
    symbols,
};
use crate::sys;

/// Defines the list of every probe that may divert a call. They share one `ftrace_ops`, since
/// removing each takes two grace periods.
macro_rules! detours {
    ($($more:ty)?) => {
        probe_list! {
            struct Detours(
                Listing, $($more,)?
                FillingOwner<Pds>, FillingOwner<Contexts>,
                Dumping<Qps>, Dumping<Mrs>, Dumping<Cqs>, Dumping<Srqs>, Dumping<Pds>,
                Dumping<Contexts>, Dumping<CmIds>,
            );
        }
    };
}
#[cfg(CONFIG_CGROUP_RDMA)]
detours!(crate::hooks::verbs::cgroup::Charging);
#[cfg(not(CONFIG_CGROUP_RDMA))]
detours!();

/// A `res_fill_func_t`, which takes (message, has_cap_net_admin, entry, port).
type FillFunction =
    unsafe extern "C" fn(*mut sys::sk_buff, bool, *mut sys::rdma_restrack_entry, u32) -> c_int;

/// The address of each kind's fill function, by the kind's number, or 0.
static FILL_FUNCTIONS: [Shared<u64>; sys::RDMA_RESTRACK_MAX as usize] =
    [const { Shared::new(0) }; sys::RDMA_RESTRACK_MAX as usize];

/// nldev's function that fills in one object of a kind.
fn fill_function<K: Answered>() -> Option<FillFunction> {
    let address = FILL_FUNCTIONS.get(K::TYPE as usize)?.get();
    // SAFETY: It is 0 or the start of `K::FILL`, and the core stays for as long as we do.
    unsafe { core::mem::transmute::<u64, Option<FillFunction>>(address) }
}

fn find_fill_functions() -> Result<(), AttachError> {
    const fn row<K: Answered>() -> (usize, Function) {
        (K::TYPE as usize, Function::in_core(K::FILL))
    }
    let rows = [
        row::<Qps>(),
        row::<Mrs>(),
        row::<Cqs>(),
        row::<Srqs>(),
        row::<Pds>(),
        row::<Contexts>(),
        row::<CmIds>(),
    ];
    let starts = symbols::starts(&rows.map(|(_, function)| function))?;
    for ((kind, _), start) in rows.into_iter().zip(starts) {
        FILL_FUNCTIONS.get(kind).inspect(|it| it.set(start as u64));
    }
    Ok(())
}

/// Sets the probes, unless a live patch has taken one of the functions.
///
/// # Safety
///
/// As for [`ProbeChoice::set`]. `InModule::drain` must follow the drop.
pub(crate) unsafe fn set() -> Result<Option<ProbeGroup>, AttachError> {
    find_fill_functions()?;
    // SAFETY: By the contract.
    match unsafe { ProbeChoice::diverting::<Detours>().set() } {
        Err(AttachError::Ftrace(error)) if error == EBUSY => {
            pr_warn!(
                "no PD or ctx attributes, faults of the rdma cgroup, or events of other drivers' \
                 new PDs and MRs: ftrace will not divert the core, as under a live patch\n"
            );
            Ok(None)
        }
        other => other.map(Some),
    }
}
