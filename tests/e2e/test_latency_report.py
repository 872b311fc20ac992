"""The reports of latency, from hand-built profiles whose every call is known."""
import json
import math
import random
import re

import pytest

from examples import with_idle_thread
from harness import require
from latency_text import outliers, parse_latency, run_on_terminal, slowest
from probing import MS, parse_dappprof, parse_perfcnt
from programs import ROOT
from synthetic import calls_profile

US = 1000
FIXTURE = ROOT / "tests/fixtures/latency-1.pb.gz"


def text_of(kit, *arguments, **options):
    return kit.run("report", *arguments, **options).stdout


def functions_of(kit, *arguments):
    document = json.loads(text_of(kit, "--format", "json", *arguments))
    return {function["name"]: function for function in document["functions"]}


def lengths_from(seed, count):
    """Two modes, and rare outliers."""
    draw = random.Random(seed)
    return [int(draw.choices([US, 400 * US, 121 * MS], [700, 297, 3])[0] * draw.uniform(1, 2))
            for _ in range(count)]


def save_requests(path, lengths, slowest=2, tid=101, **properties):
    profile = calls_profile(slowest=slowest, **properties)
    profile.add_calls(["main", "request"], lengths)
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)[:slowest]:
        profile.add_slow_call(["main", "request"], index * US, lengths[index], tid=tid)
    return profile.save(path)


def percentile(lengths, share):
    return sorted(lengths)[math.ceil(round(share * len(lengths), 6)) - 1]


@pytest.mark.sanitize
def test_the_sum_of_two_runs_has_the_percentiles_of_all_their_calls(kit):
    first, second = lengths_from(1, 3000), [2 * ns for ns in lengths_from(2, 2000)]
    files = [save_requests(kit.dir / "a.pb.gz", first, slowest=3),
             save_requests(kit.dir / "b.pb.gz", second, tid=102)]
    lengths = first + second
    request = functions_of(kit, *files)["request"]
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999}
    assert request["latency"] == {
        "min": min(lengths), "max": max(lengths),
        **{key: pytest.approx(percentile(lengths, share), 0.004) for key, share in shares.items()}}
    assert sum(calls for _, calls in request["histogram"]["buckets"]) == len(lengths)
    # The second run follows the first, and only two of its calls are known.
    assert [(call["length_ns"], call["start_ns"], call["tid"], call["callers"])
            for call in request["slowest"]] == [
        (ns, 10**9 + second.index(ns) * US, 102, ["main"]) for ns in sorted(second)[:-3:-1]]

    kit.run("report", *files, "--out", "sum.pb.gz")
    text = text_of(kit, "sum.pb.gz")
    assert text == text_of(kit, *files)
    assert parse_latency(text)["request"] == pytest.approx(
        {"COUNT": 5000, "TOTAL": sum(lengths), "MEAN": sum(lengths) / 5000, "MAX": max(lengths),
         **{key.upper(): percentile(lengths, shares[key]) for key in ("p50", "p90", "p99")}}, 0.01)


@pytest.mark.parametrize("step", [1, -1])
def test_a_sum_drops_what_only_some_runs_have(kit, step):
    whole = save_requests(kit.dir / "whole.pb.gz", [MS, 2 * MS])
    plain = calls_profile()
    plain.add(["main", "request"], 1, 50 * MS)
    files = [whole, plain.save(kit.dir / "plain.pb.gz")][::step]
    text = text_of(kit, *files, whole)
    assert "Not every run had --latency" in text and "P99" not in text
    assert parse_dappprof(text)["ELAPSED"] == {"request": 56 * MS}
    assert not {"latency", "slowest"} & functions_of(kit, *files)["request"].keys()

    files = [whole, save_requests(kit.dir / "other.pb.gz", [50 * MS], slowest=0)][::step]
    text = text_of(kit, *files, whole)
    assert "Not every run had --slowest" in text and "Slowest calls" not in text
    assert parse_latency(text)["request"]["MAX"] == 50 * MS
    assert "--slowest keeps" in kit.run("report", *files, "--format", "trace", status=1).stderr


