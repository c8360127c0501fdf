# SPDX-License-Identifier: GPL-2.0
"""The state that tests leave in the guest."""

from harness import links, module


def clear():
    """Leaves no link and no module. The links go first, as they may pin it."""
    links.delete_all()
    if module.is_loaded():
        module.unload()
