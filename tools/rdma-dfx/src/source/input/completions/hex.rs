// SPDX-License-Identifier: GPL-2.0

//! The dumps of libmlx5 and mlx5_ib: a heading, and then a CQE in four rows of hex.
//!
//! The last row has all that the CQE tells, and looks like no other. So it counts by itself, however
//! the rows of several ranks have mingled, and a heading only adds where it is from.

use std::collections::HashMap;

use super::printed::{status_of, Printed};
use diag::mlx5::completion::{ErrorCompletion, Tail};

/// The headings of one stream of output whose last rows have not come yet.
struct Waiting {
    /// What they all have in common, since any of them may be the next row's.
    common: Printed,
    count: usize,
    /// The last was a "WC error" line, which Linux 6.1 follows with a second heading.
    may_go_on: bool,
}

/// The headings that wait for their rows, by the label that tells a stream of output from others.
#[derive(Default)]
pub(super) struct Dumps(HashMap<String, Waiting>);

/// What an Ethernet queue's dump has as its `printed_by`. Such a queue is no QP.
pub(super) const ETHERNET: &str = "mlx5_core";

/// The bytes of some groups of hex digits.
pub(super) fn bytes(groups: &str) -> Vec<u8> {
    let digits: Vec<_> = groups.chars().filter_map(|it| it.to_digit(16)).collect();
    let pairs = digits.chunks_exact(2);
    pairs.map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()
}

fn keep_if_same<T: PartialEq>(common: &mut Option<T>, other: Option<T>) {
    if *common != other {
        *common = None;
    }
}

impl Dumps {
    /// Takes a heading.
    pub(super) fn heading(&mut self, stream: String, heading: Printed) {
        let may_go_on = heading.status.is_some();
        let waiting = self.0.entry(stream).or_insert_with(|| Waiting {
            common: heading.clone(),
            count: 0,
            may_go_on: false,
        });
        if !waiting.may_go_on || may_go_on {
            waiting.count += 1;
            keep_if_same(&mut waiting.common.printed_by, heading.printed_by);
            keep_if_same(&mut waiting.common.host, heading.host);
            keep_if_same(&mut waiting.common.device, heading.device);
            keep_if_same(&mut waiting.common.status, heading.status);
        }
        waiting.may_go_on = may_go_on;
    }

    /// Takes a row, and gives its completion if it is a last one. `alone` is what is known of a row
    /// that has no heading.
    pub(super) fn row(&mut self, stream: &str, row: &Tail, alone: Printed) -> Option<Printed> {
        let completion = ErrorCompletion::parse(row)?;
        // A stray row may be of any hex dump, and an earlier row of a CQE may hold anything.
        let signs = [
            self.0.contains_key(stream),
            row.starts_with(&[0; 4]),
            status_of(completion.syndromes.syndrome).is_some() && row[15] & 0x0c == 0,
        ];
        if signs.into_iter().filter(|&sign| sign).count() < 2 {
            return None;
        }
        let heading = match self.0.remove_entry(stream) {
            Some((stream, mut waiting)) => {
                let heading = waiting.common.clone();
                (waiting.count, waiting.may_go_on) = (waiting.count - 1, false);
                self.0
                    .extend((waiting.count > 0).then_some((stream, waiting)));
                heading
            }
            None => alone,
        };
        (heading.printed_by != Some(ETHERNET)).then(|| heading.with_bytes(completion))
    }

    /// The headings whose last rows never came.
    pub(super) fn unfinished(self) -> impl Iterator<Item = Printed> {
        let headings = self.0.into_values().map(|waiting| waiting.common);
        headings.filter(|heading| heading.printed_by != Some(ETHERNET))
    }
}
