// SPDX-License-Identifier: GPL-2.0

//! Whatever it is given, the tool ends with an answer or with one line.

use super::*;

#[test]
fn what_is_no_file_or_too_long() {
    let desk = Desk::new();
    let script = "mkfifo pipe && mkdir empty && ln -s loop loop && truncate -s 513M huge";
    assert_eq!(desk.shell(script).status, Some(0));
    let cases = [
        ("absent", "No such file"),
        ("empty", "empty"),
        ("pipe", "empty"),
        ("loop", "symbolic links"),
        ("/dev/zero", "device"),
        ("huge", "512 MiB"),
    ];
    for command in ["why", "faults", "decode"] {
        for (name, cause) in cases {
            desk.run(&format!("{command} {name}"))
                .is_refusal(name, cause);
        }
    }
    desk.run("why a\nb\x1b")
        .is_refusal(r"a\nb\u{1b}", "No such file");
    desk.shell("$0 why - </dev/zero")
        .is_refusal("stdin", "512 MiB");
}

#[test]
fn bombs() {
    let mebibyte = zstd::encode_all(&vec![0; 1 << 20][..], 1).unwrap();
    why(mebibyte.repeat(100_000)).is_refusal("file", "512 MiB");
    // No member is too long by itself.
    let members = ["a", "b", "c"].map(|name| (name, mebibyte.repeat(200)));
    why(tar(&members)).is_refusal("file", "512 MiB");

    let mut header = tar::Header::new_ustar();
    header.set_size(1 << 40);
    header.set_cksum();
    why(header.as_bytes()).is_refusal("file", "512 MiB");

    let packed = |times| (0..times).fold(sample("dmesg"), |bytes, _| gzip(&bytes));
    assert_eq!(why(packed(8)).findings(), [FAILED]);
    why(packed(9)).is_refusal("file", "more than 8 times");
}

#[test]
fn a_cap_on_memory_is_an_error_that_names_the_file() {
    let dump = text("rdma-j-dd").repeat(6000);
    let desk = Desk::new()
        .with("big", &dump)
        .with("packed", zstd::encode_all(dump.as_bytes(), 1).unwrap());
    for command in ["why", "faults", "decode"] {
        for (name, mebibytes) in [("big", 50), ("big", 70), ("packed", 60)] {
            let script = format!("ulimit -v {}; $0 {command} {name}", mebibytes << 10);
            desk.shell(&script).is_refusal(name, "out of memory");
        }
    }
}

#[test]
fn hundreds_of_hosts_stay_apart() {
    let log: String = (0..300)
        .map(|host| prefixed(&format!("n{host}: "), &of_host(host, "dmesg")))
        .collect();
    let mut hosts = on("faults --json", log).hosts();
    assert_eq!(hosts.len(), 600);
    hosts.dedup();
    assert_eq!(hosts.len(), 300);
}
