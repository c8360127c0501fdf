// SPDX-License-Identifier: GPL-2.0

//! How a text says which host its lines are from.

use super::{pattern, Pattern};

/// A host's name, or several as pdsh and clush fold them: `node[1-3,7]`.
const HOST: &str = r"[[:alnum:]][[:word:].,\[\]-]*";

/// Parts a line into the `node1:` of pdsh or clush, and the rest.
pub fn split_label(line: &str) -> (Option<&str>, &str) {
    /// These stand before a colon at the start of lines that have no label.
    const NO_HOSTS: [&str; 4] = ["kernel", "rdma_dfx", "clush", "data"];
    static LABEL: Pattern = pattern!(r"^{HOST}:( +|$)");

    let labelled = LABEL.find(line).and_then(|_| line.split_once(':'));
    match labelled {
        Some((host, rest)) if !NO_HOSTS.contains(&host) && !host.starts_with("dfx_") => {
            (Some(host), rest.trim_start())
        }
        _ => (None, line),
    }
}

/// The host of a line of syslog or `journalctl`, which stands between the time and the program.
pub fn of_syslog(line: &str) -> Option<&str> {
    const TIME: &str = concat!(
        r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [A-Z+-]\S*", // short-full, which has a zone
        r"|\d\d:\d\d:\d\d\S*",
        r"|^\[[ \d.<>*]+\]", // short-monotonic and short-delta
        r"|^\d+\.\d+",       // short-unix
    );
    static HEAD: Pattern = pattern!(
        r"(?:{TIME}) (?:(?<host>{HOST}) )?(?:[a-z0-9]+\.[a-z]+ )?(?:kernel[: ]|[\w.-]+\[\d+\]: )"
    );
    Some(HEAD.captures(line)?.name("host")?.as_str())
}

/// The host of a line that tells of a completion. A rank's number or a row's offset is none.
pub fn of_completion(line: &str) -> Option<&str> {
    static JOURNAL: Pattern = pattern!(r#""_HOSTNAME" ?: ?"({HOST})""#);

    let label = split_label(line)
        .0
        .filter(|label| !["mlx5", "cqe_dump"].contains(label) && label.parse::<u64>().is_err());
    let journal = || Some(JOURNAL.captures(line)?.get(1)?.as_str());
    label.or_else(|| of_syslog(line)).or_else(journal)
}

/// The lines that name the host of all that follows them.
#[derive(Default)]
pub struct Headings<'a> {
    /// The host of the latest heading, if that has named one.
    pub host: Option<&'a str>,
    /// Whether a program has put that heading over a host's answer. A prompt is no such heading.
    pub is_gathered: bool,
    last_two: [&'a str; 2],
}

impl<'a> Headings<'a> {
    /// Takes the next line, and says whether it is a heading.
    pub fn take(&mut self, line: &'a str) -> bool {
        static RULED: Pattern = pattern!(r"^({HOST})(?: \(\d+\))?$");
        static ANSIBLE_OR_PSSH: Pattern = pattern!(
            r"^(?:({HOST}) \| [A-Z]+ \| rc=\d+ >>|\[\d+\] \S+ \[(?:SUCCESS|FAILURE)\] ({HOST}))"
        );
        static PROMPT: Pattern =
            pattern!(r"^(?:\(\S+\) )?\[?[\w.-]+@([\w.-]+)[: ][^#$%]*[#$%](?: +|$)(.*)");

        let [second_last, last] = self.last_two;
        self.last_two = [last, line];
        // `clush -b` and dshbak put the name between two rules.
        let is_rule = |line: &str| line.starts_with("---------------");
        let heading = match is_rule(second_last) && is_rule(line) {
            true => RULED.captures(last),
            false => ANSIBLE_OR_PSSH.captures(line),
        };
        if let Some(heading) = heading {
            let (_, [host]) = heading.extract();
            (self.host, self.is_gathered) = (Some(host), true);
        } else if let Some(prompt) = PROMPT.captures(line) {
            let (_, [here, command]) = prompt.extract();
            (self.host, self.is_gathered) = (host_of_command(here, command), false);
        } else {
            return false;
        }
        true
    }
}

/// The host that a command tells of. `cat` may show any host's, and `journalctl` names its own.
fn host_of_command<'a>(here: &'a str, command: &'a str) -> Option<&'a str> {
    static LOCAL: Pattern = pattern!(
        r#"^(?:ssh (?:\S+@)?({HOST}) ['"]?)?(?:sudo )?(?:rdma|dmesg|trace-cmd)(?:['" ]|$)"#
    );
    let remote = LOCAL.captures(command)?.get(1);
    Some(remote.map_or(here, |host| host.as_str()))
}
