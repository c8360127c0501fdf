// SPDX-License-Identifier: GPL-2.0

//! The kernel log, the history, and the output of `faults`.

use super::*;

const SAMPLES: [&str; 14] = [
    "dmesg",
    "dmesg-T",
    "dmesg-H",
    "dmesg-x",
    "dmesg-r",
    "dmesg-d",
    "dmesg-t",
    "dmesg--json",
    "dmesg--time-format=iso",
    "dmesg--color=always",
    "kmsg",
    "trace-cmd",
    "faults",
    "faults--json",
];

/// What comes before a message: in each short form of systemd 252's `journalctl`, and then in syslog.
const HEADS: [&str; 12] = [
    "Dec 30 04:46:40 HOST kernel: ",
    "Dec 30 04:46:40.123456 HOST kernel: ",
    "Wed 2026-12-30 04:46:40 UTC HOST kernel: ",
    "2026-12-30T04:46:40+0000 HOST kernel: ",
    "[   12.345000] HOST kernel: ",
    "[   12.345000                ] HOST kernel: ",
    "1798606000.123456 HOST kernel: ",
    "Jan  3 04:46:40 HOST kernel: [   88.065225] ",
    "Jan  3 04:46:40 HOST kern.warn kernel: ",
    "2026-12-30T04:46:40.123456+01:00 HOST kernel: [   88.065225] ",
    "<4>1 2026-12-30T04:46:40.123Z HOST kernel - - - ",
    "HOST: [   88.065225] ",
];

fn faults(bytes: impl AsRef<[u8]>) -> Done {
    on("faults --json", bytes)
}

