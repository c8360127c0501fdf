// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx top`: processes and their QPs, refreshed.

mod json;
mod member;
mod screen;
mod table;

use std::io::{self, IsTerminal};

use anyhow::{ensure, Result};

use self::table::Table;
use super::{cli, looks, output, verdicts::Verdicts};
use crate::model::{host::Lacks, peers::Peers};
use crate::rules::{self, context::Window};
use crate::source::live::collector::{Collector, Look, Purpose};
use crate::source::live::tasks;

/// The QPs of this machine, each with what the look before has found.
struct Watcher {
    collector: Collector,
    latest: Option<Look>,
    /// The thread or process that the user has asked about.
    pid: Option<u32>,
}

impl Watcher {
    fn look(&mut self) -> Result<()> {
        self.latest = Some(self.collector.look(self.latest.as_ref(), None)?);
        Ok(())
    }

    fn table(&self) -> Table {
        let Some(look) = &self.latest else {
            return Table::default();
        };
        let (peers, host) = (Peers::new(&look.snapshot), look.host());
        let verdicts = (host.lacks != Lacks::default())
            .then(|| Verdicts::new(&rules::judge(&peers, Window::new(&look.snapshot, None))));
        let pid = self.pid.map(|tid| host.pid_of(tid));
        Table::new(&peers, &verdicts.unwrap_or_default(), pid)
    }

    /// What the table may lack.
    fn troubles(&self) -> impl Iterator<Item = String> + '_ {
        let hosts = self.latest.iter().map(Look::host);
        hosts.flat_map(looks::unread_devices)
    }
}

/// Shows the tables.
pub fn run(options: &cli::Top) -> Result<()> {
    let mut watcher = Watcher {
        collector: Collector::open(Purpose::Traffic, Vec::new())?,
        latest: None,
        pid: options.pid,
    };
    if let Some(pid) = options.pid {
        ensure!(tasks::exists(pid), "there is no process with pid {pid}");
    }
    looks::warn_unless_root(&watcher.collector);
    if !options.plain && !options.json && io::stdout().is_terminal() {
        return screen::run(watcher, options);
    }
    watcher.look()?;
    for number in 0..options.count.unwrap_or(1) {
        output::pause(options.interval)?;
        watcher.look()?;
        watcher.troubles().for_each(output::warn);
        output::print(|out| {
            if options.json {
                let mut table = watcher.table();
                serde_json::to_writer(&mut *out, &json::rows(table.sorted(options.sort)))?;
                return writeln!(out);
            }
            writeln!(
                out,
                "{}{}",
                if number > 0 { "\n" } else { "" },
                table::heading()
            )?;
            let mut table = watcher.table();
            let mut lines = table.lines(options.sort, !options.processes);
            lines.try_for_each(|(_, line)| writeln!(out, "{line}"))
        })?;
    }
    Ok(())
}
