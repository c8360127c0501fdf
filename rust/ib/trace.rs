// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of `include/trace/events/rdma_dfx.h`, as safe functions for any context.

use kernel::prelude::*;

use super::{
    device::{Brand, Device},
    modify::AttributeMask,
};
use crate::base::text::Text;
use crate::diag::{
    cause::Cause,
    column::Gid,
    drops::DropReason,
    verbs::{Access, QpState, QpType, Status},
    wire::{Nak, Opcode, Psn},
    words::Word,
};
use crate::sys;

/// A field of an event.
trait Field {
    /// What it is turned into for the length of the call.
    type Held: Argument;

    fn hold(self) -> Self::Held;
}

/// What C is given for a field.
trait Argument {
    type C;

    fn to_c(&self) -> Self::C;
}

impl<T: Copy + Into<u64>> Argument for (T,) {
    type C = T;

    fn to_c(&self) -> T {
        self.0
    }
}

impl Argument for Option<Text<48>> {
    type C = *const c_char;

    fn to_c(&self) -> Self::C {
        self.as_ref().map_or(c"", Text::as_c_str).as_char_ptr()
    }
}

macro_rules! fields {
    ($($type:ty as $held:ty = |$value:ident| $hold:expr,)+) => {$(
        impl Field for $type {
            type Held = $held;

            fn hold(self) -> $held {
                let $value = self;
                $hold
            }
        }
    )+};
}

fields! {
    u32 as (u32,) = |number| (number,),
    u64 as (u64,) = |number| (number,),
    Result as (u32,) = |result| (result.err().map_or(0, |error| error.to_errno().unsigned_abs()),),
    QpType as (u32,) = |transport| (transport.number(),),
    // This number is libibverbs' `IBV_QPS_UNKNOWN`.
    Option<QpState> as (u32,) = |state| (state.map_or(7, Word::number),),
    AttributeMask as (u32,) = |mask| (mask.into(),),
    Access as (u32,) = |access| (access.0,),
    Status as (u32,) = |status| (status.0,),
    Opcode as (u32,) = |opcode| (opcode.0.into(),),
    Psn as (u32,) = |psn| (psn.get(),),
    &str as Option<Text<48>> = |text| Text::new(format_args!("{text}")),
    Cause as Option<Text<48>> = |cause| cause.word().hold(),
    DropReason as Option<Text<48>> = |reason| reason.word().hold(),
    Gid as Option<Text<48>> = |gid| Text::new(format_args!("{gid}")),
    Nak as Option<Text<48>> = |nak| nak.word().hold(),
}

/// Defines `name(device, fields...)` for the event `dfx_name`, and `name::is_on()`, which is one
/// no-op instruction while it is off. `kernel::declare_trace!` only knows the kernel's own bindings.
macro_rules! events {
    ($($(#[$doc:meta])* fn $name:ident($($field:ident: $type:ty),*);)+) => {$(kernel::macros::paste! {
        /// The state of the event of this name.
        pub(crate) mod $name {
            #[allow(improper_ctypes, reason = "it can hold an empty lock class key")]
            extern "C" {
                static [<__tracepoint_dfx_ $name>]: kernel::bindings::tracepoint;
            }

            /// Whether anyone records it.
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

        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name<D: Brand>(device: Device<'_, D>, $($field: $type),*) {
            if $name::is_on() {
                $(let $field = $field.hold();)*
                // SAFETY: The strings end in a NUL, and the event copies them.
                unsafe { sys::[<rust_do_trace_dfx_ $name>](device.name_ptr(), $($field.to_c()),*) };
            }
        }
    })+};
}

events! {
    /// A QP was made.
    fn qp_create(qpn: u32, transport: QpType, pdn: u32);
    /// A `modify_qp` has returned.
    fn qp_modify(qpn: u32, from: Option<QpState>, to: Option<QpState>, mask: AttributeMask, result: Result);
    /// A QP was destroyed.
    fn qp_destroy(qpn: u32);
    /// A QP leaves for ERR.
    fn qp_error(qpn: u32, dest_qpn: u32, cause: Cause);
    /// An MR was registered or allocated.
    fn mr_reg(mrn: u32, pdn: u32, len: u64, access: Access);
    /// An MR was changed in place. `changed` is an `enum ib_mr_rereg_flags`.
    fn mr_rereg(mrn: u32, pdn: u32, len: u64, changed: u32);
    /// An MR was deregistered.
    fn mr_dereg(mrn: u32, len: u64);
    /// A PD was allocated.
    fn pd_alloc(pdn: u32);
    /// A PD was freed.
    fn pd_dealloc(pdn: u32);
    /// A packet is sent.
    fn tx(qpn: u32, opcode: Opcode, psn: Psn, len: u32);
    /// A packet was accepted.
    fn rx(qpn: u32, opcode: Opcode, psn: Psn, len: u32);
    /// The packet that is sent has been sent before.
    fn retransmit(qpn: u32, opcode: Opcode, psn: Psn, len: u32);
    /// A NAK is sent or received.
    fn nak(qpn: u32, direction: &str, kind: Nak, psn: Psn);
    /// A packet was thrown away.
    fn drop(qpn: u32, reason: DropReason, source: Gid, source_qpn: u32);
    /// A completion has an error.
    fn cqe_error(qpn: u32, queue: &str, status: Status);
    /// A completion was lost to a full CQ.
    fn cq_overflow(qpn: u32, cqn: u32);
    /// We asked the hardware for an object's context.
    #[cfg_attr(not(hns), allow(dead_code, reason = "only hardware has contexts"))]
    fn ctx_query(kind: &str, number: u32, result: Result);
}
