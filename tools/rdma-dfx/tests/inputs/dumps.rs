// SPDX-License-Identifier: GPL-2.0

//! `rdma res show qp` in each of its forms.

use super::*;

const FORMS: [&str; 3] = ["rdma-j-dd", "rdma-j-p-dd", "rdma-dd"];
const RAW: &str = include_str!("../../../../tests/guest/docs/raw-v2/qp.json");

fn objects() -> Vec<Json> {
    serde_json::from_str(&text("rdma-j-dd")).unwrap()
}

fn with_value(name: &str, value: &str) -> String {
    let mut qp = objects().remove(2);
    qp[name] = value.into();
    qp.to_string()
}

#[test]
fn each_form_has_the_findings_of_the_bundle() {
    assert_eq!(why(sample("node1.tar.gz")).findings(), [STUCK, FAILED]);
    let lines: String = objects().iter().map(|qp| qp.to_string() + "\n").collect();
    let nested = format!("[{}]", text("rdma-j-dd"));
    let old = text("rdma-j-dd").replace('\'', r"\'");
    let refilled = text("rdma-dd").replace(" drv_sq_wait ", " drv_sq_wait\n");
    for form in FORMS
        .map(text)
        .into_iter()
        .chain([lines, nested, old, refilled])
    {
        assert_eq!(why(&form).findings(), [STUCK, FAILED], "{form}");
    }
}

#[test]
fn it_is_the_same_however_it_was_saved() {
    let pretty_raw = format!("{:#}\n", serde_json::from_str::<Json>(RAW).unwrap());
    let cases = FORMS.map(|name| ("why", text(name)));
    for (command, clean) in cases.into_iter().chain([("decode", pretty_raw)]) {
        let expected = on(command, &clean);
        assert!(expected.out.contains("rxe0"), "{expected:?}");
        for (saving, bytes) in savings(&clean) {
            assert_eq!(on(command, bytes), expected, "{saving}");
        }
    }
}

#[test]
fn the_hosts_are_those_that_the_text_names() {
    let rule = "---------------";
    let headings = [
        "root@HOST:~# rdma -dd res show qp".into(),
        "\x1b]0;me@HOST: ~\x07\x1b[01;32mme@HOST\x1b[00m:~$ sudo rdma res show qp\r\n\x1b[?2004l\r"
            .into(),
        "[root@head ~]# ssh root@HOST rdma res show qp".into(),
        format!("{rule}\nHOST\n{rule}"),
        "HOST | CHANGED | rc=0 >>".into(),
        "[1] 05:07:50 [SUCCESS] HOST".into(),
    ];
    for form in FORMS {
        let [one, other] = [1, 2].map(|number| of_host(number, form));
        let block = |heading: &String, host, dump| heading.replace("HOST", host) + "\n" + dump;
        let blocks = (headings.iter())
            .map(|it| block(it, "n1", &one) + &block(it, "n2", &other) + "[root@head ~]# ");
        // pdsh prints each line as it comes.
        let mingled = one.lines().zip(other.lines());
        let mingled = mingled.map(|(one, other)| format!("n1: {one}\nn2: {other}\n"));
        for gathered in blocks.chain([mingled.collect()]) {
            let done = why(&gathered);
            assert_eq!(
                done.hosts(),
                ["n1", "n1", "n1", "n2", "n2", "n2"],
                "{gathered}"
            );
            assert_eq!(done.err, "");
        }
    }
}

#[test]
fn a_host_that_has_not_answered_is_named() {
    let done = why(prefixed("n1: ", &text("rdma-dd")) + "n2: bash: rdma: command not found\n");
    assert_eq!(done.hosts(), ["n1"; 3]);
    assert!(
        done.err.contains("n2 has answered with no dump"),
        "{done:?}"
    );
}

#[test]
fn joined_dumps_with_the_same_qpns_both_count() {
    for form in FORMS {
        let done = why(of_host(1, form) + &of_host(2, form));
        assert_eq!(
            done.hosts(),
            [["file"; 3], ["file#2"; 3]].concat(),
            "{form}"
        );
    }
}

