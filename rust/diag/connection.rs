// SPDX-License-Identifier: GPL-2.0

//! Following an rdma_cm connection while it is being made, and judging why it was not.

use super::{
    cause::Detail,
    column::Gid,
    errno::Errno,
    fault::{Fault, FaultKind, User, STUCK_MS},
    value::{Put, Value},
    words::{words, Word},
};

words! {
    /// An event that rdma_cm gives to a program.
    enum CmEvent: ("rdma_cm_event_type", None);
    AddressResolved = 0 "addr_resolved",
    AddressError = 1 "addr_error",
    RouteResolved = 2 "route_resolved",
    RouteError = 3 "route_error",
    ConnectRequest = 4 "connect_request",
    ConnectResponse = 5 "connect_response",
    ConnectError = 6 "connect_error",
    Unreachable = 7 "unreachable",
    Rejected = 8 "rejected",
    Established = 9 "established",
    Disconnected = 10 "disconnected",
    DeviceRemoval = 11 "device_removal",
    MulticastJoin = 12 "multicast_join",
    MulticastError = 13 "multicast_error",
    AddressChange = 14 "addr_change",
    TimewaitExit = 15 "timewait_exit",
}

words! {
    /// Whose turn it is in a connection that is being made.
    enum CmWait: ("rdma_dfx_cm_wait", None);
    Peer = 1 "peer",
    Application = 2 "application",
}

words! {
    /// Why a connection was not made. tools/glossary explains each.
    enum CmReason: ("rdma_dfx_cm_reason", None);
    Unknown = 1 "unknown",
    NoListener = 2 "no_listener",
    ByApplication = 3 "by_application",
    Timeout = 4 "timeout",
    StaleConnection = 5 "stale_connection",
    NoRoute = 6 "no_route",
    NoDevice = 7 "no_device",
    NoAnswer = 8 "no_answer",
    NotAccepted = 9 "not_accepted",
    Refused = 10 "refused",
    Killed = 11 "killed",
    Backlog = 12 "backlog",
    NoAddress = 13 "no_address",
    InUse = 14 "in_use",
    Simultaneous = 15 "simultaneous",
}

/// The number of the reason with which a request for a port without a listener is rejected.
pub const REJECT_NO_LISTENER: i32 = 8;

impl CmReason {
    /// A status is an errno if it is negative, and otherwise a number from the peer.
    fn of(event: CmEvent, status: i32) -> Self {
        match (event, status) {
            (CmEvent::Rejected, 4) => Self::Timeout,
            (CmEvent::Rejected, REJECT_NO_LISTENER) => Self::NoListener,
            (CmEvent::Rejected, 10) => Self::StaleConnection,
            (CmEvent::Rejected, 28) => Self::ByApplication,
            // This is how the look-up of a UD service ends.
            (CmEvent::Unreachable, 1) => Self::NoListener,
            (CmEvent::Unreachable, 2) => Self::ByApplication,
            (_, 0..) => Self::Unknown,
            _ => match Errno(status.unsigned_abs()) {
                Errno::TIMED_OUT => Self::Timeout,
                // iWARP's drivers say this of a closed port as well as of a program's reject.
                Errno::REFUSED => Self::Refused,
                Errno::NO_NETWORK | Errno::NO_HOST => Self::NoRoute,
                Errno::NO_DEVICE if event == CmEvent::AddressError => Self::NoDevice,
                // `rdma_resolve_addr` binds to the source address that it is given.
                Errno::NO_ADDRESS if event == CmEvent::AddressError => Self::NoAddress,
                Errno::IN_USE if event == CmEvent::AddressError => Self::InUse,
                _ => Self::Unknown,
            },
        }
    }
}

/// Whether a reject with this status can come of a program's reject, or of a withdrawn request.
fn is_from_a_program(status: i32) -> bool {
    use CmReason::{ByApplication, Refused, Timeout};

    // siw reports a reject as a reset.
    let is_reset = status < 0 && Errno(status.unsigned_abs()) == Errno::RESET;
    let reason = CmReason::of(CmEvent::Rejected, status);
    is_reset || matches!(reason, ByApplication | Refused | Timeout)
}

