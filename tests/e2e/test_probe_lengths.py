"""The lengths that the probes keep, against the target's own readings of the clock."""
import json
import math
import re
import time
from collections import namedtuple

import pytest

from harness import long_test
from probing import MS, Attachment, finish_target, probe, probe_unharmed, request, start_target

Call = namedtuple("Call", "tid depth before entered leaving after")
SLACK_NS = 1000
LATENCY = ("--latency", "--slowest", "40", "--save", "saved")


def saved_functions(kit):
    report = json.loads(kit.run("report", "--format", "json", "saved").stdout)
    return {function["name"]: function for function in report["functions"]}


def true_calls(stdout, name):
    return [Call(*map(int, numbers.split()))
            for numbers in re.findall(rf"^call {name} (.*)$", stdout, re.M)]


def assert_lengths(function, calls):
    inside = sorted(call.leaving - call.entered for call in calls)
    outside = sorted(call.after - call.before for call in calls)
    latency = function["latency"]
    assert function["histogram"]["calls"] == len(calls)
    for name, share in ("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999):
        rank = math.ceil(round(share * len(calls), 6)) - 1
        assert 0.95 * inside[rank] <= latency[name] <= 1.05 * outside[rank], name
    for name, rank in ("min", 0), ("max", -1):
        assert 0.99 * inside[rank] <= latency[name] <= 1.01 * outside[rank], name
    for rank, slow in enumerate(function["slowest"], 1):
        assert 0.99 * inside[-rank] <= slow["length_ns"] <= 1.01 * outside[-rank]


def origins_that_fit(slow, calls):
    """The spans in which the run may have begun, if `slow` is one of the calls."""
    return [(call.before - slow["start_ns"] - SLACK_NS, call.entered - slow["start_ns"] + SLACK_NS)
            for call in calls if call.tid == slow["tid"] and
            0.99 * (call.leaving - call.entered) <= slow["length_ns"] <=
            1.01 * (call.after - call.before)]


def assert_measured_calls(functions, stdout, started_after, outer_callers):
    for name in "serve", "descend", "escapes":
        assert_lengths(functions[name], true_calls(stdout, name))
    calls, slowest = true_calls(stdout, "serve"), functions["serve"]["slowest"]
    names = {calls[0].tid: "first", calls[-1].tid: "second"}
    assert len(slowest) == 40
    assert all((slow["thread"], slow["callers"], slow["ending"]) ==
               (names[slow["tid"]], ["worker"], "returned") for slow in slowest)
    spans = [origins_that_fit(slow, calls) for slow in slowest]
    assert any(all(any(low <= origin <= high for low, high in each) for each in spans)
               for each in spans for origin, _ in each if origin > started_after)
    # Each level is a call, with its true callers as far as the frames are kept.
    for depth, slow in enumerate(functions["descend"]["slowest"][:25]):
        assert slow["callers"] == ["descend"] * depth + ["work", *outer_callers]
    assert {(slow["ending"], slow["callers"][0])
            for slow in functions["escapes"]["slowest"]} == {("left", "catches")}
    assert [slow["ending"] for slow in functions["never_returns"]["slowest"]] == ["open"]
    assert "latency" not in functions["never_returns"]


@pytest.mark.parametrize("how", [pytest.param([], marks=pytest.mark.sanitize),
                                 pytest.param(["long"], marks=long_test)])
def test_lengths_are_what_the_program_measured(kit, how):
    program, before = kit.build("probe/measured_calls.c"), time.monotonic_ns()
    report = probe(kit, "dappprof", *LATENCY, "--skip", "_start", program, *how)
    assert_measured_calls(saved_functions(kit), report.stdout, before, ["main"])


def test_and_after_attaching(kit):
    target = start_target(kit, kit.build("probe/measured_calls.c"), "wait")
    before = time.monotonic_ns()
    with Attachment(kit, target.pid, "dappprof", *LATENCY):
        request(target)
    assert_measured_calls(saved_functions(kit), finish_target(target), before, [])


@pytest.mark.parametrize("ending", ["exit", "kill", "exec"])
def test_a_slow_call_keeps_its_thread_however_a_forked_child_ends(kit, ending):
    report = probe(kit, "dappprof", *LATENCY, kit.build("probe/last_call.c"), ending)
    [slow] = saved_functions(kit)["marked"]["slowest"]
    assert [slow["pid"], slow["tid"]] == list(map(int, report.stdout.split()))
    assert (slow["thread"], slow["callers"]) == ("helper", ["helper"])


def test_a_revived_call_is_one_call(kit):
    probe(kit, "dappprof", *LATENCY, kit.build("probe/inner_stack.c"), "signal")
    inner = saved_functions(kit)["inner"]
    assert inner["histogram"]["calls"] == 1 and inner["latency"]["min"] > 99 * MS
    assert [slow["ending"] for slow in inner["slowest"]] == ["returned"]


@pytest.mark.parametrize("options", [pytest.param(["--latency"], marks=long_test),
                                     ["--light", "--latency"]])
def test_cancelling_threads_that_are_always_in_these_probes(kit, options):
    program = kit.build("probe/cancelled.cc", cc="g++")
    report = probe_unharmed(kit, ["dappprof", *options], program, "running")
    assert "A thread was cancelled inside a probe" not in report.text
