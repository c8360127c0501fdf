// SPDX-License-Identifier: GPL-2.0

//! Following each symptom's steps to where they end.

use super::step::{Blame, Root, Step};
use crate::rules::{
    found::Found,
    symptom::{Harm, Role, Want},
};

/// Where a symptom's chain ends: at which symptom, after how many steps, and with whom.
#[derive(Clone, Copy)]
pub(super) struct Ending<'a> {
    pub(super) last: usize,
    pub(super) steps: usize,
    pub(super) root: Root<'a>,
}

/// The ending of each symptom, in a quarter of the room, as a million QPs may each have one.
pub(super) struct Endings<'a> {
    /// The last symptom, the steps, and the root's place in `roots`.
    packed: Vec<Option<[u32; 3]>>,
    roots: Vec<Root<'a>>,
}

impl<'a> Endings<'a> {
    /// The ending of the symptom at this position.
    pub(super) fn get(&self, index: usize) -> Option<Ending<'a>> {
        let [last, steps, root] = self.packed[index]?.map(|number| number as usize);
        let root = self.roots[root];
        Some(Ending { last, steps, root })
    }

    /// Each symptom that has one, with that.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, Ending<'a>)> + '_ {
        (0..self.packed.len()).filter_map(|index| Some((index, self.get(index)?)))
    }

    /// Notes that a chain ends at this symptom.
    fn end(&mut self, last: usize, root: Root<'a>) {
        if self.roots.last() != Some(&root) {
            self.roots.push(root);
        }
        self.packed[last] = Some([last, 0, self.roots.len() - 1].map(|number| number as u32));
    }
}

/// By how long the peer of a waiting QP had stopped receiving before it got stuck itself.
///
/// Both times are of one host, so this holds even if the hosts' clocks do not agree.
fn head_start_ms(waiting: &Found<'_>, peers_own: &Found<'_>) -> Option<i64> {
    let peer = waiting.peer.qp()?;
    let only_receives = peer.now.rings.peek()?.sends == 0 && peer.now.traffic.peek()?.rx_pkts > 0;
    let last_receive_ms = peer.ago(peer.activity.peek()?.idle_ms);
    only_receives.then_some(peers_own.began_ms - last_receive_ms)
}

/// Each of these symptoms leads to the next. A victim stops receiving because it is stuck, and the
/// one that has started it all did so before. Where that cannot be told, the oldest wait counts.
fn close_circle<'a>(found: &[Found<'a>], circle: &[usize]) -> Option<(usize, Root<'a>)> {
    let links = circle.iter().zip(circle.iter().cycle().skip(1));
    let head_starts =
        links.map(|(&at, &next)| Some((head_start_ms(&found[at], &found[next])?, at)));
    let last = match head_starts.collect::<Option<Vec<_>>>() {
        Some(head_starts) => head_starts.into_iter().max()?.1,
        None => circle
            .iter()
            .copied()
            .min_by_key(|&at| (found[at].began_ms, at))?,
    };
    // Ends that get no answer at all wait for the network, and not for each other.
    let is_deadlock = circle.iter().all(|&at| {
        found[at].role != Role::Fault(Harm::Connection)
            && found[at]
                .wants
                .is_some_and(|want| !matches!(want, Want::Answer | Want::Reason))
    });
    let culprit = found[last].peer.process().filter(|_| is_deadlock);
    Some((last, culprit.map_or(Root::Itself, Root::Circle)))
}

/// Each symptom's ending. A chain can be as long as there are processes, so this does not recurse.
pub(super) fn endings<'a>(blame: &Blame<'a, '_>) -> Endings<'a> {
    let count = blame.found.len();
    let (packed, roots, mut is_entered) = (vec![None; count], Vec::new(), vec![false; count]);
    let mut endings = Endings { packed, roots };
    for start in 0..count {
        let mut path = vec![start];
        while let Some(&at) = path.last() {
            if endings.packed[at].is_some() {
                path.pop();
                continue;
            }
            is_entered[at] = true;
            let next = match blame.step(at) {
                Step::To(next) => next,
                Step::End(root) => {
                    endings.end(at, root);
                    continue;
                }
            };
            if let Some([last, steps, root]) = endings.packed[next] {
                endings.packed[at] = Some([last, steps + 1, root]);
            } else if !is_entered[next] {
                path.push(next);
            } else {
                let first = path
                    .iter()
                    .rposition(|&on_path| on_path == next)
                    .unwrap_or(0);
                let Some((last, root)) = close_circle(blame.found, &path[first..]) else {
                    break;
                };
                endings.end(last, root);
                // The rest of the circle now has an end to find.
                path.drain(..)
                    .for_each(|on_path| is_entered[on_path] = false);
                path.push(start);
            }
        }
    }
    endings
}
