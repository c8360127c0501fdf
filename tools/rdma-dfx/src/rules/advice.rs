// SPDX-License-Identifier: GPL-2.0

//! What the module's words and figures mean, for the rules that pass them on.

use std::{io, net::Ipv6Addr};

use super::{
    symptom::{Insight, Local, Part, Symptom, Want},
    wording::{counted, request, signal, span},
};
use crate::model::{
    history::Fault,
    name::{word, Quoted},
    object::Object,
};
use diag::{
    cause::{Cause, Detail},
    wait::SendWait,
};
use glossary::{Entry, Explain, Situation};

/// The words of a QP's wait or failure, as far as we know them.
pub(super) struct QpWords {
    wait: Option<SendWait>,
    failure: Option<Cause>,
    detail: Option<Detail>,
}

impl QpWords {
    /// The words of a symptom whose cause is an `sq_wait`.
    pub(super) fn of_wait(symptom: &Symptom<'_>) -> Self {
        Self {
            wait: symptom.cause.and_then(word),
            failure: None,
            detail: symptom.detail.and_then(word),
        }
    }

    /// The words of a symptom whose cause is an `err_cause`.
    pub(super) fn of_failure(symptom: &Symptom<'_>) -> Self {
        Self {
            wait: None,
            failure: symptom.cause.and_then(word),
            detail: symptom.detail.and_then(word),
        }
    }

    fn want(&self) -> Option<Want> {
        use Cause::{RemoteAccess, RemoteInvalidRequest, RemoteOperation, RetryExceeded};
        use Detail::{LargerThanAcked, NeverAnswered, PeerNotReady, PeerWentSilent};
        use SendWait::{Ack, Fence, RdAtomic, Rnr, Window};

        match (self.wait, self.failure, self.detail) {
            (.., Some(PeerNotReady)) | (Some(Rnr), _, None) => Some(Want::Receive),
            (_, Some(Cause::RnrRetryExceeded), None) => Some(Want::Receive),
            (_, Some(RemoteAccess | RemoteInvalidRequest | RemoteOperation), _) => {
                Some(Want::Reason)
            }
            (_, Some(Cause::Unknown), _) => Some(Want::Reason),
            (Some(Ack | Fence | RdAtomic | Window), ..) | (_, Some(RetryExceeded), _) => {
                let is_silence =
                    |it| matches!(it, NeverAnswered | PeerWentSilent | LargerThanAcked);
                self.detail.is_none_or(is_silence).then_some(Want::Answer)
            }
            _ => None,
        }
    }

    /// Adds to a symptom what these words say of where its cause lies.
    pub(super) fn inform<'a>(&self, symptom: Symptom<'a>) -> Symptom<'a> {
        let wants = self.want();
        let insight = match wants {
            Some(Want::Receive) if symptom.is_hang() => None,
            Some(Want::Answer) if self.detail == Some(Detail::LargerThanAcked) => {
                Some(Insight::Pattern)
            }
            Some(Want::Answer) => Some(Insight::Silence),
            Some(Want::Reason) if self.failure == Some(Cause::Unknown) => Some(Insight::Silence),
            Some(Want::Reason) => Some(Insight::Refusal),
            _ => Some(Insight::Cause),
        };
        let overflowed = symptom
            .object
            .qpn()
            .filter(|_| self.failure == Some(Cause::CqOverflow));
        Symptom {
            wants,
            insight,
            local: (self.failure == Some(Cause::LinkDown)).then_some(Local::LinkDown),
            breaks: overflowed.map(Part::CqOf),
            ..symptom
        }
    }

    /// The entry of the most exact word.
    pub(super) fn explain(&self, situation: Situation) -> Option<Entry> {
        let detail = self.detail.map(|detail| detail.explain(situation));
        let failure = || self.failure.map(|cause| cause.explain(situation));
        detail
            .or_else(failure)
            .or_else(|| self.wait.map(|wait| wait.explain(situation)))
    }
}

