// SPDX-License-Identifier: GPL-2.0

//! The error numbers that a verdict depends on. They are the same on x86_64 and arm64.

/// An error number, without a sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub(crate) u32);

impl Errno {
    pub(crate) const PERMISSION: Self = Self(1);
    pub(crate) const NO_MEMORY: Self = Self(12);
    pub(crate) const BAD_ADDRESS: Self = Self(14);
    pub(crate) const BUSY: Self = Self(16);
    pub(crate) const NO_DEVICE: Self = Self(19);
    pub(crate) const INVALID: Self = Self(22);
    pub(crate) const NO_PROTOCOL: Self = Self(93);
    pub(crate) const UNSUPPORTED: Self = Self(95);
    pub(crate) const NO_NETWORK: Self = Self(101);
    pub(crate) const TIMED_OUT: Self = Self(110);
    pub(crate) const REFUSED: Self = Self(111);
    pub(crate) const NO_HOST: Self = Self(113);
}