fn without_faults(log: &str) -> String {
    let others = log.lines().filter(|line| !line.contains("dfx"));
    others.flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn each_form_has_the_faults_and_the_finding_of_the_bundle() {
    for name in SAMPLES.into_iter().chain(["node1.tar.gz"]) {
        assert_eq!(on("faults", sample(name)).out, text("faults"), "{name}");
    }
    for name in SAMPLES {
        assert_eq!(why(sample(name)).findings(), [FAILED], "{name}");
    }
}

#[test]
fn it_is_the_same_however_it_was_saved() {
    for name in ["dmesg", "faults", "faults--json"] {
        let expected = on("why", sample(name));
        for (saving, bytes) in savings(&text(name)) {
            assert_eq!(on("why", bytes), expected, "{name}, {saving}");
        }
    }
}

#[test]
fn each_fault_has_the_host_of_its_line() {
    let of_journal = |host: &str, log: &str| -> String {
        let entry = |line| serde_json::json!({"_HOSTNAME": host, "MESSAGE": line});
        log.lines()
            .map(|line| entry(line).to_string() + "\n")
            .collect()
    };
    let [one, other] = [1, 2].map(|number| of_host(number, "dmesg-t"));
    let logs = HEADS.map(|head| {
        prefixed(&head.replace("HOST", "n1"), &one)
            + &prefixed(&head.replace("HOST", "n2.lan"), &other)
    });
    for log in logs
        .into_iter()
        .chain([of_journal("n1", &one) + &of_journal("n2.lan", &other)])
    {
        assert_eq!(
            faults(&log).hosts(),
            ["n1", "n1", "n2.lan", "n2.lan"],
            "{log}"
        );
    }
}

#[test]
fn no_other_word_is_taken_for_a_host() {
    for head in [
        "Dec 30 04:46:40 kernel: ",
        "Wed 2026-12-30 04:46:40 UTC kernel: ",
        "kernel: ",
    ] {
        assert_eq!(
            faults(prefixed(head, &text("dmesg-t"))).hosts(),
            ["file"; 2],
            "{head}"
        );
    }
    let pasted = "me@laptop:~$ cat log | grep 'dfx_fault: time='\n".to_owned() + &text("dmesg");
    let done = faults(pasted);
    assert_eq!((done.hosts(), &*done.err), (vec!["file".into(); 2], ""));
}

#[test]
fn the_faults_of_several_hosts_come_back_from_their_own_output() {
    let desk = Desk::new()
        .with("a", sample("node1.tar.gz"))
        .with("b", of_host(2, "dmesg"));
    let expected = desk.run("faults --json a b");
    assert_eq!(expected.hosts(), ["b", "b", "node1", "node1"]);
    assert_eq!(desk.shell("$0 faults b a | $0 faults --json -"), expected);
    assert_eq!(
        desk.shell("$0 faults --json a b | $0 faults --json -"),
        expected
    );
}

#[test]
fn a_fault_counts_once_beside_its_bundle_and_twice_if_it_came_twice() {
    let mut desk = Desk::new().with("all/bundle", sample("node1.tar.gz"));
    for name in SAMPLES {
        desk = desk.with(&format!("all/{name}"), sample(name));
    }
    desk = desk.with("all/by address", prefixed("192.0.2.1: ", &text("dmesg")));
    assert_eq!(desk.run("faults --json all").hosts(), ["node1"; 2]);
    assert_eq!(desk.run("why --json all").findings(), [STUCK, FAILED]);
    assert_eq!(faults(text("dmesg").repeat(2)).list().len(), 4);
}

#[test]
fn a_log_from_before_a_reboot_counts_beside_a_bundle() {
    let old = text("dmesg")
        .replace("time=17986", "time=17980")
        .replace("pid=162", "pid=7");
    let desk = Desk::new()
        .with("bundle", sample("node1.tar.gz"))
        .with("log", old);
    assert!(desk.run("why bundle log").out.contains("pid 7"));
    assert_eq!(
        desk.run("faults --json --since 1h bundle log").hosts(),
        ["node1"; 2]
    );
}

#[test]
fn a_log_without_faults_is_no_all_clear() {
    let styles = SAMPLES
        .into_iter()
        .filter(|name| !["dmesg-t", "dmesg--json"].contains(name));
    let styles = styles.filter(|name| !name.starts_with("faults")).map(text);
    let heads = HEADS.map(|head| prefixed(&head.replace("HOST", "n1"), "eth0: link up"));
    for log in styles.chain(heads).map(|log| without_faults(&log)) {
        let done = on("why", &log);
        assert_eq!((done.status, &*done.err), (Some(0), ""), "{log}");
        assert!(
            done.out.starts_with("Nothing found in what could be seen"),
            "{done:?}"
        );
    }
    assert_eq!(faults(without_faults(&text("dmesg"))).list().len(), 0);
    faults(sample("rdma-dd")).is_refusal("file", "no history");
}

#[test]
fn a_fault_that_is_cut_anywhere_is_told() {
    let log = text("dmesg");
    let last = log.rfind("dfx_fault").unwrap();
    for end in (last + 4..log.len() - 1).step_by(17) {
        let done = why(&log[..end]);
        assert!(done.err.contains("line 6"), "{end}: {done:?}");
        let causes: Vec<_> = done
            .list()
            .iter()
            .map(|finding| finding["cause"].clone())
            .collect();
        assert!(causes.contains(&"history_unreadable".into()), "{done:?}");
        assert!(causes.contains(&"rkey_unknown".into()), "{done:?}");
    }
    let glued = why(log.trim_end().to_owned() + &log[last..]);
    assert!(glued.err.contains("line 6"), "{glued:?}");
    let done = faults(log.replace("qpn=19 peer=", "qpn=x peer="));
    assert!(
        done.list().len() == 1 && done.err.contains("line 6"),
        "{done:?}"
    );
}

#[test]
fn the_zeros_of_a_crash_hide_nothing() {
    let log = text("dmesg").replace("\n[", &format!("\n{}[", "\0".repeat(900)));
    assert_eq!(why(log).findings(), [FAILED]);
}

#[test]
fn faults_that_were_left_out_are_told() {
    let storm =
        "[ 90.000000] rdma_dfx: 190 faults were left out of this log, and 72 out of the history\n";
    for command in ["why", "faults"] {
        let done = on(command, text("dmesg") + storm);
        assert!(
            (done.out + &done.err).contains("faults of a storm out"),
            "{command}"
        );
    }
}