/// An errno by its name, where it is one that RDMA's calls give, and its text.
fn errno(number: i32) -> String {
    #[rustfmt::skip]
    const NAMES: &[(i32, &str)] = &[
        (1, "EPERM"), (2, "ENOENT"), (5, "EIO"), (9, "EBADF"), (11, "EAGAIN"), (12, "ENOMEM"),
        (13, "EACCES"), (14, "EFAULT"), (16, "EBUSY"), (19, "ENODEV"), (22, "EINVAL"),
        (28, "ENOSPC"), (61, "ENODATA"), (95, "EOPNOTSUPP"), (97, "EAFNOSUPPORT"),
        (98, "EADDRINUSE"), (99, "EADDRNOTAVAIL"), (101, "ENETUNREACH"), (104, "ECONNRESET"),
        (110, "ETIMEDOUT"), (111, "ECONNREFUSED"), (113, "EHOSTUNREACH"),
    ];

    let text = io::Error::from_raw_os_error(number).to_string();
    let text = text.split(" (os error").next().unwrap_or_default();
    match NAMES.iter().find(|&&(known, _)| known == number) {
        Some((_, name)) => format!("the error was {name} ({text})"),
        None => format!("the error was number {number} ({text})"),
    }
}

/// One figure as a phrase. It is `None` for one that another phrase has, or that only experts use.
fn phrase(fault: &Fault, name: &str, value: &str) -> Option<String> {
    let has = |other: &str| fault.figures().any(|(name, _)| name == other);
    let address = || {
        value
            .parse()
            .map_or(value.into(), |it: Ipv6Addr| it.to_canonical().to_string())
    };
    Some(match name {
        "len" if has("opcode") => return None,
        "value" | "limit" if has("field") => return None,
        "idle_ms" | "waited_ms" | "dlid" | "rx_dropped" => return None,
        _ if name.ends_with("_pkts") || name.ends_with("_rcvd") => return None,
        "opcode" if !has("len") => format!("the operation was {}", Quoted(value)),
        "opcode" => format!("on {}", request(value, fault.figure("len")?)),
        "errno" => errno(value.parse().ok()?),
        "signal" | "dying_of" => format!("its process died of {}", signal(value.parse().ok()?)),
        "heard_ms" if value.len() < 4 => "the peer was heard just before".into(),
        "heard_ms" => format!(
            "the peer was last heard {} before",
            span(value.parse().ok()?)
        ),
        "field" => {
            let asked = fault
                .figure::<String>("value")
                .map(|asked| format!(" was {asked}"));
            let limit = fault
                .figure::<String>("limit")
                .map(|most| format!(", and the limit is {most}"));
            match (asked, limit) {
                (None, None) => format!("the field is {value}"),
                (asked, limit) => format!(
                    "{value}{}{}",
                    asked.unwrap_or_default(),
                    limit.unwrap_or_default()
                ),
            }
        }
        "side" if value == "active" => "it was the client".into(),
        "side" => "it was the server".into(),
        "src" | "sgid" => format!("its own address is {}", address()),
        "dgid" => format!("the peer's address is {}", address()),
        "sgid_idx" => format!("the index into the GID table is {value}"),
        "port" => format!("port {value}"),
        "status" => format!("the peer's code for that is {value}"),
        "len" => format!("{value} B were asked for"),
        "err_len" => format!("the access was to {value} B"),
        "pinned" => format!("{value} B were pinned already"),
        "limit" => format!("the limit is {value} B"),
        "offset" => format!("the page is at offset {value}"),
        "access" => format!("the access flags are {value}"),
        "type" => format!("the QP's type is {value}"),
        "from" => format!("from state {value}"),
        "to" => format!("to state {value}"),
        "missing" => format!("the mask lacks {value}"),
        "forbidden" => format!("the mask must not have {value}"),
        "users" => format!(
            "it is used by {}",
            counted(value.parse().ok()?, "other object")
        ),
        "id" => format!("its number in `rdma res` is {value}"),
        "cqe" => format!("it has room for {value} completions"),
        "event" => format!("the driver raised the event {value}"),
        "sq_used" => format!("{value} queued"),
        "err_status" => format!(
            "the hardware's own code is {:#x}",
            value.parse::<u32>().ok()?
        ),
        "err_substatus" => format!("vendor_err is {0} ({0:#x})", value.parse::<u32>().ok()?),
        _ => format!("{} {value}", name.replace('_', " ")),
    })
}

/// The figures of a symptom's fault, in plain words.
pub(super) fn figures(symptom: &Symptom<'_>) -> Option<String> {
    let Object::Fault(fault) = symptom.object else {
        return None;
    };
    let phrases: Vec<_> = fault
        .figures()
        .filter_map(|(name, value)| phrase(&fault, name, value))
        .collect();
    (!phrases.is_empty()).then(|| phrases.join(", "))
}
