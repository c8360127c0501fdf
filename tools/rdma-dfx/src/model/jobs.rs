// SPDX-License-Identifier: GPL-2.0

//! Which processes make up one job, on any hosts of a snapshot.
//!
//! Connections decide, as launchers reuse names: all steps of a Slurm job have one id. A connection
//! counts only between processes of one job name, or without a launcher of one program, so that
//! a server does not join its clients' jobs.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    host::HostId,
    name::Name,
    object::{ClosedRef, DeviceRef, Object, Peer, Process, ProcessRef, QpRef},
    peers::Peers,
    qp::Qp,
};
use diag::verbs::{QpState, QpType};

/// Without a launcher, fewer processes may just be a client and its server.
const FEWEST_UNLAUNCHED: usize = 3;

/// A process of a job.
pub struct Member<'a> {
    pub process: ProcessRef<'a>,
    /// Its QPs, device by device.
    qps: Vec<(DeviceRef<'a>, Vec<&'a Qp>)>,
    /// Whether it is known to be connected to another member.
    pub is_joined: bool,
    /// Whether the other end of one of its connections is not known.
    pub has_loose_end: bool,
    /// How many members have connected a QP to it, and have got no connection in return.
    pub awaited_by: usize,
}

impl<'a> Member<'a> {
    /// Its QPs.
    pub fn qps(&self) -> impl Iterator<Item = QpRef<'a>> + Clone + use<'a, '_> {
        (self.qps.iter()).flat_map(|(device, qps)| qps.iter().map(|&qp| device.with(qp)))
    }
}

/// Processes that work together. One that belongs to no others is a job by itself.
#[derive(Default)]
pub struct Job<'a> {
    pub members: Vec<Member<'a>>,
    pub is_launched: bool,
    /// Whether its connections go round in a circle, unlike those of a server and its clients.
    pub is_meshed: bool,
    /// Whether it may have more members, on hosts or behind QPs of which too little is known.
    pub is_partial: bool,
    /// The latest note of each former member that has gone.
    pub departed: Vec<ClosedRef<'a>>,
}

impl Job<'_> {
    /// Whether its members are peers, each of which is expected to keep up with the others.
    pub fn is_team(&self) -> bool {
        let has_others = self.members.len() + self.departed.len() > 1 || self.is_partial;
        self.is_launched && has_others || self.is_meshed
    }
}

/// A job's place among those of its snapshot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct JobId(usize);

/// The jobs of a snapshot.
#[derive(Default)]
pub struct Jobs<'a> {
    all: Vec<Job<'a>>,
    /// The job of each process, and its place there unless it has gone.
    places: HashMap<Process<'a>, (JobId, Option<usize>)>,
}

