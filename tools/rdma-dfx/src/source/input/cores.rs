// SPDX-License-Identifier: GPL-2.0

//! Reading files on all cores.
//!
//! A pool would start its threads for a single file too, and fail where a memory limit allows none.

use std::{
    sync::{LazyLock, Mutex},
    thread,
};

use anyhow::Result;

/// The cores that no thread uses. A folder among several arguments gets only those.
static SPARE: LazyLock<Mutex<usize>> =
    LazyLock::new(|| Mutex::new(thread::available_parallelism().map_or(0, |all| all.get() - 1)));

/// The result for each item in their order, or else the first error.
pub fn map<I: Send, O: Send>(
    items: Vec<I>,
    read: impl Fn(I) -> Result<O> + Sync,
) -> Result<Vec<O>> {
    const UNPOISONED: &str = "nothing panics under these locks";

    let helpers = {
        let mut spare = SPARE.lock().expect(UNPOISONED);
        let helpers = items.len().saturating_sub(1).min(*spare);
        *spare -= helpers;
        helpers
    };
    let (queue, done) = (
        Mutex::new(items.into_iter().enumerate()),
        Mutex::new(vec![]),
    );
    let next = || queue.lock().expect(UNPOISONED).next();
    let work = || {
        while let Some((index, item)) = next() {
            let result = read(item);
            if result.is_err() {
                queue.lock().expect(UNPOISONED).by_ref().for_each(drop);
            }
            done.lock().expect(UNPOISONED).push((index, result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // The others do the work of a thread that cannot be made.
            _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    *SPARE.lock().expect(UNPOISONED) += helpers;
    let mut done = done.into_inner().expect(UNPOISONED);
    done.sort_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}
