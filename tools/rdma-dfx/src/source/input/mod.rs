// SPDX-License-Identifier: GPL-2.0

//! From the files that people pass on to the pieces in them. Documentation/inputs.md lists the forms.
//!
//! [`read`] opens folders, archives and compression until it comes to bundles and texts.
//! [`text::read`] finds the objects and the module's lines in a text. Neither knows the model.

use std::{
    error::Error,
    fmt::{self, Display, Formatter},
};

pub use walk::{label, read, File, Members, Saved};

pub mod completions;
mod cores;
mod disk;
mod folders;
mod hosts;
pub mod json;
mod log;
mod packing;
mod qp_line;
pub mod text;
mod walk;

/// Why a file is not for us. That is an error only if the file was asked for by name.
#[derive(Debug)]
pub struct Foreign(pub String);

impl Display for Foreign {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Foreign {}

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($($format:tt)*) => {
        std::sync::LazyLock::new(|| {
            regex::Regex::new(&format!($($format)*)).expect("the tests use each pattern")
        })
    };
}
use pattern;

type Pattern = std::sync::LazyLock<regex::Regex>;
