# SPDX-License-Identifier: GPL-2.0
"""What a bundle holds and leaves out, and `faults`, which reads the same history."""

import json
import os
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from harness import history, links, module, rdma, tool, trace
from harness.job import Job, killed_after
from harness.scene import wait_failed
from harness.shell import attempt, run
from harness.tool import CLOSED, assert_refused, why
from harness.verbs import WRITE, Device, poll
from harness.wait import most_ms_since

BAD_KEY, WR_ID = 0xBAD5EC00, 0x5EC2E7_5EC2E7
SAVED = Path(__file__).parent / "bundle-v1"


def bundle(path, *options):
    run("rdma-dfx", "bundle", *tool.QUICK, "-o", path, *options)
    with tarfile.open(path) as archive:
        return {Path(it.name).name: archive.extractfile(it).read().decode() for it in archive}


def bad_write(device):
    requester, responder = device.pair()
    requester.post(WRITE, rkey=BAD_KEY, wr_id=WR_ID)
    poll(requester.send_cq)
    wait_failed(responder)
    return requester, responder


def test_it_has_what_the_stock_tools_show(device, tmp_path):
    bad_write(device)
    device.endpoint(srq=device.srq()).connect()
    link, logged = device.link, history.faults(device.link)
    members = bundle(tmp_path / "b.tar.gz", "--keys")
    documents = {name: json.loads(text) for name, text in members.items() if name.endswith("json")}

    manifest = documents["manifest.json"]
    assert manifest["versions"]["kernel"] == os.uname().release
    assert (
        manifest["versions"]["module"] == run("modinfo", "-F", "version", os.environ["KO"]).strip()
    )
    assert manifest["versions"]["tool"] == manifest["versions"]["module"]
    assert manifest["parameters"]["datapath"] == "1"
    ((port,),) = (it["ports"] for it in documents["links.json"])
    assert (port["state"], port["netdev"], port["netdev_mtu"]) == ("ACTIVE", link.netdev, 1500)
    gids = {it["index"]: it["address"] for it in port["gids"]}
    assert gids[link.gid_index()] == f"::ffff:{link.address}"
    assert documents["counters-2.json"][0]["ports"] == {"1": rdma.counters(link.name)}
    assert members["history.txt"].count("kind=qp_failed") == len(logged) == 2

    for kind in rdma.ID:
        stock = rdma.resources(kind, f"{link.name}/1" if kind == "qp" else link.name)
        for ours, theirs in zip(documents[f"{kind}-2.json"], stock, strict=True):
            assert {it for it in theirs.entry if it.startswith("drv_")} <= ours.keys()
            steady = {it for it in ours if not it.endswith(("_ms", "key"))}
            assert {it: ours[it] for it in steady} == {it: theirs.entry[it] for it in steady}
    first, second = (documents[f"qp-{n}.json"][0]["drv_watched_ms"] for n in (1, 2))
    assert int(second) - int(first) >= 90


def test_it_has_no_key_and_no_address_unless_asked(device, tmp_path):
    _, responder = bad_write(device)
    secrets = [hex(it) for it in (BAD_KEY, WR_ID, responder.mr.buf)] + ['lkey":', 'rkey":']
    with_keys, without = (
        "".join(bundle(tmp_path / "b.tar.gz", *options).values()).replace("has_keys", "")
        for options in (["--keys"], [])
    )
    assert [it for it in secrets if it in with_keys] == secrets
    assert [it for it in secrets if it in without] == []
    assert (tmp_path / "b.tar.gz").stat().st_mode & 0o777 == 0o600


def test_it_is_read_without_the_module_or_a_right(bare, tmp_path):
    module.load()
    with Device(links.add()) as device:
        _, responder = bad_write(device)
        history.flush(device.link)
        live, path = why(), Path("/tmp/public.tar.gz")
        bundle(path)
        faults = run("rdma-dfx", "faults")
    links.delete_all()
    module.unload()
    path.chmod(0o644)
    done = attempt("setpriv", "--reuid=65534", "rdma-dfx", "why", "--json", path)
    assert done.returncode == 1
    assert [it["all"] for it in json.loads(done.stdout)] == [it["all"] for it in live]
    assert live[0]["qpn"] == responder.qpn
    assert run("rdma-dfx", "faults", path) == faults


