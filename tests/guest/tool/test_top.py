# SPDX-License-Identifier: GPL-2.0
"""`top`, in tmux and into a pipe."""

import contextlib
import os
import re
import signal
import time

import pytest

from harness import ranks, rdma
from harness.job import Job
from harness.shell import run
from harness.stalls import PATIENT
from harness.verbs import BUFFER_SIZE, SEND, WRITE, Device
from harness.wait import wait_until

UNITS = {"": 1, "k": 1e3, "M": 1e6}


def busy(link):
    requester, _ = Device(link).pair()
    yield requester.qpn
    while True:
        requester.transfer(WRITE, 8, BUFFER_SIZE)


def stuck(link):
    """It resends all the time, and has more QPs than the terminal has lines."""
    device = Device(link)
    requester, _ = device.pair(**PATIENT)
    last = [device.endpoint() for _ in range(30)][-1]
    requester.post(SEND)
    yield requester.qpn, last.qpn


@pytest.fixture
def jobs(link):
    with Job(stuck(link), "stuck\x1b[2J") as waiting, Job(busy(link), "busy") as working:
        waiting.qpn, waiting.last_qpn = waiting.step()
        working.qpn = working.step()
        working.begin_step()
        yield working, waiting


def tmux(*arguments):
    return run("tmux", "-L", "top", *arguments)


@contextlib.contextmanager
def terminal():
    """Yields a function that gives the lines of an 80 by 24 terminal in which `top` runs."""
    script = "echo before; rdma-dfx top -d 500ms; echo status $?; stty -a; sleep 600"
    server = int(tmux("new-session", "-d", "-P", "-F", "#{pid}", "-x", 80, "-y", 24, script))
    try:
        yield lambda: tmux("capture-pane", "-p").splitlines()
    finally:
        tmux("kill-server")
        # A server that is still ending would turn the next test's client away.
        wait_until(lambda: not ranks.is_alive(server))


def processes(lines):
    return [int(line.split()[0]) for line in lines if re.match(r"\d+ .* QPs? ", line)]


def assert_restored(screen):
    text = wait_until(lambda: "\n".join(screen()), lambda text: "icanon" in text)
    assert text.startswith("before\nstatus 0\n")
    assert " icanon" in text


def test_in_a_terminal(jobs):
    working, waiting = jobs
    with terminal() as screen:

        def after(key, accept):
            tmux("send-keys", key)
            return wait_until(screen, accept)

        lines = wait_until(screen, lambda it: processes(it) == [working.pid, waiting.pid])
        assert lines[0].split()[-1] == "WAIT"
        assert lines[-1].startswith("By rate.")

        lines = after("w", lambda it: it[-1].startswith("By wait."))
        assert re.fullmatch(rf"{waiting.pid} stuck\\u{{1b}}\[2J +32 QPs .* rnr \d+m?s", lines[1])
        assert re.fullmatch(rf"  rxe0 +{waiting.qpn} .* rnr \d+m?s", lines[2])
        assert processes(lines) == [waiting.pid]
        after("End", lambda it: processes(it) == [working.pid])
        after("p", lambda it: processes(it) == [waiting.pid, working.pid] and "rxe0" not in str(it))
        after("t", lambda it: processes(it) == [working.pid, waiting.pid])
        after("s", lambda it: processes(it) == [waiting.pid, working.pid])

        working.kill()
        wait_until(screen, lambda it: processes(it) == [waiting.pid])
        tmux("resize-window", "-x", 20, "-y", 2)
        tmux("resize-window", "-x", 80, "-y", 24)
        wait_until(screen, lambda it: processes(it) == [waiting.pid])
        tmux("send-keys", "q")
        assert_restored(screen)


@pytest.mark.parametrize("how", ["C-c", "SIGTERM"])
def test_the_terminal_is_restored(link, how):
    with terminal() as screen:
        wait_until(screen, lambda lines: "ib_core" in str(lines))
        if how == "SIGTERM":
            os.kill(int(run("pgrep", "-x", "rdma-dfx")), signal.SIGTERM)
        else:
            tmux("send-keys", how)
        assert_restored(screen)


def test_into_a_pipe(jobs, link):
    working, waiting = jobs

    def sent():
        return rdma.resource("qp", link.name, lqpn=working.qpn)["tx_bytes"], time.monotonic()

    (first, began), text, (last, ended) = sent(), run("rdma-dfx", "top", "-d", "3s"), sent()
    lines = text.splitlines()
    assert max(map(len, lines)) <= 80
    assert text.replace("\n", "").isprintable()
    assert processes(lines) == [working.pid, waiting.pid]
    (row,) = (it.split() for it in lines if it.split()[:2] == ["rxe0", str(working.qpn)])
    number, unit = re.fullmatch(r"([\d.]+)(\w?)", row[2]).groups()
    rate = float(number) * UNITS[unit]
    rounding = (0.05 if "." in number else 0.5) * UNITS[unit]
    assert (last - first) / (ended - began) / 3 < rate <= (last - first) / 2.9 + rounding

    lines = run("rdma-dfx", "top", "-p", "-s", "wait", "-n", 2, "-d", "200ms").splitlines()
    assert processes(lines) == [waiting.pid, working.pid] * 2
    assert not any(line.startswith(" ") for line in lines)
