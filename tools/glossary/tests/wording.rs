// SPDX-License-Identifier: GPL-2.0

//! What must hold for every entry, in every situation.

use diag::{
    cause::{Cause, Detail},
    connection::{CmReason, CmWait},
    drops::DropReason,
    fault::{DeviceTrouble, FaultKind},
    refusal::Reason,
    wait::SendWait,
};
use glossary::{Entry, Explain, Side, Situation, Transport};

const TRANSPORTS: [Option<Transport>; 4] = [
    None,
    Some(Transport::Roce),
    Some(Transport::InfiniBand),
    Some(Transport::Iwarp),
];

fn entries_of<W: Explain>(situation: Situation) -> Vec<Entry> {
    W::ALL.iter().map(|word| word.explain(situation)).collect()
}

/// Every entry of every table, on both sides and in both tenses.
fn entries(transport: Option<Transport>) -> Vec<Entry> {
    let tables = [
        entries_of::<Cause>,
        entries_of::<Detail>,
        entries_of::<SendWait>,
        entries_of::<DropReason>,
        entries_of::<Reason>,
        entries_of::<CmReason>,
        entries_of::<CmWait>,
        entries_of::<FaultKind>,
        entries_of::<DeviceTrouble>,
    ];
    let mut all = Vec::new();
    for side in [None, Some(Side::Active), Some(Side::Passive)] {
        for is_over in [false, true] {
            let situation = Situation {
                transport,
                side,
                is_over,
            };
            all.extend(tables.iter().flat_map(|table| table(situation)));
        }
    }
    all
}

#[test]
fn what_happened_is_a_clause_and_the_advice_is_sentences() {
    for Entry { what, advice, .. } in TRANSPORTS.into_iter().flat_map(entries) {
        assert!(what.starts_with(char::is_lowercase), "{what}");
        assert!(!what.ends_with('.'), "{what}");
        assert!(advice.starts_with(char::is_uppercase), "{advice}");
        assert!(advice.ends_with('.'), "{advice}");
    }
}

#[test]
fn no_entry_needs_the_verbs_specification() {
    const JARGON: [&str; 12] = [
        "rnr", "nak", "psn", "mr", "pd", "cq", "srq", "ah", "qpn", "wr", "grh", "heard_ms",
    ];
    for Entry { what, advice, .. } in TRANSPORTS.into_iter().flat_map(entries) {
        let text = format!("{what} {advice}").to_lowercase();
        let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        assert!(!words.any(|word| JARGON.contains(&word)), "{text}");
    }
}

#[test]
fn advice_names_only_what_its_transport_has() {
    let owners = [
        ("4791", Transport::Roce),
        ("ibstat", Transport::InfiniBand),
        ("TCP", Transport::Iwarp),
    ];
    for (name, owner) in owners {
        for transport in TRANSPORTS {
            let is_named = entries(transport)
                .iter()
                .any(|entry| entry.advice.contains(name));
            assert_eq!(is_named, transport == Some(owner), "{name}, {transport:?}");
        }
    }
}

#[test]
fn a_server_is_not_sent_to_the_server_for_a_client_that_left() {
    let entry = CmReason::ByApplication.explain(Situation {
        side: Some(Side::Passive),
        ..Situation::default()
    });
    assert!(entry.what.contains("the client went away"));
    assert!(!entry.advice.contains("server"));
}
