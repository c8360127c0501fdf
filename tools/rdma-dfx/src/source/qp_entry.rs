// SPDX-License-Identifier: GPL-2.0

//! From the attributes of a QP to its facts. Documentation/attributes.md defines the attributes.

use std::net::Ipv6Addr;

use super::attributes::{attributes, Ms, Said};
use crate::model::{
    fact::{Fact, Gap},
    field::{Key, Value},
    name::Name,
    objects::Common,
    psn::Psns,
    qp::{address_of_lid, Path, Qp, Receives, Sight, Traits},
    sample::{Activity, Contact, Mishaps, Progress, Rings, Sample, Traffic, Verdict},
};
use diag::{
    cause::Cause,
    mlx5::sends::{Sends, Work},
    verbs::{QpState, QpType},
    wait::SendWait,
    wire::Psn,
    words::Word,
};

/// What an entry has as its `context` if the driver gave none that could be used.
pub(super) const UNUSABLE_CONTEXT: &str = "unusable";

attributes! {
    struct Attributes {
        sgid dgid: Ipv6Addr,
        min_rnr_timer sq_size: u32,
        dlid vid: u16,
        tx_cq_id rx_cq_id srq_id qp_buf_sz max_inline ack_timeout query_err rtt_us: u32,
        req_psn retry_cnt retry_limit rnr_cnt rnr_limit: u32,
        sq_tx_err sq_rx_err sq_rty_tx_err rq_tx_err rq_rx_err rq_rty_tx_err: u32,
        sq_used sq_ci rq_used rq_pi rq_ci unacked_psn resp_psn: u32,
        last_acked_psn: u32,
        hw_sq_counter sw_sq_counter hw_rq_counter: u16,
        sq_wait wait_detail err_cause err_detail drop_reason wr_opcode: Said,
        watched_ms idle_ms heard_ms err_ms retrans_ms seq_nak_ms drop_ms: Ms,
        wr_len tx_pkts rx_pkts tx_bytes rx_bytes retrans_pkts rnr_naks_rcvd seq_naks_rcvd: u64,
        rx_dropped: u64,
    }
}

/// What an entry says of a QP, apart from what all objects have.
#[derive(Default)]
pub struct QpFields {
    own: Attributes,
    qpn: Option<u32>,
    peer_qpn: Option<u32>,
    port: u32,
    transport: Option<QpType>,
    state: Option<QpState>,
    is_raw: bool,
    pd: Option<u32>,
    psns: [Option<u32>; 2],
    /// The attributes are decoded from a hardware context, and are not the module's.
    is_from_context: bool,
    has_unusable_context: bool,
}

fn ms(time: Option<Ms>) -> Option<u64> {
    time.map(|Ms(ms)| ms)
}

