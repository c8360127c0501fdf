// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of `include/trace/events/rdma_dfx.h`, as safe functions for any context.

use kernel::prelude::*;

use super::Device;
use crate::bindings;

/// A field of an event.
trait Field {
    type C;

    fn to_c(self) -> Self::C;
}

macro_rules! numbers {
    ($($number:ty),+) => {$(
        impl Field for $number {
            type C = Self;

            fn to_c(self) -> Self {
                self
            }
        }
    )+};
}
numbers!(u32, u64);

impl Field for &CStr {
    type C = *const c_char;

    fn to_c(self) -> Self::C {
        self.as_char_ptr()
    }
}

/// Defines `name(device, fields...)` for the event `dfx_name`, and `name::is_on()`, which is one
/// no-op instruction while it is off. `kernel::declare_trace!` only knows the kernel's own bindings.
macro_rules! events {
    ($($(#[$lint:meta])* fn $name:ident($($field:ident: $type:ty),*);)+) => {$(kernel::macros::paste! {
        pub(crate) mod $name {
            #[allow(improper_ctypes, reason = "it can hold an empty lock class key")]
            extern "C" {
                static [<__tracepoint_dfx_ $name>]: kernel::bindings::tracepoint;
            }

            #[inline(always)]
            pub(crate) fn is_on() -> bool {
                // SAFETY: The tracepoint is defined in C.
                unsafe {
                    kernel::jump_label::static_branch_unlikely!(
                        [<__tracepoint_dfx_ $name>], kernel::bindings::tracepoint, key
                    )
                }
            }
        }

        $(#[$lint])*
        #[inline(always)]
        pub(crate) fn $name(device: Device<'_>, $($field: $type),*) {
            if $name::is_on() {
                // SAFETY: The strings end in a NUL, and the event copies them.
                unsafe { bindings::[<rust_do_trace_dfx_ $name>](device.name_ptr(), $($field.to_c()),*) };
            }
        }
    })+};
}

events! {
    fn qp_create(qpn: u32, kind: u32, pdn: u32);
    fn qp_modify(qpn: u32, from: u32, to: u32, mask: u32, errno: u32);
    fn qp_destroy(qpn: u32);
    fn qp_error(qpn: u32, dest_qpn: u32, cause: &CStr);
    fn mr_reg(mrn: u32, pdn: u32, len: u64, access: u32);
    fn mr_rereg(mrn: u32, pdn: u32, len: u64, changed: u32);
    fn mr_dereg(mrn: u32, len: u64);
    fn pd_alloc(pdn: u32);
    fn pd_dealloc(pdn: u32);
    fn tx(qpn: u32, opcode: u32, psn: u32, len: u32);
    fn rx(qpn: u32, opcode: u32, psn: u32, len: u32);
    fn retransmit(qpn: u32, opcode: u32, psn: u32, len: u32);
    fn nak(qpn: u32, direction: &CStr, kind: &CStr, psn: u32);
    fn cqe_error(qpn: u32, queue: &CStr, status: u32);
    fn cq_overflow(qpn: u32, cqn: u32);
    #[allow(dead_code, reason = "only for backends that ask the hardware")]
    fn ctx_query(kind: &CStr, number: u32, errno: u32);
}
