// SPDX-License-Identifier: GPL-2.0

//! Adding our attributes to an entry after nldev and the driver have filled it.

use kernel::prelude::*;

use super::{admin_check::Answered, details, fill::Filled};
use crate::base::rcu::Rcu;
use crate::diag::{verbs::QpState, words::Word};
use crate::ib::{
    attributes::Attributes,
    device::AnyDriver,
    qp::Qps,
    reply::Reply,
    restrack::{Kind, Listed},
};
use crate::probe::{
    on_entry::Function,
    on_return::{Arguments, End, ReturnProbe, Succeeded},
};
use crate::sys;
use crate::tables::{attachment::observer_at, observer::Observer};

/// An entry that begins within this many bytes is its message's first. If it does not fit there, it
/// never will, and to have nldev try again would make the dump endless.
const FIRST_ENTRY: u32 = 128;

/// The probe on a kind's fill function, whose arguments are (message, has_cap_net_admin, entry).
pub(crate) const fn probe<O: Observer, K: Answered + Filled>() -> ReturnProbe {
    ReturnProbe {
        function: Function::in_core(K::FILL),
        begin: begin::<O, K>,
        end: End::Succeeded(filled::<O, K>),
    }
}

/// # Safety
///
/// The arguments must be those of a call of `K::FILL` whose caller has not run again.
unsafe fn observer_of<'a, O: Observer, K: Kind>(
    [_, _, entry]: Arguments,
    rcu: Rcu<'a>,
) -> Option<&'a O> {
    // SAFETY: nldev holds the device and the entry, which is of this kind.
    let object = unsafe { Listed::<K, AnyDriver>::from_entry(entry as *const _) };
    observer_at(object.registered().device().address(), rcu)
}

/// Notes where the entry begins.
///
/// # Safety
///
/// The arguments must be those of a call of `K::FILL`.
unsafe fn begin<O: Observer, K: Kind>(arguments: Arguments) -> Option<u32> {
    // SAFETY: By the contract, and nldev is about to fill the message.
    Rcu::read(|rcu| unsafe {
        observer_of::<O, K>(arguments, rcu).map(|_| Reply::new(arguments[0] as *mut _).len())
    })
}

/// # Safety
///
/// It must be a call of `K::FILL`, with the memo of [`begin`].
unsafe fn filled<O: Observer, K: Filled>(call: Succeeded<'_>) -> Result {
    let ([message, _, entry], start) = (call.arguments, call.memo);
    // SAFETY: By the contract.
    let Some(observer) = (unsafe { observer_of::<O, K>(call.arguments, call.rcu) }) else {
        return Ok(());
    };
    // SAFETY: nldev has not ended the entry, and still holds the object, whose device is `O`'s.
    let (mut reply, object) = unsafe {
        (
            Reply::new(message as *mut _),
            Listed::<K, O::Driver>::from_entry(entry as *const _),
        )
    };
    if let Some(state) = (K::TYPE == Qps::TYPE)
        .then(|| state_in(&mut reply, start))
        .flatten()
    {
        // SAFETY: It is the same entry, which is a QP's.
        let qp = unsafe { Listed::<Qps, O::Driver>::from_entry(entry as *const _) };
        observer.state_shown(qp.object(), state);
    }
    let Some(reply) = reply.for_admin().filter(|it| details::are_wanted(it)) else {
        return Ok(());
    };
    match Attributes::nest(reply, start, |out| K::describe(object, observer, out)) {
        // nldev then drops the entry, and fills it again in the next message.
        Err(_) if start > FIRST_ENTRY => Err(EMSGSIZE),
        // The driver's own entry matters more than our part of it.
        _ => Ok(()),
    }
}

/// The state that the core has put into a QP's entry. Asking again would cost a firmware command.
fn state_in(reply: &mut Reply<'_>, start: u32) -> Option<QpState> {
    let mut all = reply.attributes_from(start);
    let state = all.find(|it| it.kind == sys::RDMA_NLDEV_ATTR_RES_STATE)?;
    QpState::from_number((*state.payload.first()?).into())
}
