// SPDX-License-Identifier: GPL-2.0

//! The faults that healthy programs cause too. They are in the history, and never in the kernel
//! log or an alert.

use core::str;

use super::fault::Fault;

/// Whether healthy programs cause a fault with these fields too.
pub fn is_routine(cause: Option<&str>, detail: Option<&str>, info: &str) -> bool {
    let has = |figure| info.split(' ').any(|pair| pair == figure);

    match (cause, detail) {
        // No verb tells the largest inline size, so libraries ask for more until it fails.
        (Some("create_qp"), Some("over_limit")) => true,
        (Some("create_qp"), Some("unknown")) => has("field=max_inline_data"),
        // Programs clean up in any order as they exit, and the kernel then frees what is left.
        (_, Some("busy")) => true,
        (_, Some("simultaneous")) => true,
        // SIGINT and SIGTERM are how people stop a healthy program.
        _ => has("signal=2") || has("signal=15"),
    }
}

impl Fault {
    /// Sets `is_routine`, once the words and the figures are complete.
    pub(super) fn classified(mut self) -> Self {
        let info = str::from_utf8(self.info.quoted().0).unwrap_or_default();
        self.is_routine = is_routine(self.cause, self.detail, info);
        self
    }
}