#[test]
fn what_shows_little_is_no_all_clear() {
    let plain = ["rdma", "rdma-d", "rdma-j"].map(|name| text(name).replace("ERR", "RTS"));
    for dump in plain.into_iter().chain(["[]".into(), "[ [] ]\n".into()]) {
        let done = on("why", &dump);
        assert_eq!((done.status, &*done.err), (Some(0), ""), "{dump}");
        assert!(
            done.out.starts_with("Nothing found in what could be seen"),
            "{done:?}"
        );
    }
}

#[test]
fn a_word_of_a_later_module_a_dump_of_the_first_and_a_decoded_one() {
    let later = why(with_value("drv_err_cause", "sunspots"));
    assert_eq!(later.list()[0]["cause"], "sunspots");
    let first = why(include_str!(
        "../../../../tests/guest/docs/raw-v1/qp.attributes.json"
    ));
    assert!(first.out.contains("rkey_unknown"), "{first:?}");
    let decoded = Desk::new()
        .with("raw", RAW)
        .shell("$0 decode <raw | $0 why --json -");
    assert!(decoded
        .list()
        .iter()
        .any(|finding| finding["cause"] == "rkey_unknown"));
}

#[test]
fn a_name_that_makes_the_json_invalid() {
    let (before, after) = text("rdma-j-dd")
        .split_once("bob")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    let done = why([before.as_bytes(), b"\x1b\x01\xff", after.as_bytes()].concat());
    assert_eq!(done.list()[0]["peer_comm"], "\x1b\x01\u{fffd}'s job");
}

#[test]
fn other_objects_beside_qps_are_named() {
    let cm_id = r#"[{"ifname":"rxe0","port":1,"lqpn":18,"qp-type":"RC","cm-idn":1}]"#;
    let done = why(text("rdma-j-dd") + cm_id);
    assert_eq!(done.hosts(), ["file"; 3]);
    assert!(done.err.contains("is not a QP, but a cm_id"), "{done:?}");
}

#[test]
fn a_broken_file_is_named_with_its_flaw() {
    let (json, plain) = (text("rdma-j-dd"), text("rdma-dd"));
    let devices = (0..1025).map(|number| format!("link d{number}/1 lqpn 2 state RTS\n"));
    let verdicts = plain
        .lines()
        .filter(|line| line.contains("lqpn 17") || line.contains("sq_wait"));
    let cases = [
        (verdicts.collect::<Vec<_>>().join("\n"), "damaged"),
        (prefixed("<rank 0> ", &text("rdma")), "a part of a dump"),
        (String::new(), "empty"),
        ("Dear support,\n".into(), "no bundle, dump or log"),
        ("\x7fELF\0\0\0".into(), "neither text"),
        (r#"{"name": "left-pad"}"#.into(), "is not a QP"),
        (
            "link rxe0/1 lqpn 7 qp-type RC state CONNECT cm-idn 1\n".into(),
            "no bundle, dump or log",
        ),
        (RAW.into(), "rdma-dfx decode"),
        (json[..3000].into(), "cut short"),
        (text("rdma-j-p-dd")[1000..].into(), "without its beginning"),
        (
            plain[..plain.find(" rnr ").unwrap()].into(),
            "line 7: a QP is cut short",
        ),
        (plain.replace("drv_sq_wait", "drv_sq\n_wait"), "damaged"),
        (
            with_value("drv_idle_ms", "soon"),
            "bad value for drv_idle_ms",
        ),
        (
            with_value("drv_idle_ms", &u64::MAX.to_string()),
            "bad value for drv_idle_ms",
        ),
        (with_value("comm", &"x".repeat(5000)), "bad value for comm"),
        (devices.collect(), "more than 1024 devices"),
        (
            format!("{}{json}{}", "[".repeat(99), "]".repeat(99)),
            "deeper than 8",
        ),
        ("[".repeat(100_000), "cut short"),
        (r#"{"a":"#.repeat(100_000), "cut short"),
    ];
    for (broken, cause) in cases {
        let desk = Desk::new().with("good", &json).with("my file", broken);
        desk.shell("$0 why good 'my file'")
            .is_refusal("my file", cause);
    }
}
