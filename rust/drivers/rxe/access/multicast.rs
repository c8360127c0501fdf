// SPDX-License-Identifier: GPL-2.0

//! The members of rxe's multicast groups.

use core::cmp::Ordering;

use kernel::container_of;

use super::{
    driver::{rxe_dev_of, Rxe},
    qp::RxeQp,
};
use crate::base::live::{part, read, Live};
use crate::diag::column::Gid;
use crate::ib::device::Device;
use crate::sys::{rxe_mca, rxe_mcg};

/// A device's multicast groups.
///
/// # Invariants
///
/// This CPU holds the device's `mcg_lock` for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Groups<'a>(Device<'a, Rxe>);

impl<'a> Groups<'a> {
    /// Takes the lock for the length of `look`.
    pub(crate) fn with<R>(device: Device<'_, Rxe>, look: impl FnOnce(Groups<'_>) -> R) -> R {
        // SAFETY: rxe initialises the lock before it registers the device.
        unsafe { part!(rxe_dev_of(device), mcg_lock).with_irqsave(|| look(Groups(device))) }
    }

    /// # Safety
    ///
    /// The caller must meet the type's invariants.
    pub(crate) unsafe fn already_locked(device: Device<'a, Rxe>) -> Self {
        Self(device)
    }

    fn find(self, address: Gid) -> Option<Live<'a, rxe_mcg>> {
        let mut node = read!(rxe_dev_of(self.0), mcg_tree.rb_node);
        while !node.is_null() {
            // SAFETY: Each node of the tree is a group's, which leaves it only under the lock.
            let group = unsafe { Live::new(container_of!(node, rxe_mcg, node)) };
            // SAFETY: Every member of the union is plain bytes.
            node = match unsafe { read!(group, mgid.raw) }.cmp(&address.0) {
                Ordering::Greater => read!(group, node.rb_left),
                Ordering::Less => read!(group, node.rb_right),
                Ordering::Equal => return Some(group),
            };
        }
        None
    }

    /// The QPs of a group, in the order in which rxe serves them.
    pub(crate) fn members(self, address: Gid) -> impl Iterator<Item = RxeQp<'a>> {
        let head = self.find(address).map(|group| part!(group, qp_list));
        let mut link = head;
        core::iter::from_fn(move || {
            let next =
                Some(read!(link?, next)).filter(|&next| Some(next) != head.map(Live::as_ptr))?;
            // SAFETY: Each link but the head is a member's, which leaves only under the lock.
            let member = unsafe { Live::new(container_of!(next, rxe_mca, qp_list)) };
            link = Some(part!(member, qp_list));
            // SAFETY: A member holds a reference on its QP.
            Some(unsafe { RxeQp::from_raw(read!(member, qp)) })
        })
    }
}
