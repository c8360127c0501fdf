// SPDX-License-Identifier: GPL-2.0

//! The commands that mend a set-up, as they can be pasted into a shell.

use crate::model::setup::Network;

/// A word that a shell takes as it is. Whoever has made a link or a cgroup has chosen its name.
pub(super) fn quoted(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-./:=@+".contains(it);
    match word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// A command in backticks, with what makes it run in a network namespace.
pub(super) fn within(network: &Network, command: &str) -> String {
    match (&network.name, network.pid) {
        _ if network.is_hosts => format!("`{command}`"),
        (Some(name), _) => format!("`ip netns exec {} {command}`", quoted(name.as_str())),
        (None, Some(pid)) => format!("`nsenter -t {pid} -n {command}`"),
        (None, None) => format!("`{command}` in the network namespace {}", network.id),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word() {
        let words = ["eth0.7", "$(id)", "it's"].map(quoted);
        assert_eq!(words, ["eth0.7", "'$(id)'", r"'it'\''s'"]);
    }
}
