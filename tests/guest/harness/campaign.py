# SPDX-License-Identifier: GPL-2.0
"""Random jobs with and without a fault, many side by side, and how well one `why` judges them."""

import collections
import contextlib
import time
from dataclasses import dataclass

from harness import ranks, tool
from harness.shell import attempt
from harness.wait import wait_until

BLOCKS = ["sleep", "doze", "pipe", "stdin", "socket", "fifo", "flock", "mutex"]
# Each kind of fault, with its share of the faults.
FAULTS = dict.fromkeys(BLOCKS, 3) | {
    "compute": 1,
    "unconnected": 4,
    "stop": 2,
    "segv": 3,
    "exit": 2,
    "oom": 2,
    "late": 4,
    "busy": 1,
    "one_receive": 3,
    "link": 3,
    "leak_mr": 1,
}
DEATHS = ("segv", "exit", "oom")
HEALTHY = ["turns", "turns", "all_late", "all_sleep", "all_compute", "idle_clients"]
# Two emulated CPUs have no room for more of these in one batch.
MOST = {"spinning": 2, "link": 2, "leak_mr": 1}
COMMON_NODES = 4
GOOD = ("right", "quiet")


@dataclass
class Trial:
    """A job that is to be run. `fault` is None for a healthy one."""

    label: str
    fault: str | None
    culprit: int | None
    options: dict
    job: ranks.Ranks = None
    slow_node: object = None


def _base(rng):
    return {
        "launcher": rng.choice(["slurm", "torchrun", "pmix"]),
        "size": rng.randint(3, 6),
        "pattern": rng.choice(["ring", "ring", "all"]),
        "wait": rng.choice(["event", "event", "poll", "nap"]),
        "sparse": rng.randint(0, 1),
        "thread": int(rng.random() < 0.25),
        "bytes": rng.choice([8, 256, 1024]),
        "round": rng.randint(1, 4),
    }


def _faulty(rng, fault):
    options = _base(rng)
    if fault in ("late", "busy"):
        options |= {"ms": rng.randint(250, 700), "round": 1}
    elif fault == "one_receive":
        options |= {"pattern": "ring", "burst": 8, "rnr_timer": rng.choice([0, 26, 28, 30])}
        options |= {"round": 0, "wait": "event"}
    elif fault == "link":
        options |= {"size": rng.randint(4, 5), "timeout": rng.choice([14, 18]), "pace": 50}
    elif fault == "leak_mr":
        options |= {"pace": 200, "round": 1}
    elif fault == "unconnected":
        options |= {"pattern": rng.choice(["fan", "ring"]), "round": 0}
    culprit = 0 if options["pattern"] == "fan" else rng.randrange(options["size"])
    if fault != "link":
        options |= {"fault": fault, "faulty": [culprit]}
    return Trial(fault, fault, culprit, options)


def _healthy(rng, label):
    options = _base(rng)
    everybody = list(range(options["size"]))
    options |= {
        "turns": {"pace": rng.randint(150, 400)},
        "all_late": {"fault": "late", "faulty": everybody, "round": 1},
        "all_sleep": {"fault": rng.choice(BLOCKS), "faulty": everybody},
        "all_compute": {"fault": "compute", "faulty": everybody},
        "idle_clients": {"fault": "stdin", "faulty": everybody[1:], "launcher": None},
    }[label]
    return Trial(label, None, None, options)


def batches(rng, faults, healthy, size):
    """Lists of trials, each with about so many."""
    kinds = [kind for kind, share in FAULTS.items() for _ in range(share)]
    trials = [_faulty(rng, rng.choice(kinds)) for _ in range(faults)]
    trials += [_healthy(rng, rng.choice(HEALTHY)) for _ in range(healthy)]
    rng.shuffle(trials)
    made = [[] for _ in range(-(-len(trials) // size))]

    def cost(trial):
        return "spinning" if trial.label in ("compute", "busy", "all_compute") else trial.label

    def has_room(batch, wanted):
        return sum(cost(other) == wanted for other in batch) < MOST.get(wanted, size)

    for trial in trials:
        if not (fitting := [batch for batch in made if has_room(batch, cost(trial))]):
            made.append([])
        min(fitting or made, key=len).append(trial)
    # The ranks of one stalled job of each batch poll without a pause.
    for batch in made:
        for trial in [trial for trial in batch if trial.fault in BLOCKS][:1]:
            trial.options["wait"] = "spin"
    return made


def _start(rng, trial, number, common, spare):
    devices = rng.sample(common, len(common))
    if trial.fault == "link":
        trial.slow_node = spare.pop()
        devices.insert(trial.culprit, trial.slow_node)
    spins = trial.options["wait"] == "spin" or "compute" in trial.label or trial.fault == "busy"
    return ranks.Ranks(devices, name=f"job{number}", nice=19 * spins, **trial.options)


def _is_right(trial, finding):
    if trial.fault == "link":
        return (finding["cause"], finding["dev"]) == ("link", trial.slow_node.name)
    return (finding["culprit"] or {}).get("pid") == trial.job.pids[trial.culprit]


def _outcome(trial, findings):
    own = [finding for finding in findings if finding["pid"] in trial.job.pids]
    if not trial.fault:
        return "false" if own else "quiet"
    named = [it for it in own if it["culprit"] or it["cause"] == "link"]
    if not named:
        return "missed"
    return "right" if all(_is_right(trial, finding) for finding in named) else "wrong"


def _judge(batch, findings):
    """Counts the outcomes by kind, and prints all that is not right."""
    counts = collections.Counter()
    for trial in batch:
        outcome = _outcome(trial, findings)
        counts[trial.label, outcome] += 1
        if outcome not in GOOD:
            told = [it["text"] for it in findings if it["pid"] in trial.job.pids]
            print(outcome, trial.job.name, trial.options, trial.job.pids, *told, sep="\n  ")
    pids = {pid for trial in batch for pid in trial.job.pids}
    for finding in (it for it in findings if it["pid"] not in pids):
        counts["no job", "false"] += 1
        print("false", finding["text"], sep="\n  ")
    return counts


def run(rng, nodes, batch, evidence=None):
    """Runs a batch and asks once. Unless all is right, it saves a bundle as `evidence`."""
    common, spare = nodes[:COMMON_NODES], nodes[COMMON_NODES:]
    tool.forget()
    with contextlib.ExitStack() as stack:
        for number, trial in enumerate(batch):
            trial.job = stack.enter_context(_start(rng, trial, number, common, spare))
        for trial in batch:
            trial.job.ready()
            if trial.fault in DEATHS:
                wait_until(lambda t=trial: not ranks.is_alive(t.job.pids[t.culprit]))
            if trial.slow_node:
                stack.enter_context(trial.slow_node.netem("delay", f"{rng.randint(300, 600)}ms"))
        # `why` is to find what has lasted 5 s, and looks for some seconds itself.
        time.sleep(3)
        counts = _judge(batch, tool.why("--interval", "2s"))
        if evidence and any(outcome not in GOOD for _, outcome in counts):
            attempt("rdma-dfx", "bundle", "-o", evidence)
        for trial in batch:
            trial.job.kill()
    return counts


def totals(counts):
    """The number of each outcome. It prints them, and those of each kind."""
    whole = collections.Counter()
    for (label, outcome), count in sorted(counts.items()):
        print(f"{label:14} {outcome:7} {count}")
        whole[outcome] += count
    print(", ".join(f"{whole[it]} {it}" for it in ("right", "missed", "wrong", "quiet", "false")))
    return whole
