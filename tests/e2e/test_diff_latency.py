"""`profkit diff --metric p99` and its like, on calls whose lengths the test chose."""
import json
import math
import random
import statistics

import pytest

from diffing import diff, row
from examples import flat
from synthetic import calls_profile

US = 1000


def run_of(estimated=(), **lengths):
    profile = calls_profile()
    for name, calls in lengths.items():
        profile.add_calls([name], calls, estimated=name in estimated)
    return profile


def with_tail(slow, fast=100 * US, calls=5000):
    """3% of the calls are slow."""
    return [fast] * (calls * 97 // 100) + [slow] * (calls * 3 // 100)


def judged(kit, old, new, metric, *options, status=0):
    result = diff(kit, old, new, "--metric", metric, "--format", "json", *options, status=status)
    report = json.loads(result.stdout)
    return report, {function["name"]: function for function in report["functions"]}


@pytest.mark.sanitize
def test_a_slower_tail_fails_p99_and_passes_p50(kit):
    old, new = (run_of(handle=with_tail(slow * US), tiny=[tiny] * 5000)
                for slow, tiny in ((1024, 20), (2048, 200)))
    result = diff(kit, old, new, "--metric", "p99", "--fail-above", "10", status=3)
    assert row(result, "handle") == "1.02 ms 2.05 ms +1.02 ms +100.0% 123 us FAIL"
    assert row(result, "tiny").endswith("more")  # under 1% of the time
    assert "Failed: the p99 of handle went from 1.02 ms to 2.05 ms" in result.stdout
    diff(kit, old, new, "--metric", "p50", "--fail-above", "10")
    diff(kit, new, old, "--metric", "p99", "--fail-above", "10")
    diff(kit, old, new, "--metric", "p99", "--fail-above", "10", "--ignore", "handle", status=3)
    assert list(judged(kit, old, new, "p99", "--focus", "^h")[1]) == ["handle"]


@pytest.mark.parametrize("metric, share", [
    ("p50", 0.5), ("median", 0.5), ("p5", 0.05), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999),
    ("p99.9", 0.999), ("max", 1), ("mean", None)])
def test_a_side_is_the_mean_of_its_runs_own_figures(kit, metric, share):
    rng = random.Random(1)
    runs = [sorted(int(rng.lognormvariate(10 + i, 1)) for _ in range(2000)) for i in range(3)]
    truths = [run[math.ceil(share * len(run)) - 1] if share else statistics.mean(run)
              for run in runs]
    profiles = [run_of(f=run) for run in runs]
    report, functions = judged(kit, profiles[:2], profiles[2], metric)
    assert functions["f"]["old"] == pytest.approx(statistics.mean(truths[:2]), rel=0.005)
    assert functions["f"]["new"] == pytest.approx(truths[2], rel=0.005)
    assert functions["f"]["calls"] == {"old": 4000, "new": 2000}
    assert (report["metric"], report["per"], report["total"]) == (metric, "call", None)


def test_runs_that_vary_widen_the_noise(kit):
    def runs(*slows):
        return [run_of(f=with_tail(slow * US)) for slow in slows]

    gate = ("--fail-above", "10")
    for metric in ("p99", "max"):
        judged(kit, runs(990, 1000, 1010), runs(1290, 1300, 1310), metric, *gate, status=3)
        report, _ = judged(kit, runs(700, 1000, 1300), runs(900, 1300, 1700), metric, *gate,
                           status=4)
        assert report["conclusion"].startswith(f"Too noisy to tell: the {metric} of f went")


def test_single_runs_cannot_fail_by_as_little_as_runs_differ(kit):
    old, new = (run_of(heavy=[900 * US] * 2000, f=[ns * US] * 2000) for ns in (100, 130))
    gate = ("--fail-above", "10")
    report, functions = judged(kit, old, new, "p99", *gate, status=4)
    assert report["conclusion"].startswith("Too few runs to tell: the p99 of f went from 100 us")
    assert not functions["f"]["fails"]
    judged(kit, old, new, "p99", "--fail-above", "40")
    judged(kit, [old, old], [new, new], "p99", *gate, status=3)


def test_a_single_run_varies_as_those_of_the_other_side_do(kit):
    several = [run_of(f=[ns * US] * 2000) for ns in (90, 95, 100, 100, 105, 110) * 2]
    for ns, is_real in ((115, False), (140, True)):
        single = run_of(f=[ns * US] * 2000)
        for sides in ((several, single), (single, several)):
            assert judged(kit, *sides, "mean")[1]["f"]["is_real"] == is_real


def test_a_function_whose_calls_no_longer_end_is_not_gone(kit):
    old, new = run_of(f=[US] * 100, hangs=[US] * 100), run_of(f=[US] * 100)
    new.add(["hangs"], 1, 10**9)
    for sides in ((old, new), (new, old)):
        assert judged(kit, *sides, "p50")[1]["hangs"]["standing"] == "few"


