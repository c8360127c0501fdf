// SPDX-License-Identifier: GPL-2.0

//! The error numbers that a verdict depends on. They are the same on x86_64 and arm64.

/// An error number, without a sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub u32);

impl Errno {
    pub const PERMISSION: Self = Self(1);
    pub const INTERRUPTED: Self = Self(4);
    pub const TRY_AGAIN: Self = Self(11);
    pub const NO_MEMORY: Self = Self(12);
    pub const ACCESS: Self = Self(13);
    pub const BAD_ADDRESS: Self = Self(14);
    pub const BUSY: Self = Self(16);
    pub const NO_DEVICE: Self = Self(19);
    pub const INVALID: Self = Self(22);
    pub const NOT_IMPLEMENTED: Self = Self(38);
    pub const NO_PROTOCOL: Self = Self(93);
    pub const UNSUPPORTED: Self = Self(95);
    pub const IN_USE: Self = Self(98);
    pub const NO_ADDRESS: Self = Self(99);
    pub const NO_NETWORK: Self = Self(101);
    pub const ABORTED: Self = Self(103);
    pub const RESET: Self = Self(104);
    pub const TIMED_OUT: Self = Self(110);
    pub const REFUSED: Self = Self(111);
    pub const NO_HOST: Self = Self(113);
}
