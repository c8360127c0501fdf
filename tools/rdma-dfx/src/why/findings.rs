// SPDX-License-Identifier: GPL-2.0

//! Following each trouble to its root, and making one finding of all that share one.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    net::Ipv6Addr,
};

use super::{
    blame::{Blame, Root, Step},
    survey::Survey,
    trouble::{Kind, Object, Peer, Process, Trouble},
};
use crate::model::name::Name;
use diag::fault::FaultKind;

/// Where a trouble's chain ends: at which trouble, after how many steps, and with whom.
#[derive(Clone, Copy)]
struct Ending {
    last: usize,
    steps: usize,
    root: Root,
}

/// By how long the peer of a waiting QP had stopped receiving before it got stuck itself.
///
/// Both times are of one host, so this holds even if the hosts' clocks do not agree.
fn head_start_ms(waiting: &Trouble<'_>, peers_own: &Trouble<'_>) -> Option<i64> {
    match waiting.peer {
        Peer::Live(Object::Qp(site, qp)) if qp.now.sq_used == 0 && qp.now.rx_pkts > 0 => {
            Some(peers_own.began_ms - site.ago(qp.idle_ms?))
        }
        _ => None,
    }
}

/// Each of these troubles leads to the next. A victim stops receiving because it is stuck, and the
/// one that has started it all did so before. Where that cannot be told, the oldest wait counts.
fn close_circle(troubles: &[Trouble<'_>], circle: &[usize]) -> Option<Ending> {
    let links = circle.iter().zip(circle.iter().cycle().skip(1));
    let head_starts =
        links.map(|(&at, &next)| Some((head_start_ms(&troubles[at], &troubles[next])?, at)));
    let last = match head_starts.collect::<Option<Vec<_>>>() {
        Some(head_starts) => head_starts.into_iter().max()?.1,
        None => circle
            .iter()
            .copied()
            .min_by_key(|&it| (troubles[it].began_ms, it))?,
    };
    let all_wait = circle
        .iter()
        .all(|&it| !troubles[it].is(FaultKind::QpFailed) && troubles[it].needs_peer());
    let is_deadlock = all_wait
        && circle
            .iter()
            .all(|&it| !troubles[it].is_unanswered() || troubles[it].wait().is_none());
    let root = troubles[last]
        .peer
        .process()
        .filter(|_| is_deadlock)
        .map_or(Root::Itself, Root::Circle);
    Some(Ending {
        last,
        steps: 0,
        root,
    })
}

/// A chain can be as long as there are processes, so this takes no recursion.
fn endings(survey: &Survey<'_>) -> Vec<Option<Ending>> {
    let (blame, count) = (Blame::new(survey), survey.troubles.len());
    let (mut endings, mut is_entered) = (vec![None; count], vec![false; count]);
    for start in 0..count {
        let mut path = vec![start];
        while let Some(&at) = path.last() {
            if endings[at].is_some() {
                path.pop();
                continue;
            }
            is_entered[at] = true;
            match blame.step(at) {
                Step::End(root) => {
                    endings[at] = Some(Ending {
                        last: at,
                        steps: 0,
                        root,
                    })
                }
                Step::To(next) => match endings[next] {
                    Some(ending @ Ending { steps, .. }) => {
                        endings[at] = Some(Ending {
                            steps: steps + 1,
                            ..ending
                        })
                    }
                    None if !is_entered[next] => path.push(next),
                    None => {
                        let first = path.iter().rposition(|&it| it == next).unwrap_or(0);
                        let Some(ending) = close_circle(&survey.troubles, &path[first..]) else {
                            break;
                        };
                        endings[ending.last] = Some(ending);
                        // The rest of the circle now has an end to find.
                        path.drain(..).for_each(|it| is_entered[it] = false);
                        path.push(start);
                    }
                },
            }
        }
    }
    endings
}

/// What the troubles of one finding have in common.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    Root(Root),
    Words(Kind, Option<Name>, Option<Name>, Scope),
}

#[derive(PartialEq, Eq, Hash)]
enum Scope {
    /// The answer lies with a host of which nothing is known.
    Peer(Option<Ipv6Addr>),
    /// The ranks of a job share a name.
    Program(Name),
    Device(usize, Option<Name>),
}