def test_a_change_of_one_bucket_or_one_step_of_the_clock_is_not_real(kit):
    old, new = run_of(f=[16000] * 5000), run_of(f=[17000] * 5000)
    assert not judged(kit, old, new, "p50", "--fail-above", "2", status=4)[1]["f"]["is_real"]
    judged(kit, [old, old], [new, new], "mean", "--fail-above", "2", status=3)
    old, new = run_of(f=[20] * 5000), run_of(f=[30] * 5000)
    assert not judged(kit, old, new, "p50")[1]["f"]["is_real"]


def test_a_percentile_between_two_modes_is_not_believed(kit):
    old, new = (run_of(f=[US] * (2000 - slow) + [900 * US] * slow) for slow in (18, 22))
    function = judged(kit, old, new, "p99", "--fail-above", "10", status=4)[1]["f"]
    assert function["percent"] > 10000 and not function["is_real"]


def test_the_same_distribution_does_not_fail(kit):
    rng = random.Random(2)
    for sizes in ((30, 30), (30, 3000), (300, 300), (1500, 1500)):
        old, new = (run_of(**{f"f{i}": [int(rng.lognormvariate(10, 1)) for _ in range(size)]
                              for i in range(30)}) for size in sizes)
        for metric in ("p50", "p99"):
            functions = judged(kit, old, new, metric)[1].values()
            assert [function["name"] for function in functions if function["is_real"]] == []


@pytest.mark.sanitize
def test_few_calls_show_only_a_gross_change(kit):
    gate = ("--metric", "p99", "--fail-above", "10")
    old = run_of(f=[US] * 200)
    result = diff(kit, old, run_of(f=[US] * 197 + [50 * US] * 3), *gate, status=4)
    assert row(result, "f").endswith("few") and "the 1000 timed calls" in result.stdout
    diff(kit, old, run_of(f=[2 * US] * 200), *gate, status=3)
    result = diff(kit, run_of(f=[1024]), run_of(f=[4096]), *gate, status=4)
    assert row(result, "f") == "1.02 us 4.10 us +3.07 us +300.0% - few"
    diff(kit, old, old, "--metric", "max", "--fail-above", "10", status=4)


@pytest.mark.sanitize
def test_a_function_on_one_side_is_not_judged(kit):
    calls = [1024] * 2000
    old, new = run_of(kept=calls, before=calls), run_of(kept=calls, after=calls)
    result = diff(kit, old, new, "--metric", "p99", "--fail-above", "10")
    assert row(result, "before") == "1.02 us - - - - gone"
    assert row(result, "after") == "- 1.02 us - - - new"
    assert "but 2 functions above 1% of the time had too few calls" in result.stdout
    after = judged(kit, old, new, "p99")[1]["after"]
    assert (after["standing"], after["old"], after["noise"]) == ("new", None, None)
    judged(kit, run_of(before=calls), run_of(after=calls), "p99", "--fail-above", "10", status=4)


def test_estimates_are_marked_in_every_metric(kit):
    old, new = calls_profile(), calls_profile()
    for profile in (old, new):
        profile.add_calls(["main"], [4096])
        profile.add_calls(["main", "hot"], [32] * 100000, estimated=profile is new)
    assert row(diff(kit, old, new, "--metric", "p50"), "hot").startswith("32 ns ~32 ns ")
    assert row(diff(kit, old, new, "--metric", "max"), "hot") == "32 ns - - - - none"
    result = diff(kit, old, new, "--metric", "elapsed")
    assert row(result, "hot").startswith("3.20 ms ~3.20 ms ") and "Estimated:" in result.stdout
    for metric, options, marked in [("elapsed", (), {"hot", "main"}), ("calls", (), set()),
                                    ("elapsed", ("--sort", "total"), {"hot"})]:
        functions = judged(kit, old, new, metric, *options)[1]
        assert {name for name in functions if functions[name]["is_estimated"]} == marked


def test_a_failed_run_is_refused(kit):
    failed = run_of(f=[US] * 100)
    failed.properties["shortfall"] = "lost its target"
    report, _ = judged(kit, run_of(f=[US] * 100), failed, "p50", "--fail-above", "10", status=4)
    assert report["verdict"] == "refused"


def test_what_cannot_be_compared_is_said(kit):
    timed = run_of(f=[US] * 100)
    for old, new, name in ((timed, flat({"f": 1}), "new0"), (flat({"f": 1}), timed, "old0")):
        error = diff(kit, old, new, "--metric", "p99", status=1).stderr
        assert name in error and "dappprof --latency --save" in error
    for options, words in [(("--thread", "a"), "all threads"), (("--sort", "self"), "callees")]:
        assert words in diff(kit, timed, timed, "--metric", "p99", *options, status=2).stderr
    for metric in ("p", "p0", "p101", "p99.", "p9e1", "p-5", "p999.9"):
        assert metric in diff(kit, timed, timed, "--metric", metric, status=1).stderr
