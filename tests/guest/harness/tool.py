# SPDX-License-Identifier: GPL-2.0
"""Running rdma-dfx."""

import json

from harness import history, trace
from harness.shell import attempt, run
from harness.wait import wait_until

CLOSED = trace.TRACEFS / "instances/rdma_dfx_closed/trace"
# A test waits for its fault by itself, so the second look need not.
QUICK = ("--interval", "100ms")


def forget():
    """Empties both histories."""
    history.clear()
    CLOSED.write_text("")


def why(*arguments):
    """The findings. A later --interval would be an error, so one that is given counts."""
    quick = () if "--interval" in arguments else QUICK
    done = attempt("rdma-dfx", "why", "--json", *quick, *arguments)
    found = json.loads(done.stdout or "null")
    assert (done.returncode, done.stderr) == (int(bool(found)), ""), done
    return found


def why_text(*arguments):
    done = attempt("rdma-dfx", "why", *QUICK, *arguments)
    assert done.returncode in (0, 1), done
    return done.stdout


def has(finding, wanted):
    return {name: finding[name] for name in wanted} == wanted


def only_finding(*arguments, **wanted):
    """Waits until there is one finding and no other, with these fields."""
    (found,) = wait_until(
        lambda: why(*arguments), lambda all: len(all) == 1 and has(all[0], wanted), deadline=30
    )
    assert found["advice"].endswith(".")
    return found


def assert_all_well(*arguments):
    done = attempt("rdma-dfx", "why", *arguments)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.startswith("No problem found")
    assert done.stdout.count("\n") == 1
    return done.stdout


def assert_refused(done, *words):
    """It has ended with status 2, and with one line that has these words."""
    assert (done.returncode, done.stdout or "") == (2, ""), done
    assert done.stderr.count("\n") == 1, done.stderr
    assert all(str(word) in done.stderr for word in words), done.stderr


def bundle_as_host(link, folder):
    """A bundle of one device, saved under another host's name and boot id."""
    path, boot_id = folder / f"{link.name}.tar.gz", folder / f"{link.name}.boot_id"
    boot_id.write_text(f"boot of {link.name}\n")
    script = f"""busybox hostname host_{link.name}
        mount --bind {boot_id} /proc/sys/kernel/random/boot_id
        rdma-dfx bundle --interval 100ms --dev {link.name} -o {path}"""
    run("unshare", "--mount", "--uts", "sh", "-ec", script)
    return path


def dump(link, path):
    path.write_text(run("rdma", "-j", "-dd", "res", "show", "qp", "link", f"{link.name}/1"))
    return path
