// SPDX-License-Identifier: GPL-2.0

//! Which faults of a storm are shown.
//!
//! A fault is charged to its source, to its user and to everyone, and is shown while all three are
//! in credit. Credit comes back only in pauses, so a loop gets its burst and then nothing more.
//! The shared accounts are kept for each lane, so the QPs that a dead port fails cannot use up the
//! credit of the port's own fault.

use core::ops::DerefMut;

use super::fault::{Entry, Fault, FaultKind};

/// How many faults are shown in a row.
pub struct Bursts {
    /// Those of one process that have the same words.
    source: u32,
    user: Shares,
    everyone: Shares,
}

/// The last part of a shared burst is kept for sources that have not been heard yet.
struct Shares {
    repeats: u32,
    all: u32,
}

impl Shares {
    const fn new(repeats: u32, all: u32) -> Self {
        Self { repeats, all }
    }
}

/// One lane's storm takes less than the tracefs instance holds for one CPU.
pub const HISTORY: Bursts = Bursts {
    source: 128,
    user: Shares::new(320, 448),
    everyone: Shares::new(512, 640),
};

/// A storm of one process takes a few lines, and the worst one a few screens.
pub const LOG: Bursts = Bursts {
    source: 10,
    user: Shares::new(30, 60),
    everyone: Shares::new(60, 100),
};

/// The pauses that give the credit for one fault back.
const SOURCE_PAUSE_MS: u64 = 60_000;
const SHARED_PAUSE_MS: u64 = 500;

/// The most faults that storms in all lanes can put into the history in a row.
pub const WORST_STORM: usize = LANES * HISTORY.everyone.all as usize;

/// A group of faults that compete for credit.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// A port's or a device's, which can fail every QP.
    Device,
    /// A CQ's, which can fail every QP that uses it.
    Cq,
    /// Those that healthy programs cause.
    Routine,
    Other,
}

const LANES: usize = Lane::Other as usize + 1;

impl Lane {
    fn of(fault: &Fault) -> Self {
        match fault.kind {
            FaultKind::Device => Self::Device,
            FaultKind::CqOverflow | FaultKind::CqError => Self::Cq,
            _ if fault.is_routine => Self::Routine,
            _ => Self::Other,
        }
    }
}

/// Who has caused a fault. A process goes by its id alone, since it can change its name.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Process(u32),
    /// A module that uses RDMA, or a device, with the start of its name.
    Named([u8; 32]),
}

/// Faults with the same source tell the same story.
#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    origin: Origin,
    lane: Lane,
    words: (FaultKind, Option<&'static str>, Option<&'static str>),
}

impl Source {
    /// The source of a fault.
    pub fn of(Entry { device, fault, .. }: &Entry) -> Self {
        let lane = Lane::of(fault);
        let origin = match (fault.user.pid, device.first_chunk()) {
            (Some(pid), _) => Origin::Process(pid),
            (None, Some(name)) if lane == Lane::Device => Origin::Named(*name),
            (None, _) => Origin::Named(fault.user.name),
        };
        let words = (fault.kind, fault.cause, fault.detail);
        Self {
            origin,
            lane,
            words,
        }
    }
}

/// A user's id, or `None` for the kernel, in one lane.
pub type Payer = (Option<u32>, Lane);

/// What is owed by whoever has this key. The default is an account that nobody has.
#[derive(Clone, Copy)]
pub struct Account<K> {
    key: Option<K>,
    owed: u32,
    latest_ms: u64,
}

impl<K> Default for Account<K> {
    fn default() -> Self {
        Self {
            key: None,
            owed: 0,
            latest_ms: 0,
        }
    }
}

impl<K: PartialEq> Account<K> {
    /// Finds the account of a key, or gives it the one that has been unused for longest.
    fn among(accounts: &mut [Self], key: K) -> Option<&mut Self> {
        let key = Some(key);
        let rank = |it: &&mut Self| (it.key != key, it.key.is_some(), it.latest_ms);
        let account = accounts.iter_mut().min_by_key(rank)?;
        if account.key != key {
            (account.key, account.owed) = (key, 0);
        }
        Some(account)
    }

    /// Notes a fault, shown or not, and says what is owed after the pause before it.
    fn owed_at(&mut self, now_ms: u64, pause_ms: u64) -> u32 {
        let pauses = now_ms.saturating_sub(self.latest_ms).checked_div(pause_ms);
        let pauses = pauses.unwrap_or(0).try_into().unwrap_or(u32::MAX);
        (self.owed, self.latest_ms) = (self.owed.saturating_sub(pauses), now_ms);
        self.owed
    }
}

/// Guards one output. `S` and `U` hold the accounts of the latest sources and users.
pub struct Throttle<S, U> {
    bursts: Bursts,
    sources: S,
    users: U,
    everyone: [Account<()>; LANES],
}

impl<S, U> Throttle<S, U>
where
    S: DerefMut<Target = [Account<Source>]>,
    U: DerefMut<Target = [Account<Payer>]>,
{
    /// Starts with full credit.
    pub fn new(bursts: Bursts, sources: S, users: U) -> Self {
        Self {
            bursts,
            sources,
            users,
            everyone: Default::default(),
        }
    }

    /// Charges a fault, and says whether it is to be shown.
    pub fn admits(&mut self, entry: &Entry, now_ms: u64) -> bool {
        let source = Source::of(entry);
        let (Some(source), Some(user), Some(everyone)) = (
            Account::among(&mut self.sources, source),
            Account::among(&mut self.users, (entry.fault.user.uid, source.lane)),
            self.everyone.get_mut(source.lane as usize),
        ) else {
            return false;
        };
        let repeats = source.owed_at(now_ms, SOURCE_PAUSE_MS);
        let share = |shares: &Shares| match repeats {
            0 => shares.all,
            _ => shares.repeats,
        };
        // A fault that one account refuses is not charged to the next, so one loop cannot keep
        // the shared accounts from recovering.
        let is_shown = repeats < self.bursts.source
            && user.owed_at(now_ms, SHARED_PAUSE_MS) < share(&self.bursts.user)
            && everyone.owed_at(now_ms, SHARED_PAUSE_MS) < share(&self.bursts.everyone);
        if is_shown {
            for owed in [&mut source.owed, &mut user.owed, &mut everyone.owed] {
                *owed = owed.saturating_add(1);
            }
        }
        is_shown
    }
}

/// When to tell how many faults were left out: ever more rarely, for as long as that goes on.
#[derive(Default)]
pub struct Pacing {
    /// It is 0 while all is calm.
    interval_ms: u64,
    due_ms: u64,
}

impl Pacing {
    const SHORTEST_MS: u64 = 1_000;
    const LONGEST_MS: u64 = 3_600_000;

    /// Whether it is time to tell, given whether there is anything to.
    pub fn is_due(&mut self, has_news: bool, now_ms: u64) -> bool {
        let was_calm = self.interval_ms == 0;
        if now_ms < self.due_ms {
            return false;
        }
        self.interval_ms = match has_news {
            true => (self.interval_ms * 2).clamp(Self::SHORTEST_MS, Self::LONGEST_MS),
            false if self.interval_ms > Self::SHORTEST_MS => self.interval_ms / 2,
            false => 0,
        };
        self.due_ms = now_ms.saturating_add(self.interval_ms);
        has_news && !was_calm
    }

    /// How long until [`Pacing::is_due`] must be asked again, even with nothing new.
    pub fn next_ms(&self, now_ms: u64) -> Option<u64> {
        (self.interval_ms != 0).then(|| self.due_ms.saturating_sub(now_ms))
    }
}
