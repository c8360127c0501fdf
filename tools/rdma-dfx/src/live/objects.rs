// SPDX-License-Identifier: GPL-2.0

//! Dumping a device's objects, and getting past one that fails.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use super::{
    netlink::Request,
    nldev::{self, Kind},
    Machine,
};
use crate::model::{
    field::{FromFields, Key, Value},
    host::Link,
    name::Name,
    objects::Common,
    qp::Qp,
};

/// How long to go on asking for single QPs after their dump has failed.
const SALVAGE_TIME: Duration = Duration::from_secs(10);

/// The netlink attributes of one object.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    kind: Kind,
    device: Name,
    bytes: &'a [u8],
}

impl Entry<'_> {
    /// Gives `put` its attributes, as `rdma -j -dd` names them.
    pub fn fields(self, put: &mut impl FnMut(Key<'_>, Value<'_>)) {
        put(
            Key::Core(b"ifname"),
            Value::Text(self.device.as_str().as_bytes()),
        );
        nldev::fields(self.kind, self.bytes, put);
    }

    pub fn parse<T: FromFields>(self) -> T {
        let mut object = T::default();
        // Another driver may use one of our names for something else, which we then do without.
        self.fields(&mut |key, value| _ = object.set(key, value));
        object
    }

    /// The thread that has made it.
    pub fn tid(self) -> Option<u32> {
        nldev::find_number(self.bytes, nldev::PID)
    }
}

/// Whether to ask for the module's attributes.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Plain,
    Details,
}

fn request(link: &Link, kind: Kind, depth: Depth) -> Request {
    link.request(kind.command)
        .with(nldev::DETAILS, [u8::from(depth == Depth::Details)])
}

impl Machine {
    /// Gives `take` each object of a kind that can be read. The link notes it if some cannot.
    pub fn each(
        &mut self,
        link: &mut Link,
        kind: Kind,
        depth: Depth,
        take: &mut dyn FnMut(Entry<'_>),
    ) {
        let (device, mut seen, mut last_qpn) = (link.ifname, 0, None);
        let mut outcome = self
            .netlink
            .dump(&request(link, kind, depth), &mut |message| {
                for bytes in nldev::entries(message, kind.table) {
                    seen += 1;
                    // A port's QP 0 and QP 1 are listed after all others.
                    last_qpn = last_qpn.max(nldev::find_number(bytes, nldev::QPN));
                    take(Entry {
                        kind,
                        device,
                        bytes,
                    });
                }
            });
        if outcome.is_err() && kind == Kind::QP {
            outcome = self.salvage_qps(link, depth, (seen, last_qpn), take);
        }
        link.note(&format!("{} list", kind.name), outcome);
    }

    pub fn list<T: FromFields>(&mut self, link: &mut Link, kind: Kind) -> Vec<T> {
        let mut objects = Vec::new();
        self.each(link, kind, Depth::Details, &mut |entry| {
            objects.push(entry.parse())
        });
        objects
    }

    /// The contexts with their owners, and without the totals that cost a walk over all objects.
    pub fn contexts(&mut self, link: &mut Link) -> Vec<Common> {
        let mut contexts = Vec::new();
        self.each(link, Kind::CONTEXT, Depth::Plain, &mut |entry| {
            contexts.push(entry.parse())
        });
        contexts
    }

    fn one_qp(
        &mut self,
        link: &Link,
        depth: Depth,
        (port, id): (u32, u32),
        take: &mut dyn FnMut(Entry<'_>),
    ) -> io::Result<()> {
        let (kind, device) = (Kind::QP, link.ifname);
        let request = request(link, kind, depth).with_number(nldev::PORT, port);
        let request = request.with_number(nldev::QPN, id);
        self.netlink.get(&request, &mut |bytes| {
            take(Entry {
                kind,
                device,
                bytes,
            })
        })
    }

    /// A QP as it is now, with details. It fails for one that has gone or been reset.
    pub fn qp_again(&mut self, link: &Link, qp: &Qp) -> io::Result<Qp> {
        let mut again = Qp::default();
        self.one_qp(link, Depth::Details, (qp.port, qp.id()), &mut |it| {
            again = it.parse()
        })?;
        Ok(again)
    }

    fn count_qps(&mut self, link: &Link, depth: Depth) -> io::Result<u64> {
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
        take: &mut dyn FnMut(Entry<'_>),
    ) -> io::Result<()> {
        let (count, began) = (self.count_qps(link, depth)?, Instant::now());
        let ports: Vec<u32> = link.ports.iter().map(|it| it.port).collect();
        let special = ports.iter().flat_map(|port| [port << 24, (port << 24) | 1]);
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
