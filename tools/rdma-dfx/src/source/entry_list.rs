// SPDX-License-Identifier: GPL-2.0

//! The entries of a bundle's member, set straight from its text.
//!
//! A cluster's bundles have millions, and making an object of each first takes five times as long.

use std::{fmt, marker::PhantomData};

use anyhow::{anyhow, Result};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::model::field::{FromFields, Key, Value};

/// Hands a name or a value to a function, which may not keep it.
struct Lend<F>(F);

impl<'de, R, F: FnOnce(Value<'_>) -> R> DeserializeSeed<'de> for Lend<F> {
    type Value = R;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<R, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, R, F: FnOnce(Value<'_>) -> R> Visitor<'de> for Lend<F> {
    type Value = R;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an attribute's value")
    }

    fn visit_u64<E>(self, number: u64) -> Result<R, E> {
        Ok(self.0(Value::Number(number)))
    }

    fn visit_str<E>(self, text: &str) -> Result<R, E> {
        Ok(self.0(Value::Text(text.as_bytes())))
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<R, E> {
        self.visit_unit()
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<R, E> {
        self.visit_unit()
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<R, E> {
        self.visit_unit()
    }

    fn visit_unit<E>(self) -> Result<R, E> {
        Ok(self.0(Value::Other))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<R, A::Error> {
        IgnoredAny.visit_seq(list)?;
        self.visit_unit()
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<R, A::Error> {
        IgnoredAny.visit_map(object)?;
        self.visit_unit()
    }
}

/// Reads a list of entries, or one entry, and gives each away.
struct Entries<'a, T, F>(&'a mut F, PhantomData<T>);

impl<'de, T: FromFields, F: FnMut(T)> DeserializeSeed<'de> for Entries<'_, T, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, T: FromFields, F: FnMut(T)> Visitor<'de> for Entries<'_, T, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while (list.next_element_seed(Entries(self.0, self.1))?).is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut entry = T::default();
        while let Some(Field(name)) = object.next_key()? {
            let set = |value: Value<'_>| entry.set(Key::shown_as(name.as_bytes()), value);
            if object.next_value_seed(Lend(set))?.is_none() {
                return Err(Error::custom(format!(
                    "an entry has a bad value for {name}"
                )));
            }
        }
        (entry.check()).map_err(|flaw| Error::custom(format!("an entry {flaw}")))?;
        self.0(entry);
        Ok(())
    }
}

/// An attribute's name, which is copied only if it has an escape.
#[derive(serde::Deserialize)]
struct Field<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

/// Gives `take` each entry of a list.
pub fn read<T: FromFields>(text: &str, mut take: impl FnMut(T)) -> Result<()> {
    let mut json = serde_json::Deserializer::from_str(text);
    let outcome = Entries(&mut take, PhantomData).deserialize(&mut json);
    outcome
        .and_then(|()| json.end())
        .map_err(|error| match error.is_eof() {
            true => anyhow!("it is cut short ({error})"),
            false => error.into(),
        })
}
