# SPDX-License-Identifier: GPL-2.0
"""Running rdma-dfx. Each helper asks once: a test waits for its fault, and not for the answer."""

import json

from harness import history, trace
from harness.shell import attempt, run

CLOSED = trace.TRACEFS / "instances/rdma_dfx_closed/trace"
# rdma-dfx waits longer by itself wherever a rule needs that.
QUICK = ("--interval", "100ms")


def forget():
    """Empties both halves of the history."""
    history.clear()
    CLOSED.write_text("")


def report(*arguments):
    """The findings and the coverage. A second --interval would be an error."""
    quick = () if "--interval" in arguments else QUICK
    done = attempt("rdma-dfx", "why", "--report", *quick, *arguments)
    assert done.stdout, done
    found = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (int(bool(found["findings"])), ""), done
    return found


def why(*arguments):
    return report(*arguments)["findings"]


def check(*arguments, prefix=()):
    """The findings of `check`, which must have seen everything."""
    done = attempt(*prefix, "rdma-dfx", "check", "--json", *arguments)
    assert done.stdout, done
    found = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (int(bool(found)), ""), done
    return found


def unseen(found):
    """The rows of a report that are not `all`, as {(dev, topic): reason}."""
    return {
        (it["dev"], it["topic"]): it["reason"] for it in found["coverage"] if it["seen"] != "all"
    }


def why_text(*arguments):
    done = attempt("rdma-dfx", "why", *QUICK, *arguments)
    assert done.returncode in (0, 1), done
    return done.stdout


def only_finding(*arguments, **wanted):
    """There is one finding and no other, with these fields."""
    found = why(*arguments)
    assert [{name: it[name] for name in wanted} for it in found] == [wanted], found
    return found[0]


def assert_refused(done, *words):
    """It has ended with status 2, and with one line that has these words."""
    assert (done.returncode, done.stdout or "") == (2, ""), done
    assert done.stderr.count("\n") == 1, done.stderr
    assert all(str(word) in done.stderr for word in words), done.stderr


def bundle_as_host(link, folder, interval="100ms"):
    """A bundle of one device, saved under another host's name and boot id."""
    path, boot_id = folder / f"{link.name}.tar.gz", folder / f"{link.name}.boot_id"
    boot_id.write_text(f"boot of {link.name}\n")
    script = f"""busybox hostname host_{link.name}
        mount --bind {boot_id} /proc/sys/kernel/random/boot_id
        rdma-dfx bundle --interval {interval} --dev {link.name} -o {path}"""
    run("unshare", "--mount", "--uts", "sh", "-ec", script)
    return path


def dump(link, path):
    path.write_text(run("rdma", "-j", "-dd", "res", "show", "qp", "link", f"{link.name}/1"))
    return path
