// SPDX-License-Identifier: GPL-2.0

//! Clocks.

use kernel::time::{BootTime, ClockSource};

use super::shared::Shared;
use crate::sys;

/// A value of `jiffies`, which is cheap enough to read for every packet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    /// The present tick.
    pub(crate) fn now() -> Self {
        // SAFETY: This is `get_jiffies_64` of a 64-bit kernel.
        Self(unsafe { (&raw const sys::jiffies_64).read_volatile() })
    }

    /// The milliseconds from this tick to the present one.
    pub(crate) fn elapsed_ms(self) -> u64 {
        ticks_to_ms(Self::now().0.saturating_sub(self.0))
    }
}

/// When something last happened, if it ever has. Any context may note that or read it.
#[derive(Default)]
pub(crate) struct LastTime(Shared<u64>);

impl LastTime {
    /// It has happened now.
    pub(crate) fn touch(&self) {
        self.0.set(Tick::now().0);
    }

    /// The milliseconds since it last did.
    pub(crate) fn elapsed_ms(&self) -> Option<u64> {
        let tick = self.0.get();
        (tick != 0).then(|| Tick(tick).elapsed_ms())
    }
}

/// The milliseconds in a number of ticks.
pub(crate) fn ticks_to_ms(ticks: u64) -> u64 {
    // SAFETY: It only does arithmetic.
    unsafe { sys::jiffies64_to_msecs(ticks) }
}

/// The milliseconds since some moment in the past, to the tick.
pub(crate) fn milliseconds() -> u64 {
    ticks_to_ms(Tick::now().0)
}

/// The milliseconds since the boot, with the time that the machine was suspended.
pub(crate) fn boot_milliseconds() -> u64 {
    BootTime::ktime_get().unsigned_abs() / 1_000_000
}

/// The seconds since 1970.
pub(crate) fn wall_seconds() -> i64 {
    // SAFETY: It can be called anywhere but in an NMI.
    unsafe { sys::ktime_get_real_seconds() }
}

/// The milliseconds since 1970.
pub(crate) fn wall_milliseconds() -> i64 {
    // SAFETY: It can be called anywhere but in an NMI.
    unsafe { kernel::bindings::ktime_get_real() / 1_000_000 }
}

/// The monotonic clock, in nanoseconds.
pub(crate) fn nanoseconds() -> i64 {
    // SAFETY: It can be called anywhere but in an NMI.
    unsafe { kernel::bindings::ktime_get() }
}
