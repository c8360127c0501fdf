// SPDX-License-Identifier: GPL-2.0

//! What rules make their sentences of. The reader may never have seen the verbs specification.

use std::time::{Duration, UNIX_EPOCH};

use super::symptom::Symptom;
use crate::model::{host::Host, name::Quoted, object::Object, peers::Peers};
use glossary::{Entry, Side, Situation};

/// A symptom in plain words.
pub struct Wording {
    /// What has happened and to whom, like "2 QPs of server (pid 412) are stuck".
    pub headline: String,
    /// Why: a clause that can follow a colon.
    pub reason: String,
    /// The evidence of this one object.
    pub facts: Vec<String>,
    /// One thing to do, in whole sentences.
    pub advice: String,
}

impl Wording {
    /// A wording with no facts yet.
    pub fn new(headline: String, reason: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            headline,
            reason: reason.into(),
            facts: Vec::new(),
            advice: advice.into(),
        }
    }

    /// The wording for one of the module's words. That has no entry if it is newer than we are.
    pub fn of_word(headline: String, entry: Option<Entry>, symptom: &Symptom<'_>) -> Self {
        if let Some(entry) = entry {
            return Self::new(headline, entry.what, entry.advice);
        }
        let word = Quoted(symptom.detail.or(symptom.cause).unwrap_or(symptom.kind));
        let reason = format!("the module says {word}, which this rdma-dfx does not know");
        Self::new(
            headline,
            reason,
            "Use the rdma-dfx that came with that module.",
        )
    }

    /// Adds the facts that are known.
    pub fn with(mut self, facts: impl IntoIterator<Item = Option<String>>) -> Self {
        self.facts.extend(facts.into_iter().flatten());
        self
    }
}

/// What a rule needs to know of the finding in which its symptom is told.
pub struct Teller<'a> {
    pub peers: &'a Peers<'a>,
    /// How many symptoms like it there are.
    pub count: usize,
    /// Their owners, or their device if they have none.
    pub owners: String,
    pub device: String,
}

impl Teller<'_> {
    /// A headline like "2 QPs of server (pid 412) failed".
    pub fn did(&self, noun: &str, what: &str) -> String {
        format!(
            "{} of {} {what}",
            counted(self.count as u64, noun),
            self.owners
        )
    }

    /// A headline like "1 QP of server (pid 412) is stuck".
    pub fn are(&self, noun: &str, what: &str) -> String {
        let verb = if self.count == 1 { "is" } else { "are" };
        self.did(noun, &format!("{verb} {what}"))
    }

    /// What the glossary needs to fit its advice to a symptom.
    pub fn situation(&self, symptom: &Symptom<'_>) -> Situation {
        let side = match symptom.object {
            Object::Fault(fault) => fault.figure::<String>("side"),
            _ => None,
        };
        Situation {
            transport: self
                .peers
                .device_of(symptom.object)
                .and_then(|device| device.transport()),
            side: side.map(|side| {
                if side == "active" {
                    Side::Active
                } else {
                    Side::Passive
                }
            }),
            is_over: symptom.is_over,
        }
    }
}

/// A number with its noun, in the singular or the plural.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// A length of time, in the one unit that suits it.
pub fn span(ms: i64) -> String {
    match ms.max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// A short time, given in microseconds.
pub fn milliseconds(us: u64) -> String {
    match us {
        ..1_000 => format!("{:.2} ms", us as f64 / 1000.0),
        1_000..10_000 => format!("{:.1} ms", us as f64 / 1000.0),
        _ => format!("{} ms", us / 1000),
    }
}

/// When something happened: its age, or its date if that is all that the host's inputs tell.
pub fn when(object: Object<'_>, time_ms: i64) -> String {
    let now_ms = object
        .host()
        .time_ms
        .or(object.device().map(|device| device.ago(0)));
    match now_ms.filter(|&now_ms| time_ms <= now_ms + 1000) {
        Some(now_ms) => format!("{} ago", span(now_ms - time_ms)),
        None => format!("at {}", date(time_ms)),
    }
}

/// A time in UTC, to the second.
pub fn date(time_ms: i64) -> String {
    let since_1970 = Duration::from_millis(time_ms.max(0) as u64);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + since_1970).to_string()
}

/// A signal by its number, and its name if it has one.
pub fn signal(number: u32) -> String {
    let name = number
        .try_into()
        .ok()
        .and_then(signal_hook::low_level::signal_name);
    name.map_or(format!("signal {number}"), |name| {
        format!("signal {number} ({name})")
    })
}

/// A work request, like "a SEND of 8 B".
pub fn request(opcode: &str, len: u64) -> String {
    let article = if opcode.starts_with("RDMA") || opcode.starts_with('A') {
        "an"
    } else {
        "a"
    };
    format!("{article} {} of {len} B", Quoted(opcode))
}

/// " on" and a host's name, unless there is only one host.
pub fn on_host(peers: &Peers<'_>, host: &Host) -> String {
    match peers.snapshot.hosts[..] {
        [_] => String::new(),
        _ => format!(" on {}", host.name),
    }
}
