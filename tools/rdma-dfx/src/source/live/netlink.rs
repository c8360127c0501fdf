// SPDX-License-Identifier: GPL-2.0

//! Requests to the RDMA core and to the IP stack, over netlink.

use std::io::{self, ErrorKind};

use netlink_packet_core::{
    NetlinkBuffer, NetlinkHeader, NLMSG_DONE, NLMSG_ERROR, NLM_F_DUMP, NLM_F_REQUEST,
};
use netlink_packet_utils::{nla::DefaultNla, Emitable};
use netlink_sys::{
    protocols::{NETLINK_RDMA, NETLINK_ROUTE},
    Socket,
};
use rustix::io::Errno;

/// Where nldev's commands begin among the types of messages.
const NLDEV: u16 = 5 << 10;

/// The kernel fills a dump's messages up to the size that we read, and to this at most.
const MESSAGE_BYTES: usize = 32 * 1024;

/// A command, with its attributes.
pub(super) struct Request {
    message_type: u16,
    /// The structure that rtnetlink has before the attributes.
    fixed: Vec<u8>,
    attributes: Vec<DefaultNla>,
}

impl Request {
    /// A command of nldev's.
    pub(super) fn new(command: u16) -> Self {
        Self::routing(NLDEV + command, &[])
    }

    /// A command of rtnetlink's.
    pub(super) fn routing(message_type: u16, fixed: &[u8]) -> Self {
        Self {
            message_type,
            fixed: fixed.into(),
            attributes: Vec::new(),
        }
    }

    pub(super) fn with(mut self, attribute: u32, payload: impl Into<Vec<u8>>) -> Self {
        self.attributes
            .push(DefaultNla::new(attribute as u16, payload.into()));
        self
    }

    pub(super) fn with_number(self, attribute: u32, number: u32) -> Self {
        self.with(attribute, number.to_ne_bytes())
    }
}

pub(super) struct Netlink {
    socket: Socket,
    buffer: Vec<u8>,
}

impl Netlink {
    pub(super) fn open() -> io::Result<Self> {
        Self::of(NETLINK_RDMA)
    }

    pub(super) fn open_routing() -> io::Result<Self> {
        Self::of(NETLINK_ROUTE)
    }

    fn of(protocol: isize) -> io::Result<Self> {
        Ok(Self {
            socket: Socket::new(protocol)?,
            buffer: Vec::with_capacity(MESSAGE_BYTES),
        })
    }

    /// Asks for one thing, and gives `take` the attributes of the answer.
    pub(super) fn get(&mut self, request: &Request, take: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        self.send(request, 0)?;
        self.receive(take).map(drop)
    }

    /// Asks for a list, and gives `take` the attributes of each message. That says whether the
    /// message had an entry.
    ///
    /// The core answers an entry that fits no message with an empty one, again and again. Such a
    /// dump ends here with EMSGSIZE. One empty message is usual, as the first may be a small one.
    pub(super) fn dump(
        &mut self,
        request: &Request,
        take: &mut dyn FnMut(&[u8]) -> bool,
    ) -> io::Result<()> {
        self.send(request, NLM_F_DUMP)?;
        let mut empty = 0;
        while self.receive(&mut |message| empty = if take(message) { 0 } else { empty + 1 })? {
            if empty > 2 {
                // A socket has one dump at a time, and only closing it ends that.
                *self = Self::open()?;
                return Err(Errno::MSGSIZE.into());
            }
        }
        Ok(())
    }

    fn send(&self, request: &Request, flags: u16) -> io::Result<()> {
        let attributes = request.attributes.as_slice();
        let mut header = NetlinkHeader::default();
        let fixed = header.buffer_len()..header.buffer_len() + request.fixed.len();
        let mut message = vec![0; fixed.end + attributes.buffer_len()];
        header.length = message.len() as u32;
        header.message_type = request.message_type;
        header.flags = NLM_F_REQUEST | flags;
        header.emit(&mut message);
        attributes.emit(&mut message[fixed.end..]);
        message[fixed].copy_from_slice(&request.fixed);
        self.socket.send(&message, 0).map(drop)
    }

    /// Reads one datagram. Says whether the answer may go on.
    fn receive(&mut self, take: &mut dyn FnMut(&[u8])) -> io::Result<bool> {
        self.buffer.clear();
        self.socket.recv(&mut self.buffer, 0)?;
        let mut rest = self.buffer.as_slice();
        while !rest.is_empty() {
            let message = NetlinkBuffer::new_checked(rest)
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error.to_string()))?;
            if let NLMSG_DONE | NLMSG_ERROR = message.message_type() {
                return match message
                    .payload()
                    .first_chunk()
                    .copied()
                    .map(i32::from_ne_bytes)
                {
                    Some(code @ ..0) => Err(io::Error::from_raw_os_error(-code)),
                    _ => Ok(false),
                };
            }
            take(message.payload());
            let len = message.length().next_multiple_of(4) as usize;
            rest = rest.get(len..).unwrap_or_default();
        }
        Ok(true)
    }
}
