// SPDX-License-Identifier: GPL-2.0

//! One thing that is wrong with one object, before anybody is blamed for it.
//!
//! A symptom says what it waits for and how much it explains, so `blame` needs to know no kind.

use crate::model::{
    name::text,
    object::{ClosedRef, FaultRef, Object},
    vendors::Rise,
};

/// Whether a symptom makes a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Weight {
    /// It is most likely harmless, and is only mentioned to someone who asks about its process.
    Remark,
    /// Healthy programs show the same. It counts where it explains a finding, or `--pid` asks.
    Usual,
    /// Likewise, but it may well have ended its program, so everybody is told in a sentence.
    Doubtful,
    Finding,
}

/// What part a symptom can play in a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Work is held up now, and may be for ever.
    Hang,
    /// Nothing is outstanding, and a message is awaited. Any other symptom of the object says more.
    Wait,
    /// Something has failed.
    Fault(Harm),
    /// The object only shows that its process is in trouble. Those that wait for it say more.
    Bystander,
    /// Packets go missing. A symptom of the same connection explains that by itself.
    Traffic,
    /// A device counts errors. A QP that waits for this, or else one that has failed, says more.
    Tally(Option<Want>),
    /// Evidence is missing, which may have been anybody's.
    Blindness,
    /// A whole job stands still. Any symptom that waits for the same culprit says more.
    Holdup,
    /// A process waits with the rest of its job, for whatever holds that up.
    Follower,
    /// A job moves, and this sets its pace.
    Slow,
    /// It concerns no other process.
    Private,
}

/// What a failure has cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// A call was refused, and programs get over most refusals.
    Call,
    /// A piece of work was lost, which a program may or may not survive.
    Work,
    /// A connection has broken, after which most programs end.
    Connection,
    /// A whole device is affected.
    Device,
}

/// What a symptom waits for from its other end, or waited for in vain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Want {
    /// The peer answers that it has no receive.
    Receive,
    /// No answer comes at all.
    Answer,
    /// One of those two, and the device cannot tell which.
    Progress,
    Message,
    /// The peer is to take its turn in a handshake.
    Reply,
    /// The peer knows why the QP has failed.
    Reason,
}

/// How much a symptom tells of why its connection has broken, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Insight {
    /// It has a cause of its own.
    Cause,
    /// It is the end that wanted the connection.
    Complaint,
    Refusal,
    /// It is unanswered, and knows which packets are.
    Pattern,
    Silence,
    Idleness,
    Loss,
}

/// A part of a device, whose failure explains other symptoms on that device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// The QP that carries rdma_cm's messages.
    Gsi,
    /// The CQ that this QP has overflowed.
    CqOf(u32),
}

/// What may explain a symptom on its own host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Local {
    LinkDown,
    /// Its own process would have to act, and may be stopped.
    Owner,
    /// Its own process was dying of this signal.
    Death(u32),
    Needs(Part),
    /// Its own process is to blame. This is the JSON's word for such a root.
    Culprit(&'static str),
}

/// A symptom without its object and its beginning, which is alike for many QPs.
pub type Diagnosis<'a> = Symptom<'a, (), ()>;

/// What a rule has found.
#[derive(Clone, Copy, PartialEq)]
pub struct Symptom<'a, Of = Object<'a>, Began = i64> {
    pub object: Of,
    /// These three are the JSON's. Documentation/tool.md defines the words.
    pub kind: &'a str,
    pub cause: Option<&'a str>,
    pub detail: Option<&'a str>,
    pub role: Role,
    pub weight: Weight,
    pub is_over: bool,
    /// When it began, in milliseconds since 1970.
    pub began_ms: Began,
    /// When it was last known to go on. For a failure, that is when it came.
    pub seen_ms: i64,
    /// How many packets, or other objects, stand behind the verdict.
    pub count: u64,
    /// The driver's counter that does.
    pub counter: Option<Rise>,
    /// A figure of its own, and what its peers have, in units that its rule chooses.
    pub figures: [u64; 2],
    /// Whether the evidence only suggests who is to blame.
    pub is_guess: bool,
    /// The process that it waits for, if that has gone and its object has no other end.
    pub awaits: Option<ClosedRef<'a>>,
    pub wants: Option<Want>,
    /// It is `None` if the trouble is with a process, or with no connection.
    pub insight: Option<Insight>,
    pub local: Option<Local>,
    /// The part of its device whose failure it tells of.
    pub breaks: Option<Part>,
}

impl<'a> Symptom<'a> {
    /// A symptom of an object that exists, which has gone on for this long.
    pub fn lasting(object: Object<'a>, kind: &'a str, role: Role, ms: u64) -> Self {
        let seen_ms = match object {
            Object::Qp(qp) => qp.ago(0),
            _ => (object.device().map(|device| device.ago(0)))
                .or(object.host().time_ms)
                .unwrap_or(0),
        };
        Self {
            object,
            kind,
            cause: None,
            detail: None,
            role,
            weight: Weight::Finding,
            is_over: false,
            began_ms: seen_ms.saturating_sub_unsigned(ms),
            seen_ms,
            count: 0,
            counter: None,
            figures: [0; 2],
            is_guess: false,
            awaits: None,
            wants: None,
            insight: None,
            local: None,
            breaks: None,
        }
    }

    /// A fault of the history, in the module's words.
    pub fn of_fault(fault: FaultRef<'a>, harm: Harm) -> Self {
        let waited_ms: Option<u32> = fault.figure("idle_ms").or(fault.figure("waited_ms"));
        let seen_ms = fault.record.time_ms;
        Self {
            cause: text(&fault.item.cause),
            detail: text(&fault.item.detail),
            is_over: true,
            began_ms: seen_ms - i64::from(waited_ms.unwrap_or(0)),
            seen_ms,
            insight: Some(Insight::Cause),
            ..Self::lasting(
                Object::Fault(fault),
                fault.item.kind.as_str(),
                Role::Fault(harm),
                0,
            )
        }
    }

    /// The same, with the time at which it came and went on no further.
    pub fn at(self, time_ms: i64) -> Self {
        Self {
            began_ms: time_ms,
            seen_ms: time_ms,
            ..self
        }
    }

    /// For how long it went on.
    pub fn lasted_ms(&self) -> i64 {
        self.seen_ms - self.began_ms
    }
}

impl<'a, Of, Began> Symptom<'a, Of, Began> {
    /// The same, of another object and with another beginning.
    pub fn of<O, B>(&self, object: O, began_ms: B) -> Symptom<'a, O, B> {
        Symptom {
            object,
            began_ms,
            kind: self.kind,
            cause: self.cause,
            detail: self.detail,
            role: self.role,
            weight: self.weight,
            is_over: self.is_over,
            seen_ms: self.seen_ms,
            count: self.count,
            counter: self.counter,
            figures: self.figures,
            is_guess: self.is_guess,
            awaits: self.awaits,
            wants: self.wants,
            insight: self.insight,
            local: self.local,
            breaks: self.breaks,
        }
    }

    /// Whether something waits now.
    pub fn is_hang(&self) -> bool {
        matches!(self.role, Role::Hang | Role::Wait)
    }

    /// Whether it is a part of a job that stands still.
    pub fn is_of_standstill(&self) -> bool {
        matches!(self.role, Role::Holdup | Role::Follower)
    }

    /// Whether it has had no answer at all, as far as its device tells.
    pub fn is_unanswered(&self) -> bool {
        matches!(self.wants, Some(Want::Answer | Want::Progress))
    }
}
