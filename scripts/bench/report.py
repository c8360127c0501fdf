#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""report.py DIR: turns DIR/samples into tables, DIR/bench.json and DIR/bench.svg.

It fails if any limit is missed.
"""

import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

Samples = dict[tuple[str, str], list[float]]

SETUPS = ["module", "datapath0", "generic", "events", "bpftrace"]
TRAFFIC = ["ping_pong_64", "ping_pong_4096", "stream_1", "stream_1000"]
VERBS = ["qp_cycle", "mr_cycle"]
DETAILED = [f"kernel_dd_{kind}" for kind in ("qp", "mr", "cq", "pd", "ctx")]
DUMPS = ["rdma_qp", "rdma_dd_pd", "rdma_dd_ctx", "kernel_qp", "kernel_user_qp", "kernel_one_qp"]
DUMPS += DETAILED
STALLS = [f"stall_dd_{kind}" for kind in ("qp", "mr", "cq", "pd", "ctx")]
STALLS += ["stall_one_pd", "stall_counter"]
# Each look, with the most that it may cost in plain dumps.
TOOL = {
    "metrics_healthy": 1,
    "metrics_stuck": 1,
    "why_healthy": 0.8,
    "why_stuck": 1,
    "why_stopped": 1,
    "why_fresh": 1,
}
STOCK_TOOL = ["why_healthy", "why_stopped"]
STATES = ["healthy", "stuck"]


class Results:
    def __init__(self, path: Path) -> None:
        self.samples: Samples = defaultdict(list)
        for line in path.read_text().splitlines():
            setup, workload, value = line.split()
            self.samples[setup, workload].append(float(value))

    def median(self, workload: str, setup: str = "module") -> float:
        return statistics.median(self.samples[setup, workload])

    def spread(self, workload: str) -> float:
        """The widest range of any setup's samples, in percent of their median."""
        runs = [values for (_, name), values in self.samples.items() if name == workload]
        return max(100 * (max(run) - min(run)) / statistics.median(run) for run in runs)

    def added(self, workload: str, setup: str = "module") -> float:
        return self.median(workload, setup) - self.median(workload, "stock")

    def percent(self, workload: str, setup: str = "module") -> float:
        return 100 * self.added(workload, setup) / self.median(workload, "stock")

    def ratio(self, workload: str, setup: str = "module") -> float:
        return self.median(workload, setup) / self.median(workload, "stock")

    def growth(self, dump: str, setup: str = "module", qps: int = 1000) -> float:
        """From that many QPs to ten times as many."""
        return self.median(f"{dump}_{10 * qps}", setup) / self.median(f"{dump}_{qps}", setup)

    def over_rdma(self, workload: str, setup: str = "tool") -> float:
        return self.median(workload, setup) / self.median("rdma_link", setup)

    def hosts(self, figure: str, count: int, state: str) -> float:
        return self.median(f"{figure}_{count}", state)

    def tool_targets(self) -> list[tuple[str, float, float]]:
        def growth(figure: str) -> float:
            return max(self.hosts(figure, 1000, it) / self.hosts(figure, 100, it) for it in STATES)

        over_gzip = (self.hosts("seconds", 100, it) / self.hosts("gzip", 100, it) for it in STATES)
        return [
            *((f"{it} over a plain dump", self.over_rdma(it), most) for it, most in TOOL.items()),
            ("percent of a CPU for watch", self.median("module", "watch"), 1),
            ("percent of a CPU for watch, no module", self.median("stock", "watch"), 1),
            ("MiB of why for 100 healthy hosts", self.hosts("mib", 100, "healthy"), 200),
            ("MiB of why for 100 stuck hosts", self.hosts("mib", 100, "stuck"), 300),
            ("why's time for 100 hosts over gzip -dc, worst", max(over_gzip), 1),
            ("growth of why's time, 100 hosts to 1,000", growth("seconds"), 11),
            ("growth of why's memory, 100 hosts to 1,000", growth("mib"), 11),
        ]

    def targets(self) -> list[tuple[str, float, float]]:
        """Each target's name, the measured value, and the most that it may be."""

        def traffic(setup: str) -> float:
            return max(self.percent(name, setup) for name in TRAFFIC)

        def per_packet(qps: int) -> float:
            return self.added(f"stream_{qps}") / self.added("stream_1")

        share = max(self.added(name) / self.added(name, "bpftrace") for name in TRAFFIC)
        memory = (self.median("memory_10000") - self.median("memory_1000")) / 9000
        per_entry = self.added("kernel_one_qp_10000") / self.added("kernel_one_qp_1000")
        growth = max(self.growth(dump, qps=qps) for dump in DETAILED for qps in (1000, 5000))
        counter = self.median("counter_50000") / self.median("counter_0")
        return [
            ("percent added to traffic, worst", traffic("module"), 1.6),
            ("share of what bpftrace adds, worst", share, 0.5),
            ("percent added with datapath=0, worst", traffic("datapath0"), 0.2),
            ("percent added by the generic driver, worst", traffic("generic"), 0.2),
            ("added per packet, 1,000 QPs over 1", per_packet(1000), 1.1),
            ("added per packet, 50,000 QPs over 1", per_packet(50000), 1.15),
            ("-dd QP dump over stock, 10,000 QPs", self.ratio("kernel_dd_qp_10000"), 1),
            ("plain QP dump over stock, 10,000 QPs", self.ratio("kernel_qp_10000"), 1.01),
            ("a user's QP dump over stock, 10,000 QPs", self.ratio("kernel_user_qp_10000"), 1.01),
            ("growth of a -dd dump, worst", growth, 12),
            ("growth of rdma -dd res show pd", self.growth("rdma_dd_pd"), 14),
            ("growth of rdma -dd res show ctx", self.growth("rdma_dd_ctx"), 11),
            ("growth of a single-QP query", self.growth("kernel_one_qp"), 1.2),
            ("growth of our work for one QP", per_entry, 1.2),
            ("a counter read, 50,000 QPs over none", counter, 1.1),
            ("millions that a real-time task waits, worst", max(map(self.median, STALLS)) / 1e6, 2),
            ("bytes for each QP", memory, 512),
            *(
                (f"instructions added to {verb}, {setup}", self.added(verb, setup), 2500)
                for verb in VERBS
                for setup in ("module", "generic")
            ),
            *self.tool_targets(),
        ]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * width for width in widths], *rows]:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("|", " | ".join(cells), "|")
    print()