@pytest.mark.sanitize
def test_a_filter_keeps_only_the_histograms_that_stay_true(kit):
    profile = calls_profile(slowest=1)
    for stack, ns in ((["read"], MS), (["read", "copy"], 2 * MS), (["read", "check"], 3 * MS),
                      (["write"], 4 * MS), (["write", "copy"], 5 * MS)):
        profile.add_calls(stack, [ns])
        profile.add_slow_call(stack, 0, ns)
    saved = profile.save(kit.dir / "saved.pb.gz")

    def maxima(*options):
        return {name: (function["latency"]["max"], function["slowest"][0]["length_ns"])
                for name, function in functions_of(kit, saved, *options).items()
                if {"latency", "slowest"} & function.keys()}

    assert maxima("--focus", "read") == {"read": (MS, MS), "check": (3 * MS, 3 * MS)}
    assert maxima("--ignore", "check") == {"copy": (5 * MS, 5 * MS), "write": (4 * MS, 4 * MS)}
    assert maxima("--state", "running") == maxima()
    text = text_of(kit, saved, "--focus", "read")
    assert parse_latency(text)["copy"] == {"COUNT": 1, "TOTAL": 2 * MS}
    assert "keeps only a part has no percentiles" in text and "not ended" not in text
    kit.run("report", saved, "--focus", "read", "--out", "part.pb.gz")
    assert maxima("part.pb.gz").keys() == {"read", "check", "write"}
    assert "all threads" in kit.run("report", saved, "--thread", "100", status=1).stderr
    assert "--from needs" in kit.run("report", saved, "--from", "1ms", status=1).stderr


def light_profile(tool, **properties):
    profile = calls_profile(tool, slowest=1, show_latency="beside", show_totals=1, **properties)
    profile.add_calls(["outer"], [5 * MS])
    profile.add_calls(["outer", "tiny"], [20] * 1000, estimated=True)
    profile.add_calls(["apart"], [MS])
    profile.add_slow_call(["outer", "tiny"], 0, 20)
    return profile


def marked(text):
    return {line.split()[0] for line in text.splitlines() if "~" in line}


@pytest.mark.sanitize
def test_estimates_are_marked_and_have_no_maximum(kit):
    saved = light_profile("dappprof", show_counts=1).save(kit.dir / "saved.pb.gz")
    counts, times, latency = text_of(kit, saved).split("\n\n")[:3]
    assert not marked(counts) and marked(times) == marked(latency) == {"tiny", "TOTAL:"}
    assert re.search(r"^tiny +1000 ~20.0 us( +~20 ns){4} +-$", latency, re.M)
    functions = functions_of(kit, saved)
    assert functions["tiny"]["latency"] == {"p50": 20, "p90": 20, "p99": 20, "p999": 20}
    assert "slowest" not in functions["tiny"]
    assert {name: function.get("estimated") for name, function in functions.items()} == {
        "tiny": {"self": True, "total": True}, "outer": {"self": True, "total": False},
        "apart": None}
    top = text_of(kit, saved, "--format", "top").splitlines()[-3:]
    assert [line.count("~") for line in top] == [1, 0, 2]
    assert "~" not in text_of(kit, saved, "--format", "top", "--metric", "calls")
    assert "estimates" in kit.run("report", saved, "--format", "folded", "--metric=elapsed").stderr

    own = light_profile("dappprof", show_self=1).save(kit.dir / "self.pb.gz")
    assert marked(text_of(kit, own).split("\n\n")[0]) == {"tiny", "outer", "TOTAL:"}
    text = text_of(kit, light_profile("perfcnt").save(kit.dir / "perfcnt.pb.gz"))
    assert marked(text.split("\n\n")[0]) == {"tiny", "outer", "Total"}
    assert parse_perfcnt(text)["COUNT"]["tiny"] == 1000


@pytest.mark.parametrize("by_caller, expected", [
    (0, {"write": 3 * MS}), (1, {"write (a -> libc)": MS, "write (b -> libc)": 3 * MS})])
def test_bindings_are_added_up_or_apart(kit, by_caller, expected):
    profile = calls_profile("perfcnt", by_caller=by_caller)
    for caller, ns in ("a", MS), ("b", 3 * MS):
        profile.add_calls(["write"], [ns], **{"from": caller, "to": "libc"})
    rows = parse_latency(text_of(kit, profile.save(kit.dir / "saved.pb.gz")))
    assert {name: row["MAX"] for name, row in rows.items()} == expected


