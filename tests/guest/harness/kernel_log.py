# SPDX-License-Identifier: GPL-2.0
"""A pytest plugin that fails the test during which the kernel reported a bug."""

import os
import re

import pytest

BUG_REPORT = re.compile(
    r"\bWARNING:|\bBUG:|\bkernel BUG at|\bOops\b|\bUBSAN:|\bgeneral protection fault"
    r"|\bUnable to handle kernel|\bInternal error:|\brust_kernel: panicked"
    r"|\bINFO: (task .* blocked|trying to register non-static key|rcu.* stall)"
)
# nvme-rdma meets these two without the module, so its tests have the mark stock_report. Stock hns
# sleeps under RCU in hns_roce_map_mr_sg. Stock nvmet takes nvmet_config_sem and rdma_cm's
# handler_mutex in both orders, when a command arrives before its connection is established.
STOCK_BUG = re.compile(
    r"BUG: sleeping function called from invalid context(?:(?!BUG:|WARNING:|\[rdma_dfx\]).)*?"
    r"^ hns_roce_map_mr_sg\+"
    r"|WARNING: possible circular locking dependency detected\n(?:[^\n]*\n){3}"
    r"\w+ \((?:nvmet_config_sem\)[^\n]*\n[^\n]*\n\w+ \(&id_priv->handler_mutex"
    r"|&id_priv->handler_mutex\)[^\n]*\n[^\n]*\n\w+ \(nvmet_config_sem)\)",
    re.DOTALL | re.MULTILINE,
)


class KernelLog:
    def __init__(self):
        self._kmsg = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._kmsg, 0, os.SEEK_END)
        self._unchecked = []

    def messages(self):
        """What the kernel logged in this phase (set-up, call or teardown) of the test."""
        while True:
            try:
                record = os.read(self._kmsg, 8192).decode(errors="replace")
            except BlockingIOError:
                return list(self._unchecked)
            except BrokenPipeError:
                record = ";WARNING: the kernel log overflowed, so a report may be lost"
            self._unchecked.append(record.partition(";")[2].partition("\n")[0])

    def take(self):
        """Returns messages() and keeps the guard from seeing them."""
        messages = self.messages()
        self._unchecked.clear()
        return messages

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        log = "\n".join(self.take())
        unexpected = STOCK_BUG.sub("", log) if item.get_closest_marker("stock_report") else log
        if BUG_REPORT.search(unexpected):
            report.outcome = "failed"
            report.longrepr = f"The kernel reported a bug:\n{log}\n{report.longreprtext}"
        elif report.failed and log:
            report.sections.append(("Kernel log", log))
        return report

    def pytest_unconfigure(self):
        os.close(self._kmsg)