/// Something that happens to a cm_id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Its program is given an event with this status.
    Event(CmEvent, i32),
    /// A call has failed at once, with the status that this event would have had.
    CallFailed(CmEvent, i32),
    /// It sends a request or a reply, which the peer must answer.
    Asks,
    /// It sends the last message of the exchange.
    Confirms,
    Rejects,
    Disconnects,
    /// It is disconnected while its process dies, whose QP may go before its cm_id does.
    CutOff,
    Destroyed,
    /// It is destroyed as its process dies of this signal, which the peer will take for a disconnect.
    Killed(u32),
}

impl Step {
    /// Whether it is the last of its cm_id.
    pub fn is_last(self) -> bool {
        matches!(self, Self::Destroyed | Self::Killed(_))
    }

    /// How it explains that the connection's QP is moved to ERR, if it does.
    pub fn ending(self) -> Option<Detail> {
        match self {
            Self::Event(CmEvent::Rejected, _) | Self::Rejects => Some(Detail::CmRejected),
            Self::Event(CmEvent::Disconnected, _) | Self::Disconnects | Self::CutOff => {
                Some(Detail::CmDisconnected)
            }
            _ => None,
        }
    }
}

/// What has become of the connection of a QP.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// iWARP has connected it to this address, of which no `modify_qp` tells.
    Made(Gid),
    /// It has ended, or was never made.
    Ended(Detail),
}

/// Who wants a connection, and with whom.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ends {
    pub user: User,
    pub qpn: Option<u32>,
    /// Our address, unless it is a wildcard, and our port.
    pub source: Option<Gid>,
    pub port: Option<u16>,
    /// The peer's address and port.
    pub peer: Option<(Gid, u16)>,
    /// The owner takes only an iWARP device.
    pub is_iwarp_only: bool,
}

/// A stage that an attempt to connect reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The peer's address or the route to it is known, and no request has been sent yet.
    Resolving,
    /// A request has been sent or received.
    Waiting,
    Made,
    /// One of the two programs has rejected the request, or has withdrawn it.
    TurnedDown,
    Failed,
}

/// An attempt to connect that has just reached a new stage.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub stage: Stage,
    pub is_passive: bool,
    pub began_ms: u64,
}

/// How far a cm_id has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct CmState {
    last_event: Option<CmEvent>,
    wait: Option<CmWait>,
    /// It was made for a request from the peer.
    is_passive: bool,
    /// It has been established, and did not end while its process lived.
    is_open: bool,
    began_ms: u64,
    changed_ms: u64,
}

impl CmState {
    /// The progress of a cm_id that we see for the first time.
    pub fn new(now_ms: u64) -> Self {
        Self {
            began_ms: now_ms,
            changed_ms: now_ms,
            ..Self::default()
        }
    }

    /// Takes a step, and gives the fault that it is, if it is one.
    pub fn take(&mut self, step: Step, now_ms: u64, ends: impl FnOnce() -> Ends) -> Option<Fault> {
        let before = *self;
        if let Step::Event(event, _) = step {
            self.last_event = Some(event);
            self.is_passive |= event == CmEvent::ConnectRequest;
            self.is_open = event == CmEvent::Established;
        } else if step == Step::CutOff {
            self.last_event = Some(CmEvent::Disconnected);
        }
        self.changed_ms = now_ms;
        self.wait = match step {
            Step::Asks => Some(CmWait::Peer),
            Step::Event(CmEvent::ConnectRequest | CmEvent::ConnectResponse, _) => {
                Some(CmWait::Application)
            }
            Step::Event(CmEvent::AddressChange, _) => before.wait,
            _ => None,
        };
        before.judge(step, now_ms.saturating_sub(before.changed_ms), ends)
    }

