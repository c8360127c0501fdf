// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx top`: processes and their QPs, refreshed.

mod screen;
mod table;

use std::{
    io::{self, IsTerminal},
    mem, thread,
};

use anyhow::Result;

use self::table::Table;
use crate::live::{self, nldev::Kind, tasks, Machine};
use crate::model::host::{Device, Look};
use crate::{cli, output};

/// The QPs of this machine, each with what the look before has found.
struct Watcher {
    machine: Machine,
    devices: Vec<Device>,
}

impl Watcher {
    fn look(&mut self) -> Result<()> {
        live::need_module()?;
        let mut earlier = mem::take(&mut self.devices);
        for mut link in self.machine.links()? {
            let mut look = Look {
                qps: self.machine.list(&mut link, Kind::QP),
                contexts: self.machine.contexts(&mut link),
                ..Look::default()
            };
            look.sort();
            look.name_owners(&tasks::tasks(look.tids()));
            if let Some(device) = earlier
                .iter_mut()
                .find(|it| it.link.ifindex == link.ifindex)
            {
                look.remember(mem::take(&mut device.look));
            }
            if !self.machine.has_gone(&link) {
                self.devices.push(Device { link, look });
            }
        }
        Ok(())
    }

    fn table(&self) -> Table {
        Table::new(&self.devices)
    }

    /// A line for each device that could not be read whole.
    fn troubles(&self) -> impl Iterator<Item = String> + '_ {
        let line = |it: &Device| Some(format!("{}: {}", it.name(), it.link.error?.as_str()));
        self.devices.iter().filter_map(line)
    }
}

pub fn run(options: &cli::Top) -> Result<()> {
    let mut watcher = Watcher {
        machine: Machine::open()?,
        devices: Vec::new(),
    };
    if !options.plain && io::stdout().is_terminal() {
        return screen::run(watcher, options);
    }
    watcher.look()?;
    for number in 0..options.count.unwrap_or(1) {
        thread::sleep(options.interval);
        watcher.look()?;
        watcher.troubles().for_each(output::warn);
        output::print(|out| {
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