def test_version_1_still_opens():
    """These are of the ring of eight, with rank3 stopped. Never make them again."""
    (found,) = why(*SAVED.glob("*.tar.gz"))
    assert (found["culprit"]["comm"], found["root"]) == ("rank3", "stopped")
    assert found["host"] != found["peer_host"]


def failing(link):
    bad_write(Device(link))
    yield


def test_faults_has_the_fields_of_the_history(link):
    killed_after(failing(link), 'a "b"\x1b\xe9')
    expected = history.faults(link)
    found = [it for it in json.loads(run("rdma-dfx", "faults", "--json")) if it["comm"] != "marker"]
    assert [it["comm"] for it in found] == ['a "b"\x1b\ufffd'] * 2
    for ours, theirs in zip(found, expected, strict=True):
        same = theirs.keys() - {"event", "info", "comm"}
        assert {it: ours[it] for it in same} == {it: theirs[it] for it in same}
        assert ours["figures"] == trace.fields(ours["info"]) == theirs["info"]

    lines = run("rdma-dfx", "faults").splitlines()
    assert lines[0].startswith(time.strftime("%FT%TZ dev=", time.gmtime(found[0]["time"])))
    assert r'comm="a \"b\"\x1b\xe9"' in lines[0]
    time.sleep(2)
    assert run("rdma-dfx", "faults", "--since", "1s") == ""
    assert history.faults(link) == expected


def test_faults_follows_and_leaves_the_history_whole(link):
    first, _ = killed_after(failing(link))
    command = ["rdma-dfx", "faults", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            pids = [json.loads(follower.stdout.readline())["pid"] for _ in range(2)]
            second, _ = killed_after(failing(link))
            pids += [json.loads(follower.stdout.readline())["pid"] for _ in range(2)]
        finally:
            follower.kill()
    assert pids == [it["pid"] for it in history.faults(link)] == [first.pid] * 2 + [second.pid] * 2


def test_following_ends_when_its_reader_does(link):
    killed_after(failing(link))
    done = attempt("timeout", 20, "sh", "-c", "rdma-dfx faults --follow | head -1")
    assert (done.returncode, done.stdout.count("kind=")) == (0, 1)


@pytest.mark.parametrize(("end", "signal"), [("kill", 9), ("finish", None)])
def test_only_a_connected_qp_leaves_a_note_and_no_fault(link, end, signal):
    def steps():
        device = Device(link)
        device.endpoint()
        yield device.endpoint().connect(address=link.silent_address, dest_qpn=77).qpn

    start = time.monotonic()
    with Job(steps(), "two words") as job:
        qpn = job.step()
        began = time.time()
        getattr(job, end)()
    (note,) = (
        it.partition("dfx_qp_closed: ")[2]
        for it in CLOSED.read_text().split("\n#")[-1].split("\n")[1:-1]
    )
    fields = trace.fields(note)
    assert began - 0.001 <= fields.pop("time") + fields.pop("ms") / 1000 <= time.time()
    assert (fields.pop("err_ms"), fields.pop("dlid")) == (None, None)
    assert 0 < fields.pop("lived_ms") <= most_ms_since(start)
    peer = {"peer": f"::ffff:{link.silent_address}", "peer_qpn": 77, "signal": signal}
    assert fields == {"dev": link.name, "pid": job.pid, "comm": "two words", "qpn": qpn, **peer}
    assert history.faults(link) == []


def test_an_unknown_device(link, tmp_path):
    assert_refused(attempt("rdma-dfx", "bundle", "--dev", "mlx5_9", "-o", tmp_path / "b"), "mlx5_9")
