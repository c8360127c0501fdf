#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""cpu_time.py [--once] COMMAND...: after a run to warm up, prints the CPU nanoseconds of five more.

With --once it prints those of a single run.

Elapsed time would not do. A program opens files of the host's as it starts, and the guest's
clock leaps ahead while it waits for them.
"""

import resource
import subprocess
import sys


def seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def nanoseconds(command: list[str]) -> int:
    before = seconds_so_far()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    # This is the status of findings.
    if (command[:2], done.returncode) != (["rdma-dfx", "why"], 1):
        done.check_returncode()
    return round((seconds_so_far() - before) * 1e9)


if __name__ == "__main__":
    if sys.argv[1] == "--once":
        print(nanoseconds(sys.argv[2:]))
    else:
        _warm_up, *samples = (nanoseconds(sys.argv[1:]) for _ in range(6))
        print(*samples, sep="\n")
