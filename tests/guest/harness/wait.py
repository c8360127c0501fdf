# SPDX-License-Identifier: GPL-2.0
"""Waiting for the kernel, which may be emulated, instrumented and short of CPU."""

import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

# A shorter one saves time while many tests are expected to fail.
DEADLINE = float(os.environ.get("WAIT_DEADLINE", "60"))


def most_ms_since(start):
    """The most that the kernel can have counted since a time.monotonic(). Its tick can be late."""
    return (time.monotonic() - start) * 1000 + 200


def wait_until(read, accept=bool, deadline=DEADLINE):
    """Calls read() until accept() likes its value, and returns that value."""
    end = time.monotonic() + deadline
    while not accept(value := read()):
        assert time.monotonic() < end, f"gave up after {deadline} s, at {value!r}"
        time.sleep(0.005)
    return value


def wait_equal(read, expected):
    wait_until(read, lambda value: value == expected)


def wait_for(read, deadline=DEADLINE, /, **expected):
    """Calls read() until the mapping that it returns has the expected items, and returns it."""
    end = time.monotonic() + deadline
    while True:
        value = read()
        found = {name: value.get(name) for name in expected}
        if found == expected:
            return value
        assert time.monotonic() < end, f"waited for {expected}, but have {found} in {value}"
        time.sleep(0.005)


@contextlib.contextmanager
def repeating(action):
    """Repeats an action in the background. Yields a function that says how often so far."""
    stop = threading.Event()
    rounds = 0

    def repeat():
        nonlocal rounds
        while not stop.is_set():
            action()
            rounds += 1

    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(repeat)
        try:
            yield lambda: rounds
        finally:
            stop.set()
            outcome.result()