impl QpFields {
    pub(super) fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Driver(name) => self.own.set(name, value)?,
            // An SRQ has a list under this name.
            Key::Core(b"lqpn") if matches!(value, Value::Other | Value::Bytes(_)) => {}
            Key::Core(b"lqpn") => self.qpn = Some(value.number()?),
            Key::Core(b"rqpn") => self.peer_qpn = Some(value.number()?).filter(|&qpn| qpn != 0),
            Key::Core(b"port") => self.port = value.number()?,
            Key::Core(b"type") => self.transport = value.word()?,
            Key::Core(b"state") => self.state = value.word()?,
            Key::Core(b"pdn") => self.pd = value.number(),
            Key::Core(b"sq-psn") => self.psns[0] = value.number(),
            Key::Core(b"rq-psn") => self.psns[1] = value.number(),
            Key::Core(b"context") if value.name()?.as_str() == UNUSABLE_CONTEXT => {
                self.has_unusable_context = true;
            }
            Key::Core(b"context") => self.is_from_context = true,
            Key::Core(b"data") => self.is_raw = true,
            Key::Core(_) => {}
        }
        Some(())
    }

    pub(super) fn check(&self, has_device: bool) -> Result<(), &'static str> {
        match self.qpn {
            _ if self.is_raw => Err("is a raw record; pass the file through `rdma-dfx decode`"),
            Some(_) if has_device => Ok(()),
            _ => Err("is not a QP; save them with `rdma -j -dd res show qp`"),
        }
    }

    fn sight(&self) -> Option<Sight> {
        let own = &self.own;
        match own.err_cause {
            None if self.is_from_context => None,
            _ if own.idle_ms.is_some() => Some(Sight::Packets),
            _ if own.qp_buf_sz.or(own.sq_used).is_some() => Some(Sight::Rings),
            Some(_) => Some(Sight::Verbs),
            None => None,
        }
    }

    /// Why an attribute is absent that takes this much sight.
    fn gap(&self, needed: Sight) -> Gap {
        match self.sight() {
            None => Gap::NoModule,
            Some(sight) if sight >= needed && self.own.query_err.is_some() => Gap::Unreadable,
            Some(_) => Gap::DeviceCannotTell,
        }
    }

    fn path(&self) -> Fact<Path> {
        let (own, sight) = (&self.own, self.sight());
        let peer = own.dgid.or(own.dlid.map(address_of_lid));
        let has_none = matches!(self.state, Some(QpState::Reset | QpState::Init))
            || self.transport.is_some_and(QpType::is_datagram);
        // The module has a QP's size only if it saw the QP being made.
        let would_show =
            own.query_err.is_none() && (sight > Some(Sight::Verbs) || own.max_inline.is_some());
        match sight {
            _ if peer.is_some() || has_none || would_show => Fact::known(Path {
                source: own.sgid,
                peer,
            }),
            Some(Sight::Verbs) => Fact::missing(Gap::OlderThanModule),
            _ => Fact::missing(self.gap(Sight::Rings)),
        }
    }

    /// The rings by an mlx5 context, if there is one.
    fn inferred_rings(&self) -> Option<Fact<Rings>> {
        let own = &self.own;
        let (posted, taken) = own.sw_sq_counter.zip(own.hw_sq_counter)?;
        let psns = own.req_psn.or(self.psns[0]).zip(own.last_acked_psn);
        let sends = Sends {
            posted,
            taken,
            psns: psns.map(|(next, acked)| (Psn::new(next), Psn::new(acked))),
        };
        let work = sends.work();
        // DC's sending end has acknowledgements, but no PSNs of its own.
        let is_dc = self.transport == Some(QpType::Driver) && self.pd.is_some();
        if work == Work::Unclear || work == Work::Idle && is_dc {
            return Some(Fact::missing(Gap::UnclearContext));
        }
        Some(Fact::known(Rings {
            sends: (work == Work::Outstanding).into(),
            is_inferred: work != Work::Unused,
            // A resend may take the device's place in the ring back, which is no progress.
            requester: match own.last_acked_psn {
                Some(acked) => (0, Some(acked)),
                None => (taken.into(), None),
            },
            responder: (own.hw_rq_counter.map(u32::from), self.psns[1]),
        }))
    }

    fn rings(&self) -> Fact<Rings> {
        let own = &self.own;
        if let Some(rings) = self.inferred_rings() {
            return rings;
        } else if self.has_unusable_context {
            return Fact::missing(Gap::UnusableContext);
        }
        // hns has a context for each of the last two, and mlx5 does not.
        let has_none = self.state == Some(QpState::Reset)
            || self.transport == Some(QpType::XrcTarget)
            || own.query_err.is_none()
                && (self.transport == Some(QpType::Gsi) || self.state == Some(QpState::Init));
        let empty =
            (has_none && (self.is_from_context || self.sight() >= Some(Sight::Rings))).then_some(0);
        let rings = own.sq_used.or(empty).map(|sends| Rings {
            sends,
            is_inferred: false,
            requester: (own.sq_ci.unwrap_or(0), own.unacked_psn),
            responder: (own.rq_ci, own.resp_psn),
        });
        Fact::or_gap(rings, self.gap(Sight::Rings))
    }

    fn receives(&self) -> Fact<Receives> {
        let own = &self.own;
        let has_none = self.transport.is_some_and(QpType::is_xrc);
        let receives = match (own.srq_id, own.rq_used.zip(own.rq_pi)) {
            (Some(id), _) => Some(Receives::Shared(id)),
            (_, Some((left, posted))) => Some(Receives::Own { left, posted }),
            _ => has_none.then_some(Receives::None),
        };
        Fact::or_gap(receives, self.gap(Sight::Rings))
    }

    fn traffic(&self) -> Option<Traffic> {
        let own = &self.own;
        Some(Traffic {
            tx_pkts: own.tx_pkts?,
            rx_pkts: own.rx_pkts?,
            tx_bytes: own.tx_bytes?,
            rx_bytes: own.rx_bytes?,
            resends: own.retrans_pkts?,
            rnr_naks: own.rnr_naks_rcvd?,
            sequence_naks: own.seq_naks_rcvd?,
            // Raw records of version 1 are from before drops were counted.
            dropped: own.rx_dropped.unwrap_or(0),
        })
    }

    fn verdict(&self, cause: &Name, detail: &Option<Said>, age_ms: Option<u64>) -> Box<Verdict> {
        Box::new(Verdict {
            cause: cause.clone(),
            detail: detail.clone().flatten(),
            request: self.own.wr_opcode.clone().flatten().zip(self.own.wr_len),
            age_ms,
        })
    }

    fn activity(&self) -> Option<Activity> {
        let own = &self.own;
        let wait = own.sq_wait.as_ref().and_then(Option::as_ref);
        let idle_ms = ms(own.idle_ms)?;
        let mishaps = Mishaps {
            wait: wait.map(|wait| self.verdict(wait, &own.wait_detail, None)),
            resend_ms: ms(own.retrans_ms),
            sequence_nak_ms: ms(own.seq_nak_ms),
            drop_ms: ms(own.drop_ms),
            drop_reason: own.drop_reason.clone().flatten(),
        };
        let contact = Contact {
            heard_ms: ms(own.heard_ms),
            rtt_us: own.rtt_us,
            mishaps: mishaps.into(),
        };
        let contact = contact.into();
        Some(Activity { idle_ms, contact })
    }

    /// Whether the module would know if the QP's owner, or a disconnect, had moved it to ERR.
    ///
    /// That takes a module that was there at the time. iWARP's drivers, whose QPs have no number
    /// for their peer, go to ERR by themselves at a disconnect.
    fn would_know_of_disconnect(&self) -> bool {
        let is_followed = self.sight() == Some(Sight::Verbs) && self.peer_qpn.is_some();
        self.own.max_inline.is_some() && (self.own.err_ms.is_some() || is_followed)
    }

    /// The one kind of retry whose count, by a hardware context, is as `is_low` asks of its limit.
    fn retries(&self, is_low: fn(u32, u32) -> bool) -> Option<SendWait> {
        let own = &self.own;
        let is_low = |left: Option<u32>, limit| {
            left.zip(limit)
                .is_some_and(|(left, limit)| is_low(left, limit))
        };
        match (
            is_low(own.retry_cnt, own.retry_limit),
            is_low(own.rnr_cnt, own.rnr_limit),
        ) {
            _ if !self.is_from_context => None,
            (true, false) => Some(SendWait::Ack),
            (false, true) => Some(SendWait::Rnr),
            _ => None,
        }
    }

    /// Why the hardware has stopped a QP, where its context shows that it did.
    fn cause_in_context(&self) -> Option<Cause> {
        let own = &self.own;
        let used_up = self.retries(|left, limit| left == 0 && limit > 0);
        let flags = [
            own.sq_tx_err,
            own.sq_rx_err,
            own.sq_rty_tx_err,
            own.rq_tx_err,
            own.rq_rx_err,
            own.rq_rty_tx_err,
        ];
        match used_up.filter(|_| own.req_psn != own.unacked_psn) {
            Some(SendWait::Rnr) => Some(Cause::RnrRetryExceeded),
            Some(_) => Some(Cause::RetryExceeded),
            None => flags.contains(&Some(1)).then_some(Cause::Unknown),
        }
    }

    fn failure(&self) -> Fact<Option<Box<Verdict>>> {
        let own = &self.own;
        let Some(Some(cause)) = &own.err_cause else {
            return match self.state {
                Some(QpState::Error | QpState::SendError) if own.err_cause.is_none() => {
                    let verdict =
                        |cause: Cause| Some(self.verdict(&Name::new(cause.word()), &None, None));
                    Fact::or_gap(self.cause_in_context().map(verdict), Gap::NoModule)
                }
                _ => Fact::known(None),
            };
        };
        match cause.word() {
            Some(Cause::Modify) => Fact::known(None),
            Some(Cause::Unknown) if !self.would_know_of_disconnect() => {
                Fact::missing(Gap::Unexplained)
            }
            _ => Fact::known(Some(self.verdict(cause, &own.err_detail, ms(own.err_ms)))),
        }
    }

    fn traits(&self, common: Common) -> Traits {
        let own = &self.own;
        // The timeout is 4.096 µs times a power of two, and 0 stands for none.
        let timeout = own.ack_timeout.filter(|power| (1..32).contains(power));
        Traits {
            common,
            port: self.port,
            transport: self.transport,
            retrying: self.retries(|left, limit| left < limit),
            ack_timeout_ms: timeout.map(|power| ((4096_u64 << power) / 1_000_000) as u32),
            min_rnr_timer: own.min_rnr_timer.and_then(|code| code.try_into().ok()),
            send_queue_size: own.sq_size,
            sight: Fact::or_gap(self.sight(), Gap::NoModule),
            state: Fact::or_gap(self.state, Gap::NotInInput),
            path: self.path(),
            // On rxe, the module reads the VLAN from that entry.
            has_stale_gid: own.idle_ms.and(own.sgid).is_some() && own.vid.is_none(),
            err_cause: own.err_cause.clone().flatten(),
            failure: self.failure(),
            lag_ms: 0,
        }
    }

    fn progress(&self) -> Progress {
        let [send, receive] = self.psns;
        let psns = self.peer_qpn.and(send.zip(receive));
        Progress {
            rings: self.rings(),
            traffic: Fact::or_gap(self.traffic(), self.gap(Sight::Packets)),
            psns: psns.map(|(send, receive)| Psns { send, receive }),
            is_in_error: matches!(self.state, Some(QpState::Error | QpState::SendError)),
            is_birth: false,
        }
    }

    pub(super) fn to_qp(&self, common: Common) -> Qp {
        let own = &self.own;
        Qp {
            qpn: self.qpn.unwrap_or(0),
            peer_qpn: self.peer_qpn,
            pd: self.pd,
            cq_ids: [own.tx_cq_id, own.rx_cq_id],
            receives: self.receives(),
            activity: Fact::or_gap(self.activity(), self.gap(Sight::Packets)),
            now: Sample {
                watched_ms: Fact::or_gap(ms(own.watched_ms), self.gap(Sight::Verbs)),
                age_ms: None,
                progress: self.progress().into(),
            },
            before: Fact::missing(Gap::OneLook),
            traits: self.traits(common).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::attributes::is_harmless;

    #[test]
    fn each_attribute_is_in_the_modules_tables_and_in_every_bundle() {
        let strangers: Vec<_> = Attributes::NAMES
            .iter()
            .filter(|name| !is_harmless(name))
            .collect();
        assert!(strangers.is_empty(), "{strangers:?}");
    }
}
