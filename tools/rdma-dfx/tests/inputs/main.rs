// SPDX-License-Identifier: GPL-2.0

//! What `why`, `faults` and `decode` make of files. `save` has made the samples, all at one moment.

use std::{
    ffi::OsStr,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value as Json;
use tempfile::TempDir;

mod completions;
mod containers;
mod dumps;
mod limits;
mod logs;

const TOOL: &str = env!("CARGO_BIN_EXE_rdma-dfx");

/// What the samples' programs ran into, as `kind`, `cause`, `qpn` and `comm`.
const STUCK: &str = r#""qp_stuck" "rnr" 18 "bob's job""#;
const FAILED: &str = r#""qp_failed" "rkey_unknown" 20 "a \"b\" \\c""#;

fn sample(name: &str) -> Vec<u8> {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs/samples");
    fs::read(samples.join(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(sample(name)).unwrap()
}

/// A sample as another host would have it: with the same names and QPNs, and its own address.
fn of_host(number: usize, name: &str) -> String {
    let address = format!("198.18.{}.{}", number / 250, number % 250 + 1);
    text(name).replace("192.0.2.1", &address)
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().flat_map(|line| [prefix, line, "\n"]).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn tar(members: &[(impl AsRef<Path>, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

/// A folder in which the tool runs.
struct Desk(TempDir);

/// How a run has ended.
#[derive(Debug, PartialEq)]
struct Done {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    fn start(&self, program: &str, arguments: &[impl AsRef<OsStr>]) -> Done {
        let mut command = Command::new(program);
        let output = command
            .args(arguments)
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let status = output.status.code();
        Done { status, out, err }
    }

    /// Runs the tool with these words.
    fn run(&self, words: &str) -> Done {
        self.start(TOOL, &words.split(' ').collect::<Vec<_>>())
    }

    /// Runs a shell command, in which the tool is `$0`.
    fn shell(&self, script: &str) -> Done {
        self.start("bash", &["-c", script, TOOL])
    }
}

/// Runs a command on one file, whose name is `file`.
fn on(command: &str, bytes: impl AsRef<[u8]>) -> Done {
    Desk::new()
        .with("file", bytes)
        .run(&format!("{command} file"))
}

fn why(bytes: impl AsRef<[u8]>) -> Done {
    on("why --json", bytes)
}

impl Done {
    fn list(&self) -> Vec<Json> {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The findings of a run that has nothing else to say.
    fn findings(&self) -> Vec<String> {
        assert_eq!(self.err, "");
        let brief =
            |finding: &Json| ["kind", "cause", "qpn", "comm"].map(|name| finding[name].to_string());
        self.list()
            .iter()
            .map(|finding| brief(finding).join(" "))
            .collect()
    }

    /// The host of each fault, or of each object of the findings.
    fn hosts(&self) -> Vec<String> {
        let objects = |entry: Json| entry["all"].as_array().cloned().unwrap_or(vec![entry]);
        let objects = self.list().into_iter().flat_map(objects);
        let mut hosts: Vec<String> = objects
            .map(|it| it["host"].as_str().unwrap().into())
            .collect();
        hosts.sort();
        hosts
    }

    #[track_caller]
    fn is_refusal(&self, file: &str, cause: &str) {
        assert_eq!(
            (self.status, &*self.out, self.err.lines().count()),
            (Some(2), "", 1),
            "{self:?}"
        );
        let is_named = self.err.starts_with(&format!("rdma-dfx: {file}: "));
        assert!(is_named && self.err.contains(cause), "{cause}: {self:?}");
    }
}

/// The ways in which a text may be saved or passed on.
fn savings(text: &str) -> [(&'static str, Vec<u8>); 7] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let ticket = format!("Subject: our job hangs\n\n```\n{text}```\n[edit] Thanks!");
    [
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("BOM and CRLF", windows.clone().into()),
        (
            "stripped",
            text.lines()
                .map(str::trim)
                .collect::<Vec<_>>()
                .join("\n")
                .into(),
        ),
        ("quoted", prefixed("> > ", text).into()),
        ("in a ticket", ticket.into()),
        ("gzip", gzip(text.as_bytes())),
    ]
}
