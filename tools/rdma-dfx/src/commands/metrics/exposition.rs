// SPDX-License-Identifier: GPL-2.0

//! Families of metrics, in the text format that node_exporter's textfile collector reads.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use crate::model::name::Printable;

/// A label's value as it stands between the quotes.
fn escaped(value: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '"' | '\n' => letter.escape_default().to_string(),
        // The format has no escape for the rest, so one that could harm a terminal is spelt out.
        _ if letter.is_control() && letter != '\t' => {
            format!("\\{}", Printable(&letter.to_string()))
        }
        _ => letter.to_string(),
    };
    value.chars().map(escape).collect()
}

/// The samples that share a name.
pub struct Family {
    name: &'static str,
    help: String,
    /// The values, by the text of their labels.
    samples: BTreeMap<String, u64>,
}

impl Family {
    /// It is a counter if its name ends in `_total`, and otherwise a gauge.
    pub fn new(name: &'static str, help: impl Into<String>) -> Self {
        Self {
            name,
            help: help.into(),
            samples: BTreeMap::new(),
        }
    }

    /// Adds to the sample that has these labels.
    pub fn add(&mut self, labels: &[(&str, &str)], amount: u64) {
        let label = |&(name, value): &(&str, &str)| format!("{name}=\"{}\"", escaped(value));
        let labels: Vec<_> = labels.iter().map(label).collect();
        let sample = self.samples.entry(labels.join(",")).or_default();
        *sample = sample.saturating_add(amount);
    }
}

impl Display for Family {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            help,
            samples,
        } = self;
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        samples
            .iter()
            .try_for_each(|(labels, value)| writeln!(f, "{name}{{{labels}}} {value}"))
    }
}
