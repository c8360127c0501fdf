// SPDX-License-Identifier: GPL-2.0

//! What the `kernel` crate of Linux 7.2 lacks, written so that it builds on 7.3 as well.

use kernel::{bindings, prelude::*};

/// The error `EOPNOTSUPP`, which 7.2 has no name for.
pub(crate) fn unsupported() -> Error {
    Error::from_errno(-(bindings::EOPNOTSUPP as c_int))
}
