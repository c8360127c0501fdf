// SPDX-License-Identifier: GPL-2.0

//! The objects in the output of `rdma -j`, however it was saved.
//!
//! It may be a list, lists in a list, one object, or several of those in a row. `rdma` does not
//! escape every byte of a name, so names are read as bytes.

use std::{
    borrow::Cow,
    fmt::{self, Formatter},
    io::Read,
    str,
};

use anyhow::{anyhow, bail, ensure, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor,
};
use serde_json::error::Category;

use crate::model::{
    field::{FromFields, Key, Value},
    name::Printable,
};

const MOST_ENTRIES: usize = 1_000_000;
const DEEPEST: usize = 8;

/// The text in UTF-8, without a byte order mark.
pub fn utf8(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let mut text = Vec::with_capacity(bytes.len());
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&*bytes)
        .read_to_end(&mut text)?;
    Ok(text)
}

/// Reads every object. `command` is what makes such a file.
pub fn entries<T: FromFields>(bytes: Vec<u8>, command: &str) -> Result<Vec<T>> {
    let text = utf8(bytes)?;
    ensure!(
        !text.trim_ascii().is_empty(),
        "it is empty, which is not JSON; save it with `{command}`"
    );
    let mut all = Vec::new();
    for document in serde_json::Deserializer::from_slice(&text).into_iter() {
        let Document(objects) = document.map_err(|error| match error.classify() {
            Category::Eof => anyhow!("it is cut short ({error})"),
            Category::Data => error.into(),
            _ => anyhow!("it is not JSON ({error}); save it with `{command}`"),
        })?;
        for object in objects {
            let position = all.len() + 1;
            ensure!(position <= MOST_ENTRIES, TooMany);
            match object {
                Ok(object) => all.push(object),
                Err(flaw) => bail!("entry {position} {flaw}"),
            }
        }
    }
    Ok(all)
}

#[derive(Debug)]
struct TooMany;

impl fmt::Display for TooMany {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "it has more than {MOST_ENTRIES} entries, which is the limit"
        )
    }
}

fn deeper<E: Error>(depth: usize) -> Result<usize, E> {
    match depth < DEEPEST {
        true => Ok(depth + 1),
        false => Err(E::custom(format!(
            "it is nested deeper than {DEEPEST} levels, which is the limit"
        ))),
    }
}

/// The objects of one JSON document, up to the first that has a flaw.
struct Document<T>(Vec<Result<T, String>>);

impl<'de, T: FromFields> Deserialize<'de> for Document<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let mut objects = Vec::new();
        Objects {
            found: &mut objects,
            depth: 0,
        }
        .deserialize(json)?;
        Ok(Self(objects))
    }
}

struct Objects<'a, T> {
    found: &'a mut Vec<Result<T, String>>,
    depth: usize,
}

impl<'de, T: FromFields> DeserializeSeed<'de> for Objects<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, T: FromFields> Visitor<'de> for Objects<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a list of rdma's objects")
    }

    // The default would quote the string, however long it is.
    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        Err(E::invalid_type(de::Unexpected::Other("a string"), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (found, depth) = (self.found, deeper(self.depth)?);
        while list.next_element_seed(Objects { found, depth })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (mut object, mut flaw, depth) = (T::default(), None, deeper(self.depth)?);
        while let Some(name) = fields.next_key_seed(Any::Name)? {
            let Json::Text(name) = name else { continue };
            let value = fields.next_value_seed(match &*name {
                b"comm" | b"ifname" => Any::Name,
                _ => Any::At(depth),
            })?;
            if object.set(Key::shown_as(&name), value.borrowed()).is_none() {
                let name = str::from_utf8(&name).unwrap_or_default();
                flaw.get_or_insert(format!("has a bad value for {}", Printable(name)));
            }
        }
        if self.found.len() >= MOST_ENTRIES {
            return Err(A::Error::custom(TooMany));
        }
        if !matches!(self.found.last(), Some(Err(_))) {
            let flaw = flaw.or(object.check().err().map(String::from));
            self.found.push(flaw.map_or(Ok(object), Err));
        }
        Ok(())
    }
}

enum Json<'de> {
    Number(u64),
    Text(Cow<'de, [u8]>),
    Bytes(Vec<u8>),
    Other,
}

impl Json<'_> {
    fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => Value::Text(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::Other => Value::Other,
        }
    }
}

/// Reads a name, or any value that lies at this depth.
#[derive(Clone, Copy)]
enum Any {
    Name,
    At(usize),
}

impl Any {
    fn inside<E: Error>(self) -> Result<Self, E> {
        match self {
            Self::At(depth) => deeper(depth).map(Self::At),
            Self::Name => Err(E::invalid_type(de::Unexpected::Seq, &self)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Any {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Json<'de>, D::Error> {
        match self {
            Self::Name => json.deserialize_bytes(self),
            Self::At(_) => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Any {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'de>, E> {
        Ok(Json::Number(number))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Json<'de>, E> {
        Ok(Json::Other)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Json<'de>, E> {
        Ok(Json::Other)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Json<'de>, E> {
        Ok(Json::Other)
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Other)
    }

    fn visit_borrowed_bytes<E>(self, text: &'de [u8]) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.as_bytes().into()))
    }

    fn visit_bytes<E>(self, text: &[u8]) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.to_vec().into()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Json<'de>, E> {
        self.visit_bytes(text.as_bytes())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json<'de>, A::Error> {
        let (mut bytes, inside) = (Some(Vec::new()), self.inside()?);
        while let Some(item) = list.next_element_seed(inside)? {
            match (item, &mut bytes) {
                (Json::Number(byte @ ..256), Some(bytes)) => bytes.push(byte as u8),
                _ => bytes = None,
            }
        }
        Ok(bytes.map_or(Json::Other, Json::Bytes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Json<'de>, A::Error> {
        let inside = self.inside()?;
        while fields.next_entry_seed(Self::Name, inside)?.is_some() {}
        Ok(Json::Other)
    }
}
