// SPDX-License-Identifier: GPL-2.0

//! The module's lines, in the kernel log, in tracefs, and as `rdma-dfx faults` prints them.
//!
//! Each has its own `time`, so whatever a logger has put before it need not be understood.

use std::time::UNIX_EPOCH;

use diag::quoting::Quoted;
use serde_json::Value as Json;

use super::{json::Object, pattern, Pattern};

/// A field's value, as `diag::quoting` writes it.
const VALUE: &str = r#"(?:"(?:[^"\\]|\\.)*"|[^\s"]+)"#;

/// What one line of a log says.
#[derive(Debug, PartialEq)]
pub enum Entry {
    /// A whole line of the module's, from its `dfx_…:` on.
    Line(String),
    /// The throttle has kept some faults out of this log.
    LeftOut,
    /// A line of the module's that has lost its beginning or its end.
    Damaged,
    /// Any other line that shows the text to be a log.
    Other,
}

/// An entry, with the host that `rdma-dfx faults` or the journal has noted in it.
pub type Found = (Option<String>, Entry);

/// A line is whole if it has the last field that every version writes.
fn checked(mark: &str, fields: &str) -> Entry {
    let is_whole = match mark {
        "fault" => fields.contains(" info="),
        "qp_closed" => fields.contains(" err_ms="),
        "suppressed" => fields.contains(" faults="),
        _ => fields.contains(" suppressed_ms="),
    };
    match is_whole {
        true => Entry::Line(format!("dfx_{mark}: {fields}")),
        false => Entry::Damaged,
    }
}

fn of_module(line: &str) -> Option<Entry> {
    static OURS: Pattern =
        pattern!(r"dfx_(fault|qp_closed|suppressed|history): +(time=\S*(?: +\w+={VALUE})*)");
    static KMSG: Pattern = pattern!(r"^\d+,\d+,\d+,\S*;");

    // /dev/kmsg escapes each backslash.
    let unescaped = KMSG.is_match(line).then(|| line.replace(r"\x5c", r"\"));
    let mut all = OURS.captures_iter(unescaped.as_deref().unwrap_or(line));
    match (all.next().map(|found| found.extract()), all.next()) {
        (Some((_, [mark, fields])), None) => return Some(checked(mark, fields)),
        (Some(_), Some(_)) => return Some(Entry::Damaged),
        (None, _) => {}
    }
    if line.contains(" faults were left out of this log") {
        return Some(Entry::LeftOut);
    }
    // The second is what remains of a fault that has lost its beginning.
    let is_remnant = line.contains("rdma_dfx: dfx_")
        || (line.contains(" peer_qpn=") && line.contains(" detail="));
    is_remnant.then_some(Entry::Damaged)
}

fn of_faults_command(line: &str) -> Option<Found> {
    static PRINTED: Pattern = pattern!(
        r"(?<time>[\d-]{{10}}T[\d:]{{8}}Z|undated) (?:host=(?<host>{VALUE}) )?(?:(?<fields>dev=\S+ kind=\S*(?: \w+={VALUE})*)|faults left out of a storm: (?<count>\d+))"
    );
    let found = PRINTED.captures(line)?;
    let time = match &found["time"] {
        "undated" => UNIX_EPOCH,
        time => humantime::parse_rfc3339(time).ok()?,
    };
    let time = time.duration_since(UNIX_EPOCH).ok()?.as_secs();
    let entry = match found.name("fields") {
        Some(fields) => checked("fault", &format!("time={time} {}", fields.as_str())),
        None => checked(
            "suppressed",
            &format!("time={time} faults={}", &found["count"]),
        ),
    };
    let host = found
        .name("host")
        .map(|host| host.as_str().trim_matches('"').into());
    Some((host, entry))
}

fn is_of_a_log(line: &str) -> bool {
    const SIGNS: &str = concat!(
        r"^(<\d+>|[a-z0-9]+ *:[a-z]+ *: )?(", // dmesg -r and -x, and then:
        r"\[ *[<+]? *\d+\.\d{6}",             // plain and -d
        r"|\[\S+ \S+ +\d+ [\d:]{8} \d{4}",    // -T
        r"|\[\S+ ?\d+ \d\d:\d\d\]",           // -H
        r"|[\d-]{10}T[\d:]{8},\d{6})",        // --time-format iso
        r"|^\d+,\d+,\d+,\S*;",                // /dev/kmsg
        r"|(^|\d\S* (\S+ ){0,2})kernel(: | - )", // syslog and the journal
        r"|^(rdma_dfx: |Linux version |# tracer: |-- No entries --)",
    );
    static LOG: Pattern = pattern!("{SIGNS}");
    LOG.is_match(line)
}

/// What a line says, if it is of a log.
pub fn of_line(line: &str) -> Option<Found> {
    of_faults_command(line).or_else(|| {
        let entry = of_module(line).or_else(|| is_of_a_log(line).then_some(Entry::Other))?;
        Some((None, entry))
    })
}

/// A fault of `rdma-dfx faults --json`, as the module wrote it.
fn of_fault_object(object: &Object) -> Option<Entry> {
    const FIELDS: &str = "time dev kind pid comm qpn peer peer_qpn cause detail info";

    let field = |name| match object.get(name)? {
        Json::Null if name == "time" => Some("time=0".into()),
        Json::Null => Some(format!("{name}=-")),
        Json::String(text) => Some(format!("{name}={}", Quoted(text.as_bytes()))),
        Json::Number(number) => Some(format!("{name}={number}")),
        _ => None,
    };
    let fields: Option<Vec<_>> = FIELDS.split(' ').map(field).collect();
    Some(checked("fault", &fields?.join(" ")))
}

/// What an object says, if it is of `journalctl -o json`, `dmesg --json` or `faults --json`.
pub fn of_object(object: &Object) -> Vec<Found> {
    let text = |name| Some(object.get(name)?.as_str()?.to_owned());
    let message = |value: &Json| value.as_str().and_then(of_module).unwrap_or(Entry::Other);

    if let Some(Json::Array(entries)) = object.get("dmesg") {
        let entries = entries.iter().map(|entry| message(&entry["msg"]));
        entries
            .chain([Entry::Other])
            .map(|entry| (None, entry))
            .collect()
    } else if let Some(value) = object.get("MESSAGE") {
        vec![(text("_HOSTNAME"), message(value))]
    } else if object.contains_key("time") && object.contains_key("peer_qpn") {
        let entry = of_fault_object(object).unwrap_or(Entry::Damaged);
        vec![(text("host"), entry)]
    } else {
        Vec::new()
    }
}
