// SPDX-License-Identifier: GPL-2.0

//! A QP as `rdma res show qp` prints it without `-j`: the same names, each followed by its value.

use super::{json::Object, pattern, Pattern};

/// Whether a line is the first of a QP. A cm_id's begins alike, and goes on with `qp-type`.
pub fn begins(line: &str) -> bool {
    static START: Pattern = pattern!(r"^link \S+ +lqpn \d+( |$)");
    START.is_match(line) && !line.contains(" cm-idn ") && !line.contains(" qp-type ")
}

/// Whether a line is more of a QP, which takes several with `-dd`. A mail may break them anew.
pub fn continues(line: &str) -> bool {
    static MORE: Pattern = pattern!(r"^(\S+ )?(drv_\w+ \S+ +drv_|drv_\w+( \S+)?$)");
    MORE.is_match(line)
}

fn pairs(text: &str, object: &mut Object, prefix: &str) -> Option<()> {
    let mut words = text.split_whitespace();
    while let Some(name) = words.next() {
        let value = words.next().filter(|_| name.starts_with(prefix))?;
        // cxgb4 repeats its names. A second verdict is another QP's, whose first line is missing.
        let is_repeated = object.insert(name.into(), value.into()).is_some();
        if is_repeated && matches!(name, "lqpn" | "drv_err_cause" | "drv_sq_wait") {
            return None;
        }
    }
    Some(())
}

/// The attributes that `rdma -j` would have given, all as strings. It is `None` if they are damaged.
pub fn parse(text: &str) -> Option<Object> {
    static DRIVER: Pattern = pattern!(r"\sdrv_");

    let (core, driver) = text.split_at(DRIVER.find(text).map_or(text.len(), |first| first.start()));
    // The owner's name comes last of the core's attributes, and may have spaces.
    let (core, comm) = core.split_once(" comm ").unwrap_or((core, ""));
    let mut object = Object::new();
    pairs(core, &mut object, "")?;
    pairs(driver, &mut object, "drv_")?;

    let link = object.remove("link")?;
    let (device, port) = link.as_str()?.rsplit_once('/')?;
    object.insert("ifname".into(), device.into());
    if port != "-" {
        object.insert("port".into(), port.into());
    }
    let comm = match object.contains_key("pid") {
        true => comm.trim_end(),
        false => comm.trim_matches(['[', ']', ' ']),
    };
    if !comm.is_empty() {
        object.insert("comm".into(), comm.into());
    }
    object.contains_key("state").then_some(object)
}
