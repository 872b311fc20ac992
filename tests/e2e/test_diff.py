"""`profkit diff`. Its error rates are in tests/unit/compare_test.c."""
import json
import math
import random
import re
import statistics

import pytest

from diffing import diff, row
from examples import AS_SHOWN, MAIN_THREAD, awkward, demo, flat
from synthetic import Frame, Image, Profile

pytestmark = pytest.mark.sanitize


def test_rows_show_both_sides_and_what_is_real(kit):
    result = diff(kit, flat({"a": 1000, "b": 1000, "c": 500}),
                  flat({"a": 1500, "b": 1010, "d": 90}))
    assert re.fullmatch(r"1.00 s 1.50 s \+500 ms \+50.0% 1\d\d ms more", row(result, "a"))
    assert row(result, "b").endswith("~") and row(result, "c").endswith("less")
    assert " new " in row(result, "d") and row(result, "TOTAL").startswith("2.50 s 2.60 s +100 ms")


@pytest.mark.parametrize("new, status", [
    ({"a": 10000, "b": 10000, "c": 100}, 0),
    ({"a": 10800, "b": 10000, "c": 100}, 0),  # real, but under the limit
    ({"a": 12000, "b": 8000, "c": 100}, 3),  # the total hides it
    ({"a": 10000, "b": 10000, "c": 190}, 0),  # under 1% of the total
    ({"a": 10000, "b": 10000, "c": 100, "d": 500}, 3),
    ({"a": 5000, "b": 5000, "c": 100}, 0)])
def test_the_gate(kit, new, status):
    result = diff(kit, flat({"a": 10000, "b": 10000, "c": 100}), flat(new), "--fail-above", "10",
                  status=status)
    assert ("FAIL" in result.stdout) == (status == 3)


def test_many_small_growths_fail_in_the_total(kit):
    old, new = (flat({f"f{i}": count for i in range(200)}) for count in (50, 60))
    assert "the total went from" in diff(kit, old, new, "--fail-above", "10%", status=3).stdout


@pytest.mark.parametrize("old, new", [(20, 26), (20, 20), (0, 5000), (5000, 0)])
def test_too_few_samples_cannot_tell(kit, old, new):
    result = diff(kit, flat({"a": old}), flat({"a": new}), "--fail-above", "10", status=4)
    assert "Too few samples" in result.stdout


def test_runs_that_vary_widen_the_noise(kit):
    def runs(*counts):
        return [flat({"a": count, "rest": 100000}) for count in counts]

    diff(kit, runs(10000, 10000, 10000), runs(12000, 12000, 12000), "--fail-above", "10", status=3)
    diff(kit, runs(7000, 10000, 13000), runs(9000, 12000, 15000), "--fail-above", "10")


def test_sides_are_means_for_one_launch(kit):
    result = diff(kit, flat({"a": 9000}, runs=3), [flat({"a": 2900}), flat({"a": 3100})])
    assert row(result, "a").startswith("3.00 s 3.00 s 0 +0.0%")


def test_rates_compare_recordings_of_different_lengths(kit):
    old, new = flat({"a": 5000}, duration=10 * 10**9), flat({"a": 10000}, duration=20 * 10**9)
    assert row(diff(kit, old, new, "--per-second"), "a").startswith("500 ms 500 ms")


