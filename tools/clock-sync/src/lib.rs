// SPDX-License-Identifier: GPL-2.0

//! Whether this machine's wall clock can be compared with another's.

/// The most that a clock may be off, by its daemon's own estimate, in microseconds.
const MOST_ERROR_US: libc::c_long = 500_000;

/// Whether NTP or PTP keeps the clock within half a second of the true time.
pub fn is_synced() -> bool {
    // SAFETY: `timex` has only integers, so zeros are a value of it. With `modes` at 0 the call
    // changes nothing, and writes only to that structure.
    let (state, timex) = unsafe {
        let mut timex: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut timex), timex)
    };
    // The kernel lets the estimate grow while no daemon renews it.
    state >= 0 && timex.maxerror <= MOST_ERROR_US
}
