# SPDX-License-Identifier: GPL-2.0
"""The guard that fails a test during which the kernel reported a bug."""

import pytest

from harness.kernel_log import BUG_REPORT, KernelLog

SUITE = """
import pytest

def log(message):
    with open("/dev/kmsg", "w") as kmsg:
        kmsg.write(f"<7>{message}\\n")

@pytest.fixture
def bad_setup():
    log("WARNING: staged by a test")

@pytest.fixture
def bad_teardown():
    yield
    log("WARNING: staged by a test")

def test_setup(bad_setup): pass
def test_call(): log("BUG: staged by a test")
def test_teardown(bad_teardown): pass
def test_innocent(): log("an ordinary message")
"""


class Failures:
    def __init__(self):
        self.seen = []

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.seen.append((report.head_line, report.when))


def test_a_report_fails_the_test_that_caused_it(tmp_path, kernel_log):
    (tmp_path / "test_staged.py").write_text(SUITE)
    failures = Failures()
    arguments = [str(tmp_path), "--assert=plain", "-p", "no:timeout", "-p", "no:cacheprovider"]
    status = pytest.main(arguments, plugins=[KernelLog(), failures])

    staged = [message for message in kernel_log.take() if BUG_REPORT.search(message)]
    assert [message.partition(": ")[2] for message in staged] == ["staged by a test"] * 3
    assert status == pytest.ExitCode.TESTS_FAILED
    assert failures.seen == [
        ("test_setup", "setup"),
        ("test_call", "call"),
        ("test_teardown", "teardown"),
    ]


def test_each_kind_of_report_is_known():
    first_lines = [
        "WARNING: drivers/infiniband/core/device.c:1 at ib_set_device_ops+0x1/0x2, CPU#0: rdma/9",
        "WARNING: possible circular locking dependency detected",
        "INFO: trying to register non-static key.",
        "INFO: task rmmod:99 blocked for more than 120 seconds.",
        "BUG: KASAN: slab-use-after-free in rxe_cq_post+0x1/0x2",
        "BUG: sleeping function called from invalid context at mm/slub.c:1",
        "kernel BUG at rust/helpers/bug.c:7!",
        "Oops: general protection fault, probably for non-canonical address",
        "Unable to handle kernel NULL pointer dereference at virtual address 0000000000000008",
        "rust_kernel: panicked at rust/rdma_dfx.rs:1:1:",
    ]
    assert [line for line in first_lines if not BUG_REPORT.search(line)] == []
