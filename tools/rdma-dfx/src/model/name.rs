// SPDX-License-Identifier: GPL-2.0

//! Text that somebody else has chosen, and the ways to show it that keep it text.

use std::{
    borrow::Borrow,
    fmt::{self, Display, Formatter, Write},
    sync::Arc,
};

use serde::{de, ser, Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use diag::words::Word;

/// The name of a process, a device, a host or a verdict. Its copies share the text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    /// No name in a file may have more bytes.
    pub const LONGEST: usize = 4096;

    /// The name with these bytes, of which those that are not UTF-8 become U+FFFD.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        Self(String::from_utf8_lossy(text.as_ref()).into())
    }

    /// The text as it is, which is not safe to show.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The value that it is the word for. A later module may have words that we lack.
    pub fn word<W: Word>(&self) -> Option<W> {
        word(&self.0)
    }
}

/// The value of one of the module's tables that has this word.
pub fn word<W: Word>(text: &str) -> Option<W> {
    W::ALL.iter().copied().find(|value| value.word() == text)
}

/// The text of a name, if there is one.
pub fn text(name: &Option<Name>) -> Option<&str> {
    name.as_ref().map(Name::as_str)
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Quoted(&self.0).fmt(f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Quoted(&self.0).serialize(out)
    }
}

/// A name as it is shown: in quotes if it could be misread, and in JSON with no control character.
#[derive(Clone, Copy)]
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_plain = |it: char| it != ' ' && it.escape_debug().len() == 1;
        match !self.0.is_empty() && self.0.chars().all(is_plain) {
            true => f.write_str(self.0),
            false => write!(f, "{:?}", self.0),
        }
    }
}

impl Serialize for Quoted<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // serde_json leaves DEL and the C1 controls as they are, and terminals obey them.
        let is_left = |it: char| it >= '\x7f' && it.is_control();
        if !self.0.contains(is_left) {
            return out.serialize_str(self.0);
        }
        let json = serde_json::to_string(self.0).map_err(ser::Error::custom)?;
        let escaped = json.chars().map(|it| match is_left(it) {
            true => format!("\\u{:04x}", u32::from(it)),
            false => it.to_string(),
        });
        let escaped = RawValue::from_string(escaped.collect()).map_err(ser::Error::custom)?;
        escaped.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let text = String::deserialize(json)?;
        match text.len() {
            ..=Self::LONGEST => Ok(Self::new(text)),
            len => Err(de::Error::invalid_length(len, &"a shorter name")),
        }
    }
}

/// Any text, with what a terminal would obey or hide written as an escape.
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|it| match it {
            '"' | '\'' | '\\' => f.write_char(it),
            _ => it.escape_debug().fmt(f),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_control_character_gets_out(text in r"[\x00-\xa0\u{202e}é名]{0,12}") {
            let name = Name::new(&text);
            let json = serde_json::to_string(&name).unwrap();
            for shown in [&name.to_string(), &Printable(&text).to_string(), &json] {
                prop_assert!(!shown.contains(char::is_control), "{shown:?}");
            }
            prop_assert!(!name.to_string().contains('\u{202e}'), "it could reverse a line");
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }

    #[test]
    fn only_what_could_be_misread_is_quoted() {
        let shown = ["rank3", "训练", "train 0", ""].map(|it| Name::new(it).to_string());
        assert_eq!(shown, ["rank3", "训练", "\"train 0\"", "\"\""]);
    }
}
