// SPDX-License-Identifier: GPL-2.0

//! An identifier of rdma_cm's, which stands for one end of a connection.

use core::{marker::PhantomData, mem::offset_of, net::Ipv4Addr};

use kernel::{bindings, prelude::*};

use super::{
    device::Brand,
    restrack::{deadly_signal_of, user_of, Kind},
};
use crate::base::live::{part, read, Live};
use crate::diag::{column::Gid, connection::Ends};
use crate::sys;

// So a pointer to either is one to both.
static_assert!(offset_of!(sys::rdma_id_private, id) == 0);

/// A `struct rdma_id_private`.
///
/// # Invariants
///
/// rdma_cm has made it, and does not free it during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct CmId<'a>(Live<'a, sys::rdma_id_private>, PhantomData<&'a ()>);

impl CmId<'_> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::rdma_cm_id) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw.cast()) }, PhantomData)
    }

    /// A number that no other cm_id has while this one exists.
    pub(crate) fn address(self) -> usize {
        self.0.as_ptr().addr()
    }

    /// The address of its device, if it is bound to one. Nothing keeps that alive.
    pub(crate) fn device_address(self) -> Option<usize> {
        Some(read!(self.0, id.device).addr()).filter(|&address| address != 0)
    }

    /// Whether its device speaks iWARP.
    pub(crate) fn is_iwarp(self) -> bool {
        read!(self.0, id.route.addr.dev_addr.transport) == sys::RDMA_TRANSPORT_IWARP
    }

    /// Whether it is or was a listener, as far as a cm_id that is being given an event can be.
    ///
    /// A wildcard listener is told of each request to its children, one for each device. Those are
    /// destroyed only after it, and no other cm_id gets an event once it is being destroyed.
    pub(crate) fn is_listener(self) -> bool {
        matches!(
            read!(self.0, state),
            sys::RDMA_CM_LISTEN | sys::RDMA_CM_DESTROYING
        )
    }

    /// The signal that its process is dying of or has died of, if any.
    pub(crate) fn owners_deadly_signal(self) -> Option<u32> {
        deadly_signal_of(part!(self.0, res))
    }

    /// Who wants the connection, and with whom. A process can name any QPN as its own.
    pub(crate) fn ends(self) -> Ends {
        let addresses = part!(self.0, id.route.addr);
        Ends {
            user: user_of(part!(self.0, res)),
            qpn: Some(read!(self.0, qp_num)).filter(|&qpn| qpn != 0),
            is_iwarp_only: u32::from(read!(self.0, restricted_node_type)) == sys::RDMA_NODE_RNIC,
            ..ends_between(part!(addresses, src_addr), part!(addresses, dst_addr))
        }
    }

    /// Whether its own address is a wildcard, or one that a link of its namespace has.
    pub(crate) fn is_source_local(self) -> bool {
        let addresses = part!(self.0, id.route.addr);
        let source = part!(addresses, src_addr);
        let mut link = sys::rdma_dev_addr {
            net: read!(addresses, dev_addr.net),
            ..Default::default()
        };
        // SAFETY: The cm_id holds its namespace, and has room for an address of any family. The
        // function writes only to `link`, keeps no reference, and does not sleep.
        let mut find = || unsafe { sys::rdma_translate_ip(source.as_ptr().cast(), &mut link) };
        socket_address(source).is_some_and(|(address, _)| address.is_none() || find() == 0)
    }
}

type SocketAddress<'a> = Live<'a, sys::__kernel_sockaddr_storage>;

/// The ends of a connection of which only the two socket addresses are known.
pub(crate) fn ends_between(source: SocketAddress<'_>, peer: SocketAddress<'_>) -> Ends {
    let (source, port) = socket_address(source).unzip();
    Ends {
        source: source.flatten(),
        port,
        peer: socket_address(peer).and_then(|(address, port)| Some((address?, port))),
        ..Ends::default()
    }
}

/// The address, unless it is a wildcard, and the port in a socket address that is one of IP's.
fn socket_address(storage: SocketAddress<'_>) -> Option<(Option<Gid>, u16)> {
    // SAFETY: The storage is plain bytes, and longer than this.
    let bytes = unsafe { Live::new(storage.as_ptr().cast::<[u8; 24]>()) }.get();
    let [family_0, family_1, port_0, port_1, a, b, c, d, v6 @ ..] = bytes;
    let (address, is_wildcard) = match u16::from_ne_bytes([family_0, family_1]).into() {
        bindings::AF_INET => (Ipv4Addr::new(a, b, c, d).into(), [a, b, c, d] == [0; 4]),
        bindings::AF_INET6 => (Gid(v6), v6 == [0; 16]),
        _ => return None,
    };
    let port = u16::from_be_bytes([port_0, port_1]);
    Some(((!is_wildcard).then_some(address), port))
}

/// cm_ids as a [`Kind`].
pub(crate) enum CmIds {}

// SAFETY: Each `rdma_cm_id` is the start of the structure that holds its entry.
unsafe impl Kind for CmIds {
    type Raw = sys::rdma_cm_id;
    type Object<'a, D: Brand> = CmId<'a>;

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_CM_ID;
    const ENTRY: usize = offset_of!(sys::rdma_id_private, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Self::Object<'a, D> {
        // SAFETY: By the contract.
        unsafe { CmId::from_raw(raw) }
    }
}
