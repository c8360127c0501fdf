// SPDX-License-Identifier: GPL-2.0

//! The ranges and the rights of a generic device's MRs, which the core does not keep.

use kernel::{
    new_spinlock,
    prelude::*,
    rbtree::{RBTree, RBTreeNode},
    sync::SpinLock,
};

use crate::diag::mr_settings::MrSettings;

/// What each MR of one device was registered with, by its address. It is for task context only.
#[pin_data]
pub(crate) struct DeviceMrs {
    #[pin]
    by_address: SpinLock<RBTree<usize, MrSettings>>,
}

impl DeviceMrs {
    /// Starts with none.
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self { by_address <- new_spinlock!(RBTree::new()) })
    }

    /// Notes an MR's, or with `None` forgets it, as it also does if memory is short. It may sleep.
    pub(crate) fn set(&self, address: usize, settings: Option<MrSettings>) {
        let node =
            settings.and_then(|settings| RBTreeNode::new(address, settings, GFP_KERNEL).ok());
        let mut all = self.by_address.lock();
        match node {
            Some(node) => all.insert(node),
            None => all.remove_node(&address),
        };
    }

    /// An MR's, if we saw it registered.
    pub(crate) fn get(&self, address: usize) -> Option<MrSettings> {
        self.by_address.lock().get(&address).copied()
    }
}
