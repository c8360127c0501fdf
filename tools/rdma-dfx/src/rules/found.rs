// SPDX-License-Identifier: GPL-2.0

//! A symptom as the engine keeps it. Each of a million QPs may have one.

use std::{ops::Deref, rc::Rc};

use super::{
    symptom::{Diagnosis, Symptom},
    wording::{Teller, Wording},
};
use crate::model::object::{Object, Peer};

/// A rule's sentences.
pub(super) type Tell = fn(&Symptom<'_>, &Teller<'_>) -> Wording;

/// A symptom, with its other end and its rule's sentences.
pub struct Found<'a> {
    pub object: Object<'a>,
    pub began_ms: i64,
    pub peer: Peer<'a>,
    /// A rule's symptoms that follow each other share this while it is the same.
    shared: Rc<(Diagnosis<'a>, Tell)>,
}

impl<'a> Found<'a> {
    /// Keeps a symptom. `previous` must be of the same rule.
    pub(super) fn new(
        (symptom, peer): (Symptom<'a>, Peer<'a>),
        tell: Tell,
        previous: Option<&Self>,
    ) -> Self {
        let diagnosis = symptom.of((), ());
        let alike = previous.filter(|previous| previous.shared.0 == diagnosis);
        Self {
            object: symptom.object,
            began_ms: symptom.began_ms,
            peer,
            shared: alike.map_or_else(|| Rc::new((diagnosis, tell)), |it| it.shared.clone()),
        }
    }

    /// The symptom as its rule gave it.
    pub fn symptom(&self) -> Symptom<'a> {
        self.of(self.object, self.began_ms)
    }

    /// The symptom in plain words.
    pub fn tell(&self, teller: &Teller<'_>) -> Wording {
        (self.shared.1)(&self.symptom(), teller)
    }
}

impl<'a> Deref for Found<'a> {
    type Target = Diagnosis<'a>;

    fn deref(&self) -> &Diagnosis<'a> {
        &self.shared.0
    }
}
