// SPDX-License-Identifier: GPL-2.0

//! Which devices this machine has, and in which network namespace each can be read.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{
    namespaces::{self, Namespace, Others},
    netlink::Request,
    nldev, tasks, Machine,
};
use crate::model::{device::Link, name::Name};

/// Every device, once.
#[derive(Default)]
pub(super) struct Places {
    /// Those of our own namespace.
    pub(super) here: Vec<Link>,
    pub(super) elsewhere: Vec<(Namespace, Vec<Link>)>,
    /// Whether a namespace that could not be found or entered may have more.
    pub(super) is_partial: bool,
}

impl Places {
    pub(super) fn links(&self) -> impl Iterator<Item = &Link> {
        let others = self.elsewhere.iter().flat_map(|(_, links)| links);
        self.here.iter().chain(others)
    }

    /// Adds its namespace to the name of each device elsewhere that shares that name with another.
    fn tell_namesakes_apart(&mut self) {
        let mut counts = HashMap::<Name, usize>::new();
        for link in self.links() {
            *counts.entry(link.ifname.clone()).or_default() += 1;
        }
        for (namespace, links) in &mut self.elsewhere {
            let id = namespace.id.to_string();
            let place = namespace.name.as_ref().map_or(&*id, Name::as_str);
            for link in links.iter_mut().filter(|link| counts[&link.ifname] > 1) {
                link.shared_name = Some(link.ifname.clone());
                link.ifname = Name::new(format!("{}@{place}", link.ifname.as_str()));
            }
        }
    }
}

impl Machine {
    /// Whether each device shows in only one namespace, as after `rdma system set netns exclusive`.
    fn is_exclusive(&mut self) -> bool {
        let mut is_shared = None;
        let mut take = |answer: &[u8]| is_shared = nldev::find_number(answer, nldev::NETNS_MODE);
        let request = Request::new(nldev::GET_SYSTEM);
        self.netlink.get(&request, &mut take).is_ok() && is_shared == Some(0_u8)
    }

    /// Lists the devices. From within another namespace than the host's, only that one's count.
    pub(super) fn places(&mut self) -> Result<Places> {
        let mut places = Places {
            here: self.links()?,
            ..Places::default()
        };
        if !self.is_exclusive() || namespaces::are_we_confined() {
            return Ok(places);
        }
        let Others { found, is_partial } = namespaces::others();
        places.is_partial = is_partial || !tasks::has_hosts_pids();
        // A device may move, or the mode may change, while we go round.
        let mut seen: HashSet<_> = places.here.iter().map(|link| link.ifindex).collect();
        for namespace in found {
            match namespace.enter(|| Self::open()?.links()) {
                Ok(Ok(mut links)) => {
                    links.retain(|link| seen.insert(link.ifindex));
                    if !links.is_empty() {
                        places.elsewhere.push((namespace, links));
                    }
                }
                Err(error) if namespaces::has_ended(&error) => {}
                _ => places.is_partial = true,
            }
        }
        places.tell_namesakes_apart();
        Ok(places)
    }
}
