// SPDX-License-Identifier: GPL-2.0

//! rxe's pools, in which it finds an object by its number.

use kernel::bindings::{xa_load, xa_lock, xa_unlock};

use crate::base::live::{part, read, Live};
use crate::sys::{rxe_pool, rxe_pool_elem};

/// Looks at the object with this index. `look` must not sleep.
///
/// It is for task context, as rxe takes its pools' locks with softirqs on.
///
/// # Safety
///
/// The pool must be initialised, and hold objects of type `T`.
pub(super) unsafe fn with_pooled<T, R>(
    pool: Live<'_, rxe_pool>,
    index: usize,
    look: impl FnOnce(Live<'_, T>) -> Option<R>,
) -> Option<R> {
    let table = part!(pool, xa).as_ptr().cast();
    // SAFETY: An entry is the pool element of a finished object. rxe takes this lock to remove it,
    // before the object is freed.
    unsafe {
        xa_lock(table);
        let element = Live::<rxe_pool_elem>::nullable(xa_load(table, index).cast());
        let found = element.and_then(|element| look(Live::new(read!(element, obj).cast())));
        xa_unlock(table);
        found
    }
}
