# SPDX-License-Identifier: GPL-2.0
"""That healthy programs leave nothing in the kernel log, the alerts or `why`."""

import contextlib
import re

from harness import history, tool
from harness.shell import run

# The series that monitoring/alerts.yml compares with 0, and the counter whose rise it watches.
ALARMING = re.compile(
    r"^rdma_dfx_(?:recent_faults|stuck_qps|failed_gsi_qps|failed_qps(?!.*\"(?:modify|unknown)\"))"
    r"\{.*\} [1-9].*",
    re.MULTILINE,
)
QPS_FAILED = re.compile(r'^rdma_port_stat_total\{.*name="qps_failed".*', re.MULTILINE)


@contextlib.contextmanager
def silence(link, kernel_log):
    """Demands it of a with block. The list that it yields then has the history's faults."""
    history.flush(link)
    tool.forget()
    logged_before = len(kernel_log.messages())
    before, recorded = run("rdma-dfx", "metrics"), []
    yield recorded
    # These come before the marker of `history.faults`, which is a fault itself.
    after, findings = run("rdma-dfx", "metrics"), tool.why()
    recorded += history.faults(link)
    lines = kernel_log.messages()[logged_before:]
    noise = {
        "log": [it for it in lines if it.startswith("rdma_dfx") and history.MARKER not in it],
        "alerts": ALARMING.findall(after),
        "counters": set(QPS_FAILED.findall(after)) - set(QPS_FAILED.findall(before)),
        "why": findings,
    }
    assert not any(noise.values()), f"{noise}, with the history {recorded}"
