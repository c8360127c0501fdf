# SPDX-License-Identifier: GPL-2.0
"""Fixtures for every suite.

Loading the module and adding a link take a second each, so both outlive a test. Between tests the
module is either absent or loaded with its defaults, and every link is younger than it.
"""

import contextlib

import pytest

from harness import links, module
from harness.guest import clear
from harness.kernel_log import KernelLog
from harness.verbs import Device


def pytest_configure(config):
    config.pluginmanager.register(KernelLog(), "kernel_log")


@pytest.fixture(scope="session", autouse=True)
def clear_at_exit():
    yield
    clear()


@pytest.fixture
def kernel_log(pytestconfig):
    return pytestconfig.pluginmanager.get_plugin("kernel_log")


@pytest.fixture
def bare():
    """No module and no link. The test may load and add what it likes."""
    clear()
    yield
    clear()


@pytest.fixture
def loaded():
    """The module, with its default parameters."""
    if not module.is_loaded():
        module.load()


@pytest.fixture
def link(loaded):
    """rxe0, with our counters. They do not start at zero."""
    return links.existing.get("rxe0") or links.add()


@pytest.fixture
def link_pair(loaded):
    """Two devices in two network namespaces, joined by a veth pair."""
    if links.FAR.name not in links.existing:
        links.add_pair()
    return links.NEAR, links.FAR


@pytest.fixture
def open_device():
    """Opens verbs contexts that last until the test ends. Name it after `bare` or `link`."""
    with contextlib.ExitStack() as stack:
        yield lambda link: stack.enter_context(Device(link))


@pytest.fixture
def device(link, open_device):
    """A fresh verbs context and PD on rxe0."""
    return open_device(link)
