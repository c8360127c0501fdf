// SPDX-License-Identifier: GPL-2.0

//! The faults that healthy programs cause too. They are in the history, and never in the kernel
//! log or an alert.

use core::str;

use super::fault::Fault;

/// Whether healthy programs cause a fault with these fields too.
pub fn is_routine(cause: Option<&str>, detail: Option<&str>, info: &str) -> bool {
    let has = |figure| info.split(' ').any(|pair| pair == figure);

    // No verb tells the largest inline size, so libraries ask for more until it fails. SIGINT and
    // SIGTERM are how people stop a healthy program.
    (cause, detail) == (Some("create_qp"), Some("over_limit"))
        || has("signal=2")
        || has("signal=15")
}

impl Fault {
    /// Sets `is_routine`, once the words and the figures are complete.
    pub(super) fn classified(mut self) -> Self {
        let info = str::from_utf8(self.info.quoted().0).unwrap_or_default();
        self.is_routine = is_routine(self.cause, self.detail, info);
        self
    }
}
