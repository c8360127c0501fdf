// SPDX-License-Identifier: GPL-2.0

//! nldev's commands and attributes, by the numbers of `rdma_netlink.h` and the names of `rdma -j`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::model::field::{Key, Value};
use diag::{
    netlink::attributes,
    verbs::{QpState, QpType},
    words::Word,
};

pub(super) const GET_DEVICE: u16 = 1;
pub(super) const GET_PORT: u16 = 5;
pub(super) const GET_SYSTEM: u16 = 6;
pub(super) const GET_SUMMARY: u16 = 9;
pub(super) const GET_COUNTERS: u16 = 17;
pub(super) const GET_RAW_QP: u16 = 19;

pub(super) const DEVICE_INDEX: u32 = 1;
pub(super) const DEVICE_NAME: u32 = 2;
pub(super) const PORT: u32 = 3;
pub(super) const FIRMWARE: u32 = 5;
pub(super) const LID: u32 = 9;
pub(super) const PORT_STATE: u32 = 12;
pub(super) const SUMMARY: u32 = 15;
pub(super) const SUMMARY_NAME: u32 = 17;
pub(super) const SUMMARY_COUNT: u32 = 18;
pub(super) const QPN: u32 = 21;
pub(super) const PEER_QPN: u32 = 22;
pub(super) const RECEIVE_PSN: u32 = 23;
pub(super) const SEND_PSN: u32 = 24;
pub(super) const NETDEV_NAME: u32 = 51;
pub(super) const NETNS_MODE: u32 = 66;
pub(super) const PROTOCOL: u32 = 67;
pub(super) const COUNTERS: u32 = 80;
pub(super) const COUNTER_NAME: u32 = 82;
pub(super) const COUNTER_VALUE: u32 = 83;
pub(super) const RAW: u32 = 85;
pub(super) const SRQ_ID: u32 = 90;
pub(super) const DETAILS: u32 = 97;

pub(super) const PID: u32 = 28;
pub(super) const TYPE: u32 = 26;
pub(super) const STATE: u32 = 27;
const KERNEL_NAME: u32 = 29;
const SOURCE: u32 = 33;
const DESTINATION: u32 = 34;
const DRIVER: u32 = 52;
const DRIVER_STRING: u32 = 54;
const DRIVER_NUMBERS: [u32; 4] = [56, 57, 58, 59];

pub(super) const PORT_STATES: &[&str] = &["NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"];
const CM_STATES: &[&str] = &[
    "IDLE",
    "ADDR_QUERY",
    "ADDR_RESOLVED",
    "ROUTE_QUERY",
    "ROUTE_RESOLVED",
    "CONNECT",
    "DISCONNECT",
    "ADDR_BOUND",
    "LISTEN",
    "DEVICE_REMOVAL",
    "DESTROYING",
    "ADDRINFO_QUERY",
    "ADDRINFO_RESOLVED",
];

/// A kind of object that the core lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) command: u16,
    /// The attribute that holds a message's entries.
    pub(super) table: u32,
}

impl Kind {
    pub(super) const QP: Self = Self::new("qp", 10, 19);
    pub(super) const CM_ID: Self = Self::new("cm_id", 11, 30);
    pub(super) const CQ: Self = Self::new("cq", 12, 35);
    pub(super) const MR: Self = Self::new("mr", 13, 40);
    const PD: Self = Self::new("pd", 14, 46);
    pub(super) const CONTEXT: Self = Self::new("ctx", 22, 86);
    pub(super) const SRQ: Self = Self::new("srq", 23, 88);

    /// The kinds of which the model has a list.
    pub(super) const MODELLED: [Self; 5] =
        [Self::QP, Self::CQ, Self::SRQ, Self::CM_ID, Self::CONTEXT];
    /// The kinds of which it has none.
    pub(super) const ONLY_SAVED: [Self; 2] = [Self::MR, Self::PD];

    const fn new(name: &'static str, command: u16, table: u32) -> Self {
        Self {
            name,
            command,
            table,
        }
    }
}

