# SPDX-License-Identifier: GPL-2.0
"""A process that does something with RDMA and is dead before anybody looks."""

import ctypes
import gc
import multiprocessing
import os
import signal
import traceback
from pathlib import Path

from harness.wait import DEADLINE, wait_equal

PR_SET_NAME = 15
_processes = multiprocessing.get_context("fork")


def become(uid):
    """Makes the calling process an ordinary user's."""
    os.setresuid(uid, uid, uid)


def enter(link):
    """Moves the calling process into a link's network namespace."""
    if link.namespace:
        with open(f"/run/netns/{link.namespace}") as namespace:
            os.setns(namespace, os.CLONE_NEWNET)


class Job:
    """Runs a generator in a process of its own, from one `yield` to the next.

    At the end of a with block the process gets SIGKILL, with all that it has made still open.
    """

    def __init__(self, steps, name="job"):
        self.name = name
        self._pipe, theirs = _processes.Pipe()
        self._process = _processes.Process(target=self._run, args=(steps, theirs))
        self._process.start()
        theirs.close()
        self.pid = self._process.pid

    def _run(self, steps, pipe):
        # To collect the parent's garbage here would destroy its RDMA objects in our name.
        gc.freeze()
        ctypes.CDLL(None).prctl(PR_SET_NAME, self.name.encode("latin-1"))
        while True:
            given = pipe.recv()
            try:
                pipe.send((steps.send(given), None))
            except StopIteration:
                return
            except BaseException:
                pipe.send((None, traceback.format_exc()))

    def begin_step(self, given=None):
        self._pipe.send(given)

    def end_step(self, deadline=DEADLINE):
        assert self._pipe.poll(deadline), f"{self.name!r} did not get through its step"
        value, error = self._pipe.recv()
        assert not error, error
        return value

    def step(self, given=None):
        """Resumes the generator with a value, and returns the next that it yields."""
        self.begin_step(given)
        return self.end_step()

    def _state(self):
        return Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b") ")[2][:1]

    def until_asleep(self):
        """A job still runs for a moment after it has yielded."""
        wait_equal(self._state, b"S")

    def stop(self):
        """Sends SIGSTOP and waits, since a process stops only when it next gets a CPU."""
        os.kill(self.pid, signal.SIGSTOP)
        wait_equal(self._state, b"T")

    def finish(self):
        """Lets the generator end, and the process exit by itself."""
        self.begin_step()
        self._process.join(DEADLINE)
        assert self._process.exitcode == 0

    def kill(self):
        self._process.kill()
        self._process.join()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def killed_after(steps, name="job"):
    """Runs a generator up to its first `yield`. Returns the dead Job, and what was yielded."""
    with Job(steps, name) as job:
        return job, job.step()
