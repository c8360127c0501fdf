// SPDX-License-Identifier: GPL-2.0

//! The hardware's context of a QP, which the stock hns and mlx5 drivers give to root as a raw dump.
//!
//! Only its decoded fields are passed on, under the module's names, as the rest has addresses.

use std::{io, net::Ipv6Addr};

use super::{hns, mlx5, netlink::Netlink, nldev};
use crate::model::{
    device::Link,
    field::{Key, Value},
};
use diag::value;

/// The context of one QP.
#[derive(Clone)]
pub(super) enum Context {
    Hns(Box<hns::Context>),
    Mlx5(Box<mlx5::Context>),
}

impl Context {
    /// Gives `put` its fields, after a mark that they are not the module's.
    pub(super) fn fields(&self, put: &mut impl FnMut(Key<'_>, Value<'_>)) {
        let mark = match self {
            Self::Hns(_) => "hns",
            Self::Mlx5(context) => context.mark(),
        };
        put(Key::Core(b"context"), Value::Text(mark.as_bytes()));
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
        match self {
            Self::Hns(context) => context.show(&mut put),
            Self::Mlx5(context) => context.show(&mut put),
        }
    }
}

/// Asks for contexts while a dump is under way, which takes a socket of its own.
pub(super) struct Contexts {
    netlink: Netlink,
    /// The module decodes hns's contexts itself, so this is there only without it.
    hns: Option<hns::Reader>,
    mlx5: mlx5::Reader,
}

impl Contexts {
    pub(super) fn open(has_module: bool) -> io::Result<Self> {
        Ok(Self {
            netlink: Netlink::open()?,
            hns: (!has_module).then(hns::Reader::default),
            mlx5: mlx5::Reader::default(),
        })
    }

    /// The context of the QP that has this entry in a dump, if its driver has one to give.
    pub(super) fn of(&mut self, link: &Link, entry: &[u8]) -> Option<Context> {
        let raw_dump = |id: u32| {
            let port = nldev::find_number(entry, nldev::PORT).ok_or(io::ErrorKind::NotFound)?;
            let request = link.request(nldev::GET_RAW_QP);
            let request = request.with_number(nldev::PORT, port);
            let mut dump = Vec::new();
            self.netlink
                .get(&request.with_number(nldev::QPN, id), &mut |answer| {
                    dump.extend(nldev::find(answer, nldev::RAW).unwrap_or_default());
                })?;
            Ok(dump)
        };
        Some(match link.is_mlx5() {
            true => Context::Mlx5(self.mlx5.read(link, entry, raw_dump)?.into()),
            false => Context::Hns(self.hns.as_mut()?.read(link, entry, raw_dump)?.into()),
        })
    }
}
