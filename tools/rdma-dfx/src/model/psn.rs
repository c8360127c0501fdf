// SPDX-License-Identifier: GPL-2.0

//! The packet sequence numbers (PSNs) that the RDMA core shows of any connected QP.

/// The ends of a connection are taken to be within this many packets of each other.
const CLOSE: u32 = 1 << 16;

/// Where the two directions of a QP stand. Neither says what was acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Psns {
    /// The PSN of the next request that it will send.
    pub send: u32,
    /// The PSN that it expects of its peer's next request.
    pub receive: u32,
}

/// By how much one PSN is ahead of another. They have 24 bits, and wrap.
pub fn distance(ahead: u32, behind: u32) -> i32 {
    (ahead.wrapping_sub(behind) << 8) as i32 >> 8
}

impl Psns {
    /// How many packets it has sent that its peer has not accepted.
    pub fn lead_over(self, peer: Self) -> i32 {
        distance(self.send, peer.receive)
    }

    /// Whether each end has accepted exactly what the other has sent.
    pub fn is_level_with(self, peer: Self) -> bool {
        (self.lead_over(peer), peer.lead_over(self)) == (0, 0)
    }

    /// Whether the two can be the ends of one connection at about one time.
    pub fn is_close_to(self, peer: Self) -> bool {
        let leads = [self.lead_over(peer), peer.lead_over(self)];
        leads.iter().all(|lead| lead.unsigned_abs() <= CLOSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distance_goes_across_the_wrap() {
        let pairs = [(5, 2), (2, 5), (1, 0xFF_FFFF), (0xFF_FFFF, 1), (7, 7)];
        assert_eq!(
            pairs.map(|(one, other)| distance(one, other)),
            [3, -3, 2, -2, 0]
        );
    }
}
