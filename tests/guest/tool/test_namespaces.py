# SPDX-License-Identifier: GPL-2.0
"""In exclusive mode, a container's devices show only in its own network namespace."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import links, module, setups, tool
from harness.job import Job
from harness.shell import attempt, run
from harness.stalls import wait_count
from harness.verbs import Device
from harness.wait import wait_equal


def sender(link, has_receive):
    one, other = Device(link).pair()
    if has_receive:
        one.transfer()
    else:
        one.post()
        wait_count(one, rnr_naks_rcvd=2)
    yield os.getpid(), one.qpn, other.qpn


def container(has_receive):
    """It has a pid namespace too, in which a sender is process 1."""
    setups.unshare()
    link = yield
    os.unshare(os.CLONE_NEWPID)
    job = Job(sender(link, has_receive))
    yield job.pid, *job.step()


@pytest.fixture(scope="module")
def stuck(new_machine):
    """Three devices with one name, address and pair of QPNs. Yields the sender that is stuck."""
    module.load()
    with setups.exclusive(), contextlib.ExitStack() as stack:
        link = links.add()
        stack.callback(link.delete)
        for has_receive in True, False:
            job = stack.enter_context(Job(container(has_receive)))
            job.step()
            pid, own_pid, *qpns = job.step(setups.give_device(job.pid, link.name, link.address))
            stack.callback(os.kill, pid, signal.SIGKILL)
            assert own_pid == 1
        namespace = os.stat(f"/proc/{pid}/ns/net").st_ino
        yield {"dev": f"rxe0@{namespace}", "pid": pid, "qpn": qpns[0], "peer_pid": pid}
    # The containers' devices go a moment after their namespaces, and pin the module until then.
    wait_equal(Path("/sys/module/rdma_dfx/refcnt").read_text, "0\n")


def test_the_host_sees_into_containers(stuck, tmp_path):
    run("rdma-dfx", "bundle", *tool.QUICK, "-o", tmp_path / "host.tar.gz")
    for found in tool.why(), tool.why(tmp_path / "host.tar.gz"):
        # rxe loses its QP 1 when it moves.
        (hang,) = (it for it in found if it["kind"] != "gsi_failed")
        assert hang.items() >= (stuck | {"cause": "rnr", "root": "no_receive"}).items()
    assert run("rdma-dfx", "check").startswith("No problem found in the set-up of 3 RDMA ports")
    assert tool.check("--pid", stuck["pid"]) == []
    assert stuck["dev"] in run("rdma-dfx", "top", "--plain", "-d", "100ms")
    assert f'"{stuck["dev"]}"' in run("rdma-dfx", "metrics")


def test_the_unit_of_watch_may_enter_them(stuck):
    unit = (Path(__file__).parents[3] / "monitoring/rdma-dfx-watch.service").read_text()
    names = re.search("^CapabilityBoundingSet=(.*)", unit, re.MULTILINE)[1].lower().split()
    kept = "".join(name.replace("cap_", ",+") for name in names)
    done = attempt("setpriv", f"--bounding-set=-all{kept}", "rdma-dfx", "why", *tool.QUICK)
    assert stuck["dev"] in done.stdout, done
    assert "could not be entered" not in done.stdout


def test_a_namespace_that_cannot_be_entered_is_not_seen(stuck):
    done = attempt("setpriv", "--bounding-set", "-sys_admin", "rdma-dfx", "why", "--report")
    report = json.loads(done.stdout)
    assert report["findings"] == []
    assert "network namespace" in tool.unseen(report)[None, "sends"]


@pytest.mark.parametrize("command", ["top -d 100ms", "metrics", "bundle -o /dev/null"])
def test_commands_without_a_coverage_warn_of_it(stuck, command):
    whole = attempt("rdma-dfx", *command.split())
    assert (whole.returncode, whole.stderr) == (0, "")
    partial = attempt("setpriv", "--bounding-set", "-sys_admin", "rdma-dfx", *command.split())
    assert partial.returncode == 0
    assert "a network namespace could not be entered" in partial.stderr


def test_a_namespace_without_a_device(stuck):
    (found,) = tool.check(prefix=["unshare", "--net"])
    assert (found["cause"], found["detail"]) == ("no_gid", "no_device")