def test_a_rebuild_changes_nothing(kit):
    def build(program, library, start, names):
        profile = Profile(path=program)
        for i, name in enumerate(names):
            image = Image(program if i < 4 else library, start << i // 4, build_id=f"{start:x}")
            profile.add([Frame(name, 0x100 * i + (start >> 12), image=image)], 5000, **MAIN_THREAD)
        return profile

    old = build("/a/demo-old", "/lib/libz.so.1.2", 0x10000, [
        "f.isra.0", "g(int) [clone .cold]", "h::h0123456789abcdef", "demo-old+0x40", "inflate"])
    new = build("/b/demo-new", "/lib/libz.so.1.3", 0x70000, [
        "f.constprop.1.part.2", "g(int)", "h::hfedcba9876543210", "demo-new+0x80", "inflate"])
    result = diff(kit, old, new, "--fail-above", "10")
    for name in "f", "g(int)", "h", "[unnamed code]", "inflate":
        assert row(result, name).startswith("5.00 s 5.00 s 0 ")


@pytest.mark.parametrize("calls, status", [(10, 0), (11, 0), (12, 3)])
def test_calls_are_exact(kit, calls, status):
    def counted(count):
        profile = Profile("dappprof", types=[("calls", "count"), ("elapsed", "nanoseconds")])
        profile.add(["f"], count, 1000)
        return profile

    diff(kit, counted(10), counted(calls), "--metric", "calls", "--fail-above", "10", status=status)


def test_cpu_is_the_running_part_of_wall_time(kit):
    assert row(diff(kit, demo(), demo(), "--metric", "cpu"), "TOTAL").startswith("900 ms 900 ms")


def handler(each, **properties):
    """`handle` has no time of its own, and none of its callees has 1%."""
    profile = flat({"rest": 100000}, **properties)
    for i in range(50):
        profile.add(["main", "handle", f"step{i}"], each, **MAIN_THREAD)
    return profile


def test_growth_with_callees_is_told_and_can_be_gated(kit):
    old, new, gate = handler(100), handler(189), ["--fail-above", "10"]
    told = diff(kit, old, new, *gate).stdout.split("With callees")[1].splitlines()[1:]
    assert told[:2] == ["  handle went from 5.00 s to 9.45 s (+89.0%).", ""]
    result = diff(kit, old, new, *gate, "--sort", "total", status=3)
    assert re.fullmatch(r"5.00 s 9.45 s \+4.45 s \+89.0% \d+ ms FAIL", row(result, "handle"))
    assert "Failed: handle went" in result.stdout and "run, with callees" in result.stdout
    diff(kit, [handler(60), handler(140)], [handler(80), handler(160)], *gate, "--sort=total",
         status=0)


def test_json_has_the_table_and_the_verdict(kit):
    old, new = flat({"a": 10000, "b": 10000}), flat({"a": 15000, "b": 10000, "c": 5})
    result = json.loads(diff(kit, old, new, "--format=json", "--fail-above=10", status=3).stdout)
    assert (result["verdict"], result["limit"], result["unit"]) == ("fail", 10, "nanoseconds")
    assert (result["old"]["samples"], result["total"]["change"]) == (20000, 5005 * 10**6)
    assert [(entry["name"], entry["new"], entry["percent"], entry["is_real"], entry["fails"])
            for entry in result["functions"]] == [
        ("a", 15 * 10**9, 50, True, True), ("c", 5 * 10**6, None, False, False),
        ("b", 10**10, 0, False, False), ("main", 0, 0, False, False)]
    assert result["functions"][3]["total"] == {"old": 20 * 10**9, "new": 25005 * 10**6}
    result = json.loads(diff(kit, old, new, "--format=json", "--limit=1").stdout)
    assert result["verdict"] == "none" and len(result["functions"]) == 1


@pytest.mark.parametrize("old, new, options, verdict", [
    ("exit 0", "exit 0", "", "pass"), ("exit 0", "SIGABRT", "", "refused"),
    ("exit 1", "exit 0", "", "refused"), ("exit 1", "exit 1", "--allow-failed", "pass"),
    ("running", "running", "", "pass"), ("exit 0", "running", "", "refused"),
    ("interrupted", "SIGTERM", "", "refused"), ("interrupted", "SIGTERM", "--per-second", "pass"),
    ("exit 0", "SIGSEGV", "--per-second", "refused")])
def test_the_gate_judges_only_whole_runs(kit, old, new, options, verdict):
    result = diff(kit, flat({"a": 10000}, ending=old), flat({"a": 6000}, ending=new),
                  "--fail-above=10", "--format=json", *options.split(),
                  status=4 if verdict == "refused" else 0)
    assert json.loads(result.stdout)["verdict"] == verdict


def test_a_failed_run_is_not_lost_in_a_sum(kit):
    flat({"a": 9000}, ending="exit 0").save(kit.dir / "good")
    flat({"a": 5000}, ending="exit 2").save(kit.dir / "bad")
    kit.run("report", "good", "bad", "--out", "sum.pb.gz")
    assert "sum.pb.gz exited with status 2" in kit.run(
        "diff", "good", "sum.pb.gz", "--fail-above", 10, status=4).stdout
    kit.run("diff", "good", "sum.pb.gz")


HEAP_RATE = 512 << 10
HEAP_BLOCKS = {"small": (64, 1 << 20), "rare": (256, 40000), "medium": (1 << 20, 100)}


def sampled_heap(seed):
    """Samples allocations as Go does, at exponential distances, and scales them up as it does."""
    chance, values = random.Random(seed), {}
    for name, (size, count) in HEAP_BLOCKS.items():
        sampled = index = 0
        while (index := index + math.ceil(chance.expovariate(size / HEAP_RATE))) <= count:
            sampled += 1
        objects = sampled / -math.expm1(-size / HEAP_RATE)
        values[name] = int(objects), int(objects * size)
    return values


@pytest.mark.parametrize("column, metric", enumerate(["alloc_objects", "alloc_space"]))
@pytest.mark.parametrize("has_sizes, sort", [(True, "self"), (False, "total")])
def test_the_noise_of_a_sampled_heap_is_what_repeats_show(kit, column, metric, has_sizes, sort):
    repeats = [sampled_heap(seed) for seed in range(300)]
    profile = Profile(tool="", period=HEAP_RATE,
                      types=[("alloc_objects", "count"), ("alloc_space", "bytes")])
    profile.period_type = ("space", "bytes")
    for name, (size, count) in HEAP_BLOCKS.items():
        profile.add(["main", name], count, count * size, **({"bytes": size} if has_sizes else {}))
    result = json.loads(diff(kit, profile, profile, "--format=json", "--metric", metric,
                             "--sort", sort).stdout)
    noise = {entry["name"]: entry["noise"] for entry in result["functions"]}
    for name in HEAP_BLOCKS:
        deviation = math.sqrt(2) * statistics.stdev(values[name][column] for values in repeats)
        assert noise[name] / deviation == pytest.approx(2.8, rel=0.15)  # 1% over 3 to 5 tests


def test_times_in_other_units_are_compared(kit):
    def timed(unit, value):
        profile = Profile(tool="", types=[("time", unit)])
        profile.add(["_ZN4shop5totalEv" if unit == "ms" else "shop::total()"], value)
        return profile

    result = diff(kit, [timed("microseconds", 2000), timed("ms", 2)], timed("nanoseconds", 3000000))
    assert row(result, "shop::total()").startswith("2.00 ms 3.00 ms +1.00 ms +50.0%")


def test_awkward_names_stay_text(kit):
    text = diff(kit, awkward(), awkward()).stdout
    assert "\x1b" not in text and all(name in text for name in AS_SHOWN)


@pytest.mark.parametrize("arguments, status, message", [
    ("a", 2, "name two profiles"), ("a a a", 2, "--vs"), ("--vs a a", 2, "each side"),
    ("a a --vs", 2, "each side"), ("a a --fail-above much", 2, "percentage"),
    ("a missing", 1, "No such file"), ("a heap", 1, "no metric 'wall'"),
    ("a slow --metric samples", 1, "another interval"),
    ("--html a slow --vs slow", 2, "would replace the profile a"),
    ("a a --sort size", 2, "self or total"), ("a a --format xml", 2, "text or json"),
    ("a a --focus none", 1, "no sample passes")])
def test_mistakes_are_named(kit, arguments, status, message):
    demo().save(kit.dir / "a")
    flat({"f": 1}, period=10**7).save(kit.dir / "slow")
    Profile(tool="", types=[("space", "bytes")]).save(kit.dir / "heap")
    assert message in kit.run("diff", *arguments.split(), status=status).stderr


def test_a_real_slowdown_in_a_rebuilt_program_is_found(kit):
    for name, percent, flags in ("old", 100, []), ("new", 300, ["-falign-functions=256"]):
        program = kit.build("report/pipeline.c", *flags, name=f"pipeline-{name}")
        kit.run("sample", "--cpu", "--save", name, "--", program, percent)
    result = kit.run("diff", "old", "new", "--fail-above", "10", status=3)
    assert "Failed: parse went from" in result.stdout


def test_databases_epochs_and_their_files(kit):
    program = kit.build("report/pipeline.c")
    kit.run("dcpid", "--event", "cpu_clock", "old", "--", program, 100, 100)
    kit.run("dcpid", "--event", "page-faults:1", "old", "--", program, 1, 1)
    kit.run("dcpid", "--event", "cpu_clock", "new", "--", program, 400, 100)
    text = kit.run("diff", "old", "new", "--metric", "cpu_clock", "--fail-above", 10,
                   status=3).stdout
    assert "old (1 run," in text and "cpu_clock per run" in text and "Failed: parse" in text

    [host] = (kit.dir / "new").glob("2*/*/")
    files = list(host.glob("*.pb.gz"))
    reports = [json.loads(kit.run("report", "--format", "json", *paths).stdout)
               for paths in (["new"], [host.parent], [host], files)]
    assert len({(report["duration_ns"], report["metrics"][1]["total"]) for report in reports}) == 1
    assert "same epoch" in kit.run("diff", files[0], files[0], "--vs", "new", status=1).stderr
    assert "no samples" in kit.run("diff", "new", "new", "--label", "none", status=1).stderr


def test_the_page_cannot_share_standard_output_with_json(kit):
    (kit.dir / "stacks").write_text("main;work 10\n")
    refusal = kit.run("diff", "stacks", "stacks", "--format=json", "--html=-", status=2)
    assert "cannot both" in refusal.stderr and not refusal.stdout