def print_large(results: Results) -> None:
    def thousands(workload: str, setup: str = "module") -> str:
        return f"{results.median(workload, setup) / 1e3:,.1f}"

    rows = []
    for dump in DETAILED:
        sizes = (thousands(f"{dump}_{qps}") for qps in (5000, 50000))
        rows.append([dump, *sizes, f"{results.growth(dump, qps=5000):.2f}x"])
    print_table(["thousands", "module, 5,000 QPs", "50,000", "growth"], rows)
    rows = [[name, thousands(name)] for name in ["counter_0", "counter_50000", *STALLS]]
    print_table(["thousands", "module"], rows)
    streams = [f"stream_{qps}" for qps in (1, 1000, 50000)]
    print_table(
        ["a packet", "stock", "added", "spread"],
        [
            [
                name,
                f"{results.median(name, 'stock'):,.0f}",
                f"{results.added(name):.0f}",
                f"{results.spread(name):.2f}%",
            ]
            for name in streams
        ],
    )


def print_tool(results: Results) -> None:
    rows = [
        [name, f"{results.median(name, 'tool') / 1e6:,.0f}", f"{results.over_rdma(name):.2f}x"]
        for name in ["rdma_link", *TOOL]
    ]
    print_table(["millions", "10,000 QPs", "over rdma_link"], rows)
    rows = [[name, f"{results.over_rdma(name, 'tool_stock'):.2f}x"] for name in STOCK_TOOL]
    print_table(["no module", "over rdma_link"], rows)
    columns = [(figure, count) for figure in ("seconds", "mib") for count in (100, 1000)]
    columns.append(("gzip", 100))
    rows = [[state, *(f"{results.hosts(*it, state):.1f}" for it in columns)] for state in STATES]
    print_table(["why", *(f"{figure}, {count} hosts" for figure, count in columns)], rows)


def print_tables(results: Results) -> None:
    print_table(
        ["instructions", "stock", *SETUPS, "spread"],
        [
            [
                name,
                f"{results.median(name, 'stock'):,.0f}",
                *(f"{results.ratio(name, setup):.4f}x" for setup in SETUPS),
                f"{results.spread(name):.2f}%",
            ]
            for name in TRAFFIC + VERBS
        ],
    )
    rows = []
    for dump in DUMPS:
        row = [dump]
        for setup in ("stock", "module"):
            row += [f"{results.median(f'{dump}_{qps}', setup) / 1e3:,.1f}" for qps in (1000, 10000)]
            row.append(f"{results.growth(dump, setup):.2f}x")
        spread = max(results.spread(f"{dump}_{qps}") for qps in (1000, 10000))
        rows.append([*row, f"{spread:.2f}%"])
    stock, module = ([f"{setup}, 1,000 QPs", "10,000", "growth"] for setup in ("stock", "module"))
    print_table(["thousands", *stock, *module, "spread"], rows)
    print_large(results)
    print_tool(results)
    print_table(
        ["target", "measured", "at most", "met"],
        [
            [name, f"{value:.3f}", f"{limit:g}", "yes" if value <= limit else "NO"]
            for name, value, limit in results.targets()
        ],
    )


def plot(results: Results, path: Path) -> None:
    rows = [["workload", *SETUPS]]
    rows += [[name, *(str(results.percent(name, setup)) for setup in SETUPS)] for name in TRAFFIC]
    data = "\n".join(map(" ".join, rows))
    script = f"""$data << END\n{data}\nEND
        set terminal svg size 800,420 noenhanced background "white"
        set title "Guest instructions added to stock rxe, under emulation"
        set ylabel "percent"; set yrange [0:]; set grid ytics; set key outside
        set style data histogram; set style fill solid
        plot for [column=2:{len(SETUPS) + 1}] $data using column:xtic(1) title columnheader
    """
    path.write_bytes(subprocess.check_output(["gnuplot"], input=script.encode()))


def main() -> None:
    out = Path(sys.argv[1])
    results = Results(out / "samples")
    print_tables(results)
    document = {
        "samples": [
            {"setup": setup, "workload": workload, "values": values}
            for (setup, workload), values in results.samples.items()
        ],
        "targets": [
            {"name": name, "measured": value, "limit": limit}
            for name, value, limit in results.targets()
        ],
    }
    (out / "bench.json").write_text(json.dumps(document, indent=1) + "\n")
    plot(results, out / "bench.svg")
    print(f"Wrote {out}/bench.json and {out}/bench.svg")
    if missed := [name for name, value, limit in results.targets() if value > limit]:
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
