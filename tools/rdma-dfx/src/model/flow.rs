// SPDX-License-Identifier: GPL-2.0

//! What two looks at both ends of a busy connection tell of the packets that go one way.
//!
//! The sender's count is ahead of the receiver's by what is lost, and by what is on its way. The
//! ends are not read at one moment, and what was sent in between counts as on its way too.

use super::{
    psn::{distance, Psns},
    qp::Qp,
    sample::{Sample, Traffic},
};

/// One end at one look.
#[derive(Clone, Copy)]
struct End {
    traffic: Traffic,
    psns: Psns,
    unacked: u32,
}

impl End {
    fn new(sample: &Sample) -> Option<Self> {
        let rings = sample.rings.peek()?;
        let (unacked, receive) = (rings.requester.1?, rings.responder.1?);
        // The core reads its PSNs a moment before the module reads the rest.
        let send = unacked.wrapping_add_signed(distance(sample.psns?.send, unacked).max(0));
        Some(Self {
            traffic: *sample.traffic.peek()?,
            psns: Psns { send, receive },
            unacked,
        })
    }

    /// By how many PSNs its requests, and its answers, are ahead of the other end. No PSN takes
    /// more than one packet, unless it is repeated.
    fn leads_over(self, other: Self) -> [i128; 2] {
        let answers = distance(self.psns.receive, other.unacked);
        [self.psns.lead_over(other.psns), answers].map(i128::from)
    }
}

/// The packets from one QP to its peer. Each end is there as the first and the last look found it.
pub struct Flow {
    from: [End; 2],
    to: [End; 2],
}

impl Flow {
    /// It takes two looks at each end.
    pub fn new(from: &Qp, to: &Qp) -> Option<Self> {
        let looks = |qp: &Qp| Some([End::new(qp.before.peek()?)?, End::new(&qp.now)?]);
        let (from, to) = (looks(from)?, looks(to)?);
        Some(Self { from, to })
    }

    /// About how many more packets are missing at the last look than at the first.
    pub fn newly_missing(&self) -> u64 {
        let [first, last] = [0, 1].map(|look| {
            let (from, to) = (self.from[look], self.to[look]);
            from.traffic.unseen_by(to.traffic) - from.leads_over(to).iter().sum::<i128>()
        });
        (last - first).try_into().unwrap_or(0)
    }

    /// How many packets are missing that cannot be on their way.
    pub fn lost_at_least(&self) -> u64 {
        let ([first, from], [_, to]) = (self.from, self.to);
        // A path keeps the order. Once a later packet has arrived, none from before the first look
        // is on its way.
        if first.leads_over(to).iter().all(|&lead| lead >= 0) {
            return 0;
        }
        let new: i128 = from.leads_over(to).iter().map(|&lead| lead.max(0)).sum();
        let lost = from.traffic.unseen_by(to.traffic) - new - self.repeats();
        lost.try_into().unwrap_or(0)
    }

    /// How many requests, and answers to requests, the sender may have repeated between the looks.
    fn repeats(&self) -> i128 {
        let rise = |[first, last]: [End; 2], count: fn(Traffic) -> u64| {
            i128::from(count(last.traffic)) - i128::from(count(first.traffic))
        };
        let resends = rise(self.from, |all| all.resends) + rise(self.to, |all| all.resends);
        // A read that comes again is answered with many packets, which only the total shows.
        let [first, last] = self.from.map(|end| end.psns);
        let psns = distance(last.send, first.send) + distance(last.receive, first.receive);
        resends.max(rise(self.from, |all| all.tx_pkts) - i128::from(psns))
    }
}
