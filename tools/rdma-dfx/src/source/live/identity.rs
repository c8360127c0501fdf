// SPDX-License-Identifier: GPL-2.0

//! A process's job, rank and container, from its environment and its cgroup.
//!
//! An environment holds tokens and passwords, so nothing leaves this file but the values of the
//! variables that are listed here.

use std::{fs, str};

use crate::model::{name::Name, process::Identity};

/// Of each list, the first that is set counts. A launcher's own come before those of the batch
/// system, which it inherits.
const RANK: [&str; 5] = [
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "RANK",
    "SLURM_PROCID",
];
const JOB: [&str; 3] = ["SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE"];

/// PMIx allows no longer name, and the others' are shorter.
const LONGEST_JOB: usize = 255;

fn value<'a>(environment: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut variables = environment.split(|&byte| byte == 0);
    let value = variables.find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    value.filter(|value| !value.is_empty())
}

/// The id of the innermost container in /proc/PID/cgroup.
///
/// With systemd's cgroup driver a folder is like `cri-containerd-ID.scope`, and otherwise the bare
/// id or like `crio-ID`. A runtime's monitor, `conmon`, is named after a container and is outside it.
fn container(cgroups: &str) -> Option<Name> {
    let id = |folder: &str| {
        let name = folder.strip_suffix(".scope").unwrap_or(folder);
        let id = name.rsplit(['-', ':']).next()?;
        let is_id = id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        (is_id && !name.contains("conmon")).then(|| Name::new(&id[..12]))
    };
    let mut paths = cgroups.lines();
    paths.find_map(|path| path.rsplit('/').find_map(id))
}

fn parse(environment: &[u8], cgroups: &[u8]) -> Identity {
    let rank = |name| str::from_utf8(value(environment, name)?).ok()?.parse().ok();
    let job = JOB.iter().find_map(|name| value(environment, name));
    Identity {
        job: job.map(|job| Name::new(&job[..job.len().min(LONGEST_JOB)])),
        rank: RANK.into_iter().find_map(rank),
        container: container(&String::from_utf8_lossy(cgroups)),
    }
}

/// The identity of a thread's process. Only its user and root may read its environment.
pub(super) fn of(tid: u32) -> Identity {
    let read = |file| fs::read(format!("/proc/{tid}/{file}")).unwrap_or_default();
    parse(&read("environ"), &read("cgroup"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::name::text;

    fn launched(variables: &str) -> (Option<String>, Option<u32>) {
        let identity = parse(variables.replace(' ', "\0").as_bytes(), b"");
        (text(&identity.job).map(String::from), identity.rank)
    }

    #[test]
    fn a_launchers_variables_come_before_the_batch_systems() {
        let torch = "SLURM_PROCID=0 RANK=3 TORCHELASTIC_RUN_ID=t";
        assert_eq!(launched(torch), (Some("t".into()), Some(3)));
        let mpi = "PMIX_NAMESPACE=p SLURM_JOB_ID=7 PMIX_RANK=1 OMPI_COMM_WORLD_RANK=2";
        assert_eq!(launched(mpi), (Some("7".into()), Some(2)));
    }

    #[test]
    fn only_whole_names_and_numbers_count() {
        let others = "RANK_KEY=5 LOCAL_RANK=6 X=RANK=7 SLURM_JOB_ID= SLURM_JOB_IDS=8 RANK=secret";
        assert_eq!(launched(others), (None, None));
        assert_eq!(launched("RANK=-1 SLURM_PROCID=4"), (None, Some(4)));
    }

    #[test]
    fn each_runtime_names_its_container() {
        let of = |path: &str| {
            let id = "0123456789abcdef".repeat(4);
            container(&path.replace("ID", &id).replace("OUTER", &"f".repeat(64)))
        };
        for path in [
            "0::/system.slice/docker-ID.scope",
            "5:rdma:/\n4:pids:/docker/ID\n0::/",
            "0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-ID.scope",
            "0::/kubepods/burstable/pod1-2/ID",
            "0::/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:ID",
            "0::/kubepods.slice/crio-ID.scope/container",
            "0::/machine.slice/libpod-ID.scope/container",
            "0::/docker/OUTER/kubelet/crio-ID",
        ] {
            assert_eq!(text(&of(path)), Some("0123456789ab"), "{path}");
        }
        for path in ["0::/user.slice", "0::/libpod-conmon-ID.scope", "0::/ID0"] {
            assert_eq!(of(path), None, "{path}");
        }
    }
}
