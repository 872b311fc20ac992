"""`profkit diff`. Its error rates are in tests/unit/compare_test.c."""
import json
import re

import pytest

from examples import AS_SHOWN, MAIN_THREAD, awkward, demo, flat
from synthetic import Frame, Image, Profile

pytestmark = pytest.mark.sanitize


def diff(kit, old, new, *options, status=0):
    """Each side is a profile or a list of them."""
    sides = [[profile.save(kit.dir / f"{name}{i}").name
              for i, profile in enumerate(side if isinstance(side, list) else [side])]
             for name, side in (("old", old), ("new", new))]
    return kit.run("diff", *sides[0], "--vs", *sides[1], *options, status=status)


def row(result, name):
    [line] = re.findall(rf"^(.*)  {re.escape(name)}(?:  \(in .*)?$", result.stdout, re.M)
    return " ".join(line.split())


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


def test_awkward_names_stay_text(kit):
    text = diff(kit, awkward(), awkward()).stdout
    assert "\x1b" not in text and all(name in text for name in AS_SHOWN)


@pytest.mark.parametrize("arguments, status, message", [
    ("a", 2, "name two profiles"), ("a a a", 2, "--vs"), ("--vs a a", 2, "each side"),
    ("a a --vs", 2, "each side"), ("a a --fail-above much", 2, "percentage"),
    ("a missing", 1, "No such file"), ("a heap", 1, "no metric 'wall'"),
    ("a slow --metric samples", 1, "another interval"),
    ("--html a slow --vs slow", 2, "would replace the profile a"),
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
