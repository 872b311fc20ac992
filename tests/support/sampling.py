"""Runs `sample` under each kind of permission, and reads its stacks."""
import copy
import json
import os
import re

import pytest

from harness import NOBODY, long_test
from whole_stacks import is_whole

# How each source comes to be used: the options of Kit.run.
MODES = {
    "root": {},
    "user": {"unprivileged": True},
    "no_perf": {"unprivileged": True, "deny": ["perf_event_open"]},
}
in_every_mode = pytest.mark.parametrize("mode", MODES)
LONGEST_EXEC_SAMPLES = 20
THEFT_WARNING = "The hypervisor took"


def in_modes(usual, among=MODES):
    """For a test that takes seconds in each mode: the others are long tests."""
    return pytest.mark.parametrize(
        "mode", [pytest.param(mode, marks=() if mode in usual else long_test) for mode in among])


def needs(mode):
    """Skips the test if this machine cannot be in that mode."""
    if mode == "root" and os.geteuid() != 0:
        pytest.skip("needs root")
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if mode == "user" and int(setting.read()) > 2:
            pytest.skip("needs kernel.perf_event_paranoid of 2 or less")
    return MODES[mode]


def owner(mode):
    """The options of Kit.spawn for a process that `sample` may attach to in that mode."""
    return {"unprivileged": mode != "root" and os.geteuid() != NOBODY}


def saved_books(kit, saved):
    """A profile's `running`, `kernel_cpu`, `counted`, `held` and `lifetimes`, in milliseconds."""
    properties = json.loads(kit.run("report", saved, "--format", "json").stdout)["properties"]
    return {key.removesuffix("_ns"): int(value) / 1e6
            for key, value in properties if key.endswith("_ns")}


def shell_times(stdout):
    """The seconds of CPU time that bash's `times` has printed, of itself and its children."""
    return sum(map(float, re.findall(r"m([\d.]+)s", stdout)))


def warnings_of(text):
    """All but the one of a crowded host, which no test can keep away."""
    return [line for line in re.findall(r"Warning:.*", text) if THEFT_WARNING not in line]


def other_warnings(text):
    """Nor the one that any run with perf gives of threads that switch very often."""
    return [line for line in warnings_of(text) if "The threads switch very often" not in line]


class Sampled:
    """One run: the command's `stdout`, the `report` and the `stacks` as (thread, frames, count).

    `starts` are further outer frames of whole stacks: see `whole_stacks.is_whole`.
    """

    def __init__(self, kit, *arguments, mode=None, starts=(), **options):
        self.starts = starts
        self.sees_exec = "--" in arguments and mode in (None, "root")
        self.saved = kit.dir / f"{len(list(kit.dir.iterdir()))}.pb.gz"
        text = self.saved.with_suffix(".txt")
        result = kit.run(
            "sample",
            "-file",
            text,
            "--save",
            self.saved,
            *arguments,
            **(needs(mode) if mode else {}),
            **options,
        )
        self.stdout, self.stderr, self.report = result.stdout, result.stderr, text.read_text()
        self._kit = kit
        self.stacks = self._stacks()

    def _stacks(self, *filters):
        stacks = []
        folded = self._kit.run("report", self.saved, "--format", "folded", *filters).stdout
        for line in folded.splitlines():
            path, count = line.rsplit(" ", 1)
            thread, *frames = path.split(";")
            stacks.append((thread, frames, int(count)))
        return stacks

    def only(self, state):
        """The same run, with its "running" or "waiting" stacks alone."""
        part = copy.copy(self)
        part.stacks = self._stacks("--state", state)
        return part

    def states(self):
        """The samples of all threads that are running, runnable and blocked."""
        lines = self.report.split("Thread states:")[1]
        return {state: sum(map(int, re.findall(rf"[ ,] {state} (\d+)", lines)))
                for state in ("running", "runnable", "blocked")}

    def books(self):
        return saved_books(self._kit, self.saved)

    def header(self, name):
        return re.search(rf"^{name}: +(.*)$", self.report, re.M).group(1)

    def count(self, *chain, thread=""):
        """Samples in which these frames call one another, outermost first; None is any frame."""

        def holds(frames):
            return any(
                all(want in (None, got) for want, got in zip(chain, frames[at:]))
                for at in range(len(frames) - len(chain) + 1)
            )

        return sum(
            count for name, frames, count in self.stacks if thread in ("", name) and holds(frames)
        )

    def whole(self, *chain, thread=""):
        """As `count`, of the stacks that reach the entry of their thread."""
        return self.count(*chain, thread=thread) - self.without_whole().count(*chain, thread=thread)

    def without_whole(self):
        rest = object.__new__(Sampled)
        rest.stacks = [stack for stack in self.stacks if not is_whole(stack[1], self.starts)]
        return rest

    def assert_whole(self, share):
        worst = sorted(self.without_whole().stacks, key=lambda stack: -stack[2])[:8]
        states = self.report.split("Thread states:")[1][:500]
        # While the kernel loads a program, there is no stack to find.
        in_exec = min(self.count("[kernel, caller unknown]"),
                      LONGEST_EXEC_SAMPLES if self.sees_exec else 0)
        assert (
            self.whole() >= share * (self.count() - in_exec) > 0
        ), f"{self.whole()} of {self.count()}: {[(t, f[:5], n) for t, f, n in worst]}{states}"

    def measured(self):
        """What the target printed of itself, as lines of a name and a number."""
        pairs = (line.split() for line in self.stdout.splitlines() if not line.startswith("ready"))
        return {name: float(number) for name, number in pairs}
