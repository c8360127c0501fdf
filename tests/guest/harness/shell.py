# SPDX-License-Identifier: GPL-2.0
"""Running stock tools."""

import subprocess

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def attempt(*command, stdin=None):
    """Runs a command that may fail, and returns its CompletedProcess."""
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, check=False)


def run(*command, stdin=None):
    """Returns the output of a command that must succeed."""
    done = attempt(*command, stdin=stdin)
    assert done.returncode == 0, f"{done.args} exited {done.returncode}: {done.stderr}{done.stdout}"
    return done.stdout
