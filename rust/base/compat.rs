// SPDX-License-Identifier: GPL-2.0

//! What the `kernel` crate of Linux 7.2 lacks, written so that it builds on 7.3 as well.

use core::borrow::Borrow;

use kernel::{bindings, module_param::ModuleParamAccess, prelude::*};

/// The error `EOPNOTSUPP`, which 7.2 has no name for.
pub(crate) fn unsupported() -> Error {
    Error::from_errno(-(bindings::EOPNOTSUPP as c_int))
}

/// Reads a switch. 7.2 has no `bool` parameters, and lends a parameter's value where 7.3 copies it.
pub(crate) fn is_on(parameter: &ModuleParamAccess<u8>) -> bool {
    *Borrow::<u8>::borrow(&parameter.value()) != 0
}
