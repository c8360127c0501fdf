// SPDX-License-Identifier: GPL-2.0

//! A value that may be unknown, and then says why.

use std::ops::Deref;

/// Why a fact is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gap {
    /// Evidence that should be there is not.
    Lost(Loss),
    NotLoaded,
    /// The reader lacks CAP_NET_ADMIN.
    NotRoot,
    /// The module added nothing to the device's objects.
    NoModule,
    OlderThanModule,
    DeviceCannotTell,
    /// The driver cannot query a QP, so the kernel lists none.
    NoQuery,
    /// It takes two looks to know, and there was one.
    OneLook,
    /// The two looks must be this many milliseconds further apart.
    TooSoon(u16),
    #[default]
    NotInInput,
    Unreadable,
    /// The kernel cannot fit an object into a netlink message.
    TooLarge,
    /// A process has objects that the kernel does not list.
    Unlisted,
    /// A process may have such objects.
    MayBeUnlisted,
    /// The driver gave no hardware context, or one that contradicts what else is known of its QP.
    UnusableContext,
    /// A hardware context does not tell whether work is outstanding.
    UnclearContext,
    /// A QP is in ERR, and a failure cannot be told from a disconnect.
    Unexplained,
    /// A busy QP sends packets again, and nothing tells whether they are lost or late.
    LostOrLate,
    /// The reader is in a pid namespace that hides some processes and renumbers the rest.
    PidNamespace,
    /// A network namespace could not be entered, and may have devices or links.
    ClosedNamespace,
    /// The reader may not read all of a process's limits.
    HiddenProcess,
    /// The threads that made an object and its context have both ended.
    NoOwner,
    /// The kernel does not tell the reader what another user's process does.
    OtherUser,
    HistoryOff,
    /// The input does not say for how long its history was kept whole.
    UnknownSpan,
    /// Newer records pushed older ones out of the history.
    Overwritten,
    Emptied,
    /// The module left faults of a storm out.
    Throttled,
    /// A part of the RDMA core is of another build, so the module does not follow it.
    OtherCore,
    /// The history was saved before the newest look at its host.
    Outdated,
}

/// How evidence was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Loss {
    HistoryUnreadable,
    ProbesDisabled,
}

impl Gap {
    /// Whether a later look at a live host would close the gap.
    pub fn ends_with_time(self) -> bool {
        matches!(self, Self::OneLook | Self::TooSoon(_))
    }
}

/// A value, or the [`Gap`] that says why there is none. The default is a gap.
///
/// A rule opens a fact with `Context::need`, which notes a gap in the coverage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fact<T>(Result<T, Gap>);

impl<T> Fact<T> {
    /// A fact that is known.
    pub const fn known(value: T) -> Self {
        Self(Ok(value))
    }

    /// A fact that is not known, for this reason.
    pub const fn missing(gap: Gap) -> Self {
        Self(Err(gap))
    }

    /// The value if there is one, and otherwise this gap.
    pub fn or_gap(value: Option<T>, gap: Gap) -> Self {
        Self(value.ok_or(gap))
    }

    /// Makes a fact of others, which `derive` can open with [`Fact::get`] and `?`.
    pub fn derive(derive: impl FnOnce() -> Result<T, Gap>) -> Self {
        Self(derive())
    }

    /// The value or its gap, for deriving other facts.
    pub(super) fn get(&self) -> Result<&T, Gap> {
        self.0.as_ref().map_err(|gap| *gap)
    }

    /// The value, with no trace of a gap.
    ///
    /// This suits wording, and evidence that can only excuse. To conclude from `None` that all is
    /// well would be a false all-clear.
    pub fn peek(&self) -> Option<&T> {
        self.0.as_ref().ok()
    }

    /// Why it is not known, if it is not.
    pub fn gap(&self) -> Option<Gap> {
        self.0.as_ref().err().copied()
    }

    /// A part of the value, with the same gap.
    pub fn map<'a, U>(&'a self, part: impl FnOnce(&'a T) -> U) -> Fact<U> {
        Fact(self.get().map(part))
    }

    /// The value, for the one place that notes gaps.
    pub(crate) fn open(self) -> Result<T, Gap> {
        self.0
    }

    /// The same fact, by reference.
    pub fn as_ref(&self) -> Fact<&T> {
        Fact(self.get())
    }

    /// The value, to be changed.
    pub fn peek_mut(&mut self) -> Option<&mut T> {
        self.0.as_mut().ok()
    }

    /// Takes another reading's value if this is a gap. A gap never replaces a value.
    pub fn fill(&mut self, other: Self) {
        if self.0.is_err() && other.0.is_ok() {
            *self = other;
        }
    }
}

impl<T> Default for Fact<T> {
    fn default() -> Self {
        Self::missing(Gap::default())
    }
}

/// The things of one kind that are known, and whether there may be more.
#[derive(Clone, Debug)]
pub struct List<T> {
    pub items: Vec<T>,
    /// It is a gap unless `items` has them all.
    pub whole: Fact<()>,
}

impl<T> List<T> {
    /// A list that lacks nothing.
    pub fn whole(items: Vec<T>) -> Self {
        let whole = Fact::known(());
        Self { items, whole }
    }

    /// A list that may lack some things, for this reason.
    pub fn partial(items: Vec<T>, gap: Gap) -> Self {
        let whole = Fact::missing(gap);
        Self { items, whole }
    }

    /// Whether nothing is known to be missing.
    pub fn is_whole(&self) -> bool {
        self.whole.gap().is_none()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::partial(Vec::new(), Gap::default())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}
