// SPDX-License-Identifier: GPL-2.0

//! Reading the module's history, which leaves it as it is.

use std::{fs, io::ErrorKind};

use super::{read_line, MODULE, NEEDS_ROOT};
use crate::model::{history::History, name::Name};
use crate::source::lines::{self, Line};

const PATH: &str = "/proc/driver/rdma_dfx";

/// `ip netns exec` mounts a sysfs of its own, with no debugfs in it. Process 1 still has that.
const KPROBES: [&str; 2] = [
    "/sys/kernel/debug/kprobes/enabled",
    "/proc/1/root/sys/kernel/debug/kprobes/enabled",
];

/// Whether somebody has switched all kprobes off. That can be done only through debugfs.
pub fn are_probes_disabled() -> bool {
    let setting = KPROBES.into_iter().find_map(read_line);
    setting.is_some_and(|setting| setting.as_str() == "0")
}

fn text() -> Result<String, String> {
    let parameter = read_line(format!("{MODULE}/parameters/history"));
    if parameter.is_some_and(|value| value.as_str() == "0") {
        return Err(lines::TURNED_OFF.into());
    }
    let bytes = fs::read(PATH).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => format!("{PATH}: {NEEDS_ROOT}"),
        _ => format!("{PATH}: {error}"),
    })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The history of some devices, or with none given of all. `keep` gets the text of each line.
pub fn read(devices: &[Name], keep: &mut dyn FnMut(&str)) -> History {
    let (text, mut error) =
        text().map_or_else(|error| (String::new(), Some(error)), |text| (text, None));
    let mut lines = Vec::new();
    for (text, number) in text.lines().zip(1..) {
        match Line::split(text).map(|(_, ours)| Line::parse(ours)) {
            Some(Some(line)) => {
                if devices.is_empty() || line.device().is_none_or(|name| devices.contains(name)) {
                    keep(text);
                    lines.push(line);
                }
            }
            // A later module may have other kinds of line.
            None if text.starts_with("dfx_") => {}
            _ => _ = error.get_or_insert(format!("{PATH}: line {number} is damaged")),
        }
    }
    let mut history = lines::history(lines);
    if history.span.gap().is_some() {
        error.get_or_insert(format!("{PATH}: it has no header"));
    }
    if let Some(error) = error {
        lines::note_error(&mut history, Name::new(error));
    }
    history
}
