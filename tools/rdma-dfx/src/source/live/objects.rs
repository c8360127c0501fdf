// SPDX-License-Identifier: GPL-2.0

//! Dumping a device's objects, and getting past one that fails.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use rustix::io::Errno;

use super::{
    contexts::{Context, Contexts},
    netlink::Request,
    nldev::{self, Kind},
    Machine,
};
use crate::model::{
    device::Link,
    field::{FromFields, Key, Value},
    qp::{id_on_port, GSI_QPN},
};
use crate::source::{
    bundle::Shortfall,
    entries::{Entry, Listed},
};

/// How long to go on asking for single QPs after their dump has failed.
const SALVAGE_TIME: Duration = Duration::from_secs(10);

/// The netlink attributes of one object.
#[derive(Clone, Copy)]
pub(super) struct Answer<'a> {
    kind: Kind,
    bytes: &'a [u8],
    context: Option<&'a Context>,
}

/// An answer that outlives its message.
pub(super) struct Kept {
    kind: Kind,
    bytes: Box<[u8]>,
    context: Option<Box<Context>>,
}

impl Kept {
    pub(super) fn answer(&self) -> Answer<'_> {
        Answer {
            kind: self.kind,
            bytes: &self.bytes,
            context: self.context.as_deref(),
        }
    }
}

impl Answer<'_> {
    pub(super) fn keep(self) -> Kept {
        Kept {
            kind: self.kind,
            bytes: self.bytes.into(),
            context: self.context.cloned().map(Box::new),
        }
    }

    /// Gives `put` its attributes, as `rdma -j -dd` names them.
    pub(super) fn fields(self, put: &mut impl FnMut(Key<'_>, Value<'_>)) {
        nldev::fields(self.kind, self.bytes, put);
        self.context.inspect(|context| context.fields(put));
    }

    /// The thread that has made it.
    pub(super) fn tid(self) -> Option<u32> {
        nldev::find_number(self.bytes, nldev::PID)
    }

    /// The object that it describes.
    pub(super) fn parse<T: Listed>(self) -> T {
        let mut entry = Entry::<T>::default();
        // Another driver may use one of our names for something else, which we then do without.
        self.fields(&mut |key, value| _ = entry.set(key, value));
        entry.into_object()
    }
}

/// Whether to ask for the module's attributes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Plain,
    Details,
}

