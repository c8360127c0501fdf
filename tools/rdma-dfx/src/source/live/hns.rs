// SPDX-License-Identifier: GPL-2.0

//! The hardware's context of an hns QP, which the stock driver gives to root as a raw dump.
//!
//! It is decoded at once, by the tables that the module uses, since the rest of it has addresses.

use std::{io, net::Ipv6Addr};

use super::{
    netlink::Netlink,
    nldev::{self, Kind},
    read_line,
};
use crate::model::{
    device::Link,
    field::{Key, Value},
    name::Name,
};
use diag::{
    hns::decode::{self, Chip, QpContext, QpShape},
    value,
    verbs::{QpState, QpType},
    words::Word,
};

/// Only hns has this attribute in a QP's entry.
const SIGN: &[u8] = b"ext_sge_sge_cnt";

/// The context of one QP.
pub(super) struct Context {
    bytes: QpContext,
    chip: Chip,
    shape: QpShape,
}

impl Context {
    /// Gives `put` its fields under the module's names, after a mark that they are not the module's.
    pub(super) fn fields(&self, put: &mut impl FnMut(Key<'_>, Value<'_>)) {
        put(Key::Core(b"context"), Value::Text(b"hns"));
        let mut put = |value::Name(name, _), value| {
            let key = Key::Driver(name.as_bytes());
            match value {
                value::Value::Number(number) => put(key, Value::Number(number)),
                value::Value::Gid(gid) => {
                    put(key, Value::Text(Ipv6Addr::from(gid).to_string().as_bytes()))
                }
                _ => {}
            }
        };
        decode::qp(&self.bytes, self.chip, self.shape, None, &mut put);
        decode::retry_limits(&self.bytes, &mut put);
    }
}

/// hip08 is revision 0x21 of its PCI function. Where sysfs does not tell, only hip09 has counters.
fn chip_of(link: &Link) -> Chip {
    let is_hip08 = match read_line(link.in_sysfs("device/revision")) {
        Some(revision) => revision.as_str() == "0x21",
        None => !link.in_sysfs("ports/1/hw_counters").exists(),
    };
    if is_hip08 {
        Chip::Hip08
    } else {
        Chip::Hip09
    }
}

/// Asks for contexts while a dump is under way, which takes a socket of its own.
pub(super) struct Contexts {
    netlink: Netlink,
    /// The device that was asked last, and its chip.
    latest: Option<(Name, Chip)>,
}

impl Contexts {
    pub(super) fn open() -> io::Result<Self> {
        let netlink = Netlink::open()?;
        Ok(Self {
            netlink,
            latest: None,
        })
    }

    /// The context of the QP that has this entry in a dump, if it is of hns and has one to give.
    pub(super) fn of(&mut self, link: &Link, entry: &[u8]) -> Option<Context> {
        let mut is_hns = false;
        nldev::fields(Kind::QP, entry, &mut |key, _| {
            is_hns |= matches!(key, Key::Driver(SIGN))
        });
        let number = |attribute| nldev::find_number::<u32>(entry, attribute);
        let transport = QpType::from_number(number(nldev::TYPE).filter(|_| is_hns)?)?;

        // A QP in RESET has no context, and zeroes say the same.
        let mut bytes = Some([0; size_of::<QpContext>()]);
        if QpState::from_number(number(nldev::STATE)?) != Some(QpState::Reset) {
            let (port, qpn) = (number(nldev::PORT)?, number(nldev::QPN)?);
            let id = if transport == QpType::Gsi {
                qpn | (port << 24)
            } else {
                qpn
            };
            let request = link
                .request(nldev::GET_RAW_QP)
                .with_number(nldev::PORT, port);
            // Linux 6.1 gives only a few words of it, in an order of their own.
            let mut take = |answer: &[u8]| {
                bytes = nldev::find(answer, nldev::RAW)
                    .and_then(<[u8]>::first_chunk)
                    .copied();
            };
            self.netlink
                .get(&request.with_number(nldev::QPN, id), &mut take)
                .ok()?;
        }

        self.latest.take_if(|(name, _)| *name != link.ifname);
        let (_, chip) = self
            .latest
            .get_or_insert_with(|| (link.ifname.clone(), chip_of(link)));
        let shape = QpShape {
            connected: !transport.is_datagram(),
            send_ring: transport != QpType::XrcTarget,
            // Its index of posted receives lags behind a word in the program's memory.
            receive_ring: false,
            send_cq: false,
            receive_cq: false,
        };
        Some(Context {
            bytes: bytes?,
            chip: *chip,
            shape,
        })
    }
}
