# SPDX-License-Identifier: GPL-2.0
"""bpftrace can attach to the functions that the module probes, and both count the same."""

import json
import signal
import subprocess
from pathlib import Path

from harness.verbs import ATOMIC, READ, SEND, WRITE

PEER = Path(__file__).parents[3] / "scripts/bench/peer.bt"


def test_bpftrace_counts_what_we_count(device):
    command = ["bpftrace", "-q", "-f", "json", PEER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bpftrace:
        try:
            assert "ready" in bpftrace.stdout.readline()
            requester, responder = device.pair(timeout=0)
            for opcode in (SEND, WRITE, READ):
                requester.transfer(opcode, 3, length=5000)
            requester.transfer(ATOMIC)
        finally:
            bpftrace.send_signal(signal.SIGINT)
        records = [json.loads(line) for line in bpftrace.stdout if line.strip()]
    maps = {name: by_qpn for record in records for name, by_qpn in record["data"].items()}

    # Not rx_bytes: bpftrace sees a packet after its IP and UDP headers are gone.
    names = ("tx_pkts", "tx_bytes", "rx_pkts")
    for endpoint in (requester, responder):
        theirs = tuple(maps[f"@{name}"][str(endpoint.qpn)] for name in names)
        assert endpoint.attributes().pick(*names) == theirs
    # Five packets for each send and write, and one for each read and the atomic.
    assert requester.attributes()["tx_pkts"] == 2 * 3 * 5 + 3 + 1
