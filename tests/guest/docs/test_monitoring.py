# SPDX-License-Identifier: GPL-2.0
"""From the module, through `rdma-dfx metrics -o`, to a scrape of node_exporter."""

import contextlib
import http.client
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import hip08, links, rdma, reference
from harness.shell import attempt, run
from harness.wait import wait_until

from .pages import TOP

LISTEN = "127.0.0.1:19100"


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def counter(device, name):
    return f'rdma_port_stat_total{{device="{device}",name="{name}",port="1"}}'


def gauges(found):
    return {name: value for name, value in found.items() if re.match(r"rdma_dfx_\w+_qps", name)}


def export(folder, *arguments):
    run("rdma-dfx", "metrics", "-o", folder / "rdma_dfx.prom", *arguments)
    return (folder / "rdma_dfx.prom").read_text()


def scrape(folder):
    def fetch():
        assert server.poll() is None, "node_exporter exited"
        connection = contextlib.closing(http.client.HTTPConnection(LISTEN))
        with contextlib.suppress(ConnectionRefusedError), connection as client:
            client.request("GET", "/metrics")
            return client.getresponse().read().decode()

    command = [
        "prometheus-node-exporter",
        f"--web.listen-address={LISTEN}",
        "--collector.disable-defaults",
        "--collector.infiniband",
        "--collector.textfile",
        f"--collector.textfile.directory={folder}",
    ]
    with subprocess.Popen(command, user="nobody") as server:
        try:
            return samples(wait_until(fetch))
        finally:
            server.kill()


@pytest.fixture
def public_folder():
    """Debian's, which node_exporter can read without being root."""
    folder = Path("/var/lib/prometheus/node-exporter")
    yield folder
    (folder / "rdma_dfx.prom").unlink(missing_ok=True)


def test_a_scrape_shows_our_counters_and_qps(long_stuck, public_folder):
    before = rdma.counters("rxe0")
    export(public_folder)
    after = rdma.counters("rxe0")
    found = scrape(public_folder)

    assert found['node_scrape_collector_success{collector="infiniband"}'] == "1"
    assert found['node_infiniband_state_id{device="rxe0",port="1"}'] == "4"
    assert found["node_textfile_scrape_error"] == "0"
    assert f'node_textfile_mtime_seconds{{file="{public_folder}/rdma_dfx.prom"}}' in found
    for name in reference.port_counters():
        value = float(found[counter("rxe0", name)])
        assert before[name] <= value <= after[name], name
    assert gauges(found) == {
        'rdma_dfx_failed_qps{cause="remote_access",device="rxe0"}': "1",
        'rdma_dfx_failed_qps{cause="rkey_unknown",device="rxe0"}': "1",
        'rdma_dfx_stuck_qps{device="rxe0",wait="rnr"}': "1",
    }


def test_two_drivers_wide_counters_and_another_limit(hns, tmp_path):
    hns("hip09")
    wide = 2**63 + 2**32 + 5
    (hip08.CONTROLS / "counters").write_bytes(struct.pack("<Q", wide))
    (rdma.counter_folder("hns_0") / "lifespan").write_text("0")

    text = export(tmp_path, "--stuck-ms", 10**9)
    assert samples(text)[counter("hns_0", "rx_rc_pkt")] == str(wide)
    assert rdma.counters("hns_0")["rx_rc_pkt"] == wide
    assert "rdma_dfx_stuck_qps{" not in text
    run("promtool", "check", "metrics", stdin=text)


def test_a_failed_gsi_qp_is_its_own_finding(scene, tmp_path):
    link = links.add("rxe1", links.SECOND_ADDRESS)
    try:
        assert "rdma_dfx_failed_gsi_qps{" not in export(tmp_path)
        links.ip(f"link set {link.netdev} down")
        wait_until(lambda: rdma.resources("qp", "rxe1")[0].entry["state"] == "ERR")
        found = gauges(samples(export(tmp_path)))
    finally:
        link.delete()
    ours = {series: value for series, value in found.items() if "rxe1" in series}
    assert ours == {'rdma_dfx_failed_gsi_qps{device="rxe1"}': "1"}


def test_metrics_without_the_right_say_so(scene):
    command = ["rdma-dfx", "metrics", "--stuck-ms", 1000]
    done = attempt("setpriv", "--bounding-set", "-net_admin", *command)
    assert done.returncode == 0
    assert "CAP_NET_ADMIN" in done.stderr
    assert 'rdma_dfx_unread{part="module"} 1' in done.stdout


def test_the_alert_rules():
    assert "SUCCESS" in run("promtool", "check", "rules", TOP / "monitoring/alerts.yml")
    assert "SUCCESS" in run("promtool", "test", "rules", TOP / "monitoring/alerts.test.yml")