fn likeness(last: &Trouble<'_>, root: Root) -> Likeness {
    let Process { host, owner } = last.object.process();
    let scope = match owner.comm.filter(|_| last.kind != Kind::GsiFailed) {
        _ if root != Root::Itself => return Likeness::Root(root),
        _ if last.needs_peer() && last.peer.object().is_none() => Scope::Peer(last.object.aim().0),
        Some(comm) => Scope::Program(comm),
        None => Scope::Device(host, last.object.device()),
    };
    Likeness::Words(last.kind, last.cause, last.detail, scope)
}

pub struct Finding<'a> {
    pub root: Root,
    /// The one that is nearest to the root.
    pub lead: &'a Trouble<'a>,
    /// All of them, from the root outwards.
    pub troubles: Vec<&'a Trouble<'a>>,
    /// How many are the end of their own chain.
    pub leads: usize,
    /// The processes that suffer, other than the culprit.
    pub victims: usize,
    /// It follows the order of the history, whose times are only in seconds.
    position: usize,
}

impl<'a> Finding<'a> {
    fn new(troubles: &'a [Trouble<'a>], mut members: Vec<(usize, Ending)>) -> Option<Self> {
        let is_aside = |it: &(usize, Ending)| troubles[it.0].kind == Kind::ProcessStopped;
        // Those that wait for a stopped process say all that its own QPs would.
        if !members.iter().all(is_aside) {
            members.retain(|it| !is_aside(it));
        }
        members.sort_by_key(|&(index, ending)| {
            let it = &troubles[index];
            (
                !it.is(FaultKind::Device),
                ending.steps,
                it.kind == Kind::QpWaiting,
                it.began_ms,
                index,
            )
        });
        let &(lead, Ending { root, .. }) = members.first()?;
        let owners = members.iter().map(|it| troubles[it.0].object.process());
        let victims: HashSet<_> = owners
            .filter(|it| it.owner.pid.is_some() && Some(*it) != root.culprit())
            .collect();
        Some(Self {
            root,
            lead: &troubles[lead],
            leads: members.iter().filter(|it| it.1.steps == 0).count(),
            troubles: members.iter().map(|it| &troubles[it.0]).collect(),
            victims: victims.len(),
            position: lead,
        })
    }

    /// What hangs or lies broken now comes before what is over, and loss comes last.
    fn rank(&self) -> impl Ord {
        let is_minor = matches!(self.lead.kind, Kind::PacketLoss | Kind::PacketsDropped);
        let is_over = self
            .troubles
            .iter()
            .all(|it| matches!(it.object, Object::Record(..)));
        let began_ms = self.troubles.iter().map(|it| it.began_ms).min();
        let reach = self.victims + usize::from(self.root.culprit().is_some());
        (is_minor, is_over, Reverse(reach), began_ms, self.position)
    }
}

/// The findings, root cause first. Only chains that pass a process which `is_wanted` count.
pub fn findings<'a>(
    survey: &'a Survey<'a>,
    is_wanted: impl Fn(Process) -> bool,
) -> Vec<Finding<'a>> {
    let troubles = &survey.troubles;
    let mut groups: HashMap<Likeness, Vec<(usize, Ending)>> = HashMap::new();
    for (index, ending) in endings(survey).into_iter().enumerate() {
        if let Some(ending) = ending {
            groups
                .entry(likeness(&troubles[ending.last], ending.root))
                .or_default()
                .push((index, ending));
        }
    }
    let involves = |it: &Trouble<'_>| {
        // What could not be read may have been anybody's.
        it.kind == Kind::Unreadable
            || is_wanted(it.object.process())
            || it.peer.process().is_some_and(&is_wanted)
    };
    let groups = groups.into_iter().filter_map(|(likeness, mut members)| {
        let wanted: HashSet<_> = members
            .iter()
            .filter(|it| involves(&troubles[it.0]))
            .map(|it| it.1.last)
            .collect();
        let shares_root = matches!(likeness, Likeness::Root(_)) && !wanted.is_empty();
        members.retain(|it| shares_root || wanted.contains(&it.1.last));
        Finding::new(troubles, members)
    });
    let mut findings: Vec<_> = groups.collect();
    findings.sort_by_cached_key(Finding::rank);
    findings
}
