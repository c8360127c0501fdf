// SPDX-License-Identifier: GPL-2.0

//! `memlock`, `rdma_cgroup` and `max_map_count`: a process will be refused what RDMA needs.

use super::{command::quoted, symptom};
use crate::model::{fact::Gap, object::LimitsRef, setup::Quota};
use crate::rules::prelude::*;

/// With less, the rings and buffers of an ordinary job do not fit.
const LEAST_MEMLOCK_BYTES: u64 = 64 << 20;

/// Only root may read some of another user's limits.
fn read<T>(value: Option<T>) -> Fact<T> {
    Fact::or_gap(value, Gap::HiddenProcess)
}

/// Whether no more than a tenth of a limit is left.
fn is_nearly_used_up(used: u64, limit: u64) -> bool {
    limit.saturating_sub(used) <= limit / 10
}

fn limits_of<'a>(symptom: &Symptom<'a>) -> LimitsRef<'a> {
    match symptom.object {
        Object::Limits(limits) => limits,
        _ => unreachable!("these rules judge limits"),
    }
}

/// Whether they are the limits of `rdma-dfx` itself, which stands in for a job from the same shell.
fn are_readers(limits: LimitsRef<'_>) -> bool {
    (limits.host.setup.peek()).is_some_and(|setup| setup.reader == limits.owner.pid)
}

fn who(limits: LimitsRef<'_>, teller: &Teller<'_>) -> String {
    match are_readers(limits) && teller.count == 1 {
        true => format!("A job that is started like {}", teller.owners),
        false => teller.owners.clone(),
    }
}

#[derive(Default)]
pub(super) struct Memlock;

impl<'a> Rule<'a> for Memlock {
    type Subject = LimitsRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, limits: LimitsRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if cx.need(read(limits.memlock_bytes))? >= LEAST_MEMLOCK_BYTES {
            return None;
        }
        let is_exempt = cx.need(read(limits.has_ipc_lock))?
            && cx.need(read(limits.in_initial_user_namespace))?;
        (!is_exempt).then(|| symptom(Object::Limits(limits), "memlock"))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let limits = limits_of(symptom);
        let mend = match limits.owner.pid.filter(|_| !are_readers(limits)) {
            Some(pid) => format!("`prlimit --pid {pid} --memlock=unlimited`"),
            None => "`ulimit -l unlimited`".into(),
        };
        Wording::new(
            format!("{} may lock too little memory", who(limits, teller)),
            "RDMA locks every buffer and queue, and gets ENOMEM beyond the limit",
            format!(
                "Run {mend} as root. To make that last, set `memlock` in limits.conf, \
                 `LimitMEMLOCK=infinity` in a unit, or `--ulimit memlock=-1` for a container."
            ),
        )
        .with([
            (limits.memlock_bytes).map(|bytes| format!("the limit is {} KiB", bytes / 1024)),
            Some(match limits.has_ipc_lock {
                Some(true) => "its CAP_IPC_LOCK is of a user namespace, and does not count".into(),
                _ => "it lacks CAP_IPC_LOCK".into(),
            }),
        ])
    }
}

fn tight(quotas: &[Quota]) -> impl Iterator<Item = &Quota> {
    quotas
        .iter()
        .filter(|it| is_nearly_used_up(it.used, it.limit))
}

#[derive(Default)]
pub(super) struct RdmaCgroup;

impl<'a> Rule<'a> for RdmaCgroup {
    type Subject = LimitsRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, limits: LimitsRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let quota = tight(cx.need(read(limits.item.quotas.as_ref()))?).next()?;
        Some(Symptom {
            detail: Some(quota.field.as_str()),
            ..symptom(Object::Limits(limits), "rdma_cgroup")
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let limits = limits_of(symptom);
        let quotas = || tight(limits.quotas.as_deref().unwrap_or_default());
        let mend = quotas().map(|quota| {
            let line = format!("{} {}=max", quota.device.as_str(), quota.field.as_str());
            let file = format!("{}/rdma.max", quota.cgroup.as_str().trim_end_matches('/'));
            format!("echo {} > {}", quoted(&line), quoted(&file))
        });
        let fact = |Quota {
                        cgroup,
                        device,
                        field,
                        used,
                        limit,
                    }: &Quota| {
            Some(format!(
                "{cgroup} uses {used} of its {field}={limit} on {device}"
            ))
        };
        Wording::new(
            format!("{} will soon be refused RDMA objects", who(limits, teller)),
            "a cgroup is at or near its limit in rdma.max, beyond which calls get EAGAIN",
            format!(
                "Run `{}`, or write a higher number there.",
                Vec::from_iter(mend).join("; ")
            ),
        )
        .with(quotas().map(fact))
    }
}

#[derive(Default)]
pub(super) struct MaxMapCount;

impl<'a> Rule<'a> for MaxMapCount {
    type Subject = LimitsRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, limits: LimitsRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let (used, limit) = cx.need(read(limits.mappings.zip(limits.max_map_count)))?;
        is_nearly_used_up(used, limit).then(|| symptom(Object::Limits(limits), "max_map_count"))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        /// What most distributions now set.
        const AMPLE: u64 = 1 << 20;

        let limits = limits_of(symptom);
        let (used, limit) = limits
            .mappings
            .zip(limits.max_map_count)
            .unwrap_or_default();
        Wording::new(
            format!(
                "{} will soon run out of memory mappings",
                who(limits, teller)
            ),
            "each queue takes one or more, and calls get ENOMEM beyond vm.max_map_count",
            format!(
                "Run `sysctl -w vm.max_map_count={}`.",
                limit.saturating_mul(2).clamp(AMPLE, i32::MAX as u64)
            ),
        )
        .with([Some(format!("it has {used} of {limit}"))])
    }
}
