# SPDX-License-Identifier: GPL-2.0
"""Stock programs that come as a server and a client."""

import contextlib
import subprocess

from harness.shell import run
from harness.wait import wait_until

# perftest says this after its traffic, if an emulated clock was too unsteady to time that by.
NO_REPORT = "Can't produce a report"


@contextlib.contextmanager
def running(server_link, server_command, client_command):
    """Yields the server, which runs in its link's namespace, and the client. Kills what is left."""

    def is_listening():
        by_cm = "LISTEN" in run(*server_link.inside("rdma", "res", "show", "cm_id"))
        return by_cm or run(*server_link.inside("ss", "-Hltn"))

    with contextlib.ExitStack() as stack:

        def start(command):
            output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **output))
            stack.callback(process.kill)
            return process

        server = start(server_link.inside(*server_command))
        wait_until(lambda: is_listening() or server.poll() is not None)
        assert server.poll() is None, server.stdout.read()
        yield server, start(client_command)


def assert_both_succeed(server, client):
    """Waits for their end, and returns what they have printed."""
    output = "".join(process.communicate(timeout=120)[0] for process in (client, server))
    assert (client.returncode, server.returncode) == (0, 0) or NO_REPORT in output, output
    return output
