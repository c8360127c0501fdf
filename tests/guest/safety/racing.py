# SPDX-License-Identifier: GPL-2.0
"""Running workloads against each other, each in a process of its own.

A workload is a generator that yields after each round. SEED chooses what the workloads do, and
SOAK multiplies how much of it: scripts/vm -- env SEED=7 SOAK=20 pytest tests/guest/safety
"""

import math
import multiprocessing
import os
import random

from harness.wait import wait_until

SEED = int(os.environ.get("SEED", "1"))
SOAK = float(os.environ.get("SOAK", "1"))
STALL = 120

_processes = multiprocessing.get_context("fork")


def scaled(count):
    return math.ceil(count * SOAK)


class Racer:
    def __init__(self, workload, seed):
        self._rounds = _processes.RawValue("Q")
        self._stop = _processes.RawValue("b")
        self._process = _processes.Process(
            target=self._run, args=(workload, seed), name=workload.__name__
        )
        self._process.start()

    def _run(self, workload, seed):
        os.nice(10)  # Or the test's own steps would crawl.
        random.seed(f"{SEED} {seed}")
        for _ in workload:
            self._rounds.value += 1
            if self._stop.value:
                return workload.close()
        return None

    @property
    def rounds(self):
        return self._rounds.value

    def wait_past(self, rounds):
        wait_until(lambda: self.rounds > rounds or not self._process.is_alive(), deadline=STALL)
        assert self.rounds > rounds, f"{self._process.name} ended early"

    def ask_to_stop(self):
        self._stop.value = True

    def finish(self):
        """Returns what went wrong, if anything did. A traceback is in the captured output."""
        self._process.join(STALL)
        status = self._process.exitcode
        self.kill()
        return None if status == 0 else f"{self._process.name} ended with {status}"

    def kill(self):
        self._process.kill()
        self._process.join()


class Race:
    """Runs workloads for the length of a with block, which is entered once all are under way."""

    def __init__(self, *workloads):
        self._racers = [Racer(workload, seed) for seed, workload in enumerate(workloads)]

    def __enter__(self):
        try:
            self.advance()
        except BaseException:
            self.__exit__()
            raise
        return self

    def advance(self, rounds=1):
        """Waits until each workload has ended that many more rounds."""
        for racer, start in [(racer, racer.rounds) for racer in self._racers]:
            for done in range(start, start + rounds):
                racer.wait_past(done)

    def __exit__(self, *_):
        for racer in self._racers:
            racer.ask_to_stop()
        failures = [failure for racer in self._racers if (failure := racer.finish())]
        assert not failures, f"with SEED={SEED}: {failures}"
