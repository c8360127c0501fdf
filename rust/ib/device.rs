// SPDX-License-Identifier: GPL-2.0

//! An RDMA device.

use core::{marker::PhantomData, ops::RangeInclusive, ptr};

use kernel::{error::from_err_ptr, fmt, page::PAGE_SIZE, prelude::*, str::BStr};

use crate::base::live::{part, read, Live};
use crate::diag::{
    column::Gid,
    refusal::{
        path::{AddressVector, Grh, Port},
        sizes::Limits,
    },
    request::Route,
};
use crate::sys;

/// The drivers that pin a process's rings as its queues are made. The others allocate the rings
/// themselves, or have them registered as MRs.
const PIN_RINGS: [sys::rdma_driver_id; 9] = [
    sys::RDMA_DRIVER_MLX5,
    sys::RDMA_DRIVER_MLX4,
    sys::RDMA_DRIVER_BNXT_RE,
    sys::RDMA_DRIVER_VMW_PVRDMA,
    sys::RDMA_DRIVER_QEDR,
    sys::RDMA_DRIVER_HNS,
    sys::RDMA_DRIVER_ERDMA,
    sys::RDMA_DRIVER_MANA,
    sys::RDMA_DRIVER_IONIC,
];

/// A type that stands for a driver in the types of that driver's objects.
pub(crate) trait Brand: Copy + Send + Sync + 'static {}

/// The brand of a device whose driver could be any.
#[derive(Clone, Copy)]
pub(crate) struct AnyDriver;

impl Brand for AnyDriver {}

/// A `struct ib_device`.
///
/// # Invariants
///
/// The device has reached `ib_register_device`, and stays allocated for `'a`. Unless `D` is
/// [`AnyDriver`], it has passed [`super::driver::identify`] for `D`.
#[derive(Clone, Copy)]
pub(crate) struct Device<'a, D = AnyDriver>(Live<'a, sys::ib_device>, PhantomData<D>);

