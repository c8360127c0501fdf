// SPDX-License-Identifier: GPL-2.0

//! Reading the module's tracefs instances, which leaves them as they are.

use std::{fs, path::Path};

use anyhow::{bail, Context, Result};

use super::{read_line, MODULE};
use crate::model::history::Line;

/// `ip netns exec` mounts a sysfs of its own, with no tracefs in it. Process 1 still has that.
const TRACEFS: [&str; 2] = ["/sys/kernel/tracing", "/proc/1/root/sys/kernel/tracing"];

/// The text of an instance.
pub struct Trace(String);

impl Trace {
    pub fn faults() -> Result<Self> {
        Self::read("rdma_dfx")
    }

    fn read(instance: &str) -> Result<Self> {
        if read_line(format!("{MODULE}/parameters/history")).is_some_and(|it| it.as_str() == "0") {
            bail!("the module was loaded with history=0");
        }
        let may_be_mounted =
            |it: &&str| Path::new(it).join("instances").try_exists().ok() != Some(false);
        let Some(tracefs) = TRACEFS.into_iter().find(may_be_mounted) else {
            bail!(
                "tracefs is not mounted: run `mount -t tracefs tracefs {}`",
                TRACEFS[0]
            );
        };
        let path = format!("{tracefs}/instances/{instance}/trace");
        let bytes = fs::read(&path).context(path)?;
        Ok(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The faults, and then the closed QPs, of which an older module keeps none.
    pub fn everything() -> Result<Self> {
        let closings = Self::read("rdma_dfx_closed").map_or(String::new(), |it| it.0);
        Ok(Self(Self::faults()?.0 + &closings))
    }

    /// Each line, with its text and with the timestamp that tells equal lines apart.
    pub fn lines(&self) -> impl Iterator<Item = (&str, &str, Line)> {
        self.0
            .lines()
            .filter_map(Line::split)
            .filter_map(|(before, text)| {
                let stamp = before.rsplit_once(']').map_or(before, |it| it.1);
                Some((stamp, text, Line::parse(text)?))
            })
    }
}
