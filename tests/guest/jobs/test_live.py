# SPDX-License-Identifier: GPL-2.0
"""What only a live look shows. tests/guest/cases has the scenarios for the rules themselves."""

import gzip
import json

from harness import ranks, tool
from harness.shell import attempt, run


def test_a_ring_with_a_sleeping_rank(nodes, tmp_path):
    with ranks.running(nodes[:2], size=3, fault="sleep", faulty=[1], nice=10) as ring:
        ring.await_still(1000)
        bundle = tmp_path / "ring.tar.gz"
        run("rdma-dfx", "bundle", "-o", bundle)
        found = tool.only_finding("--pid", ring.pids[0], kind="job_stalled", rank=1, job="77")
        text = run("rdma-dfx", "top", "--processes", "-d", "200ms")
        rows = json.loads(run("rdma-dfx", "top", "--json", "-d", "200ms"))
        (one,) = json.loads(run("rdma-dfx", "top", "--json", "-d", "200ms", "--pid", ring.pids[1]))

    assert tool.only_finding(bundle)["culprit"] == found["culprit"]
    everything = f"{found}{text}{rows}{gzip.decompress(bundle.read_bytes())}"
    assert not [word for pair in ranks.SECRETS.items() for word in pair if word in everything]

    lines = text.splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[3].startswith(f"{ring.pids[1]} train")
    assert lines[4].startswith("  rank 1, sleep, idle ")
    assert lines[4].endswith(" unpolled, job 77")
    assert [(it["rank"], it["doing"]) for it in rows[:3]] == [
        (0, "running"),
        (1, "sleep"),
        (2, "running"),
    ]
    # The others have each gone one round further than the one before.
    assert (one["pid"], one["unpolled"] >= 2, one["idle_ms"] > 4000) == (ring.pids[1], True, True)
    tool.assert_refused(attempt("rdma-dfx", "top", "--pid", 4_000_000), "no process")
