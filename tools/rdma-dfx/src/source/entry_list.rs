// SPDX-License-Identifier: GPL-2.0

//! The entries of a bundle's member, set straight from its text as that is unpacked.
//!
//! A cluster's bundles have millions, and making an object of each first takes five times as long.
//! So does serde_json's own reader of streams.

use std::{fmt, io::Read, marker::PhantomData};

use anyhow::{bail, ensure, Context, Result};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::model::field::{FromFields, Key, Value};

/// This much of the text is in memory at a time, unless an entry is longer.
const PIECE: usize = 128 * 1024;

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

/// One entry.
struct Parsed<T>(T);

impl<'de, T: FromFields> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Fields(PhantomData))
    }
}

struct Fields<T>(PhantomData<T>);

impl<'de, T: FromFields> Visitor<'de> for Fields<T> {
    type Value = Parsed<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Parsed<T>, A::Error> {
        let mut entry = T::default();
        while let Some(Field(name)) = object.next_key()? {
            let set = |value: Value<'_>| entry.set(Key::shown_as(name.as_bytes()), value);
            if object.next_value_seed(Lend(set))?.is_none() {
                return Err(Error::custom(format!("it has a bad value for {name}")));
            }
        }
        (entry.check()).map_err(|flaw| Error::custom(format!("it {flaw}")))?;
        Ok(Parsed(entry))
    }
}

/// An attribute's name, which is copied only if it has an escape.
#[derive(serde::Deserialize)]
struct Field<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

/// How far a list has been read.
#[derive(Default)]
struct Position {
    entries: usize,
    opened: usize,
    closed: usize,
}

impl Position {
    /// Gives `take` the entries that are whole in a text, and returns the rest of that.
    fn advance<'a, T: FromFields>(
        &mut self,
        mut text: &'a str,
        take: &mut impl FnMut(T) -> Result<()>,
    ) -> Result<&'a str> {
        while let Some(first) = text.bytes().next() {
            let mut len = 1;
            match first {
                b' ' | b'\t' | b'\r' | b'\n' | b',' => {}
                b'[' => self.opened += 1,
                b']' if self.closed < self.opened => self.closed += 1,
                _ => {
                    let mut json = serde_json::Deserializer::from_str(text).into_iter();
                    match json.next() {
                        Some(Ok(Parsed(entry))) => take(entry)?,
                        Some(Err(error)) if !error.is_eof() => {
                            bail!("in entry {}: {error}", self.entries + 1)
                        }
                        _ => break,
                    }
                    (len, self.entries) = (json.byte_offset(), self.entries + 1);
                }
            }
            text = &text[len..];
        }
        Ok(text)
    }
}

/// Gives `take` each entry of a list, whose text is UTF-8 or has a byte order mark.
pub fn read<T: FromFields>(
    file: &mut dyn Read,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let (mut decoder, mut at) = (encoding_rs::UTF_8.new_decoder(), Position::default());
    let (mut bytes, mut text) = (Vec::with_capacity(PIECE), String::new());
    loop {
        bytes.clear();
        // A long entry is parsed anew with each piece, so the pieces grow with it.
        let len = (file.take(PIECE.max(text.len()) as u64)).read_to_end(&mut bytes)?;
        let room = decoder.max_utf8_buffer_length(len);
        text.reserve(room.context("it is too long")?);
        _ = decoder.decode_to_string(&bytes, &mut text, len == 0);
        // serde_json may take a number that is cut off for a bad one.
        let uncut = text.trim_end_matches(['+', '-', '.', 'e', 'E']);
        let done = uncut.len() - at.advance(uncut, &mut take)?.len();
        text.drain(..done);
        if len == 0 {
            let is_whole = text.is_empty() && at.opened > 0 && at.closed == at.opened;
            ensure!(is_whole, "it is cut short after {} entries", at.entries);
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Numbered(u32, usize);

    impl FromFields for Numbered {
        fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
            match (key, value) {
                (Key::Core(b"n"), _) => self.0 = value.number()?,
                (_, Value::Text(text)) => self.1 = text.len(),
                _ => {}
            }
            Some(())
        }
    }

    fn entries(mut bytes: &[u8]) -> Result<Vec<Numbered>> {
        let mut all = Vec::new();
        read(&mut bytes, |entry| {
            all.push(entry);
            Ok(())
        })?;
        Ok(all)
    }

    #[test]
    fn a_piece_may_end_at_any_byte_of_an_entry() {
        let entry = r#"{"n": 70000, "a": [-1.5e3, true, null], "t": "名\u540d]"}"#;
        for shift in 0..=entry.len() {
            let text = format!("[{}{entry},{entry}]", " ".repeat(PIECE - 1 - shift));
            assert_eq!(entries(text.as_bytes()).unwrap(), [Numbered(70000, 7); 2]);
        }
    }

    #[test]
    fn an_entry_may_be_longer_than_a_piece_and_in_utf_16() {
        let text = format!("\u{feff}[\r\n{{\"t\": \"{}\"}}]", "x".repeat(3 * PIECE));
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(entries(&bytes).unwrap(), [Numbered(0, 3 * PIECE)]);
    }

    #[test]
    fn a_list_that_is_cut_anywhere_is_refused() {
        let text = r#"[{"n": 1}, {"n": 2}]"#;
        let whole = entries(text.as_bytes()).unwrap();
        assert_eq!(whole, [Numbered(1, 0), Numbered(2, 0)]);
        for len in 0..text.len() {
            let error = entries(&text.as_bytes()[..len]).unwrap_err();
            assert!(error.to_string().contains("cut short"), "{len}: {error}");
        }
    }

    #[test]
    fn a_bad_entry_is_named() {
        for bad in [r#"[{}, {"n": "x"}]"#, "[{}, 5]", "[{}]]", "[{}] x"] {
            let error = entries(bad.as_bytes()).unwrap_err();
            assert!(error.to_string().starts_with("in entry 2:"), "{error}");
        }
    }
}
