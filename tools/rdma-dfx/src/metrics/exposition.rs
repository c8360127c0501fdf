// SPDX-License-Identifier: GPL-2.0

//! Families of metrics, and their text.

use std::{collections::BTreeMap, fmt};

use prometheus_client::{
    collector::Collector,
    encoding::{text, DescriptorEncoder},
    metrics::MetricType,
    registry::Registry,
};

use crate::model::name::Printable;

/// A label's value as it stands between the quotes. The library writes it as it comes.
fn escaped(value: &str) -> String {
    let escape = |it: char| match it {
        '\\' | '"' | '\n' => it.escape_default().to_string(),
        // The format has no escape for the rest, so one that could harm a terminal is spelt out.
        _ if it.is_control() && it != '\t' => format!("\\{}", Printable(&it.to_string())),
        _ => it.to_string(),
    };
    value.chars().map(escape).collect()
}

#[derive(Debug)]
pub struct Family {
    name: &'static str,
    help: String,
    samples: BTreeMap<Vec<(&'static str, String)>, u64>,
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
    pub fn add(&mut self, labels: &[(&'static str, &str)], amount: u64) {
        let labels = labels.iter().map(|&(name, value)| (name, escaped(value)));
        let sample = self.samples.entry(labels.collect()).or_default();
        *sample = sample.saturating_add(amount);
    }

    fn counter_stem(&self) -> Option<&'static str> {
        self.name.strip_suffix("_total")
    }
}

impl Collector for Family {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let (name, kind) = match self.counter_stem() {
            Some(stem) => (stem, MetricType::Counter),
            None => (self.name, MetricType::Gauge),
        };
        let mut out = out.encode_descriptor(name, &self.help, None, kind)?;
        for (labels, value) in &self.samples {
            let mut out = out.encode_family(labels)?;
            match kind {
                MetricType::Counter => out.encode_counter::<(), _, u64>(value, None)?,
                _ => out.encode_gauge(&i64::try_from(*value).unwrap_or(i64::MAX))?,
            }
        }
        Ok(())
    }
}

/// The text that node_exporter's textfile collector reads.
pub fn text(families: impl IntoIterator<Item = Family>) -> Result<String, fmt::Error> {
    let (mut registry, mut stems, mut all) = (Registry::default(), Vec::new(), String::new());
    for family in families {
        stems.extend(family.counter_stem());
        registry.register_collector(Box::new(family));
    }
    text::encode(&mut all, &registry)?;
    // The library writes OpenMetrics, whose headers leave a counter's suffix out.
    let with_suffix = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["#", word, stem, rest] if stems.contains(&stem) => {
            format!("# {word} {stem}_total {rest}\n")
        }
        _ => format!("{line}\n"),
    };
    Ok(all.lines().map(with_suffix).collect())
}
