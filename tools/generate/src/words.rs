// SPDX-License-Identifier: GPL-2.0

//! The tables of Documentation/words.md.

use diag::{
    cause::{Cause, Detail},
    connection::{CmReason, CmWait},
    drops::DropReason,
    fault::{DeviceTrouble, FaultKind},
    refusal::{Reason, VerbName},
    wait::SendWait,
    words::Word,
};
use glossary::{Explain, Situation, Transport};

use crate::table::{quoted, section};

fn row(word: impl Explain) -> [String; 3] {
    let entry = word.explain(Situation::default());
    let mut meaning = format!("{}.", entry.what);
    meaning[..1].make_ascii_uppercase();
    meaning.extend(entry.note.map(|note| format!(" {note}")));
    [quoted([word.word()]), meaning, entry.advice]
}

fn words<W: Explain>(heading: &str, intro: &str) -> String {
    let rows = W::ALL.iter().copied().map(row);
    section(heading, intro, ["Word", "Meaning", "What to do"], rows)
}

fn transports() -> String {
    let transports = [
        ("RoCE", Transport::Roce),
        ("InfiniBand", Transport::InfiniBand),
        ("iWARP", Transport::Iwarp),
    ];
    let rows = transports.map(|(name, transport)| {
        let situation = Situation {
            transport: Some(transport),
            ..Situation::default()
        };
        [name.into(), situation.open_path().into()]
    });
    let intro = format!(
        "Where the advice is to check that {}, `why` says how.",
        Situation::default().open_path()
    );
    let columns = ["On", "For a peer that does not answer, check that"];
    section("Transports", &intro, columns, rows)
}

/// The generated part of the page.
pub fn text() -> String {
    let verbs = quoted(VerbName::ALL.iter().map(|verb| verb.word()));
    [
        words::<FaultKind>("Kinds of fault", ""),
        words::<Cause>(
            "Why a QP failed",
            "This is the attribute `err_cause`. A status is that of the program's completion.",
        ),
        words::<SendWait>("What a QP waits for", "This is the attribute `sq_wait`."),
        words::<Detail>(
            "Details",
            "These are `err_detail` and `wait_detail`. A detail is shown only on evidence.",
        ),
        words::<DropReason>("Dropped packets", ""),
        words::<Reason>("Refused verbs", &format!("The verbs are {verbs}.")),
        words::<CmReason>("Failed connections", ""),
        words::<CmWait>(
            "What a connection waits for",
            "This is the attribute `cm_wait`.",
        ),
        words::<DeviceTrouble>("Devices", ""),
        transports(),
    ]
    .concat()
        + "\n"
}
