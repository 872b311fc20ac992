"""Every tool, run by an ordinary user on Debian's kernel: as it comes, and with Yama at 1."""
import json
import re
from collections import Counter

import pytest

import guest
from dcpi_support import by_procedure
from heap_books import own_books
from histogram import Histogram
from probing import parse_dappprof, parse_perfcnt
from programs import compile_program

# Emulation makes each stop slow, so the samplers take fewer samples than by default.
TOOLS = {
    "sample": ("sample 60 5 -file {out}.txt --save {out} -- known", "sample $pid 0.3 5 -file -"),
    "dappprof": ("dappprof -c --out {out} known", "dappprof -c --duration 0.3 -p $pid"),
    "perfcnt": ("perfcnt --out {out} known", "perfcnt --duration 0.3 -p $pid"),
    "heap": ("heap --every 1 --out {out}.txt --save {out} known_sites",
             "heap --duration 0.3 -p $pid"),
    "dprof": ("dprof -ms 5 -out {out} known", "dprof -ms 5 --duration 0.3 -p $pid"),
    "dcpid": ("dcpid --event cpu_clock:5000000 {out} -- known",
              "dcpid --event cpu_clock:5000000 --duration 0.3 --pid $pid {out}-attached"),
}
SETTINGS = {"defaults": "grep 0 /proc/sys/kernel/yama/ptrace_scope",
            "yama": "echo 1 >/proc/sys/kernel/yama/ptrace_scope"}
START = """
grep 3 /proc/sys/kernel/perf_event_paranoid
as_user known forever >/dev/null 2>&1 &
echo $! >pid
until [ "$(cat /proc/$!/comm)" = known ]; do sleep 0.01; done
kill -STOP $!
"""
ATTACH = """
pid=$(cat pid)
kill -CONT $pid
trap 'kill -STOP $pid' EXIT
as_user profkit {}
"""

pytestmark = [pytest.mark.guest, pytest.mark.parametrize("setting", SETTINGS)]


@pytest.fixture(scope="module")
def results(cache, tmp_path_factory):
    steps = {"start": START}
    for setting, script in SETTINGS.items():
        steps[setting] = script
        steps[setting, "doctor"] = "as_user profkit doctor"
        steps[setting, "machine"] = "as_user profkit dcpid machine"
        steps[setting, "event"] = "as_user profkit dprof -cntr page-faults known"
        for tool, (launch, attach) in TOOLS.items():
            out = f"/out/{setting}-{tool}"
            steps[setting, tool] = "as_user profkit " + launch.format(out=out)
            steps[setting, tool, "attach"] = ATTACH.format(attach.format(out=out))
    steps["end"] = "kill -KILL $(cat pid)"
    results = guest.run(tmp_path_factory.mktemp("guest"), steps,
                        [compile_program(cache, source)
                         for source in ("dcpi/known.c", "heap/known_sites.c")])
    for name in ("start", *SETTINGS, "end"):
        results[name].check()
    return results


def launched(results, setting, tool):
    """The tool's output file, and the counts that the program printed."""
    stdout = results[setting, tool].check().stdout
    calls = {name: int(count) for name, count in re.findall(r"calls (\w+) (\d+)", stdout)}
    assert len(calls) == 3
    return results.files / f"{setting}-{tool}", calls


def assert_three_to_one(heavy, light):
    assert 0.6 < heavy / (heavy + light) < 0.9


def test_sample(kit, results, setting):
    leaves = Counter()
    for line in kit.run("report", launched(results, setting, "sample")[0], "--format",
                        "folded").stdout.splitlines():
        if stack := re.fullmatch(r"known;_start;.*;main;(?:repeat;)?(?:.*;)?(\w+) (\d+)", line):
            leaves[stack[1]] += int(stack[2])
    assert_three_to_one(leaves["store_all"], leaves["load_all"])
    assert leaves["clock_nanosleep"] >= 20, leaves


def test_dappprof(results, setting):
    report, calls = launched(results, setting, "dappprof")
    counts = parse_dappprof(report.read_text())["COUNT"]
    assert [counts[name] for name in ("store_all", "load_all", "repeat")] == [
        calls["store_all"], calls["load_all"], 2]


def test_perfcnt(results, setting):
    report, calls = launched(results, setting, "perfcnt")
    tables = parse_perfcnt(report.read_text())
    assert (tables["COUNT"]["rand_r"], tables["COUNT"]["nanosleep"]) == (calls["rand_r"], 1)
    assert tables["ELAPSED"]["nanosleep"] > 190e6


def test_heap(kit, results, setting):
    truth = own_books(results[setting, "heap"].check().stdout)
    saved = json.loads(kit.run("report", "--format", "json",
                               results.files / f"{setting}-heap").stdout)
    counted = Counter()
    for site in saved["heap"]["sites"]:
        counted[site["function"]] += site["values"]["alloc_space"]
    assert {name: counted[name] for name in truth} == \
        {name: site["alloc_space"] for name, site in truth.items()}


def test_dprof(results, setting):
    rows = Histogram(launched(results, setting, "dprof")[0].read_text()).rows
    written, loaded = ([row for row in rows if row.object.startswith(name)]
                       for name in ("written", "loaded"))
    assert_three_to_one(sum(row.writes for row in written), sum(row.reads for row in loaded))


def test_dcpid(kit, results, setting):
    rows = by_procedure(kit.run("dcpiprof", "-db", launched(results, setting, "dcpid")[0]).stdout)
    assert_three_to_one(rows["store_all"].samples, rows["load_all"].samples)


def verdict(results, setting, what):
    return re.search(rf"^  (\w+) +{what}", results[setting, "doctor"].check().stdout, re.M)[1]


@pytest.mark.parametrize("tool", TOOLS)
def test_doctor_agrees_on_launching_and_attaching(results, setting, tool):
    attempt = results[setting, tool, "attach"]
    assert verdict(results, setting, f".*{tool}.* on a command") == "yes"
    assert verdict(results, setting, f".*{tool}.* on a running process") == (
        "no" if setting == "yama" else "yes")
    if setting == "defaults":
        attempt.check()
    else:
        assert "kernel.yama.ptrace_scope=0" in attempt.check(1).stderr
        assert "kernel.yama.ptrace_scope=0" in results[setting, "doctor"].stdout


def test_what_needs_perf_says_so(results, setting):
    assert verdict(results, setting, "dcpid on the whole machine") == "no"
    assert verdict(results, setting, "perf samples of your processes") == "no"
    for step in ("machine", "event"):
        assert "perf_event_paranoid is 3" in results[setting, step].check(1).stderr
