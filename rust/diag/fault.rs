// SPDX-License-Identifier: GPL-2.0

//! The one record of a fault, which the event, the history and the kernel log all show.

use core::fmt::{self, Display, Formatter, Write};

use super::{
    column::Gid,
    quoting::{OrDash, Quoted},
    words::{words, Word},
};

words! {
    /// What has gone wrong. tools/glossary explains each.
    enum FaultKind: ("rdma_dfx_fault_kind", None);
    QpFailed = 1 "qp_failed",
    QpAbandoned = 2 "qp_abandoned",
    VerbRefused = 3 "verb_refused",
    CmFailed = 4 "cm_failed",
    CqOverflow = 5 "cq_overflow",
    Device = 6 "device",
    CqError = 7 "cq_error",
}

/// Whatever is given up after this long was stuck, and not merely in progress.
pub const STUCK_MS: u64 = 1_000;

/// A user of RDMA: a process, or a part of the kernel. The default is nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct User {
    /// A process has these two, as the initial namespaces number them.
    pub pid: Option<u32>,
    pub uid: Option<u32>,
    /// It ends at the first NUL. A process chooses its own.
    pub name: [u8; 32],
}

/// The figures behind a verdict, as `name=value` pairs. They hold no key and no memory address.
#[derive(Clone, Copy)]
pub struct Info {
    bytes: [u8; Self::CAPACITY],
    len: usize,
}

impl Info {
    const CAPACITY: usize = 192;

    /// Adds a pair, if there is room for the whole of it.
    pub fn add(&mut self, name: &str, value: impl Display) {
        let (len, space) = (self.len, if self.len == 0 { "" } else { " " });
        if write!(self, "{space}{name}={value}").is_err() {
            self.len = len;
        }
    }

    /// Adds a pair, if its value is known.
    pub fn add_known(&mut self, name: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.add(name, value));
    }

    /// All of the pairs, as the value of one field.
    pub fn quoted(&self) -> Quoted<'_> {
        Quoted(self.bytes.get(..self.len).unwrap_or_default())
    }
}

impl Write for Info {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.len.saturating_add(text.len());
        let room = self.bytes.get_mut(self.len..end).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.len = end;
        Ok(())
    }
}

/// Something that went wrong, and to whom.
#[derive(Clone, Copy)]
pub struct Fault {
    pub kind: FaultKind,
    pub user: User,
    pub qpn: Option<u32>,
    pub peer: Option<Gid>,
    pub peer_qpn: Option<u32>,
    pub cause: Option<&'static str>,
    pub detail: Option<&'static str>,
    pub info: Info,
    /// Healthy programs cause it too, so it stays out of the kernel log.
    pub is_routine: bool,
}

impl Fault {
    /// A fault of which nothing else is known yet.
    pub fn new(kind: FaultKind, user: User) -> Self {
        Self {
            kind,
            user,
            qpn: None,
            peer: None,
            peer_qpn: None,
            cause: None,
            detail: None,
            info: Info {
                bytes: [0; Info::CAPACITY],
                len: 0,
            },
            is_routine: false,
        }
    }

    /// The same fault, with its words.
    pub fn because(mut self, cause: impl Word, detail: Option<impl Word>) -> Self {
        self.cause = Some(cause.word());
        self.detail = detail.map(Word::word);
        self
    }
}

words! {
    /// What has happened to a device.
    enum DeviceTrouble: ("rdma_dfx_device_trouble", None);
    PortDown = 1 "port_down",
    Fatal = 2 "fatal",
}

impl DeviceTrouble {
    /// Its fault. `port` is `None` if it concerns the whole device.
    pub fn fault(self, port: Option<u32>) -> Fault {
        let mut fault = Fault::new(FaultKind::Device, User::default());
        fault.cause = Some(self.word());
        fault.info.add_known("port", port);
        fault
    }
}

/// A fault with its time and place. It shows as the fields of one line.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The seconds since 1970.
    pub time: i64,
    /// The device's name, up to the first NUL. It is empty if no device is involved yet.
    pub device: [u8; 64],
    pub fault: Fault,
}

impl Entry {
    /// No line is longer, even if every byte of its names is escaped.
    pub const LONGEST: usize = 896;

    /// The name and the text of each field after `time`, in the order in which they are shown.
    pub fn with_fields<R>(&self, take: impl FnOnce([(&str, &dyn Display); 10]) -> R) -> R {
        let fault = &self.fault;
        take([
            ("dev", &Quoted::until_nul(&self.device)),
            ("kind", &fault.kind.word()),
            ("pid", &OrDash(fault.user.pid)),
            ("comm", &Quoted::until_nul(&fault.user.name)),
            ("qpn", &OrDash(fault.qpn)),
            ("peer", &OrDash(fault.peer)),
            ("peer_qpn", &OrDash(fault.peer_qpn)),
            ("cause", &OrDash(fault.cause)),
            ("detail", &OrDash(fault.detail)),
            ("info", &fault.info.quoted()),
        ])
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "time={}", self.time)?;
        self.with_fields(|fields| {
            let mut fields = fields.into_iter();
            fields.try_for_each(|(name, value)| write!(f, " {name}={value}"))
        })
    }
}
