// SPDX-License-Identifier: GPL-2.0

//! Slab caches of our own. kmalloc would round a QP's entry up to 512 bytes.

use core::{marker::PhantomData, mem::MaybeUninit, ptr::NonNull};

use kernel::prelude::*;

use super::text::Text;
use crate::sys;

/// A cache for objects of one size. It lives until [`destroy_all`].
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    raw: NonNull<sys::kmem_cache>,
    size: usize,
}

// SAFETY: A cache has its own locks.
unsafe impl Send for Cache {}
// SAFETY: Likewise.
unsafe impl Sync for Cache {}

kernel::sync::global_lock! {
    /// Every cache.
    // SAFETY: `Client::register` initialises it before anything can ask for a cache.
    pub(crate) unsafe(uninit) static CACHES: Mutex<KVec<Cache>> = KVec::new();
}

/// The cache for objects of the type `T`.
pub(crate) struct Slab<T>(Cache, PhantomData<fn() -> T>);

impl<T: 'static> Slab<T> {
    /// Finds the cache, or makes it. It may sleep.
    pub(crate) fn get() -> Result<Self> {
        // Every cache has at least this alignment.
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        let (size, mut all) = (size_of::<T>(), CACHES.lock());
        if let Some(&cache) = all.iter().find(|cache| cache.size == size) {
            return Ok(Self(cache, PhantomData));
        }
        all.reserve(1, GFP_KERNEL)?;
        let name = Text::<32>::new(format_args!("rdma_dfx_{size}")).ok_or(EINVAL)?;
        // SAFETY: We may sleep, no other cache has this name, and the kernel copies it.
        let raw = unsafe { sys::rdma_dfx_create_cache(name.as_c_str().as_char_ptr(), size) };
        let raw = NonNull::new(raw).ok_or(ENOMEM)?;
        // It cannot fail, as there is room.
        all.push(Cache { raw, size }, GFP_KERNEL)?;
        Ok(Self(Cache { raw, size }, PhantomData))
    }

    /// Makes an object, which `kfree` frees. It may sleep.
    pub(crate) fn make(&self, object: impl PinInit<T>) -> Result<NonNull<T>> {
        // SAFETY: The cache lives until `destroy_all`, after which no `Slab` is used.
        let memory = unsafe { sys::rdma_dfx_cache_alloc(self.0.raw.as_ptr()) };
        // SAFETY: It is null, or ours and of `T`'s size and alignment. The reference ends below.
        let memory = unsafe { memory.cast::<MaybeUninit<T>>().as_mut() }.ok_or(ENOMEM)?;
        let Ok(object) = pin_init::InPlaceWrite::write_pin_init(memory, object);
        // SAFETY: Safe code cannot move what a raw pointer leads to.
        Ok(unsafe { object.get_unchecked_mut() }.into())
    }
}

/// # Safety
///
/// Every object must have been freed, and no [`Slab`] may be used afterwards.
pub(crate) unsafe fn destroy_all() {
    for cache in core::mem::take(&mut *CACHES.lock()) {
        // SAFETY: By the contract, and it has left the list.
        unsafe { sys::kmem_cache_destroy(cache.raw.as_ptr()) };
    }
}
