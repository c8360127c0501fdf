// SPDX-License-Identifier: GPL-2.0

//! Swapping a device's ops for our hooks, and back.

use kernel::{
    prelude::*,
    sync::atomic::{atomic_store, Release},
};

use super::{part, Device, Live};
use crate::bindings::ib_device_ops;

/// Writes a function pointer that other CPUs may be loading.
///
/// # Safety
///
/// The function must be fit to be called through `slot` for as long as it stays there.
pub(crate) unsafe fn store_function<F: Copy>(slot: Live<'_, Option<F>>, function: Option<F>) {
    build_assert!(size_of::<Option<F>>() == size_of::<*mut c_void>());
    // SAFETY: An optional function pointer is a nullable pointer, and `slot` is allocated.
    unsafe {
        let function: *mut c_void = core::mem::transmute_copy(&function);
        atomic_store(slot.as_ptr().cast(), function, Release);
    }
}

/// Copies into the device's ops every op that we may hook.
///
/// `ib_set_device_ops` would not do: it only fills empty slots.
///
/// # Safety
///
/// `ops` must be the driver's own for this device, or those with hooks that are ready to run.
pub(super) unsafe fn publish(device: Device<'_>, ops: &ib_device_ops) {
    macro_rules! copy {
        ($($op:ident)+) => {$(
            let slot = part!(device, ops.$op);
            // SAFETY: By this function's contract.
            unsafe { store_function(slot, ops.$op) };
        )+};
    }
    // SAFETY: The field is allocated. It changes only while the device can have no counter set.
    unsafe {
        part!(device, ops.size_rdma_counter)
            .as_ptr()
            .write_volatile(ops.size_rdma_counter)
    };
    // The destroy ops come first, so that we see the end of whatever we see begin.
    copy! {
        destroy_qp destroy_cq dereg_mr dealloc_pd
        create_qp modify_qp create_cq reg_user_mr rereg_user_mr alloc_mr alloc_pd
        fill_res_qp_entry fill_res_mr_entry fill_res_cq_entry fill_res_srq_entry
        fill_res_qp_entry_raw fill_res_mr_entry_raw fill_res_cq_entry_raw fill_res_srq_entry_raw
        alloc_hw_port_stats get_hw_stats
        counter_init counter_alloc_stats counter_bind_qp counter_unbind_qp counter_update_stats
        counter_dealloc
    }
}
