// SPDX-License-Identifier: GPL-2.0

//! Error completions in logs. Their numbers are from public reports of real hardware, and what they
//! mean is from the status that the program printed beside them, or from `mlx5_err_cqe`.

use serde_json::{json, Value as Json};

use crate::{on, prefixed, savings, why, Desk};

/// A last row, with its `qpn`, `cause`, `syndrome`, `vendor_syndrome` and `opcode`.
type Real = (&'static str, u32, &'static str, u8, u8, &'static str);

#[rustfmt::skip]
const REAL: &[Real] = &[
    ("00000000 92005204 0a00082f 0000c5d2", 2095,    "local_protection",       0x04, 0x52, "SEND"),
    ("00000000 0f007806 2500008b 081e8fd3", 139,     "local_operation",        0x06, 0x78, "UMR"),
    ("00000000 00008813 10012abe 0dd0c1d3", 0x12abe, "remote_access",          0x13, 0x88, "RDMA_READ"),
    ("00000000 00008813 08006214 0000f6d2", 0x6214,  "remote_access",          0x13, 0x88, "RDMA_WRITE"),
    ("00000000 00008813 080361b3 1ea142d3", 0x361b3, "remote_access",          0x13, 0x88, "RDMA_WRITE"),
    ("00000000 00008716 0a001f8e 000027d2", 0x1f8e,  "rnr_retry_exceeded",     0x16, 0x87, "SEND"),
    ("00000000 00008a12 1002a8af 0001a2d2", 0x2a8af, "remote_invalid_request", 0x12, 0x8a, "RDMA_READ"),
    ("00000000 91006801 10006b12 01c535d2", 0x6b12,  "local_operation",        0x01, 0x68, "RDMA_READ"),
    ("00000000 93005204 0a0001bd 45c8e0d2", 0x1bd,   "local_protection",       0x04, 0x52, "SEND"),
    ("00000000 02005104 00000316 a71710e3", 0x316,   "local_protection",       0x04, 0x51, "RECV"),
    ("00000000 0f007806 2500002a 14a527d0", 0x2a,    "local_operation",        0x06, 0x78, "UMR"),
    ("00000000 08007806 250011b9 000eddd2", 0x11b9,  "local_operation",        0x06, 0x78, "UMR"),
];

const ZEROES: &str = "00000000 00000000 00000000 00000000";

fn of_library(host: &str, last: &str) -> String {
    let third = "00000002 00000000 00000000 00000000";
    format!("mlx5: {host}: got completion with error:\n{ZEROES}\n{ZEROES}\n{third}\n{last}\n")
}

fn in_bytes(prefix: &str, last: &str) -> String {
    let row = |(words, number): (&str, usize)| {
        let digits = words.replace(' ', "");
        let bytes: Vec<_> = (0..16).map(|at| &digits[2 * at..][..2]).collect();
        format!("{prefix}000000{number}0: {}\n", bytes.join(" "))
    };
    let rows = [ZEROES, ZEROES, ZEROES, last].into_iter();
    rows.zip(0..).map(row).collect()
}

/// A dump as each generation of mlx5_ib prints it.
fn of_kernels(last: &str) -> [String; 4] {
    let (heading, status) = (
        "infiniband mlx5_2: dump_cqe:272:(pid 7):",
        "WC error: 4, Message: x",
    );
    let bytes = in_bytes("", last);
    [
        format!("mlx5_2:dump_cqe:262:(pid 0): dump error cqe\n{ZEROES}\n{ZEROES}\n{ZEROES}\n{last}\n"),
        format!("{heading} dump error cqe\n{bytes}"),
        format!("infiniband mlx5_2: mlx5_handle_error_cqe:333:(pid 0): {status}\n{heading} dump error cqe\n{bytes}"),
        format!("{heading} {status}\n{}", in_bytes("cqe_dump: ", last)),
    ]
}

/// Some fields of each object that `decode` gives, with nothing else to say.
#[track_caller]
fn decoded(text: impl AsRef<[u8]>, names: &str) -> Json {
    let done = on("decode", text);
    assert_eq!((done.status, &*done.err), (Some(0), ""), "{done:?}");
    let fields = |object: &Json| names.split(' ').map(|name| object[name].clone()).collect();
    done.list().iter().map::<Json, _>(fields).collect()
}

#[test]
fn real_dumps_in_each_form() {
    let expected = |&(_, qpn, cause, syndrome, vendor, opcode): &Real| {
        json!([qpn, cause, syndrome, vendor, opcode])
    };
    let expected: Json = REAL.iter().map(expected).collect();
    let names = "qpn cause syndrome vendor_syndrome opcode";
    let all = |form: &dyn Fn(&str) -> String| REAL.iter().map(|it| form(it.0)).collect::<String>();

    assert_eq!(
        decoded(all(&|last| of_library("n1", last)), names),
        expected
    );
    assert_eq!(decoded(all(&|last| format!("{last}\n")), names), expected);
    for generation in 0..4 {
        let text = all(&|last| of_kernels(last)[generation].clone());
        assert_eq!(decoded(&text, names), expected, "{text}");
        assert_eq!(decoded(&text, "dev")[3], json!(["mlx5_2"]), "{text}");
    }
}

#[test]
fn however_it_was_pasted() {
    let library = of_library("n1.example.org", REAL[0].0);
    let expected = json!([["n1.example.org", 2095, "local_protection"]]);
    let prefixes = [
        "[1,3]<stderr>:",
        "Sun Dec 24 00:05:00 2017[1,367]<stdout>:",
        "[prterun-n0-12@1,0]<stderr>: ",
        " 12: ",
        "[rank3]:",
        "n1: [default0]:",
        "19:34:56 ",
        "20240101 ",
        "2024-01-01T10:00:00.123456789Z ",
        "Jan  1 10:00:00 n1 python3[77]: ",
        "\x1b[36m(Worker pid=77)\x1b[0m ",
    ];
    let mut texts: Vec<_> = prefixes.map(|it| prefixed(it, &library)).into();
    texts.extend([
        library.replace('\n', " "),
        library.replace('\n', "\n\n"),
        library.replace("0 ", "0\u{a0}"),
        library.replace(" 0000c5d2", "\n0000c5d2"),
        library.replace("c5d2\n", "c5d2[1496344648.549828] more"),
        library.replace(&format!("{ZEROES}\n"), ""),
        format!("{{\"loss\": 0.5}}\nstep: 3\n{library}[1, 2]\n{{\"cut\": \n"),
    ]);
    let saved = savings(&library).map(|(_, bytes)| bytes);
    for text in texts.into_iter().map(Vec::from).chain(saved) {
        let shown = String::from_utf8_lossy(&text).into_owned();
        assert_eq!(decoded(text, "host qpn cause"), expected, "{shown}");
    }

    let kernel = &of_kernels(REAL[1].0)[3];
    for (text, host) in [
        (prefixed("> >> [561889.198889] ", kernel), None),
        (prefixed("[Thu Nov 10 15:14:17 2016] ", kernel), None),
        (prefixed("Mar  3 10:00:00 n2 kernel: ", kernel), Some("n2")),
        (prefixed("n2: [    5.000001] ", kernel), Some("n2")),
        (kernel.replace(" 1e 8f d3", "\n       1e 8f d3"), None),
        (
            (kernel
                .lines()
                .map(|it| json!({"_HOSTNAME": "n2", "MESSAGE": it})))
            .map(|entry| entry.to_string() + "\n")
            .collect(),
            Some("n2"),
        ),
    ] {
        let expected = json!([[host, "mlx5_2", 139]]);
        assert_eq!(decoded(&text, "host dev qpn"), expected, "{text}");
    }
}

fn mingled(one: &str, other: &str) -> String {
    let lines = one.lines().zip(other.lines());
    lines
        .flat_map(|(one, other)| [one, "\n", other, "\n"])
        .collect()
}

#[test]
fn ranks_that_print_at_once_keep_their_hosts_only_if_their_lines_are_labelled() {
    let (one, other) = (of_library("n1", REAL[0].0), of_library("n2", REAL[5].0));
    let labelled = mingled(&prefixed("0: ", &one), &prefixed("1: ", &other));
    assert_eq!(
        decoded(labelled, "host qpn"),
        json!([["n1", 2095], ["n2", 0x1f8e]])
    );
    assert_eq!(
        decoded(mingled(&one, &other), "host qpn"),
        json!([[null, 2095], [null, 0x1f8e]])
    );
}

#[test]
fn a_dump_without_its_last_row_is_named() {
    let whole = of_library("n1", REAL[0].0);
    let cut = &whole[..whole.len() - 12];
    for command in ["decode", "why"] {
        on(command, cut).is_refusal("file", "cut off");
        let done = on(command, format!("{whole}{cut}"));
        assert!(
            done.out.contains("2095") && done.err.contains("line 6"),
            "{done:?}"
        );
    }
    let heading = of_kernels(REAL[0].0)[3].lines().next().unwrap().to_owned();
    assert_eq!(
        decoded(heading, "qpn cause"),
        json!([[null, "local_protection"]])
    );
}

#[test]
fn other_hex_is_no_completion() {
    let ethernet =
        "mlx5_core 0000:08:00.0 eth2: Error cqe on cqn 0x4, ci 0x1, qn 0x8, opcode 0xd\n";
    for text in [
        format!("{ethernet}{}", in_bytes("", REAL[0].0)),
        "deadbeef 92005204 0a00082f 0000c5d2\n00000000 00000063 0a00082f 0000c5d2\n".into(),
    ] {
        on("decode", text).is_refusal("file", "no error completion");
    }
}

#[test]
fn ucx() {
    let first = "[n1:162:0:162] ib_mlx5_log.c:177  Local protection on mlx5_0:1/IB (synd 0x4 vend 0x51 hw_synd 0/2)
[n1:162:0:162] ib_mlx5_log.c:177  RC QP 0x169 wqe[3]: SEND s-- [inl len 10] [va 0x7f1c3c800000 len 1 lkey 0xb5d2] [rqpn 0x16a dlid=12 sl=0 port=1]";
    let second = "[n2:6807 :0:6807] ib_mlx5_log.c:143  Transport retry count exceeded on mlx5_1:1/RoCE (synd 0x15 vend 0x81 hw_synd 0/0)
[n2:6807 :0:6807] ib_mlx5_log.c:143  DCI QP 0x14e4 wqe[0]: RDMA_READ s-e [rqpn 0x2248a rmac 50:6b:4b:00:00:01 sgix 0 dgid ::ffff:192.0.2.7 tc 0] [va 0x10 len 632 lkey 0x4]";
    let rest = "[n3:9:0:9] ib_mlx5_log.c:184  Local length error on mlx5_0:1/IB (synd 0x1 vend 0x32 hw_synd 0/146)
[n3:9:0:9] ib_mlx5_log.c:184  SRQ QP 0x12639 wqe[1]: next_wqe 2 desc 0x7f - [byte_count 8256 lkey 0x179d5d addr 0x7f]
[n4:5:0:5] ib_mlx5_log.c:115  FATAL: Error on mlx5_3:1 QP 0xe6d7 wqe[7821]: Remote QP (synd 0x14 vend 0x89) opcode SEND
[1496344648.548260] [n5:14879:0] dc_verbs.c:614  UCX  ERROR Send completion with error on qp 0x6214: remote access error syndrome 0x88
[n6:8:0:8] ib_mlx5_log.c:177  RNR retry count exceeded on mlx5_0:1/IB (synd 0x16 vend 0x87 hw_synd 0/0)";
    let text = mingled(first, second) + rest;
    assert_eq!(
        decoded(
            &text,
            "host pid dev qpn cause vendor_syndrome opcode len peer peer_lid peer_qpn"
        ),
        json!([
            [
                "n1",
                162,
                "mlx5_0",
                0x169,
                "local_protection",
                0x51,
                "SEND",
                11,
                null,
                12,
                0x16a
            ],
            [
                "n2",
                6807,
                "mlx5_1",
                0x14e4,
                "retry_exceeded",
                0x81,
                "RDMA_READ",
                632,
                "::ffff:192.0.2.7",
                null,
                0x2248a
            ],
            ["n3", 9, "mlx5_0", 0x12639, "length", 0x32, "RECV", 8256, null, null, null],
            [
                "n4",
                5,
                "mlx5_3",
                0xe6d7,
                "remote_operation",
                0x89,
                "SEND",
                null,
                null,
                null,
                null
            ],
            [
                "n5",
                14879,
                null,
                0x6214,
                "remote_access",
                0x88,
                null,
                null,
                null,
                null,
                null
            ],
            [
                "n6",
                8,
                "mlx5_0",
                null,
                "rnr_retry_exceeded",
                0x87,
                null,
                null,
                null,
                null,
                null
            ],
        ])
    );
    let told = on("why", &text);
    assert_eq!(why(&text).hosts(), ["n1", "n2", "n3", "n4", "n5", "n6"]);
    assert!(
        !told.out.contains("0x7f1c") && !told.out.contains("1970"),
        "{}",
        told.out
    );
}

#[test]
fn nccl() {
    let start = "n1:34:39 [4] transport/net_ib.cc:1295 NCCL WARN NET/IB : Got completion";
    let text = format!(
        "{start} with error 12, opcode 0, len 0, vendor err 129
{start} from peer fe80::1%ib0<33397> with error 4, opcode 32611, len 32611, vendor err 81 (Send)
{start} from peer 10.0.0.2<54862> with status=12 opcode=0 len=0 vendor err 129 (Recv) localGid fd00::1 remoteGidsfd00::2
{start} from peer 10.0.0.2<1> with status=IBV_WC_WR_FLUSH_ERR(5) opcode=IBV_WC_SEND(0) vendor_err=249 hca mlx5_4"
    );
    assert_eq!(
        decoded(text, "pid dev cause status vendor_syndrome peer"),
        json!([
            [34, null, "retry_exceeded", 12, 129, null],
            [34, null, "local_protection", 4, 81, "fe80::1"],
            [34, null, "retry_exceeded", 12, 129, "fd00::2"],
            [34, "mlx5_4", null, 5, 249, "::ffff:10.0.0.2"],
        ])
    );
}

#[test]
fn the_text_of_the_kernels_line_about_an_event_is_not_believed() {
    let text = "[   5.000000] mlx5_0/1: QP 7 error: fatal error (0x88 0x0 0x0)
[   5.000001] mlx5_bond_0/1: QP 8 error: invalid EE context number (0xc2 0x0 0x0)
[   5.000002] rocep1s0/1: QP 4938 error: local protection error (0x3a 0x0 0x93)
[   5.000003] mlx5_0/1: QP 9 error: unrecognized status (0xd1 0x0 0x0)";
    assert_eq!(
        decoded(text, "dev qpn syndrome vendor_syndrome cause"),
        json!([
            ["mlx5_0", 7, 0x13, 0x88, "remote_access"],
            ["mlx5_bond_0", 8, 0x11, 0xc2, "access_violation"],
            ["rocep1s0", 4938, 0x04, 0x3a, "access_violation"],
            ["mlx5_0", 9, null, 0xd1, "unknown"],
        ])
    );
}

#[test]
fn why_and_faults_tell_each_failure_once_and_no_flush() {
    let again = "[n1:7:0] x.c:1 UCX ERROR Send completion with error on qp 0x6214: remote access error syndrome 0x88\n";
    let desk = Desk::new().with("log", of_library("n1", REAL[3].0) + again);
    let finding = [r#""qp_failed" "remote_access" 25108 null"#];
    for script in [
        "$0 why --json log",
        "$0 why --json --since 1s log",
        "$0 faults log | $0 why --json -",
        "$0 faults --json log | $0 why --json -",
    ] {
        assert_eq!(desk.shell(script).findings(), finding, "{script}");
    }
    assert!(desk
        .run("faults log")
        .out
        .starts_with("undated dev=- kind=qp_failed"));

    let flushed = on(
        "why",
        of_library("n1", "00000000 0000f905 0a00082f 0000c5d2"),
    );
    assert_eq!(flushed.status, Some(0));
    assert!(flushed.err.contains("earlier error") && !flushed.out.contains("No problem"));
}