/// What the members of one job have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kin<'a> {
    Launched(Option<&'a Name>),
    Program(Option<&'a Name>),
}

fn kin(process: ProcessRef<'_>) -> Kin<'_> {
    match &process.item.identity {
        identity if identity.is_launched() => Kin::Launched(identity.job.as_ref()),
        _ => Kin::Program(process.item.owner.comm.as_ref()),
    }
}

/// All processes, while they are being sorted into sets.
struct Sets<'a> {
    members: Vec<Member<'a>>,
    by_pid: HashMap<(HostId, u32), usize>,
    leaders: Vec<usize>,
    closes_circle: Vec<bool>,
}

impl<'a> Sets<'a> {
    fn new(peers: &Peers<'a>) -> Self {
        let (mut members, mut by_pid) = (Vec::new(), HashMap::new());
        for host in &peers.snapshot.hosts {
            for (&pid, item) in host.processes.peek().into_iter().flatten() {
                by_pid.insert((host.id, pid), members.len());
                members.push(Member {
                    process: ProcessRef { host, item },
                    qps: Vec::new(),
                    is_joined: false,
                    has_loose_end: false,
                    awaited_by: 0,
                });
            }
        }
        let mut sets = Self {
            leaders: (0..members.len()).collect(),
            closes_circle: vec![false; members.len()],
            members,
            by_pid,
        };
        for device in peers.devices() {
            let mut owned: BTreeMap<u32, Vec<_>> = BTreeMap::new();
            for qp in device.item.qps.iter() {
                if let Some(pid) = qp.common.owner.pid {
                    owned.entry(pid).or_default().push(qp);
                }
            }
            for (pid, mut qps) in owned {
                if let Some(&index) = sets.by_pid.get(&(device.host.id, pid)) {
                    qps.shrink_to_fit();
                    sets.members[index].qps.push((device, qps));
                }
            }
        }
        sets
    }

    fn owner_of(&self, qp: QpRef<'a>) -> Option<usize> {
        self.by_pid
            .get(&(qp.device.host.id, qp.common.owner.pid?))
            .copied()
    }

    fn leader(&mut self, mut index: usize) -> usize {
        while self.leaders[index] != index {
            self.leaders[index] = self.leaders[self.leaders[index]];
            index = self.leaders[index];
        }
        index
    }

    /// Says whether they were in one set already.
    fn join(&mut self, one: usize, other: usize) -> bool {
        let (one, other) = (self.leader(one), self.leader(other));
        self.leaders[one.max(other)] = one.min(other);
        one == other
    }

    fn follow_connections(&mut self, peers: &Peers<'a>, index: usize) {
        let member = &self.members[index];
        let (mut connected, mut awaited, mut has_loose_end) = (Vec::new(), Vec::new(), false);
        for qp in member
            .qps()
            .filter(|qp| qp.is_connected().peek() == Some(&true))
        {
            match peers.of(Object::Qp(qp)) {
                Peer::Live(Object::Qp(other)) => connected.extend(self.owner_of(other)),
                Peer::Stranger(other) if is_unconnected(other) => {
                    awaited.extend(self.owner_of(other))
                }
                Peer::Missing | Peer::Unknown => has_loose_end = true,
                _ => {}
            }
        }
        let own = kin(member.process);
        for others in [&mut connected, &mut awaited] {
            others.sort_unstable();
            others.dedup();
            others.retain(|&other| other != index && kin(self.members[other].process) == own);
        }
        awaited.retain(|other| connected.binary_search(other).is_err());
        self.members[index].has_loose_end = has_loose_end;
        self.members[index].is_joined = !connected.is_empty();
        for other in connected.into_iter().filter(|&other| other > index) {
            self.closes_circle[index] |= self.join(index, other);
        }
        for other in awaited {
            self.members[other].awaited_by += 1;
            self.join(index, other);
        }
    }

    /// Where connections are missing or cannot be seen, a job's name decides, unless a rank repeats.
    fn join_by_name(&mut self, namesakes: &[usize]) {
        let rank = |&index: &usize| Some((self.members[index].process.identity.rank?, index));
        let ranked: Vec<_> = namesakes.iter().filter_map(rank).collect();
        let ranks: HashSet<_> = ranked.iter().map(|&(rank, _)| rank).collect();
        let is_loose = |&(_, index): &(u32, usize)| {
            !self.members[index].is_joined || self.members[index].has_loose_end
        };
        if ranks.len() == ranked.len() && ranked.iter().any(is_loose) {
            for pair in ranked.windows(2) {
                self.join(pair[0].1, pair[1].1);
            }
        }
    }
}

/// Whether a QP is of a kind that is connected, and has not been.
pub fn is_unconnected(qp: QpRef<'_>) -> bool {
    matches!(qp.state.peek(), Some(QpState::Reset | QpState::Init))
        && !qp.transport.is_some_and(QpType::is_datagram)
}

impl<'a> Jobs<'a> {
    /// Sorts the processes of a snapshot into jobs, in a time that is linear in their QPs.
    pub(super) fn new(peers: &Peers<'a>) -> Self {
        let mut sets = Sets::new(peers);
        let mut kins: BTreeMap<Kin<'a>, Vec<usize>> = BTreeMap::new();
        for (index, member) in sets.members.iter().enumerate() {
            kins.entry(kin(member.process)).or_default().push(index);
        }
        for (kin, indexes) in kins {
            if matches!(kin, Kin::Launched(_)) || indexes.len() >= FEWEST_UNLAUNCHED {
                indexes
                    .iter()
                    .for_each(|&index| sets.follow_connections(peers, index));
            }
            if matches!(kin, Kin::Launched(Some(_))) {
                sets.join_by_name(&indexes);
            }
        }

        let (mut jobs, mut ids) = (Self::default(), HashMap::new());
        for (index, member) in std::mem::take(&mut sets.members).into_iter().enumerate() {
            let id = *ids.entry(sets.leader(index)).or_insert_with(|| {
                jobs.all.push(Job::default());
                JobId(jobs.all.len() - 1)
            });
            let job = &mut jobs.all[id.0];
            job.is_launched = member.process.identity.is_launched();
            job.is_meshed |= sets.closes_circle[index];
            job.is_partial |= member.has_loose_end;
            let process = Object::Process(member.process).process();
            jobs.places.insert(process, (id, Some(job.members.len())));
            job.members.push(member);
        }
        jobs.find_departed(peers);
        jobs
    }

    /// A process that has gone was a member if it had a member's name, and a connection to that.
    fn find_departed(&mut self, peers: &Peers<'a>) {
        if !self
            .all
            .iter()
            .any(|job| job.is_launched || job.members.len() > 1)
        {
            return;
        }
        for host in peers
            .snapshot
            .hosts
            .iter()
            .filter(|host| host.processes.peek().is_some())
        {
            for item in host.history.closed.iter().rev() {
                let note = ClosedRef { host, item };
                let gone = Object::Closed(note).process();
                if gone.owner.pid.is_none() || self.places.contains_key(&gone) {
                    continue;
                }
                let peer = peers.of(Object::Closed(note));
                let other = peer.process().filter(|other| {
                    other.owner.comm == gone.owner.comm && !matches!(peer, Peer::Stranger(_))
                });
                if let Some(&(id, Some(_))) = other.and_then(|other| self.places.get(&other)) {
                    self.places.insert(gone, (id, None));
                    self.all[id.0].departed.push(note);
                }
            }
        }
    }

    /// Each job.
    pub fn iter(&self) -> impl Iterator<Item = (JobId, &Job<'a>)> {
        self.all
            .iter()
            .enumerate()
            .map(|(index, job)| (JobId(index), job))
    }

    /// The job that a process is or was a member of.
    pub fn of(&self, process: Process<'a>) -> Option<(JobId, &Job<'a>)> {
        let &(id, _) = self.places.get(&process)?;
        Some((id, &self.all[id.0]))
    }

    /// A process that exists, as a member of its job.
    pub fn member(&self, process: Process<'a>) -> Option<&Member<'a>> {
        let &(id, place) = self.places.get(&process)?;
        self.all[id.0].members.get(place?)
    }

    /// The name of that job. Of a process that has gone, only its peers tell it.
    pub fn name_of(&self, process: Process<'a>) -> Option<&'a Name> {
        let (_, job) = self.of(process)?;
        job.members.first()?.process.item.identity.job.as_ref()
    }
}
