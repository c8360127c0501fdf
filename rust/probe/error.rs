// SPDX-License-Identifier: GPL-2.0

//! Why the module does not load, or leaves a device alone.

use kernel::{fmt, prelude::*};

/// A reason, which shows as the end of a line in the kernel log.
pub(crate) enum AttachError {
    /// A driver's module differs in this way from the one that we were built for.
    Mismatch(&'static str, &'static str),
    NoFunction(&'static str, Error),
    Ftrace(Error),
    Failed(Error),
}

impl AttachError {
    /// What `insmod` is to fail with.
    pub(crate) fn errno(&self) -> Error {
        match self {
            Self::Mismatch(..) => ENODEV,
            Self::NoFunction(_, error) | Self::Ftrace(error) | Self::Failed(error) => *error,
        }
    }
}

impl<E: Into<Error>> From<E> for AttachError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl fmt::Display for AttachError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch(module, how) => write!(f, "{module} {how}"),
            Self::NoFunction(function, error) => write!(f, "cannot probe {function} ({error:?})"),
            Self::Ftrace(error) if *error == EBUSY => f.write_str("kernel.ftrace_enabled is 0"),
            Self::Ftrace(error) => write!(f, "cannot set probes ({error:?})"),
            Self::Failed(error) => write!(f, "attaching failed ({error:?})"),
        }
    }
}
