// SPDX-License-Identifier: GPL-2.0

//! The rules of `rdma-dfx why`, on what real runs have saved.
//!
//! Each folder of `cases/` has the inputs of one scenario of tests/guest/cases, the answers that
//! follow from what the scenario did, and the whole report as it was last accepted. The folders
//! whose names begin with `v1-` are bundles of version 1, and are never saved again.

mod case;
mod clocks;
mod histories;
mod jobs;
mod properties;
mod resends;
mod setups;
mod vendors;
mod watching;

use serde_json::Value;

use case::{Answer, Case, Question};

/// Whether an object has these fields. Of an object among them, too, only the given fields count.
fn has(found: &Value, wanted: &serde_json::Map<String, Value>) -> bool {
    wanted.iter().all(|(name, value)| match value {
        Value::Object(fields) => has(&found[name], fields),
        _ => found.get(name) == Some(value),
    })
}

/// What an answer lacks of what its scenario expects.
fn flaws(question: &Question, answer: &Answer) -> Vec<String> {
    let (mut flaws, found) = (Vec::new(), answer.findings());
    if found.len() != question.findings.len()
        || !found
            .iter()
            .zip(&question.findings)
            .all(|(found, wanted)| has(found, wanted))
    {
        flaws.push(format!(
            "the findings are not {}",
            Value::from(question.findings.clone())
        ));
    }
    let is_clear = answer.text.starts_with("No problem found");
    let may_be_clear = question.pid.is_some() && question.findings.is_empty();
    if is_clear != question.all_clear && !(may_be_clear && is_clear) {
        flaws.push(format!("all_clear is not {}", question.all_clear));
    }
    for (words, is_wanted) in [(&question.says, true), (&question.never, false)] {
        let wrong = words
            .iter()
            .filter(|words| answer.text.contains(*words) != is_wanted);
        flaws.extend(wrong.map(|words| format!("having {words:?} is not {is_wanted}")));
    }
    let rows = answer.json["coverage"].as_array().unwrap();
    for (dev, topic) in &question.unseen {
        let is_it = |row: &Value| row["dev"] == **dev && row["topic"] == **topic;
        if !rows.iter().any(|row| is_it(row) && row["seen"] != "all") {
            flaws.push(format!("{topic} of {dev} counts as seen"));
        }
    }
    flaws
}

#[test]
fn each_answer_is_what_its_scenario_has_caused() {
    let mut complaints = Vec::new();
    for case in Case::all() {
        for question in &case.questions {
            let answer = case.answer(question, &case.files(question));
            let flaws = flaws(question, &answer).join(", and ");
            if !flaws.is_empty() {
                complaints.push(format!("{}: {flaws}:\n{}", case.name, answer.text));
            }
        }
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

/// Most cases have no launcher, and their reports are easier to read without those nulls.
fn drop_unknown_identities(value: &mut Value) {
    match value {
        Value::Array(members) => members.iter_mut().for_each(drop_unknown_identities),
        Value::Object(fields) => {
            let is_identity = |name: &str| ["job", "rank", "container"].contains(&name);
            fields.retain(|name, value| !(is_identity(name) && value.is_null()));
            fields.values_mut().for_each(drop_unknown_identities);
        }
        _ => {}
    }
}

#[test]
fn each_whole_report_is_as_it_was_accepted() {
    for case in Case::all() {
        let mut whole = String::new();
        for (question, number) in case.questions.iter().zip(0..) {
            let mut answer = case.answer(question, &case.files(question));
            whole += &format!("$ {}\n{}", case.command(question), answer.text);
            for finding in answer.json["findings"].as_array_mut().unwrap() {
                for name in ["text", "advice"] {
                    let told = finding.as_object_mut().unwrap().remove(name).unwrap();
                    let mut lines = told.as_str().unwrap().lines();
                    assert!(
                        lines.all(|line| answer.text.contains(line)),
                        "{}",
                        case.name
                    );
                }
                drop_unknown_identities(finding);
                whole += &format!("{finding}\n");
            }
            // The text has the gaps of every question, so the rows are shown once.
            for row in answer.json["coverage"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|_| number == 0)
            {
                let cells =
                    ["host", "dev", "topic", "seen", "since"].map(|name| row[name].to_string());
                whole += &(cells.join(" ").replace('"', "") + "\n");
            }
            whole += "\n";
        }
        insta::with_settings!({
            snapshot_path => &case.folder,
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!("report", whole);
        });
    }
}

#[test]
fn no_text_has_a_bare_word_or_figure_of_the_modules() {
    let bare = [
        "_ms=",
        "errno=",
        " rnr",
        "(ack",
        "never_answered",
        "peer_went_silent",
        "no_recv",
    ];
    for case in Case::all() {
        let question = &case.questions[0];
        let text = case.answer(question, &case.files(question)).text;
        let found: Vec<_> = bare.iter().filter(|word| text.contains(*word)).collect();
        assert!(found.is_empty(), "{}: {found:?} in {text}", case.name);
    }
}

#[test]
fn a_roce_device_without_qp_1_cannot_connect() {
    let case = Case::all()
        .into_iter()
        .find(|case| case.name == "a_machine-idle")
        .unwrap();
    let question = &case.questions[0];
    let mut snapshot = case::snapshot(&case.files(question));
    snapshot.hosts[0].devices.items[0].qps.items.clear();
    let answer = question.ask(&snapshot, |report| Answer::new(report, "\0"));
    let words: Vec<_> = answer
        .findings()
        .iter()
        .map(|it| (&it["kind"], &it["cause"]))
        .collect();
    assert_eq!(words, [(&"gsi_failed".into(), &"missing".into())]);
}
