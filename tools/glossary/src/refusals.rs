// SPDX-License-Identifier: GPL-2.0

//! Why a verb was refused.

use diag::refusal::Reason;

use crate::{Entry, Explain, Situation, SEE_DRIVERS_LOG};

impl Explain for Reason {
    fn explain(self, _: Situation) -> Entry {
        match self {
            Self::Unknown => Entry::new("the reason is not known", SEE_DRIVERS_LOG)
                .note(
                    "No check fits, as when a device has run out of QPs. For `create_qp`, `field` \
                     and `value` may name the inline size as a suspect.",
                ),
            Self::Memlock => Entry::new(
                "it would have locked more memory than `ulimit -l` allows",
                "Raise `ulimit -l`: `LimitMEMLOCK=` in a unit, `--ulimit memlock=` for a \
                 container.",
            )
            .note(
                "`info` has what is already `pinned`, the `limit`, and a buffer's `len`. The size \
                 of a queue's ring is estimated.",
            ),
            Self::Unmapped => Entry::new(
                "a page of the buffer was not mapped",
                "Correct the address or the length, and do not free the buffer first.",
            )
            .note("`info` has the page's `offset`."),
            Self::ReadOnly => Entry::new(
                "a page of the buffer was read-only, and the access flags allow writing",
                "Register it without the write flags, or map it writable.",
            )
            .note("`info` has `offset` and `access`."),
            Self::NoAccess => Entry::new(
                "a page of the buffer was mapped without any access, as guard pages and GPU memory \
                 are",
                "Leave a guard page out. Register GPU memory as a dma-buf, or load the GPU's \
                 peer-memory module.",
            )
            .note("`info` has `offset`."),
            Self::DeviceMemory => Entry::new(
                "a page of the buffer belonged to a device",
                "Register it as a dma-buf, or copy through host memory.",
            )
            .note("`info` has `offset`."),
            Self::AccessFlags => Entry::new(
                "the access flags were unknown, or did not go together",
                "Add `IBV_ACCESS_LOCAL_WRITE`, which remote writes and atomic operations need.",
            )
            .note("`info` has `access`."),
            Self::IovaOffset => Entry::new(
                "the region's address (iova) had another offset in its page than the buffer",
                "Give the iova the same offset in its page as the buffer has.",
            ),
            Self::OverLimit => Entry::new(
                "a number was above the device's limit",
                "Lower that number to the limit.",
            )
            .note("`info` has the `field`, its `value` and the `limit`."),
            Self::ZeroSize => Entry::new("a size was 0", "Make that size 1 or more.")
                .note("`info` has the `field`."),
            Self::BadTransition => Entry::new(
                "a QP cannot go straight from its state to the one that was asked for",
                "Go through INIT, RTR and RTS in turn, and leave ERR through RESET.",
            )
            .note("`info` has `from` and `to`."),
            Self::MissingAttribute => Entry::new(
                "the call lacked attributes that this change of state needs",
                "Set the missing attributes, and add them to `attr_mask`.",
            )
            .note("`info` has what is `missing`, like `TIMEOUT` for `IBV_QP_TIMEOUT`."),
            Self::ForbiddenAttribute => Entry::new(
                "the call had attributes that this change of state does not take",
                "Take the forbidden attributes out of `attr_mask`.",
            )
            .note("`info` has what is `forbidden`."),
            Self::PrivilegedQkey => Entry::new(
                "the queue key (Q_Key) was one that needs CAP_NET_RAW",
                "Use a queue key below 0x80000000.",
            ),
            Self::BadPort => Entry::new(
                "the device has no such port",
                "Set `port_num`, in the address too. Ports count from 1.",
            )
            .note("`info` has the `port`."),
            Self::NoSgid => Entry::new(
                "the port had no source address (GID) at that index",
                "Choose the GID index of an address that the peer can reach. `ibv_devinfo -v` \
                 lists them.",
            )
            .note("`info` has `sgid_idx`."),
            Self::NoGrh => Entry::new(
                "the destination had no global address (GID), which this port needs",
                "Set `is_global`, the peer's GID and a GID index in the address.",
            ),
            Self::AddressFamily => Entry::new(
                "one end's address was IPv4, and the other's IPv6",
                "Choose the GID index of an address of the peer's family.",
            )
            .note("`info` has `sgid` and `dgid`."),
            Self::Unreachable => Entry::new(
                "the peer could not be reached from the chosen source address",
                "Check `ping -I SOURCE PEER`. With several RDMA links, pair the devices of one \
                 subnet.",
            )
            .note("`info` has `sgid` and `dgid`."),
            Self::Busy => Entry::new(
                "the object was still in use",
                "First destroy what uses it, and leave any multicast groups.",
            )
            .note("`info` has the number of `users`, and the object's `id`."),
            Self::RdmaCgroup => Entry::new(
                "the process's cgroup had reached its limit for this device",
                "Raise that limit in `rdma.max` of the cgroup or its ancestors, or find what leaks.",
            )
            .note("`info` has the `field`, `hca_handle` or `hca_object`, and its `limit`."),
            Self::SharedFile => Entry::new(
                "the buffer was a shared mapping of a file, which cannot be locked for writing",
                "Use anonymous memory or tmpfs, leave out the write flags, or register it with \
                 `IBV_ACCESS_ON_DEMAND`.",
            )
            .note("`info` has `offset`."),
            Self::Dax => Entry::new(
                "the buffer was a file mapped from persistent memory (DAX), which cannot be locked",
                "Register it with `IBV_ACCESS_ON_DEMAND`, or map a `/dev/dax` device instead.",
            )
            .note("`info` has `offset`."),
        }
    }
}
