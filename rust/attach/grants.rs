// SPDX-License-Identifier: GPL-2.0

//! The ranges and the rights of a foreign device's MRs, which the core does not keep.

use kernel::{
    new_spinlock,
    prelude::*,
    rbtree::{RBTree, RBTreeNode},
    sync::SpinLock,
};

use crate::diag::grant::Grant;

/// What each MR of one device was registered with, by its address. It is for task context only.
#[pin_data]
pub(super) struct Grants {
    #[pin]
    by_address: SpinLock<RBTree<usize, Grant>>,
}

impl Grants {
    /// Starts with none.
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self { by_address <- new_spinlock!(RBTree::new()) })
    }

    /// Notes an MR's, or with `None` forgets it, as it also does if memory is short. It may sleep.
    pub(super) fn set(&self, address: usize, grant: Option<Grant>) {
        let node = grant.and_then(|grant| RBTreeNode::new(address, grant, GFP_KERNEL).ok());
        let mut all = self.by_address.lock();
        match node {
            Some(node) => all.insert(node),
            None => all.remove_node(&address),
        };
    }

    /// An MR's, if we saw it registered.
    pub(super) fn get(&self, address: usize) -> Option<Grant> {
        self.by_address.lock().get(&address).copied()
    }
}
