// SPDX-License-Identifier: GPL-2.0

//! From the objects of `rdma -j` to entries, through the same setters as from netlink.

use anyhow::anyhow;
use serde_json::Value as Json;

use super::input::json::Object;
use crate::model::field::{FromFields, Key, Value};

/// Why an object gives no entry.
pub enum Flaw {
    /// It is of another kind, as this says.
    Kind(&'static str),
    /// This attribute has a value that it cannot have.
    Value(String),
}

impl Flaw {
    /// The error for the entry at this position.
    pub fn at(self, position: usize) -> anyhow::Error {
        match self {
            Self::Kind(what) => anyhow!("entry {position} {what}"),
            Self::Value(name) => anyhow!("entry {position} has a bad value for {name}"),
        }
    }
}

fn bytes(list: &[Json]) -> Option<Vec<u8>> {
    let byte = |item: &Json| item.as_u64()?.try_into().ok();
    list.iter().map(byte).collect()
}

/// The entry that an object describes.
pub fn entry<T: FromFields>(object: &Object) -> Result<T, Flaw> {
    let (mut entry, mut bad) = (T::default(), None);
    for (name, json) in object {
        let bytes = json.as_array().and_then(|list| bytes(list));
        let value = match (json, &bytes) {
            (Json::String(text), _) => Value::Text(text.as_bytes()),
            (_, Some(bytes)) => Value::Bytes(bytes),
            _ => json.as_u64().map_or(Value::Other, Value::Number),
        };
        if entry.set(Key::shown_as(name.as_bytes()), value).is_none() {
            bad = Some(name);
        }
    }
    // Any JSON may have a `pid` or a `type`, and only `rdma` gives an `ifname`.
    if let Some(name) = bad.filter(|_| object.contains_key("ifname")) {
        return Err(Flaw::Value(name.clone()));
    }
    entry.check().map_err(Flaw::Kind)?;
    Ok(entry)
}
