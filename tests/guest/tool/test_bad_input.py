# SPDX-License-Identifier: GPL-2.0
"""Files as people save them, files that are broken, and a machine that cannot be asked."""

import codecs
import gzip
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import links, module, tool
from harness.job import Job
from harness.shell import AS_NOBODY, attempt, run
from harness.stalls import PATIENT
from harness.tool import assert_refused, why
from harness.verbs import SEND, Device

TESTS = Path(__file__).parents[1]
DUMP, RAW = (TESTS / f"docs/raw-v2/qp{it}.json" for it in (".attributes", ""))
BUNDLE = TESTS / "tool/bundle-v1/rxe_near.tar.gz"
LIMIT = 512 << 20
LIVE = [["why"], ["top"], ["metrics"], ["bundle", "-o", "-", *tool.QUICK], ["faults"]]


def lines_of(text):
    return "".join(json.dumps(entry) + "\n" for entry in json.loads(text))


def pretty(text):
    return json.dumps(json.loads(text), indent=4, sort_keys=True)


SAVINGS = {
    "CRLF": lambda text: pretty(text).replace("\n", "\r\n").encode(),
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16LE": lambda text: codecs.BOM_UTF16_LE + pretty(text).encode("utf-16-le"),
    "UTF-16BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "JSON lines": lambda text: lines_of(text).encode(),
    "a list in a list": lambda text: f"[{text}]".encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_dump_opens_however_it_was_saved(saving, tmp_path):
    for command, clean in (["why", "--json"], DUMP), (["decode"], RAW):
        path = tmp_path / "saved"
        path.write_text(clean.read_text())
        expected = attempt("rdma-dfx", *command, path)
        assert json.loads(expected.stdout)
        path.write_bytes(SAVINGS[saving](clean.read_text()))
        done = attempt("rdma-dfx", *command, path)
        assert (done.returncode, done.stdout) == (expected.returncode, expected.stdout)


def test_one_object_a_dump_of_version_1_and_a_decoded_one():
    def causes(text):
        done = attempt("rdma-dfx", "why", "--json", "-", stdin=text)
        return {it["cause"] for it in json.loads(done.stdout)}

    (failed,) = (it for it in json.loads(DUMP.read_text()) if it["lqpn"] == 21)
    assert causes(json.dumps(failed)) == {"remote_access"}
    assert "rkey_unknown" in causes((TESTS / "docs/raw-v1/qp.attributes.json").read_text())
    assert causes(run("rdma-dfx", "decode", RAW)) == causes(DUMP.read_text())
    assert (
        len(json.loads(run("rdma-dfx", "decode", stdin=lines_of(RAW.read_text()).split("\n")[0])))
        == 1
    )


def archive(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as out:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            out.addfile(header, io.BytesIO(data))
    return packed.getvalue()


def changed_bundle(**changes):
    """Each change is a member's new bytes, None, or a function of its old ones."""
    with tarfile.open(BUNDLE) as original:
        members = {Path(it.name).name: original.extractfile(it).read() for it in original}
    for name, change in changes.items():
        members[name] = change(members[name]) if callable(change) else change
    return archive({name: data for name, data in members.items() if data is not None})


def bomb():
    header = tarfile.TarInfo("qp-1.json")
    header.size = 8 * LIMIT
    return gzip.compress(header.tobuf() + bytes(1 << 20))


def with_value(name, value):
    return json.dumps([json.loads(DUMP.read_text())[0] | {name: value}]).encode()


BROKEN = {
    "empty": (bytes, "empty"),
    "cut": (lambda: DUMP.read_bytes()[:5000], "cut short"),
    "text": (lambda: b"link rxe0/1 lqpn 17 rqpn 18 type RC state RTS\n", "not JSON"),
    "binary": (lambda: Path("/usr/bin/true").read_bytes(), "not JSON"),
    "other JSON": (lambda: b'{"name": "left-pad"}', "entry 1 is not a QP"),
    "CQs": ((TESTS / "docs/raw-v2/cq.attributes.json").read_bytes, "is not a QP"),
    "raw": (RAW.read_bytes, "rdma-dfx decode"),
    "no -dd": (lambda: b'[{"ifname":"rxe0","lqpn":17,"state":"RTS"}]', "module's attributes"),
    "bad value": (lambda: with_value("drv_idle_ms", "soon"), "bad value for drv_idle_ms"),
    "huge time": (lambda: with_value("drv_idle_ms", str(2**64 - 1)), "bad value for drv_idle_ms"),
    "long name": (lambda: with_value("comm", "x" * 5000), "bad value for comm"),
    "many devices": (
        lambda: json.dumps(
            [{"ifname": f"d{n}", "lqpn": 2, "drv_qp_buf_sz": 4} for n in range(1025)]
        ).encode(),
        "more than 1024 devices",
    ),
    "deep lists": (lambda: b"[" * 1_000_000, "nested deeper than 8"),
    "deep value": (lambda: b'{"a":' * 1_000_000, "nested deeper than 8"),
    "cut bundle": (lambda: BUNDLE.read_bytes()[:1500], "cut short"),
    "no checksum": (lambda: BUNDLE.read_bytes()[:-6], "cut short"),
    "packed dump": (lambda: gzip.compress(DUMP.read_bytes()), "no bundle"),
    "other archive": (lambda: archive({"README": b"hello"}), "not a bundle"),
    "lost member": (lambda: changed_bundle(**{"qp-2.json": None}), "has no qp-2.json"),
    "cut member": (
        lambda: changed_bundle(**{"qp-2.json": lambda it: it[:900]}),
        "qp-2.json: it is cut",
    ),
    "bomb": (bomb, "unpacks to more than 512 MiB"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_flaw(name, tmp_path):
    make, complaint = BROKEN[name]
    path = tmp_path / "my file"
    path.write_bytes(make())
    assert_refused(attempt("rdma-dfx", "why", DUMP, path), f"{path}: ", complaint)


def test_what_is_no_file_or_too_long(tmp_path):
    with (tmp_path / "huge").open("w") as huge:
        huge.truncate(LIMIT + 1)
    for command in "why", "decode", "faults":
        for name, complaint in ("absent", "No such"), (".", "directory"), ("huge", "512 MiB"):
            assert_refused(
                attempt("rdma-dfx", command, tmp_path / name), tmp_path / name, complaint
            )
    assert_refused(attempt("rdma-dfx", "why", "a\nb\x1b"), r"a\nb\u{1b}")


def test_a_bundle_that_was_unpacked_packed_again_or_is_of_a_later_version(tmp_path):
    def later(manifest):
        return json.dumps(json.loads(manifest) | {"rdma_dfx_bundle": 2, "new": [1]}).encode(
            "utf-16"
        )

    path = tmp_path / "again"
    for data in (
        gzip.decompress(BUNDLE.read_bytes()),
        changed_bundle(**{"manifest.json": later, "new.json": b"?"}),
    ):
        path.write_bytes(data)
        assert why(path) == why(BUNDLE) != []


def test_a_word_of_a_later_module_is_still_a_finding(tmp_path):
    (tmp_path / "later").write_bytes(with_value("drv_err_cause", "sunspots"))
    assert [it["cause"] for it in why(tmp_path / "later")] == ["sunspots"]


@pytest.mark.parametrize("command", LIVE, ids=lambda command: command[0])
def test_no_module_and_no_right(bare, command):
    assert_refused(attempt("rdma-dfx", *command), "modprobe rdma_dfx")
    module.load()
    if command == ["faults"]:
        assert_refused(attempt(*AS_NOBODY, "rdma-dfx", *command), "trace: Permission denied")
        return
    for prefix in AS_NOBODY, ["setpriv", "--bounding-set", "-net_admin"], ["unshare", "-r"]:
        assert_refused(attempt(*prefix, "rdma-dfx", *command), "CAP_NET_ADMIN")


@pytest.mark.parametrize(
    "command", [*LIVE[:-1], ["faults", "--json"], ["decode", RAW]], ids=lambda command: command[0]
)
def test_a_closed_pipe_and_a_full_disk(loaded, command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, open("/dev/full", "w") as full:
        for stdout, complaint in (closed, "Broken pipe"), (full, "No space left"):
            options = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True, "check": False}
            assert_refused(subprocess.run(["rdma-dfx", *command], **options), "stdout", complaint)


@pytest.mark.parametrize("command", [["metrics"], ["bundle", *tool.QUICK]], ids=lambda it: it[0])
def test_a_full_disk_leaves_the_last_file(loaded, command, tmp_path):
    run("mount", "-t", "tmpfs", "-o", "size=4k", "small", tmp_path)
    try:
        last = tmp_path / "last"
        last.write_text("last")
        assert_refused(attempt("rdma-dfx", *command, "-o", last), last, "No space left")
        assert [it.read_text() for it in tmp_path.iterdir()] == ["last"]
    finally:
        run("umount", tmp_path)
    assert_refused(attempt("rdma-dfx", *command, "-o", "/dev/full"), "/dev/full", "No space left")
    assert Path("/dev/full").is_char_device()


def test_names_stay_text(bare, tmp_path):
    def stuck(link):
        requester, _ = Device(link).pair(**PATIENT)
        yield requester.post(SEND)

    module.load()
    link, name = links.add(), '\x1b[2J"\\\n\xc2\x9b\xff'
    with Job(stuck(link), name) as job:
        job.step()
        found = tool.only_finding(cause="rnr")
        assert found["comm"] == '\x1b[2J"\\\n\x9b\ufffd'

        saved, packed = tmp_path / "dump", tmp_path / "bundle"
        saved.write_bytes(subprocess.check_output(["rdma", "-j", "-dd", "res", "show", "qp"]))
        with pytest.raises(ValueError, match=r"control character|decode"):
            json.loads(saved.read_bytes())
        run("rdma-dfx", "bundle", *tool.QUICK, "-o", packed)
        assert why(saved)[0]["comm"][:6] == why(packed)[0]["comm"][:6] == name[:6]

        commands = [["why", *tool.QUICK], ["why", "--json", saved], ["top"], ["metrics"]]
        outputs = [attempt("rdma-dfx", *it).stdout for it in commands]
    tool.only_finding(kind="qp_abandoned")
    outputs += [run("rdma-dfx", "faults", *it) for it in ([], ["--json"])]
    for output in outputs:
        assert "[2J" in output
        assert output.replace("\n", "").isprintable(), output
