// SPDX-License-Identifier: GPL-2.0

//! The objects in JSON: a list, lists in a list, one object, or several of those in a row.

use std::borrow::Cow;

use anyhow::{anyhow, bail, ensure, Result};
use regex::Captures;
use serde_json::{value::RawValue, Deserializer};

use super::{pattern, Pattern};

/// An object's attributes by their names.
pub type Object = serde_json::Map<String, serde_json::Value>;

const DEEPEST: usize = 8;

/// A step through a JSON text.
pub enum Step {
    Object(Object),
    /// A list has ended that is in no other.
    EndOfList {
        is_empty: bool,
    },
}

/// Mends the names that `rdma -j` prints. It leaves control characters raw, and older versions
/// write `\'`.
fn mended(text: &str) -> Cow<'_, str> {
    static ESCAPE: Pattern = pattern!(r"\\[\\']|[\x00-\x1f&&[^\t\n\r]]");
    ESCAPE.replace_all(text, |found: &Captures<'_>| match &found[0] {
        r"\\" => r"\\".into(),
        r"\'" => "'".into(),
        control => format!(r"\u{:04x}", control.as_bytes()[0]),
    })
}

/// Only one object at a time is unfolded, as that takes many times the room of its text.
fn descend(json: &str, depth: usize, take: &mut dyn FnMut(Step) -> Result<()>) -> Result<()> {
    if json.starts_with('{') {
        return take(Step::Object(serde_json::from_str(json)?));
    }
    if !json.starts_with('[') {
        bail!("expected a list of objects, and found {json:.20}");
    }
    ensure!(
        depth < DEEPEST,
        "it is nested deeper than {DEEPEST} levels, which is the limit"
    );
    let items: Vec<&RawValue> = serde_json::from_str(json)?;
    (items.iter()).try_for_each(|item| descend(item.get(), depth + 1, take))
}

/// Goes through every object.
pub fn read(text: &str, take: &mut dyn FnMut(Step) -> Result<()>) -> Result<()> {
    for document in Deserializer::from_str(&mended(text)).into_iter::<&RawValue>() {
        let document = document.map_err(|error| match error.is_eof() {
            true => anyhow!("it is cut short ({error})"),
            false => anyhow!("it is not JSON ({error})"),
        })?;
        let json = document.get();
        descend(json, 0, take)?;
        if json.starts_with('[') {
            take(Step::EndOfList {
                is_empty: !json.contains('{'),
            })?;
        }
    }
    Ok(())
}