type Take<'a> = &'a mut dyn FnMut(Answer<'_>);

/// Gives `take` an object's entry, with its hardware context if that is to be had.
fn hand(contexts: &mut Option<Contexts>, link: &Link, kind: Kind, bytes: &[u8], take: Take<'_>) {
    let contexts = contexts.as_mut().filter(|_| kind == Kind::QP);
    let context = contexts.and_then(|contexts| contexts.of(link, bytes));
    take(Answer {
        kind,
        bytes,
        context: context.as_ref(),
    });
}

fn request(link: &Link, kind: Kind, depth: Depth) -> Request {
    link.request(kind.command)
        .with(nldev::DETAILS, [u8::from(depth == Depth::Details)])
}

impl Machine {
    /// Gives `take` each object of a kind that can be read, and says why if some cannot.
    ///
    /// The link notes an error only for what is wrong, and not for what its driver never can.
    pub(super) fn each(
        &mut self,
        link: &mut Link,
        (kind, depth): (Kind, Depth),
        take: Take<'_>,
    ) -> Option<Shortfall> {
        let (mut seen, mut last_qpn) = (0, None);
        let outcome = self
            .netlink
            .dump(&request(link, kind, depth), &mut |message| {
                let seen_before = seen;
                for bytes in nldev::entries(message, kind.table) {
                    seen += 1;
                    // A port's QP 0 and QP 1 are listed after all others.
                    last_qpn = last_qpn.max(nldev::find_number(bytes, nldev::QPN));
                    hand(&mut self.contexts, link, kind, bytes, take);
                }
                seen > seen_before
            });
        let error = outcome.err()?;
        let error = match (Errno::from_io_error(&error), kind) {
            (Some(Errno::OPNOTSUPP), Kind::QP) if seen == 0 => return Some(Shortfall::NoQuery),
            (_, Kind::QP) => self
                .salvage_qps(link, depth, (seen, last_qpn), take)
                .err()?,
            // Linux 5.10 does not list these.
            (Some(Errno::INVAL), Kind::CONTEXT | Kind::SRQ) if seen == 0 => {
                return Some(Shortfall::Unreadable)
            }
            // An SRQ's entry lists all of its QPs.
            (Some(Errno::MSGSIZE), Kind::SRQ) => return Some(Shortfall::TooLarge),
            _ => error,
        };
        link.note(&format!("{} list", kind.name), &error);
        Some(Shortfall::Unreadable)
    }

    /// Asks for the SRQ with this id.
    pub(super) fn one_srq(&mut self, link: &Link, id: u32, take: Take<'_>) -> io::Result<()> {
        let kind = Kind::SRQ;
        let request = request(link, kind, Depth::Details).with_number(nldev::SRQ_ID, id);
        self.netlink.get(&request, &mut |bytes| {
            hand(&mut None, link, kind, bytes, take)
        })
    }

    /// Asks for the QP with this port and id. It fails for one that has gone or been reset.
    pub(super) fn one_qp(
        &mut self,
        link: &Link,
        depth: Depth,
        (port, id): (u32, u32),
        take: Take<'_>,
    ) -> io::Result<()> {
        let kind = Kind::QP;
        let request = request(link, kind, depth).with_number(nldev::PORT, port);
        let request = request.with_number(nldev::QPN, id);
        self.netlink.get(&request, &mut |bytes| {
            hand(&mut self.contexts, link, kind, bytes, take)
        })
    }

    pub(super) fn count_qps(&mut self, link: &Link, depth: Depth) -> io::Result<u64> {
        let details = [u8::from(depth == Depth::Details)];
        let request = link
            .request(nldev::GET_SUMMARY)
            .with(nldev::DETAILS, details);
        let mut count = None;
        self.netlink.get(&request, &mut |answer| {
            let is_qps = |it: &&[u8]| nldev::find(it, nldev::SUMMARY_NAME) == Some(b"qp\0");
            let row = nldev::entries(answer, nldev::SUMMARY).find(is_qps);
            count = row.and_then(|it| nldev::find_number(it, nldev::SUMMARY_COUNT));
        })?;
        count.ok_or(ErrorKind::InvalidData.into())
    }

    /// The core ends a dump at the first QP that its driver cannot query, and does not say which.
    /// So this asks for each number after the last that came, until all QPs are accounted for.
    fn salvage_qps(
        &mut self,
        link: &Link,
        depth: Depth,
        (mut seen, last_qpn): (u64, Option<u32>),
        take: Take<'_>,
    ) -> io::Result<()> {
        let (count, began) = (self.count_qps(link, depth)?, Instant::now());
        let ports: Vec<u32> = link.ports.iter().map(|it| it.port).collect();
        let special = ports
            .iter()
            .flat_map(|&port| [0, GSI_QPN].map(|qpn| id_on_port(qpn, port)));
        let (mut bad, mut cause) = (0, None);
        for id in special.chain(last_qpn.map_or(0, |it| it + 1)..1 << 24) {
            if seen >= count || began.elapsed() > SALVAGE_TIME {
                break;
            }
            // The core answers EAGAIN for a QP of another port, and one in RESET has none.
            let answers = ports
                .iter()
                .map(|&port| self.one_qp(link, depth, (port, id), take));
            let is_elsewhere = |it: &io::Error| it.kind() == ErrorKind::WouldBlock;
            match { answers }.find(|it| !it.as_ref().is_err_and(is_elsewhere)) {
                Some(Err(error)) if error.kind() == ErrorKind::NotFound => continue,
                Some(Err(error)) => (bad, cause) = (bad + 1, Some(error)),
                _ => {}
            }
            seen += 1;
        }
        match bad + count.saturating_sub(seen) {
            0 => Ok(()),
            lost => {
                let cause = cause.unwrap_or(ErrorKind::TimedOut.into());
                Err(io::Error::other(format!(
                    "{lost} of {count} QPs are left out ({cause})"
                )))
            }
        }
    }
}
