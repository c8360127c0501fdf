// SPDX-License-Identifier: GPL-2.0

//! Finding the addresses of functions that the kernel does not export.

use kernel::{error::to_result, prelude::*, types::Opaque};

use super::{error::AttachError, on_entry::Function};
use crate::base::text::Text;
use crate::sys;

/// The name by which kprobes know a function.
pub(crate) struct Symbol(Text<64>);

impl Symbol {
    /// It is held to the function's module.
    pub(crate) fn of(Function { module, name }: Function) -> Result<Self> {
        let text = match module {
            Some(module) => Text::new(format_args!("{module}:{name}")),
            None => Text::new(format_args!("{name}")),
        };
        text.map(Self).ok_or(EINVAL)
    }

    /// The string, which lies inside this.
    pub(crate) fn as_ptr(&self) -> *const c_char {
        self.0.as_c_str().as_char_ptr()
    }
}

/// Finds the functions by way of kprobes that are never armed.
///
/// ftrace's own look-up cannot be held to one module, and mlx5 has namesakes of the core's
/// functions with other arguments.
pub(crate) fn locate(functions: &[Function]) -> Result<KVec<usize>, AttachError> {
    let mut names = KVec::with_capacity(functions.len(), GFP_KERNEL)?;
    let mut kprobes = KVec::with_capacity(functions.len(), GFP_KERNEL)?;
    for &function in functions {
        names.push(Symbol::of(function)?, GFP_KERNEL)?;
    }
    for name in &names {
        let kprobe = sys::kprobe {
            symbol_name: name.as_ptr(),
            flags: sys::KPROBE_FLAG_DISABLED,
            ..Default::default()
        };
        kprobes.push(Opaque::new(kprobe), GFP_KERNEL)?;
    }
    let mut addresses = KVec::with_capacity(functions.len(), GFP_KERNEL)?;
    let mut registered = KVec::with_capacity(functions.len(), GFP_KERNEL)?;

    let mut pairs = kprobes.iter().zip(functions);
    let found = pairs.try_for_each(|(kprobe, function)| {
        // SAFETY: The kprobe and its name stay in place until it is unregistered below.
        to_result(unsafe { sys::register_kprobe(kprobe.get()) })
            .map_err(|error| AttachError::NoFunction(function.name, error))?;
        // Neither push can fail, as there is room for every function.
        registered.push(kprobe.get(), GFP_KERNEL)?;
        // SAFETY: `register_kprobe` has set `addr`, and nothing else writes it.
        Ok(addresses.push(unsafe { (*kprobe.get()).addr }.addr(), GFP_KERNEL)?)
    });
    // SAFETY: These are the kprobes that we registered.
    unsafe { sys::unregister_kprobes(registered.as_mut_ptr(), registered.len() as c_int) };
    found.map(|()| addresses)
}

/// Finds where an indirect call must enter each of the functions.
pub(crate) fn starts(functions: &[Function]) -> Result<KVec<usize>, AttachError> {
    let mut addresses = locate(functions)?;
    for (address, function) in addresses.iter_mut().zip(functions) {
        // SAFETY: No read of it can fault.
        let start = unsafe { sys::rdma_dfx_function_start(*address) };
        if start == 0 {
            return Err(AttachError::NoFunction(function.name, ENOEXEC));
        }
        *address = start;
    }
    Ok(addresses)
}
