# SPDX-License-Identifier: GPL-2.0
"""What make says about a kernel that it cannot build for: Debian's headers, with one flaw."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.shell import attempt

HEADERS = Path(os.environ["KERNEL_SOURCE"]).with_name("headers")
VERSION = (HEADERS / "include/generated/package.h").read_text().split()[-1].rstrip('"')
SOURCE_PACKAGE = "linux-source-" + re.match(r"\d+\.\d+", VERSION)[0]


@pytest.fixture
def tree(tmp_path):
    for name in (".config", ".kernelvariables"):
        shutil.copy(HEADERS / name, tmp_path)
    shutil.copytree(HEADERS / "include/generated", tmp_path / "include/generated")
    return tmp_path


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), flags=re.MULTILINE)
    assert count == 1
    file.write_text(text)


def refusal(*arguments):
    done = attempt("make", *arguments)
    assert done.returncode != 0
    (message,) = re.findall(r"^rdma_dfx: .*", done.stderr, re.MULTILINE)
    return message


@pytest.fixture
def install_source(tmp_path, monkeypatch):
    """Gives dpkg a database of its own, which holds the source package."""

    def install(version):
        (tmp_path / "status").write_text(
            f"Package: {SOURCE_PACKAGE}\nStatus: install ok installed\nVersion: {version}\n"
            "Architecture: all\nMaintainer: none\nDescription: none\n"
        )
        monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path))

    return install


@pytest.mark.parametrize(
    "option", ["MODULES", "RUST", "INFINIBAND", "KPROBES", "DYNAMIC_FTRACE_WITH_ARGS"]
)
def test_missing_option(tree, option):
    edit(tree / ".config", f"^CONFIG_{option}=.$", f"# CONFIG_{option} is not set")
    assert re.search(f"lacks CONFIG_{option} .*: enable it", refusal(f"KDIR={tree}"))


def test_real_time_kernel(tree):
    edit(tree / ".config", "^# CONFIG_PREEMPT_RT is not set", "CONFIG_PREEMPT_RT=y")
    assert re.search("has CONFIG_PREEMPT_RT.*: use a kernel without", refusal(f"KDIR={tree}"))


@pytest.mark.parametrize("architecture", ["X86_32", "RISCV"])
def test_other_architecture(tree, architecture):
    edit(tree / ".config", "^CONFIG_X86_64=y", f"CONFIG_{architecture}=y")
    assert "unsupported architecture: use an x86_64 or arm64" in refusal(f"KDIR={tree}")


@pytest.mark.parametrize("release", ["6.12.48+deb13-amd64", "7.2.5"])
def test_old_kernel(tree, release):
    edit(tree / "include/generated/utsrelease.h", '".*"', f'"{release}"')
    assert f"{release} is older than 7.2.6: install a kernel" in refusal(f"KDIR={tree}")


def test_a_later_series_is_not_taken_for_an_old_one(tree):
    edit(tree / "include/generated/utsrelease.h", '".*"', '"7.10.1"')
    assert "apt-get install linux-source-7.10=" in refusal(f"KDIR={tree}")


def test_other_rustc(tree):
    edit(tree / ".config", '^(CONFIG_RUSTC_VERSION_TEXT=)".*"', r'\1"rustc 1.2.3"')
    expected = r"built by 'rustc 1\.2\.3'.* 'rustc 1\.\d+.*': install that compiler"
    assert re.search(expected, refusal(f"KDIR={tree}"))


@pytest.mark.parametrize("tool", ["rustc", "bindgen", "pahole"])
def test_missing_tool(tree, tool):
    message = refusal(f"KDIR={tree}", f"{tool.upper()}=absent")
    assert f"absent is missing: apt-get install {tool}" in message


def test_missing_headers():
    assert "apt-get install linux-headers-7.3.0-absent" in refusal("KDIR=", "KVER=7.3.0-absent")


def test_missing_source(tree):
    assert f"is missing: apt-get install {SOURCE_PACKAGE}={VERSION}" in refusal(f"KDIR={tree}")


def test_mismatched_source(tree, install_source):
    install_source(f"{VERSION}.1")
    message = refusal(f"KDIR={tree}")
    assert f"{SOURCE_PACKAGE} is {VERSION}.1, but" in message
    assert f"apt-get install {SOURCE_PACKAGE}={VERSION}" in message


def test_cache_with_a_space(tree, install_source):
    install_source(VERSION)
    assert "set RDMA_DFX_CACHE to another" in refusal(f"KDIR={tree}", "RDMA_DFX_CACHE=/tmp/a b")


def test_own_tree_without_source(tree):
    (tree / ".kernelvariables").unlink()
    assert "lacks the drivers' private headers: set KDIR" in refusal(f"KDIR={tree}")


def test_own_tree_that_was_not_built(tree):
    (tree / ".kernelvariables").unlink()
    (tree / "source").symlink_to(os.environ["KERNEL_SOURCE"])
    assert "Module.symvers: build the kernel there first" in refusal(f"KDIR={tree}")


def test_install_before_make(tree):
    assert "run make first" in refusal("install", f"KDIR={tree}", f"BUILD={tree}/empty")
