// SPDX-License-Identifier: GPL-2.0

//! An administrator's dump with details, in linear time.
//!
//! For each message of a dump, the core walks its list from the start and skips what it has sent.
//! Our attributes make entries larger and messages more, so that would take quadratic time. This
//! stand-in resumes at the next id. Each entry is still made by the core's own function.

use core::{marker::PhantomData, ops::ControlFlow};

use kernel::{error::to_result, prelude::*};

use super::{fill_function, FillFunction};
use crate::base::rcu::Rcu;
use crate::hooks::nldev::admin_check::Answered;
use crate::ib::{dump::Dump, held::HeldDevice, reply::Reply, table::Table};
use crate::probe::{
    in_module::InModule,
    on_entry::{Function, Hit, Probe},
};
use crate::sys;
use crate::tables::attachment;

/// The probe on a kind's dump, which sends one with details to [`dump`].
pub(super) struct Dumping<K>(PhantomData<K>);

// SAFETY: The function takes (message, dump), like `dump`, and netlink calls it where it may sleep.
unsafe impl<K: Answered> Probe for Dumping<K> {
    const FUNCTION: Function = Function::in_core(K::DUMP);

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: netlink holds the dump's mutex.
        let asked = unsafe { Dump::from_raw(hit.second as *const _) };
        if asked.cursor(|it| it.next_id()).is_some() {
            // SAFETY: It has the function's type, and stays until the probe is gone and drained.
            unsafe { hit.divert(dump::<K> as *const () as usize) };
        }
    }
}

/// What one message is to be filled from.
struct Walk {
    device: HeldDevice,
    /// It is 0 for every port.
    port: u32,
    /// Whether to show the objects that only make sense to their driver.
    shows_all: bool,
    first_id: usize,
    fill: FillFunction,
}

impl Walk {
    /// It is `None` for a dump that we add nothing to, and for a request that the core would refuse.
    fn of<K: Answered>(dump: Dump<'_>) -> Option<Self> {
        let request = dump.request();
        let index = request.number(sys::RDMA_NLDEV_ATTR_DEV_INDEX)?;
        if !request.wants_details() || !dump.is_for_admin() {
            return None;
        }
        let device = Rcu::read(|rcu| {
            attachment::devices(rcu).find_map(|device| HeldDevice::get(device, index, dump))
        })?;
        let ports = device.registered().device().ports();
        let port = match request.has(sys::RDMA_NLDEV_ATTR_PORT_INDEX) {
            true => request
                .number(sys::RDMA_NLDEV_ATTR_PORT_INDEX)
                .filter(|port| ports.contains(port))?,
            false => 0,
        };
        Some(Self {
            device,
            port,
            shows_all: request.details() == Some(true),
            first_id: dump.cursor(|it| it.next_id())?,
            fill: fill_function::<K>()?,
        })
    }

    /// Gives the length of the message, which is 0 at the end of the dump.
    fn fill_message<K: Answered>(&self, reply: Reply<'_>, dump: Dump<'_>) -> Result<u32> {
        let device = self.device.registered();
        let mut table = Table::begin(reply, dump, device.device(), K::TABLE)?;
        let (mut passed, mut next_id, mut has_tried) = (0, self.first_id, false);
        let stopped = device.walk::<K, Error>(self.first_id, |object| {
            if self.shows_all || !object.is_driver_detail() {
                has_tried = true;
                let filled = table.entry(K::TABLE_ENTRY, |message| {
                    // SAFETY: It is this kind's function, we hold the object, and the verdict is
                    // from the core's own test.
                    to_result(unsafe { (self.fill)(message, true, object.entry_ptr(), self.port) })
                });
                // EAGAIN is for an object of another port.
                if let Some(error) = filled.err().filter(|&error| error != EAGAIN) {
                    return ControlFlow::Break(error);
                }
            }
            passed += 1;
            next_id = object.id() as usize + 1;
            ControlFlow::Continue(())
        });
        dump.cursor(|it| it.advance(passed, next_id));
        match stopped {
            Some(error) if error != EMSGSIZE => Err(error),
            _ if has_tried => Ok(table.end()),
            _ => Ok(0),
        }
    }
}

/// # Safety
///
/// It must be given a call of `K::DUMP`.
unsafe extern "C" fn dump<K: Answered>(
    message: *mut sys::sk_buff,
    raw: *mut sys::netlink_callback,
) -> c_int {
    let _in_module = InModule::enter();
    // SAFETY: netlink holds the dump's mutex, and has just allocated the message.
    let (reply, dump) = unsafe { (Reply::new(message), Dump::from_raw(raw)) };
    if let Some(walk) = Walk::of::<K>(dump) {
        let filled = walk.fill_message::<K>(reply, dump);
        return filled.map_or_else(Error::to_errno, |len| len as c_int);
    }
    dump.cursor(|it| it.leave_to_core());
    // SAFETY: This is the call that netlink meant to make, which the probe now lets pass.
    unsafe { (*raw).dump.map_or(0, |core| core(message, raw)) }
}
