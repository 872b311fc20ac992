"""--light, on programs whose calls are frequent and short enough to be skipped."""
import json
import re
from itertools import takewhile

import pytest

from probing import (SOURCES, Attachment, assert_counts, build_as_library, finish_target, probe,
                     start_target)

LIGHT = ("-ce", "--light", "--save", "saved")
SLOWEST = ("--latency", "--slowest", "10")


def saved_functions(kit):
    report = json.loads(kit.run("report", "--format", "json", "saved").stdout)
    return {function["name"]: function for function in report["functions"]}


def assert_estimated(functions, *names):
    assert [name for name in names if functions[name]["estimated"]["total"]] == list(names)


def build_frequent_calls(kit):
    return kit.build("probe/frequent_calls.c", SOURCES / "registers.S")


def run_short_calls(kit, how, *options):
    """The report's functions, and the least and the most that the program measured for some."""
    report = probe(kit, "dappprof", *LIGHT, *options, kit.build("probe/short_calls.c"), how)
    return saved_functions(kit), {name: (int(least), int(most)) for name, least, most in
                                  re.findall(r"^time (\S+) (\d+) (\d+)$", report.stdout, re.M)}


def test_estimates_are_near_what_the_program_measured(kit):
    functions, bounds = run_short_calls(kit, "spins")
    assert_estimated(functions, "brief", "longer")
    for name in "brief", "longer", "spins":
        least, most = bounds[name]
        assert 0.75 * least <= functions[name]["self"]["elapsed"] <= 1.25 * most, name


def test_calls_as_short_as_their_probes_are_warned_of(kit):
    def is_warned_of(options, source, *arguments):
        report = probe(kit, "dappprof", options, kit.build(source), *arguments)
        return "Times are rough" in report.text

    assert is_warned_of("-o", "probe/call_cost.c", 2_000_000, 1)
    assert not is_warned_of("-c", "probe/call_cost.c", 2_000_000, 1)
    assert not is_warned_of("-o", "probe/short_calls.c", "spins")


def test_a_sleep_in_a_light_function_is_no_cpu_time(kit):
    functions, bounds = run_short_calls(kit, "naps", "-o")
    assert_estimated(functions, "dozes")
    assert 0 < functions["naps"]["total"]["cpu"] <= 1.1 * bounds["naps"][1]


@pytest.mark.parametrize("how", [pytest.param("steady", marks=pytest.mark.sanitize), "jumps",
                                 "signals", "forks"])
def test_counts_registers_flags_and_callers_are_kept(kit, how):
    report = probe(kit, "dappprof", *LIGHT, *SLOWEST, build_frequent_calls(kit), how)
    assert_counts(report)
    functions = saved_functions(kit)
    assert_estimated(functions, "leaf", "middle", "changes_nothing")
    assert "max" not in functions["leaf"]["latency"]
    assert functions["rare"]["latency"]["min"] >= 19_800
    if how != "signals":  # a handler's probe may cost a skipped call its place
        assert {tuple(slow["callers"][:2]) for slow in functions["rare"]["slowest"]} == {
            ("middle", "first_caller")}
    outside = int(re.search(r"^elapsed first_caller (\d+)", report.stdout, re.M)[1])
    elapsed = report["ELAPSED"]
    assert elapsed["rare"] <= elapsed["middle"] <= elapsed["first_caller"] <= 1.01 * outside


@pytest.mark.parametrize("how, unseen", [
    ("slows", 512),  # the calls between two readings of the clock
    ("slows_beneath", 5)])  # those that fill 0.2 ms
def test_a_light_function_that_turns_slow_is_timed_again(kit, how, unseen):
    report = probe(kit, "dappprof", *LIGHT, build_frequent_calls(kit), how)
    assert_counts(report)
    assert report["ELAPSED"]["leaf"] >= 0.99 * (3000 - unseen) * 50_000


def test_attaching(kit):
    target = start_target(kit, build_frequent_calls(kit), "wait")
    with Attachment(kit, target.pid, "dappprof", *LIGHT) as attachment:
        target.stdin.write("\n")
        target.stdin.flush()
        stdout = "".join(takewhile(lambda line: line != "ready\n", target.stdout))
    finish_target(target)
    assert_counts(attachment.report, stdout)
    assert_estimated(saved_functions(kit), "leaf", "middle")


def test_perfcnt(kit):
    program = build_as_library(kit, "probe/frequent_calls.c", SOURCES / "registers.S", "-Wl,-z,now")
    report = probe(kit, "perfcnt", "--light", program, "steady")
    assert_counts(report)
    assert re.search(r"^ *leaf +\d+ +~", report.text, re.M)


def test_exceptions_leave_skipped_calls(kit):
    program = kit.build("probe/frequent_throws.cc", cc="g++")
    assert_counts(probe(kit, "dappprof", *LIGHT, *SLOWEST, program))
    functions = saved_functions(kit)
    assert_estimated(functions, "throws", "passes_on")
    assert {slow["callers"][0] for slow in functions["recovers"]["slowest"]} == {"catches"}


@pytest.mark.parametrize("source, cc", [
    ("crowded.c", "gcc"), ("unwinding.cc", "g++"), ("switching.c", "gcc"),
    ("interrupted.c", "gcc")])
def test_hard_code_runs_and_counts_as_before(kit, source, cc):
    program = kit.build(f"probe/{source}", cc=cc)
    status = kit.execute(program, status=None).returncode
    assert_counts(probe(kit, "dappprof", "-a", "--light", *SLOWEST, program, status=status))
