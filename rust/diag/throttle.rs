// SPDX-License-Identifier: GPL-2.0

//! Which faults of a storm are shown.
//!
//! A fault is charged to its source, to its user and to everyone, and is shown while all three are
//! in credit. Credit comes back only in pauses, so a loop gets its burst and then nothing more.

use core::ops::DerefMut;

use super::fault::{Fault, FaultKind};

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

/// The most that one storm can take is less than the history of one CPU holds.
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

/// Faults with the same source tell the same story.
#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    pid: Option<u32>,
    /// Only the kernel's users go by name, since a process can change its own.
    name: Option<[u8; 32]>,
    words: (FaultKind, Option<&'static str>, Option<&'static str>),
}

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
    everyone: Account<()>,
}

impl<S, U> Throttle<S, U>
where
    S: DerefMut<Target = [Account<Source>]>,
    U: DerefMut<Target = [Account<Option<u32>>]>,
{
    /// Starts with full credit.
    pub fn new(bursts: Bursts, sources: S, users: U) -> Self {
        Self {
            bursts,
            sources,
            users,
            everyone: Account::default(),
        }
    }

    /// Charges a fault, and says whether it is to be shown.
    pub fn admits(&mut self, fault: &Fault, now_ms: u64) -> bool {
        let source = Source {
            pid: fault.user.pid,
            name: fault.user.pid.is_none().then_some(fault.user.name),
            words: (fault.kind, fault.cause, fault.detail),
        };
        let (Some(source), Some(user)) = (
            Account::among(&mut self.sources, source),
            Account::among(&mut self.users, fault.user.uid),
        ) else {
            return false;
        };
        let repeats = source.owed_at(now_ms, SOURCE_PAUSE_MS);
        let share = |shares: &Shares| match repeats {
            0 => shares.all,
            _ => shares.repeats,
        };
        // What one account refuses never reaches the next, which so has a pause.
        let is_shown = repeats < self.bursts.source
            && user.owed_at(now_ms, SHARED_PAUSE_MS) < share(&self.bursts.user)
            && self.everyone.owed_at(now_ms, SHARED_PAUSE_MS) < share(&self.bursts.everyone);
        if is_shown {
            for owed in [&mut source.owed, &mut user.owed, &mut self.everyone.owed] {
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
