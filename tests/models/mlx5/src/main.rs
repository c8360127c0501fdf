// SPDX-License-Identifier: GPL-2.0

//! `mlx5-model SOCKET...` serves QEMU an mlx5 device on each socket, all on one wire.

#[macro_use]
mod ifc;

mod capabilities;
mod command_queue;
mod commands;
mod completions;
mod controls;
mod dump;
mod errors;
mod events;
mod keys;
mod memory;
mod nic;
mod pci;
mod qp;
mod requester;
mod responder;
mod rings;
mod vfio;
mod wire;

use std::io::{self, ErrorKind};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Instant;

use rustix::event::{poll, PollFd, PollFlags};

use nic::Nic;

fn main() -> io::Result<()> {
    let paths = std::env::args_os().skip(1);
    let listeners = paths
        .map(UnixListener::bind)
        .collect::<io::Result<Vec<_>>>()?;
    println!("listening");
    let mut nics: Vec<Nic> = (0..listeners.len() as u32)
        .map(|index| Nic {
            index,
            ..Nic::default()
        })
        .collect();
    // QEMU sets one device up before it connects to the next.
    let mut sockets: Vec<UnixStream> = Vec::new();
    loop {
        let next_listener = listeners.get(sockets.len());
        let mut waits: Vec<_> = sockets
            .iter()
            .map(|socket| PollFd::new(socket, PollFlags::IN))
            .collect();
        waits.extend(next_listener.map(|listener| PollFd::new(listener, PollFlags::IN)));
        poll(&mut waits, ms_until_alarm(&nics))?;
        let ready: Vec<_> = (0..waits.len())
            .filter(|&at| !waits[at].revents().is_empty())
            .collect();
        for index in ready {
            let Some(socket) = sockets.get(index) else {
                sockets.push(listeners[index].accept()?.0);
                continue;
            };
            match vfio::serve(socket, &mut nics[index]) {
                Err(error) if has_qemu_gone(&error) => return Ok(()),
                outcome => outcome?,
            }
            wire::carry(&mut nics);
        }
        run_timers(&mut nics);
    }
}

fn has_qemu_gone(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

/// It is -1 if no timer runs.
fn ms_until_alarm(nics: &[Nic]) -> i32 {
    let first = nics
        .iter()
        .flat_map(Nic::alarms)
        .map(|(_, alarm)| alarm)
        .min();
    first.map_or(-1, |alarm| {
        alarm.saturating_duration_since(Instant::now()).as_millis() as i32 + 1
    })
}

fn run_timers(nics: &mut [Nic]) {
    let now = Instant::now();
    for nic in nics.iter_mut() {
        let due: Vec<_> = nic.alarms().filter(|(_, alarm)| *alarm <= now).collect();
        for (qpn, _) in due {
            nic.with_qp(qpn, Nic::wake);
        }
    }
    wire::carry(nics);
}
