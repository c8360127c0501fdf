// SPDX-License-Identifier: GPL-2.0

//! Seeing packets as they are freed, through the kernel's `kfree_skb` tracepoint.
//!
//! A packet that is dropped in silence passes no other place that can be probed.

use kernel::{error::to_result, prelude::*};

use super::error::AttachError;
use crate::sys::{self, sk_buff};

/// What to do with each packet that anyone in the kernel frees with `kfree_skb`.
///
/// # Safety
///
/// `freed` must be sound for any such packet, in any context. It must not free a packet itself.
pub(crate) unsafe trait FreeListener: 'static {
    /// `in_softirq` also covers a task that has turned softirqs off, as network receive code does.
    ///
    /// # Safety
    ///
    /// `skb` must be a packet that no one frees or writes meanwhile.
    unsafe fn freed(skb: *const sk_buff, in_softirq: bool);
}

/// Keeps a listener on the tracepoint until it is dropped, which waits for running calls.
pub(crate) struct Listening(sys::rdma_dfx_skb_listener);

impl Listening {
    /// # Safety
    ///
    /// The result must be dropped before our module goes.
    pub(crate) unsafe fn start<L: FreeListener>() -> Result<Self, AttachError> {
        let listener: sys::rdma_dfx_skb_listener = Some(on_free::<L>);
        // SAFETY: By the contract, the function stays for as long as it is registered.
        to_result(unsafe { sys::rdma_dfx_listen_to_kfree_skb(listener) })?;
        Ok(Self(listener))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        // SAFETY: We may sleep, and this is the listener that `start` registered.
        unsafe { sys::rdma_dfx_stop_listening_to_kfree_skb(self.0) };
    }
}

/// # Safety
///
/// Only the tracepoint may call it.
unsafe extern "C" fn on_free<L: FreeListener>(in_softirq: bool, skb: *mut sk_buff) {
    // SAFETY: The caller holds the last reference, and frees the packet only after this.
    unsafe { L::freed(skb, in_softirq) }
}