@pytest.mark.sanitize
def test_one_slow_request_is_one_outlier_among_heavier_and_longer_waits(kit):
    profile = calls_profile(slowest=1, duration=10**10)
    for number in range(20):
        profile.add_calls([f"heavy{number}"], [10**9] * 20)
        profile.add_slow_call([f"heavy{number}"], 0, 10**9, tid=number)
    # A call that is brief for the workers is long for the idle thread, where that is usual.
    profile.add_calls(["idle"], [900 * MS] * 5)
    profile.add_calls(["wait"], [10 * US] * 1000 + [899 * MS] * 5)
    profile.add_slow_call(["idle"], 0, 900 * MS, tid=50)
    profile.add_slow_call(["idle", "wait"], US, 899 * MS, tid=50)
    path = ["serve", "query", *(f"demo+0x{number}" for number in range(9)), "sort"]
    for depth in range(1, len(path) + 1):
        profile.add_calls(path[:depth], [400 * US] * 1000 + [121 * MS - depth * US])
        profile.add_slow_call(path[:depth], 2 * 10**9 + depth, 121 * MS - depth * US, tid=51)
    text = text_of(kit, profile.save(kit.dir / "saved.pb.gz"))
    assert outliers(text) == {"serve": [" 121 ms  at 2.000000 s  in 100/51 (demo)",
                                        " 121 ms  of it in query > ... > sort"]}
    assert len(slowest(text)) == 10 and slowest(text)["serve"] == outliers(text)["serve"][:1]


def test_a_usual_wait_does_not_hide_a_shorter_outlier_of_its_function(kit):
    text = text_of(kit, with_idle_thread().save(kit.dir / "saved.pb.gz"))
    assert outliers(text) == {"wait": [" 121 ms  at 2.000000 s  in 100/51 (demo)",
                                       "99.0 ms  of it in lock > demo+0x10"]}


@pytest.mark.sanitize
def test_names_stay_text_and_the_trace_has_the_slowest_calls(kit):
    name = "a\033[31m\nb"
    profile = calls_profile(slowest=2)
    profile.add_calls([name, name + "c"], [1500])
    profile.add_slow_call([name, name + "c"], 2250, 1500, thread=name)
    profile.add_slow_call([name, name + "c"], 9000, 7000, unfinished=True, thread=name)
    saved = profile.save(kit.dir / "saved.pb.gz")
    shown = r"a\x1b[31m\x0ab"
    assert slowest(text_of(kit, saved)) == {shown + "c": [
        f"7.00 us  at 0.000009 s  in 100/100 ({shown})  [had not ended]  from {shown}",
        f"1.50 us  at 0.000002 s  in 100/100 ({shown})  from {shown}"]}
    events = json.loads(text_of(kit, saved, "--format", "trace"))["traceEvents"]
    assert [(event["ts"], event["dur"], event["tid"], event["args"]["ending"])
            for event in events if event["ph"] == "X"] == [(2.25, 1.5, 100, "returned"),
                                                           (9, 7, 100, "open")]


@pytest.mark.parametrize("tool", ["dappprof", "perfcnt"])
def test_a_terminal_gets_a_summary_after_the_same_tables(kit, tool):
    profile = calls_profile(tool)
    for number in range(1, 31):
        profile.add([f"f{number}"], number, number * number * MS)
    saved = profile.save(kit.dir / "saved.pb.gz")
    plain, seen = text_of(kit, saved), run_on_terminal(kit, "report", saved)
    assert seen.startswith(plain + "\nHeaviest 10 of 30, by elapsed time")
    assert list(parse_latency(seen).items()) == [
        (f"f{n}", {"COUNT": n, "TOTAL": n * n * MS, "MEAN": n * MS}) for n in range(30, 20, -1)]


@pytest.mark.sanitize
def test_a_saved_latency_still_reads_the_same(kit):
    assert text_of(kit, FIXTURE) == FIXTURE.with_name("latency-1.txt").read_text()


def test_pprof_skips_the_latency_and_its_copy_has_the_classic_table(kit):
    require("/usr/bin/go")
    kit.execute("/usr/bin/go", "tool", "pprof", "-symbolize=none", "-proto", "-output",
                "copy.pb.gz", FIXTURE)
    totals = {name: row["TOTAL"] for name, row in parse_latency(text_of(kit, FIXTURE)).items()}
    assert parse_dappprof(text_of(kit, "copy.pb.gz"))["ELAPSED"] == pytest.approx(totals, 0.01)