    /// The stage that a step has brought the cm_id to from the state `before`, if that is new.
    pub fn attempt(&self, before: &Self, step: Step) -> Option<Attempt> {
        use CmEvent::{AddressResolved, Established, Rejected, RouteResolved};

        let stage = match (before.wait, self.wait, step) {
            (None, None, Step::Event(AddressResolved | RouteResolved, _)) => Stage::Resolving,
            (None, Some(_), _) => Stage::Waiting,
            (Some(_), None, Step::Confirms | Step::Event(Established, _)) => Stage::Made,
            (Some(_), None, Step::Rejects) => Stage::TurnedDown,
            (Some(_), None, Step::Destroyed) if !self.is_passive => Stage::TurnedDown,
            (Some(_), None, Step::Event(Rejected, status)) if is_from_a_program(status) => {
                Stage::TurnedDown
            }
            (Some(_), None, _) => Stage::Failed,
            _ => return None,
        };
        Some(Attempt {
            stage,
            is_passive: self.is_passive,
            began_ms: self.began_ms,
        })
    }

    fn judge(&self, step: Step, waited_ms: u64, ends: impl FnOnce() -> Ends) -> Option<Fault> {
        use CmEvent::{AddressError, ConnectError, Rejected, RouteError, Unreachable};

        let (cause, reason, status) = match (step, self.wait) {
            // Our own reject has ended the attempt, and has crossed the peer's withdrawal.
            (Step::Event(Rejected, _), None) if self.is_passive && !self.is_open => return None,
            (Step::Event(event, status) | Step::CallFailed(event, status), _) => match event {
                AddressError | RouteError | ConnectError | Unreachable | Rejected => {
                    (event.word(), CmReason::of(event, status), status)
                }
                _ => return None,
            },
            (Step::Rejects, Some(CmWait::Application)) => {
                (Rejected.word(), CmReason::ByApplication, 0)
            }
            (Step::Killed(signal), None) if self.is_open => {
                return Some(ends().killed(self.is_passive, signal));
            }
            (_, Some(wait)) if step.is_last() && waited_ms >= STUCK_MS => match wait {
                CmWait::Peer => ("abandoned", CmReason::NoAnswer, 0),
                CmWait::Application => ("abandoned", CmReason::NotAccepted, 0),
            },
            _ => return None,
        };
        let ends = ends();
        let reason = match reason {
            // The SMB client tries iWARP alone, and then the other transports.
            CmReason::NoDevice if ends.is_iwarp_only => return None,
            // With a port of the caller's choice, the same errno can mean that the port is taken.
            CmReason::NoAddress if ends.port != Some(0) => CmReason::Unknown,
            _ => reason,
        };
        let mut fault = ends.fault(self.is_passive, cause, reason);
        match status {
            0 => {}
            1.. => fault.info.add("status", status),
            _ => fault.info.add("errno", status.unsigned_abs()),
        }
        fault
            .info
            .add_known("waited_ms", self.wait.map(|_| waited_ms));
        Some(fault)
    }

    /// Puts the attributes of its cm_id.
    pub fn show(&self, now_ms: u64, put: Put<'_>) {
        let words = [
            ("last_event", self.last_event.map(Word::word)),
            ("cm_wait", self.wait.map(Word::word)),
        ];
        for (name, word) in words {
            word.inspect(|word| put(name.into(), Value::Text(word)));
        }
        let elapsed_ms = now_ms.saturating_sub(self.changed_ms);
        put("state_ms".into(), Value::Count(elapsed_ms));
    }
}

impl Ends {
    fn killed(self, is_passive: bool, signal: u32) -> Fault {
        let mut fault = self.fault(is_passive, "abandoned", CmReason::Killed);
        fault.info.add("signal", signal);
        fault.classified()
    }

    /// The listener's port, by which both ends know the service.
    pub(super) fn listener_port(&self, is_passive: bool) -> Option<u16> {
        match is_passive {
            true => self.port,
            false => self.peer.map(|(_, port)| port),
        }
    }

    /// The fault of a connection between these ends.
    pub(super) fn fault(self, is_passive: bool, cause: &'static str, reason: CmReason) -> Fault {
        let mut fault = Fault {
            qpn: self.qpn,
            peer: self.peer.map(|(address, _)| address),
            cause: Some(cause),
            detail: Some(reason.word()),
            ..Fault::new(FaultKind::CmFailed, self.user)
        };
        let side = if is_passive { "passive" } else { "active" };
        fault.info.add("side", side);
        fault.info.add_known("src", self.source);
        fault.info.add_known("port", self.listener_port(is_passive));
        fault
    }
}
