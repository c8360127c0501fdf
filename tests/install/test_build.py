# SPDX-License-Identifier: GPL-2.0
"""Builds for the test machine's kernel, from a copy of the checkout whose path has a space."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.shell import attempt, run

SOURCE = Path(os.environ["KERNEL_SOURCE"])
RELEASE = Path(os.environ["KDIR"], "include/config/kernel.release").read_text().strip()
# test_refusal.py loads the module from here.
BUILD = Path(os.environ["BUILD"], "grown module")
RXE = "drivers/infiniband/sw/rxe"
HNS = "drivers/infiniband/hw/hns"
CORE = "drivers/infiniband/core"
MCG_NUM = "\tatomic_t\t\tmcg_num;\n"


class Checkout:
    def __init__(self, path):
        self.path = path
        for name in ("debian", "include", "monitoring", "rust", "scripts", "tests/host", "tools"):
            shutil.copytree(name, path / name, ignore=shutil.ignore_patterns("target"))
        for name in ("Cargo.toml", "Kbuild", "Makefile"):
            shutil.copy(name, path)

    def alter(self, header, old, new):
        """The module's include/ comes before the kernel's source in the search path."""
        folder = Path(header).parent
        only_headers = shutil.ignore_patterns("*.c")
        shutil.copytree(SOURCE / folder, self.path / "include" / folder, ignore=only_headers)
        text = (SOURCE / header).read_text()
        assert old in text
        (self.path / "include" / header).write_text(text.replace(old, new, 1))

    def make(self, *arguments):
        return attempt("make", "-C", self.path, f"-j{os.cpu_count()}", *arguments)


@pytest.mark.parametrize(
    ("header", "old", "new", "complaint"),
    [
        (
            f"{RXE}/rxe_verbs.h",
            "req_pkts;\n\tstruct sk_buff_head\tresp_pkts;",
            "resp_pkts;\n\tstruct sk_buff_head\treq_pkts;",
            "struct rxe_qp: the source has resp_pkts (24 bytes at ",
        ),
        (
            f"{RXE}/rxe_verbs.h",
            "wqe_state_done,\n\twqe_state_error,",
            "wqe_state_error,\n\twqe_state_done,",
            "wqe_state_error: the source has the value 3, the binary has the value 4",
        ),
        (
            f"{HNS}/hns_roce_device.h",
            "\tstruct hns_roce_wq\trq;\n",
            "\tstruct hns_roce_wq\trq;\n\tlong added;\n",
            "struct hns_roce_qp: the source has added (8 bytes at ",
        ),
        (
            f"{CORE}/restrack.h",
            "\tu32 next_id;",
            "\tu64 next_id;",
            "struct rdma_restrack_root: the source has next_id (8 bytes at 16)",
        ),
        (
            "net/netlink/af_netlink.h",
            "\tu32\t\t\tportid;",
            "\tu16\t\t\tportid;",
            "struct netlink_sock: the source has portid (2 bytes at ",
        ),
    ],
    ids=["swapped members", "swapped enumerators", "hns by DWARF", "core", "vmlinux"],
)
def test_other_source_is_refused(tmp_path, header, old, new, complaint):
    checkout = Checkout(tmp_path)
    checkout.alter(header, old, new)
    done = checkout.make(f"BUILD={tmp_path}/out")
    assert done.returncode != 0
    assert "was built from other source" in done.stderr
    assert complaint in done.stderr


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A build with a larger rxe_qp, for a kernel with no hns and no rxe binary to check."""
    checkout = Checkout(tmp_path_factory.mktemp("a checkout"))
    checkout.alter(f"{RXE}/rxe_verbs.h", MCG_NUM, f"{MCG_NUM}\tlong added;\n")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("BUILD", str(BUILD))
        environment.setenv("RXE_KO", "")
        environment.delenv("HNS")
        shutil.rmtree(BUILD, ignore_errors=True)
        done = checkout.make()
        assert done.returncode == 0, done.stderr
        yield checkout, done.stdout + done.stderr


def test_the_build_says_what_it_left_out(grown):
    _, output = grown
    assert "without the hns backend" in output
    assert "no rxe module found" in output
    assert b"hns_roce_hw_v2" not in (BUILD / "rdma_dfx.ko").read_bytes()


def test_a_second_make_does_nothing(grown):
    checkout, output = grown
    again = checkout.make()
    assert again.returncode == 0
    for step in ("BINDGEN", "LAYOUTS", "RUSTC"):
        assert step in output
        assert step not in again.stdout


def rdma_drivers():
    """The modules in the kernel's source that register a device. rdmavt does so only for others."""
    for makefile in SOURCE.glob("drivers/infiniband/[hs]w/*/Makefile"):
        code = b"".join(file.read_bytes() for file in makefile.parent.glob("*.c"))
        if re.search(rb"(ib|rvt)_register_device\(", code) and makefile.parent.name != "rdmavt":
            (name,) = re.findall(r"^obj-.*= *([\w-]+)\.o", makefile.read_text(), re.MULTILINE)
            yield name.replace("-", "_")


def test_install_and_uninstall(grown, tmp_path):
    checkout, _ = grown
    root = tmp_path / "a root"
    assert checkout.make("install", f"DESTDIR={root}").returncode == 0
    assert run("modinfo", "-b", root, "-k", RELEASE, "-F", "name", "rdma_dfx") == "rdma_dfx\n"
    configuration = run("modprobe", "-C", root / "etc/modprobe.d", "--showconfig")
    assert {"mlx5_ib", "rdma_rxe", "hns_roce_hw_v2"} <= set(rdma_drivers())
    assert set(re.findall(r"softdep (\w+) pre: rdma_dfx", configuration)) >= set(rdma_drivers())
    run("udevadm", "verify", root / "etc/udev/rules.d/60-rdma_dfx.rules")
    assert run(root / "usr/local/bin/rdma-dfx", "--version").startswith("rdma-dfx ")
    for file in "man/man8/rdma-dfx.8", "rdma-dfx/alerts.yml":
        assert (root / "usr/local/share" / file).is_file()

    assert checkout.make("uninstall", f"DESTDIR={root}").returncode == 0
    assert not list(root.rglob("*rdma?dfx*"))
    assert "rdma_dfx" not in (root / "lib/modules" / RELEASE / "modules.dep").read_text()


def test_the_module_does_without_a_tool_that_cannot_be_built(grown, tmp_path):
    checkout, _ = grown
    without_crates = (f"CRATES={tmp_path}", f"TOOL_BUILD={tmp_path}/tool", f"DESTDIR={tmp_path}")
    for target, state in ("all", "built"), ("install", "installed"):
        done = checkout.make(target, *without_crates)
        assert done.returncode == 0
        assert f"the module is {state}, without rdma-dfx" in done.stderr
    assert list(tmp_path.rglob("rdma_dfx.ko*"))
