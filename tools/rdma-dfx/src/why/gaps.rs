// SPDX-License-Identifier: GPL-2.0

//! What could not be seen, so that no finding is not taken for more than it is.

use std::collections::BTreeSet;

use super::{
    evidence::counted,
    loss, searches,
    survey::Survey,
    trouble::{Object, Process, Site},
    world::World,
};
use crate::model::{history::Line, name::Name, qp::Qp};
use diag::cause::Cause;

/// A gap that concerns these hosts or devices, of which a few are named.
fn gap(names: impl Iterator<Item = Name>, text: &str) -> Option<String> {
    const MOST_NAMED: usize = 3;

    let names: BTreeSet<Name> = names.collect();
    let shown: Vec<_> = names.iter().take(MOST_NAMED).map(Name::to_string).collect();
    let more = if names.len() > MOST_NAMED {
        " and others"
    } else {
        ""
    };
    (!names.is_empty()).then(|| text.replace("{}", &(shown.join(", ") + more)))
}

fn devices<'a>(
    world: &'a World<'_>,
    test: impl Fn(&Site<'_>) -> bool + 'a,
) -> impl Iterator<Item = Name> + 'a {
    world
        .sites
        .iter()
        .filter(move |it| test(it))
        .map(|it| it.device.name())
}

/// The gaps that the reader can close, as clauses.
pub fn mendable(world: &World<'_>) -> Vec<String> {
    let is_left_alone = |site: &Site<'_>| {
        let qps = &site.device.look.qps;
        !qps.is_empty() && !qps.iter().any(|qp| qp.is_described)
    };
    let errors: BTreeSet<Name> = world
        .hosts
        .iter()
        .filter(|it| it.time_ms.is_some())
        .filter_map(|it| it.history_error)
        .collect();
    let errors = errors
        .into_iter()
        .map(|error| format!("a history could not be read ({})", error.as_str()));
    errors
        .chain(gap(
            devices(world, is_left_alone),
            "the module has left {} alone",
        ))
        .collect()
}

/// The gaps that lie in the devices and the files.
pub fn inherent(world: &World<'_>) -> Vec<String> {
    let any_qp =
        |test: fn(&Qp) -> bool| devices(world, move |site| site.device.look.qps.iter().any(test));
    let lines = (0..world.hosts.len()).flat_map(|host| world.recent(host));
    let left_out = lines.fold(0_u64, |sum, line| match line {
        Line::Suppressed { faults, .. } => sum.saturating_add(*faults),
        _ => sum,
    });
    let dumps = world
        .hosts
        .iter()
        .filter(|it| it.time_ms.is_none())
        .map(|it| it.name);
    let gaps = [
        gap(dumps, "{} has only QPs, and no history"),
        gap(
            any_qp(|qp| qp.is_described && qp.is_connected() && !qp.shows_rings),
            "no stuck send can be seen on {}",
        ),
        gap(
            any_qp(|qp| qp.now.sq_used > 0 && qp.still_ms().is_none()),
            "it takes a second dump to see a stuck send on {}",
        ),
        gap(
            any_qp(|qp| qp.is_in_error() && qp.cause.and_then(Name::word) == Some(Cause::Unknown)),
            "some QPs of {} are in ERR, perhaps only by a disconnect",
        ),
        (left_out > 0).then(|| {
            format!(
                "{} left out of the history",
                counted(left_out as usize, "fault was", "faults were")
            )
        }),
    ];
    gaps.into_iter().flatten().collect()
}

/// Drops that may be long past, and so are no finding.
pub fn undated_drops(world: &World<'_>) -> Option<String> {
    let counters = world
        .sites
        .iter()
        .flat_map(|it| loss::stray_drops_ever(&it.device.look));
    gap(counters, "{} counted drops at some earlier time")
}

/// A refusal that is no finding, although it may be what the reader of one process is after.
pub fn routine_refusal(survey: &Survey<'_>, is_wanted: impl Fn(Process) -> bool) -> Option<String> {
    let world = survey.world;
    let is_refused = |host: usize| {
        let mut faults = world.recent(host).filter_map(Line::fault);
        faults.any(|it| {
            let object = Object::Record(host, it);
            searches::may_be_search(it)
                && is_wanted(object.process())
                && survey.trouble_of(object).is_none()
        })
    };
    let text = "it asked for too large a QP, as healthy libraries do too: see `rdma-dfx faults`";
    (0..world.hosts.len()).any(is_refused).then(|| text.into())
}
