# SPDX-License-Identifier: GPL-2.0
"""pyverbs_runner.py FOLDER --dev DEVICE --gid INDEX

Runs rdma-core's tests in FOLDER/tests and prints "NAME OUTCOME" for each. Every test has a process
of its own, since some crash on stock rxe.
"""

import importlib
import os
import random
import signal
import sys
import unittest

LIMIT = 120
OUTCOMES = ["passed", "skipped", "failed"]


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def outcome(test):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return OUTCOMES[status] if status >= 0 else signal.Signals(-status).name
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.alarm(LIMIT)
    random.seed(test.id())
    result = unittest.TextTestRunner(verbosity=0).run(test)
    name = "failed" if not result.wasSuccessful() else "skipped" if result.skipped else "passed"
    os._exit(OUTCOMES.index(name))


def main():
    folder = sys.argv.pop(1)
    sys.path[:0] = [folder, f"{folder}/tests"]
    importlib.import_module("args_parser").parser.parse_args()
    tests = importlib.import_module("tests")
    for test in flatten(unittest.defaultTestLoader.loadTestsFromModule(tests)):
        print(test.id(), outcome(test), flush=True)


if __name__ == "__main__":
    main()
