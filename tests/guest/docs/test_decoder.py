# SPDX-License-Identifier: GPL-2.0
"""rdma-dfx decode, on live records and on those that each version of the format wrote.

raw-vN/KIND.json is `rdma -j -r` of the scene, and KIND.attributes.json is `rdma -j -dd` of the
same objects. Users keep such dumps, so never make these again: add a folder for a new version.
"""

import json
import re
import struct

import pytest

from harness import rdma
from harness.shell import attempt, run
from harness.tool import assert_refused
from harness.verbs import Device

from .faults import add_faults
from .pages import TOP

SAVED = TOP / "tests/guest/docs"

KINDS = ["qp", "mr", "cq", "srq"]
ONLY_IN_RECORDS = {"record", "version", "drv_cq_shift", "drv_srq_shift", "drv_srq_buf_sz"}
# By the version of the records.
ONLY_IN_ATTRIBUTES = {
    1: r"drv_(ctxn|qp_buf_sz|srq_en|vid|max_inline|sq_max_sge|watched_ms|err_(?!cause).*)",
    2: r"drv_(ctxn|qp_buf_sz|srq_en|(retrans|seq_nak|drop)_ms|solicited_only)",
}
NEWEST = max(ONLY_IN_ATTRIBUTES)


class BadDumpError(Exception):
    pass


def decode(saved):
    done = attempt("rdma-dfx", "decode", stdin=saved.decode())
    if done.returncode:
        assert_refused(done, "rdma-dfx: stdin: ")
        raise BadDumpError(done.stderr)
    return json.loads(done.stdout)


def dump(option, kind, device="rxe0"):
    where = f"{device}/1" if kind == "qp" else device
    return run("rdma", "-j", option, "res", "show", *rdma.selector(kind, where)).encode()


def assert_agree(records, entries):
    assert len(records) == len(entries) > 0
    for record, entry in zip(records, entries, strict=True):
        left_out = ONLY_IN_ATTRIBUTES[record["version"]]
        expected = {n for n in entry if n.startswith("drv_") and not re.fullmatch(left_out, n)}
        assert {name for name in record if name.startswith("drv_")} - ONLY_IN_RECORDS == expected
        for name in record.keys() - ONLY_IN_RECORDS - moving(entry):
            assert record[name] == entry[name], name


def moving(entry):
    """What changes between two dumps: the time, and all that a stuck QP and its peer repeat."""
    if {entry.get("drv_rnr_naks_rcvd", "0"), entry.get("drv_rnr_naks_sent", "0")} == {"0"}:
        return {name for name in entry if name.endswith("_ms")}
    return {name for name in entry if re.search("_(ms|pkts|bytes|rcvd|sent)$|req_psn", name)}


def saved_record(kind, version=NEWEST):
    saved = json.loads((SAVED / f"raw-v{version}/{kind}.json").read_bytes())
    return bytearray(saved[-1]["data"])


def dump_of(*records):
    return json.dumps([{"ifname": "rxe0", "data": list(it)} for it in records]).encode()


@pytest.mark.parametrize("kind", KINDS)
def test_live_records_say_what_the_attributes_say(scene, open_device, kind):
    add_faults(open_device(scene.device.link))
    assert_agree(decode(dump("-r", kind)), json.loads(dump("-dd", kind)))


@pytest.mark.parametrize("version", ONLY_IN_ATTRIBUTES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_version_still_opens(kind, version):
    folder = SAVED / f"raw-v{version}"
    records = decode((folder / f"{kind}.json").read_bytes())
    assert {(record["record"], record["version"]) for record in records} == {(kind, version)}
    assert_agree(records, json.loads((folder / f"{kind}.attributes.json").read_bytes()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_version_is_read_as_far_as_it_is_known(kind):
    record = saved_record(kind)
    (expected,) = decode(dump_of(record))
    record += b"\xff" * 24
    record[0] = NEWEST + 1
    struct.pack_into("<I", record, 4, len(record))
    record[15] |= 0x80  # A valid bit for the new fields.
    assert decode(dump_of(record)) == [{**expected, "version": NEWEST + 1}]


@pytest.mark.parametrize(
    ("attribute", "prefix", "offset"),
    [
        ("err_cause", "CAUSE", 136),
        ("sq_wait", "WAIT", 140),
        ("err_detail", "DETAIL", 360),
        ("wait_detail", "DETAIL", 372),
        ("drop_reason", "DROP", 384),
    ],
)
def test_words_are_those_of_the_header(attribute, prefix, offset):
    header = (TOP / "include/uapi/rdma/rdma_dfx.h").read_text()
    words = {int(n): w.lower() for w, n in re.findall(rf"_DFX_{prefix}_(\w+) = (\d+)", header)}
    assert words
    record = saved_record("qp")
    record[12:16] = b"\xff" * 4  # Every field is valid.
    words[200] = "200"
    records = (record[:offset] + bytes([value]) + record[offset + 1 :] for value in words)
    assert [it[f"drv_{attribute}"] for it in decode(dump_of(*records))] == list(words.values())


@pytest.mark.parametrize("version", ONLY_IN_ATTRIBUTES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_record_that_is_cut_is_refused(kind, version):
    record = saved_record(kind, version)
    for length in 0, 15, 16, 17, len(record) - 8, len(record) - 1:
        with pytest.raises(BadDumpError, match=r"entry 1 \(rxe0\): it is truncated"):
            decode(dump_of(record[:length]))


def test_the_records_of_hns_are_refused(hns):
    with Device(hns("hip08")) as device:
        device.endpoint(srq=device.srq()).connect()
        for kind in KINDS:
            with pytest.raises(BadDumpError, match=r"\(hns_0\): it is not an rdma_dfx record"):
                decode(dump("-r", kind, "hns_0"))


def test_rxe_and_hns_in_one_dump(hns):
    with Device(hns("hip08")) as device:
        device.mr()
        done = attempt(
            "rdma-dfx", "decode", "-", stdin=run("rdma", "-j", "-r", "res", "show", "mr")
        )
    assert (done.returncode, json.loads(done.stdout)) == (0, decode(dump("-r", "mr")))
    assert re.fullmatch(r"rdma-dfx: stdin: left out 1 of hns_0; .*\n", done.stderr)


def test_a_damaged_record_among_good_ones_is_refused():
    good, no_header, huge_ring = (saved_record("cq") for _ in range(3))
    no_header[2], huge_ring[24] = 99, 33
    for bad in no_header, huge_ring:
        with pytest.raises(BadDumpError, match="it is corrupt"):
            decode(dump_of(good, bad))


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b"", "empty"),
        (b'[{"ifname":"rxe0","data":[1,0', "cut short"),
        (b"7", "not JSON"),
        (b"{}", "no raw record"),
        (b'[{"ifname":"rxe0","lqpn":17}]', "no raw record"),
        (b'[{"ifname":"rxe0","data":[256]}]', "not a list of bytes"),
    ],
)
def test_other_files_are_refused(saved, complaint):
    with pytest.raises(BadDumpError, match=complaint):
        decode(saved)
