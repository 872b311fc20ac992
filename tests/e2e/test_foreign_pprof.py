"""What other profilers put in pprof files, and what pprof expects of profkit's."""
import json
import re

import pytest

from examples import LIBX, sample_profile
from harness import require
from synthetic import Frame, Profile

pytestmark = pytest.mark.sanitize
GO = "/usr/bin/go"


def foreign(stacks, unit="count"):
    profile = Profile(tool="", types=[("cost", unit)])
    for stack, value in stacks.items():
        profile.add(stack.split(";") if isinstance(stack, str) else stack, value)
    return profile


def report(kit, profile, *options):
    text = kit.run("report", profile.save(kit.dir / "a"), *options).stdout
    return re.sub(" +", " ", text)


def test_shares_of_changes_are_of_their_sum_without_signs(kit):
    profile = foreign({"main;grow": 300, "main;keep": 100, "main;release": -500}, "bytes")
    for options in [], ["--format=tree"], ["--callers=main"]:
        text = report(kit, profile, *options)
        assert all(cells in text for cells in ("300 B 33.3%", "100 B 11.1%", "-500 B -55.6%"))
        assert "Negative: some values are below zero: +400 B and -500 B" in text
    assert "kept 33.3%" in report(kit, profile, "--focus=grow")
    assert "5 50.0%" in report(kit, foreign({"main;up": 5, "main;down": -5}), "--format=tree")


@pytest.mark.parametrize("unit, shown", [
    ("microseconds", "1.50 ms cost"), ("ms", "1.50 s cost"), ("Seconds", "1500 s cost"),
    ("kilobytes", "1.46 MiB cost"), ("joules", "1500 cost (joules)")])
def test_people_see_the_unit_and_programs_the_values_as_written(kit, unit, shown):
    assert f"Total: {shown}\n" in report(kit, foreign({"f": 1500}, unit))
    assert json.loads(report(kit, foreign({"f": 1500}, unit), "--format=json"))["metrics"] == [
        {"name": "cost", "unit": unit, "total": 1500}]


def test_files_in_different_units_add_up_unless_they_overflow(kit):
    foreign({"f": 2}, "milliseconds").save(kit.dir / "b")
    assert "Total: 4.50 ms" in report(kit, foreign({"f": 500}, "microseconds"), "b", "b")
    foreign({"f": 2**40}, "seconds").save(kit.dir / "c")
    assert "63 bits" in kit.run("report", "c", status=1).stderr


def test_mangled_names_are_demangled_before_they_are_filtered(kit):
    profile = foreign({"_ZN4shop4Cart5totalEi;__ZN4shop3taxEv;_Z9cut": 1, "other": 2,
                       "shop::Cart::total(int);_ZN4shop4rust17h0123456789abcdefE": 4})
    assert report(kit, profile, "--format=folded", "--focus=Cart::total").splitlines() == [
        "shop::Cart::total(int);shop::tax();_Z9cut 1", "shop::Cart::total(int);shop::rust 4"]


def allocating():
    return foreign({
        "main;parse;malloc;sbrk": 1, "main;parse": 2, "malloc;main;mallocx": 4,
        "main;operator new(unsigned long);inner": 8, "main;tc_keep;tc_new2;inner": 16,
        ("main", Frame("load", inlined=(("grow", 1), ("malloc", 2), ("fast", 3))), "inner"): 32})


def test_frames_are_dropped_as_pprof_drops_them(kit):
    require(GO)
    profile = allocating()
    profile.drop_frames, profile.keep_frames = r"^malloc$|operator new(?:\[\])?|tc_\w+", "tc_k.*?"
    ours = report(kit, profile, "--format=folded").splitlines()
    assert sorted(ours) == ["main 8", "main;load;grow 32", "main;parse 3", "main;tc_keep 16",
                            "malloc;main;mallocx 4"]
    traces = kit.execute(GO, "tool", "pprof", "-traces", "-symbolize=none", "a").stdout
    stacks = [re.findall(r"[a-z_]\w*", trace.replace("(inline)", ""))
              for trace in re.split(r"-+\+-+", traces)[1:-1]]
    assert {";".join(reversed(stack)) for stack in stacks} == {line.split()[0] for line in ours}


@pytest.mark.parametrize("pattern", ["(a{999}){999}", "((a+)+)+", r"(a)\1", "(", "a\\", "[a",
                                     "a|" * 3000])
def test_a_pattern_that_cannot_be_used_is_a_warning(kit, pattern):
    profile = allocating()
    profile.drop_frames = pattern
    text = report(kit, profile)
    assert "no frames were dropped" in text and "sbrk" in text


def test_labels_keep_their_units(kit):
    require(GO)
    profile = foreign({})
    profile.label_units = {"latency": "milliseconds"}
    profile.add(["f"], 1, latency=250)
    report(kit, profile, "--focus=f", "--out=b.pb.gz")
    assert json.loads(kit.run("report", "b.pb.gz", "--format=json").stdout)["label_units"] == {
        "latency": "milliseconds"}
    assert "250ms" in kit.execute(GO, "tool", "pprof", "-tags", "-symbolize=none", "b.pb.gz").stdout


def test_pprof_names_a_saved_profile_after_its_program(kit):
    require(GO)
    profile = sample_profile()
    profile.add([Frame("_start", image=LIBX), "main"], 5)
    text = report(kit, profile)
    report(kit, profile, "--out=b.pb.gz")
    assert "File: demo\n" in kit.execute(GO, "tool", "pprof", "-top", "-symbolize=none",
                                         "b.pb.gz").stdout
    assert re.sub(" +", " ", kit.run("report", "b.pb.gz").stdout) == text