/// The name of an attribute that is a plain number.
fn number_name(attribute: u32) -> Option<&'static str> {
    Some(match attribute {
        PORT => "port",
        QPN => "lqpn",
        PEER_QPN => "rqpn",
        RECEIVE_PSN => "rq-psn",
        SEND_PSN => "sq-psn",
        PID => "pid",
        37 => "cqe",
        38 => "users",
        42 => "rkey",
        43 => "lkey",
        45 => "mrlen",
        48 => "local-dma-lkey",
        49 => "unsafe-global-rkey",
        60 => "pdn",
        61 => "cqn",
        62 => "mrn",
        63 => "cm-idn",
        64 => "ctxn",
        SRQ_ID => "srqn",
        _ => return None,
    })
}

/// The payload of the first attribute of this type.
pub(super) fn find(bytes: &[u8], attribute: u32) -> Option<&[u8]> {
    Some(attributes(bytes).find(|it| it.kind == attribute)?.payload)
}

pub(super) fn number(payload: &[u8]) -> Option<u64> {
    match *payload {
        [byte] => Some(byte.into()),
        [a, b, c, d] => Some(u32::from_ne_bytes([a, b, c, d]).into()),
        _ => payload.try_into().ok().map(u64::from_ne_bytes),
    }
}

pub(super) fn find_number<T: TryFrom<u64>>(bytes: &[u8], attribute: u32) -> Option<T> {
    number(find(bytes, attribute)?)?.try_into().ok()
}

pub(super) fn text(payload: &[u8]) -> &[u8] {
    payload.strip_suffix(b"\0").unwrap_or(payload)
}

/// The payloads of the entries of a table.
pub(super) fn entries(bytes: &[u8], table: u32) -> impl Iterator<Item = &[u8]> {
    attributes(find(bytes, table).unwrap_or_default()).map(|it| it.payload)
}

/// A `struct sockaddr_storage` of IPv4 or IPv6.
fn socket_address(payload: &[u8]) -> Option<SocketAddr> {
    const AF_INET: u16 = 2;
    const AF_INET6: u16 = 10;

    let (family, rest) = payload.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let address = match u16::from_ne_bytes(*family) {
        AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes(*port)))
}

/// Gives `put` each attribute of an object that we have a name for.
pub(super) fn fields(kind: Kind, entry: &[u8], put: &mut impl FnMut(Key<'_>, Value<'_>)) {
    for attribute in attributes(entry) {
        let payload = attribute.payload;
        let small = || number(payload).and_then(|it| u32::try_from(it).ok());
        let mut put_text = |name: &str, text: Option<&str>| {
            text.inspect(|text| put(Key::Core(name.as_bytes()), Value::Text(text.as_bytes())));
        };
        let address = || socket_address(payload).map(|it| it.to_string());
        match attribute.kind {
            TYPE if kind != Kind::SRQ => {
                put_text(
                    "type",
                    small().and_then(QpType::from_number).map(Word::word),
                );
            }
            STATE if kind == Kind::QP => {
                put_text(
                    "state",
                    small().and_then(QpState::from_number).map(Word::word),
                );
            }
            STATE => put_text(
                "state",
                small().and_then(|it| CM_STATES.get(it as usize).copied()),
            ),
            SOURCE => put_text("src-addr", address().as_deref()),
            DESTINATION => put_text("dst-addr", address().as_deref()),
            KERNEL_NAME => put(Key::Core(b"comm"), Value::Text(text(payload))),
            DRIVER => driver_fields(payload, put),
            other => {
                if let Some((name, number)) = number_name(other).zip(number(payload)) {
                    put(Key::Core(name.as_bytes()), Value::Number(number));
                }
            }
        }
    }
}

/// The nest has a name and then a value, at times with padding or a hint for printing in between.
fn driver_fields(nest: &[u8], put: &mut impl FnMut(Key<'_>, Value<'_>)) {
    let mut name = None;
    for attribute in attributes(nest) {
        let value = match attribute.kind {
            DRIVER_STRING => Value::Text(text(attribute.payload)),
            kind if DRIVER_NUMBERS.contains(&kind) => {
                number(attribute.payload).map_or(Value::Other, Value::Number)
            }
            _ => continue,
        };
        match (name.take(), value) {
            (Some(name), value) => put(Key::Driver(name), value),
            (None, Value::Text(text)) => name = Some(text),
            (None, _) => {}
        }
    }
}
