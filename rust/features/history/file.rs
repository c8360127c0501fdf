// SPDX-License-Identifier: GPL-2.0

//! `/proc/driver/rdma_dfx`, which shows the whole history. Documentation/faults.md has its format.

use core::fmt::{self, Display, Write};

use kernel::prelude::*;

use super::{closings, journal};
use crate::base::{
    clock,
    proc_file::{Contents, ProcFile},
};
use crate::diag::{closing::Closing, history::Header};
use crate::ib::core_build;
use crate::probe::on_return;

enum History {}

impl Contents for History {
    fn write(out: &mut dyn Write) -> Result {
        let closed = closings::snapshot()?;
        let (since_ms, mut faults) = journal::extent().ok_or(ENOENT)?;
        faults.suppressed_ms = faults.suppressed_ms.max(on_return::last_missed_ms());
        let now_ms = clock::boot_milliseconds();
        let header = Header {
            wall_ms: clock::wall_milliseconds(),
            now_ms,
            since_ms: since_ms.max(closed.erased_ms),
            faults,
            closings_lost_ms: closed.lost_ms,
            left_alone: core_build::first_replaced(),
        };
        writeln!(out, "{header}")?;

        let mut line = |text: &dyn Display, at_ms: u64| -> fmt::Result {
            writeln!(out, "{text} age_ms={}", now_ms.saturating_sub(at_ms))
        };
        journal::try_for_each(|kept| Ok(line(&kept.item, kept.at_ms)?))?;
        for process in &closed.processes {
            for note in &process.notes {
                line(&Closing(&process.closer, &note.qp), note.at_ms)?;
            }
        }
        Ok(())
    }
}

/// Makes the file, which goes when the result is dropped.
pub(crate) fn create() -> Result<ProcFile> {
    ProcFile::for_network_admins::<History>(c"driver/rdma_dfx")
}