impl<'a, D: Brand> Device<'a, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_device) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// The pointer, for a call into C.
    pub(crate) fn as_ptr(self) -> *mut sys::ib_device {
        self.0.as_ptr()
    }

    /// A number that no other device has while this one exists.
    pub(crate) fn address(self) -> usize {
        self.as_ptr().addr()
    }

    /// The number by which netlink knows it.
    pub(super) fn index(self) -> u32 {
        read!(self.0, index)
    }

    /// The same device, for code that does not care about its driver.
    pub(crate) fn any(self) -> Device<'a> {
        Device(self.0, PhantomData)
    }

    /// The table of its driver's functions.
    pub(crate) fn ops(self) -> Live<'a, sys::ib_device_ops> {
        part!(self.0, ops)
    }

    /// The core's number for its driver.
    pub(crate) fn driver_id(self) -> sys::rdma_driver_id {
        read!(self.ops(), driver_id)
    }

    /// Whether it speaks iWARP, which has its own states and takes its addresses from TCP.
    pub(crate) fn is_iwarp(self) -> bool {
        u32::from(read!(self.0, node_type)) == sys::RDMA_NODE_RNIC
    }

    /// Whether each MR of a process must be of that process's memory, and pin it.
    pub(super) fn only_pins(self) -> bool {
        let on_demand = u64::from(sys::IBK_ON_DEMAND_PAGING);
        read!(self.0, attrs.kernel_cap_flags) & on_demand == 0
            && read!(self.ops(), reg_user_mr_dmabuf).is_none()
    }

    /// The numbers of its ports.
    pub(crate) fn ports(self) -> RangeInclusive<u32> {
        // SAFETY: The device is allocated.
        let first = unsafe { sys::rdma_dfx_start_port(self.as_ptr()) };
        // A switch has port 0 and no other.
        first..=first * read!(self.0, phys_port_cnt)
    }

    /// Whether the core has allocated its data for each port.
    pub(crate) fn has_port_data(self) -> bool {
        !read!(self.0, port_data).is_null()
    }

    /// Whether a port can carry traffic, as the core last heard.
    pub(crate) fn is_active(self, port: u32) -> bool {
        let mut state = sys::IB_PORT_NOP;
        // SAFETY: The core checks the port, and only then uses its data, which is there.
        let mut ask = || unsafe { sys::ib_get_cached_port_state(self.as_ptr(), port, &mut state) };
        self.has_port_data() && ask() == 0 && state == sys::IB_PORT_ACTIVE
    }

    /// The limits that it tells to programs, and those that its driver's ABI fixes.
    pub(super) fn limits(self) -> Limits {
        let (attrs, driver) = (part!(self.0, attrs), self.driver_id());
        // The numbers are signed in some kernels, and never negative.
        let limit = |number: i64| u32::try_from(number).ok();
        Limits {
            mr_len: Some(read!(attrs, max_mr_size)),
            qp_requests: limit(read!(attrs, max_qp_wr).into()),
            send_sge: limit(read!(attrs, max_send_sge).into()),
            receive_sge: limit(read!(attrs, max_recv_sge).into()),
            reads: limit(read!(attrs, max_qp_init_rd_atom).into()),
            peer_reads: limit(read!(attrs, max_qp_rd_atom).into()),
            completions: limit(read!(attrs, max_cqe).into()),
            completion_vector: limit(i64::from(read!(self.0, num_comp_vectors)) - 1),
            srq_requests: limit(read!(attrs, max_srq_wr).into()),
            srq_sge: limit(read!(attrs, max_srq_sge).into()),
            inline_data: (driver == sys::RDMA_DRIVER_SIW).then_some(sys::RDMA_DFX_SIW_MAX_INLINE),
            ring_page_size: PIN_RINGS.contains(&driver).then_some(PAGE_SIZE as u64),
            ..Limits::default()
        }
    }

    /// What there is to a port number.
    pub(super) fn port(self, number: u32) -> Port {
        let exists = self.has_port_data() && self.ports().contains(&number);
        Port {
            number,
            exists,
            // SAFETY: The port has its data.
            needs_grh: exists && unsafe { sys::rdma_dfx_needs_grh(self.as_ptr(), number) },
        }
    }

    /// An address vector, from its port, and the index and the destination in its global part.
    pub(super) fn address_vector(self, port: u32, grh: Option<(u8, Gid)>) -> AddressVector {
        AddressVector {
            port: self.port(port),
            grh: grh.map(|(sgid_index, dgid)| Grh {
                sgid_index,
                sgid: self.gid(port, sgid_index),
                dgid,
            }),
        }
    }

    /// A copy of the name, which a rename may have torn.
    pub(crate) fn name(self) -> [u8; 64] {
        read!(self.0, name)
    }

    /// The name, for C only, since a rename writes it in place. It always ends in a NUL.
    pub(super) fn name_ptr(self) -> *const c_char {
        part!(self.0, name).as_ptr().cast()
    }

    /// The core's tables of the device's objects, of which there is one for each kind.
    pub(super) fn restrack_roots(self) -> *mut sys::rdma_restrack_root {
        read!(self.0, res)
    }

    /// Looks at an entry of a port's GID table, unless it is gone. It works in any context.
    fn with_gid<R>(
        self,
        port: u32,
        index: u8,
        look: impl FnOnce(*const sys::ib_gid_attr) -> R,
    ) -> Option<R> {
        // SAFETY: Our callers have an object of the device, so its GID tables are set up. The core
        // checks the port and the index.
        let gid = unsafe { sys::rdma_get_gid_attr(self.as_ptr(), port, index.into()) };
        let gid = from_err_ptr(gid.cast_mut()).ok()?;
        let found = look(gid);
        // SAFETY: This is the reference from above.
        unsafe { sys::rdma_put_gid_attr(gid) };
        Some(found)
    }

    /// An entry of a port's GID table, unless it is gone.
    pub(super) fn gid(self, port: u32, index: u8) -> Option<Gid> {
        // SAFETY: We hold a reference on `entry`, and every member of the union is plain bytes.
        self.with_gid(port, index, |entry| Gid(unsafe { (*entry).gid.raw }))
    }

    /// The VLAN of an entry of a port's GID table, or 4095. It is `None` if the entry is gone.
    pub(super) fn vlan_id(self, port: u32, gid_index: u8) -> Option<u16> {
        let mut vlan = 0;
        // SAFETY: We hold a reference on `gid`, and the MAC address is optional.
        let read = |gid| unsafe { sys::rdma_read_gid_l2_fields(gid, &mut vlan, ptr::null_mut()) };
        (self.with_gid(port, gid_index, read)? == 0).then_some(vlan & 0xfff)
    }

    /// The way from an entry of a port's GID table to another address. It does not sleep.
    pub(super) fn route(self, port: u32, gid_index: u8, destination: Gid) -> Route {
        let destination = sys::ib_gid { raw: destination.0 };
        // SAFETY: We hold a reference on `gid`.
        let ask = |gid| unsafe { sys::rdma_dfx_route_mtu(gid, &destination) };
        match self.with_gid(port, gid_index, ask) {
            Some(mtu @ 0..) => Route::Open {
                mtu: mtu.unsigned_abs(),
            },
            Some(errno) if errno != ENODEV.to_errno() => Route::Unreachable,
            _ => Route::NoSource,
        }
    }
}

impl<D: Brand> fmt::Display for Device<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        fmt::Display::fmt(BStr::from_bytes(name), f)
    }
}

/// A device whose driver is fully set up.
///
/// # Invariants
///
/// The driver has called `ib_register_device`, and has not returned from `ib_unregister_device`
/// before the end of `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Registered<'a, D>(Device<'a, D>);

impl<'a, D: Brand> Registered<'a, D> {
    /// # Safety
    ///
    /// `device` must meet the type's invariants.
    pub(crate) unsafe fn new(device: Device<'a, D>) -> Self {
        Self(device)
    }

    /// The device itself.
    pub(crate) fn device(self) -> Device<'a, D> {
        self.0
    }
}
