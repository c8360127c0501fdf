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


@pytest.mark.parametrize(("option", "harm"), [("CFI", "crash"), ("LTO_CLANG", "inline")])
def test_harmful_option(tree, option, harm):
    with open(tree / ".config", "a") as config:
        config.write(f"CONFIG_{option}=y\n")
    expected = f"has CONFIG_{option}, .*{harm}.*: use a kernel without"
    assert re.search(expected, refusal(f"KDIR={tree}"))


@pytest.mark.parametrize("architecture", ["X86_32", "RISCV"])
def test_other_architecture(tree, architecture):
    edit(tree / ".config", "^CONFIG_X86_64=y", f"CONFIG_{architecture}=y")
    assert "unsupported architecture: use an x86_64 or arm64" in refusal(f"KDIR={tree}")


@pytest.mark.parametrize("release", ["6.12.48+deb13-amd64", "7.2.5"])
def test_old_kernel(tree, release):
    edit(tree / "include/generated/utsrelease.h", '".*"', f'"{release}"')
    assert f"{release} is older than 7.2.6: install a kernel" in refusal(f"KDIR={tree}")


@pytest.mark.parametrize(
    ("release", "series"), [("7.4.0-rc1", "7.4"), ("7.10.1", "7.10"), ("8.0.2+deb13-amd64", "8.0")]
)
def test_a_later_series_needs_the_override(tree, release, series):
    edit(tree / "include/generated/utsrelease.h", '".*"', f'"{release}"')
    message = refusal(f"KDIR={tree}")
    assert f"{release} is newer than 7.3" in message
    assert f"RDMA_DFX_NEWEST={series}," in message
    # The source is the last thing that is checked.
    message = refusal(f"KDIR={tree}", f"RDMA_DFX_NEWEST={series}")
    assert f"apt-get install linux-source-{series}=" in message


def test_a_later_release_of_the_newest_series_needs_none(tree):
    edit(tree / "include/generated/utsrelease.h", '".*"', '"7.3.250"')
    assert "apt-get install linux-source-7.3=" in refusal(f"KDIR={tree}")


def test_the_override_reaches_no_further_than_it_says(tree):
    edit(tree / "include/generated/utsrelease.h", '".*"', '"7.5.1"')
    assert "is newer than 7.4" in refusal(f"KDIR={tree}", "RDMA_DFX_NEWEST=7.4")


def test_an_override_that_is_no_series(tree):
    assert "is 'yes': give a series" in refusal(f"KDIR={tree}", "RDMA_DFX_NEWEST=yes")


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
