// SPDX-License-Identifier: GPL-2.0

//! The saved cases, and asking `why` about one.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Map, Value};

use rdma_dfx::{
    blame::Report,
    model::{host::Snapshot, peers::Peers},
    render::{json, text},
    rules::{self, context::Window},
    source::saved,
};

/// A way to run `why` on a case, and what must come of it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// The inputs. With none given, they are the case's bundles.
    files: Vec<String>,
    /// Whether the command is `check`.
    check: bool,
    pub pid: Option<u32>,
    pub since_ms: Option<u64>,
    /// Some fields of each finding, in their order. There must be no other finding.
    pub findings: Vec<Map<String, Value>>,
    /// Whether the text opens with "No problem found".
    pub all_clear: bool,
    /// What the text must have, and must not have.
    pub says: Vec<String>,
    pub never: Vec<String>,
    /// The devices and topics whose coverage must not be `all`.
    pub unseen: Vec<(String, String)>,
}

impl Question {
    /// Gives `take` the report on a snapshot.
    pub fn ask<T>(&self, snapshot: &Snapshot, take: impl FnOnce(&Report<'_>) -> T) -> T {
        if self.check {
            let mut snapshot = snapshot.clone();
            self.pid.inspect(|&pid| _ = snapshot.check_from(pid));
            let peers = Peers::new(&snapshot);
            return take(&Report::new(rules::setup::judge(&peers), None));
        }
        let peers = Peers::new(snapshot);
        let window = Window::new(snapshot, self.since_ms.map(Duration::from_millis));
        take(&Report::new(rules::judge(&peers, window), self.pid))
    }
}

/// A report in both of its forms.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub text: String,
    pub json: Value,
}

impl Answer {
    /// A dump is named by its path, of which `folder` is left out.
    pub fn new(report: &Report<'_>, folder: &str) -> Self {
        let mut text = Vec::new();
        text::write(&mut text, report).unwrap();
        let json = serde_json::to_string(&json::report(report)).unwrap();
        Self {
            text: String::from_utf8(text).unwrap().replace(folder, ""),
            json: serde_json::from_str(&json.replace(folder, "")).unwrap(),
        }
    }

    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }
}

pub struct Case {
    pub name: String,
    pub folder: PathBuf,
    pub questions: Vec<Question>,
}

fn sorted_paths(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    paths.sort();
    paths
}

pub fn snapshot(files: &[PathBuf]) -> Snapshot {
    Snapshot::new(saved::hosts(files).unwrap().found)
}

impl Case {
    pub fn all() -> Vec<Self> {
        let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/host/why/cases");
        let case = |folder: PathBuf| Self {
            name: folder.file_name().unwrap().to_string_lossy().into(),
            questions: serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap())
                .unwrap(),
            folder,
        };
        let all: Vec<_> = sorted_paths(&top.canonicalize().unwrap())
            .into_iter()
            .map(case)
            .collect();
        assert!(!all.is_empty());
        all
    }

    pub fn files(&self, question: &Question) -> Vec<PathBuf> {
        let mut bundles = sorted_paths(&self.folder);
        bundles.retain(|path| path.extension().is_some_and(|end| end == "gz"));
        match &question.files[..] {
            [] => bundles,
            names => names.iter().map(|name| self.folder.join(name)).collect(),
        }
    }

    /// The command line that asks the same in the case's folder.
    pub fn command(&self, question: &Question) -> String {
        let mut words = vec![format!(
            "rdma-dfx {}",
            if question.check { "check" } else { "why" }
        )];
        words.extend(question.pid.map(|pid| format!("--pid {pid}")));
        words.extend(question.since_ms.map(|ms| format!("--since {ms}ms")));
        let name = |path: PathBuf| path.file_name().unwrap().to_string_lossy().into();
        words.extend(self.files(question).into_iter().map(name));
        words.join(" ")
    }

    pub fn answer(&self, question: &Question, files: &[PathBuf]) -> Answer {
        let folder = format!("{}/", self.folder.display());
        question.ask(&snapshot(files), |report| Answer::new(report, &folder))
    }
}
