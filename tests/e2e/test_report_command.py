"""`profkit report`: formats, filters, merging, other tools' files, and bad input."""
import gzip
import json
import re

import pytest

from examples import AS_SHOWN, MAIN_THREAD, awkward, demo, flat, sample_profile
from harness import require
from synthetic import Frame, Image, Profile, field

GO = "/usr/bin/go"


@pytest.fixture
def saved(kit):
    return demo().save(kit.dir / "demo.pb.gz")


def folded(kit, *arguments):
    return sorted(kit.run("report", "--format", "folded", *arguments).stdout.splitlines())


def as_json(kit, *arguments):
    return json.loads(kit.run("report", "--format", "json", *arguments).stdout)


def our_totals(kit, path, metric):
    totals = {}
    for function in as_json(kit, path)["functions"]:
        if function["total"][metric] and function["name"] != "???":
            totals.setdefault(function["name"], []).append(
                (function["self"][metric], function["total"][metric]))
    return {name: values[0] for name, values in totals.items() if len(values) == 1}


def pprof_totals(kit, path, metric, unit):
    text = kit.execute(GO, "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none",
                       f"-sample_index={metric}", f"-unit={unit}", path).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(.*inline\))?$",
                      text, re.M)
    total = int(re.search(r"of (\d+)\w* total", text)[1])
    return total, {name: (int(own), int(cumulative)) for own, cumulative, name in rows}


def assert_same_as_pprof(kit, path, metric, unit):
    total, theirs = pprof_totals(kit, path, metric, unit)
    ours = our_totals(kit, path, metric)
    assert ours and ours == {name: theirs[name] for name in ours}
    metrics = as_json(kit, path)["metrics"]
    assert [entry["total"] for entry in metrics if entry["name"] == metric] == [total]


def test_pprof_shows_the_same_totals_for_a_real_run(kit):
    require(GO)
    kit.run("sample", "--save", "run.pb.gz", "--", kit.build("report/pipeline.c"))
    assert_same_as_pprof(kit, "run.pb.gz", "wall", "ns")
    assert {"main", "parse", "mix"} <= our_totals(kit, "run.pb.gz", "wall").keys()


def test_profiles_from_the_go_runtime_show_the_totals_of_pprof(kit):
    require(GO)
    kit.execute(kit.build("report/self_profile.go"))
    assert_same_as_pprof(kit, "cpu.pprof", "cpu", "ns")
    assert_same_as_pprof(kit, "heap.pprof", "alloc_space", "B")
    assert "main.fibonacci" in kit.run("report", "cpu.pprof").stdout


def test_a_file_that_pprof_rewrote_keeps_its_counts(kit, saved):
    require(GO)
    kit.execute(GO, "tool", "pprof", "-proto", "-symbolize=none", "-output=again.pb.gz", saved)
    assert folded(kit, "again.pb.gz") == folded(kit, saved)
    text = kit.run("report", "again.pb.gz").stdout
    assert "Another tool has rewritten" in text or "main  (in demo) + 41" in text


@pytest.mark.sanitize
class TestKnownProfile:
    def test_folded(self, kit, saved):
        assert folded(kit, saved) == ["demo;main;parse 300", "demo;main;parse;scan 600",
                                      "worker;libx.so.1+0x5940 900"]

    def test_top(self, kit, saved):
        lines = kit.run("report", saved, "--format", "top", "--limit", "3").stdout.splitlines()
        assert [" ".join(line.split()) for line in lines] == [
            "Profile: demo", "Total: 1.80 s wall", "", "SELF SELF% TOTAL TOTAL% FUNCTION",
            "900 ms 50.0% 900 ms 50.0% libx.so.1+0x5940 (in libx.so.1)",
            "600 ms 33.3% 600 ms 33.3% scan (in demo)", "300 ms 16.7% 900 ms 50.0% parse (in demo)",
            "0 0.0% (1 more; --limit 0 shows all)"]

    def test_json_holds_the_stacks(self, kit, saved):
        result = as_json(kit, saved)

        def names(index):
            stack = result["stacks"][index]
            outer = names(stack["caller"]) if "caller" in stack else []
            return outer + [result["functions"][stack["function"]]["name"]]

        assert [(names(sample["stack"]), sample["values"]) for sample in result["samples"]
                if sample["labels"]["state"] == "kernel"] == [(["main", "parse"], [300, 300000000])]

    def test_json_names_stay_text(self, kit):
        result = as_json(kit, awkward().save(kit.dir / "a"))
        assert [function["name"] for function in result["functions"]] == AS_SHOWN

    def test_a_recursion_counts_once(self, kit):
        profile = sample_profile()
        profile.add(["a", "b", "a", "b", "a"], 5)
        profile.add(["a", "b"], 2)
        assert our_totals(kit, profile.save(kit.dir / "a"), "samples") == {"a": (5, 7), "b": (2, 7)}

    @pytest.mark.parametrize("options, total", [
        ("--focus ^sc", 600), ("--focus parse --ignore scan", 300), ("--ignore main|nothing", 900),
        ("--thread worker", 900), ("--thread 4242 --focus scan", 600), ("--thread w*", 900),
        ("--state waiting", 900), ("--metric cpu", 900 * 10**6)])
    def test_filters(self, kit, saved, options, total):
        assert sum(int(line.split()[-1]) for line in folded(kit, saved, *options.split())) == total

    def test_a_filtered_report_says_so_and_keeps_the_share_of_its_losses(self, kit):
        saved = demo(estimated=180).save(kit.dir / "a")
        kit.run("report", saved, "--focus", "scan", "--out", "part.pb.gz")
        text = kit.run("report", "part.pb.gz").stdout
        assert "--focus 'scan' kept 33.3%" in text and "180 samples (10.0%)" in text

    def test_merging_lines_up_addresses_and_adds_the_header(self, kit):
        for name, start in ("a", 0x10000), ("b", 0x90000):
            profile = sample_profile(stops=2, **{"lost.why": 3})
            profile.add([Frame("f", 0x100, 4, image=Image("/usr/bin/demo", start))], 5,
                        **MAIN_THREAD)
            profile.save(kit.dir / name)
        text = kit.run("report", "a", "b").stdout
        for line in ("10 f  (in demo) + 4  [0x10104]\n", "Runs:            2,", "Stops:    4",
                     "6 samples: why", "Duration:        2.00 s"):
            assert line in text

    def test_times_with_callees_come_from_their_own_column_where_there_is_one(self, kit):
        profile = Profile("dappprof", types=[("elapsed_inclusive", "ns"), ("elapsed", "ns")])
        profile.add(["main"], 9, 2)
        profile.add(["[other callers]", "f"], 0, 7)
        assert our_totals(kit, profile.save(kit.dir / "a"), "elapsed")["main"] == (2, 9)
        assert "lacks some callers" in kit.run("report", "a", "--focus", "f", status=1).stderr

    def test_plain_pprof_on_standard_input(self, kit):
        profile = Profile(tool="", types=[("space", "bytes")])
        profile.add(["grow"], 3 << 20)
        profile.add(["shrink"], -1024)
        text = kit.run("report", "-", input=profile.encode(), text=False).stdout.decode()
        assert re.search(r"3.00 MiB .* grow .*\n *-1.00 KiB .* shrink", text)

    def test_a_profile_without_samples(self, kit):
        sample_profile().save(kit.dir / "a")
        assert "Call graph:\n\n" in kit.run("report", "a").stdout
        assert folded(kit, "a") == [] and as_json(kit, "a")["samples"] == []


def damaged(data):
    return data[:40] + bytes([data[40] ^ 0x55]) + data[41:]


def overflowing():
    profile = Profile(types=[("samples", "count")])
    profile.add(["a"], 2**62)
    profile.add(["b"], 2**62)
    return profile.encode()


BAD_FILES = {
    "is empty": lambda: b"",
    "not a pprof profile": lambda: b"Analysis of sampling demo (pid 1)\n",
    "is truncated": lambda: gzip.compress(demo().encode())[:-20],
    "is corrupt": lambda: damaged(gzip.compress(demo().encode())),
    "a location that is not there": lambda: demo().encode() + field(2, b"\x08\x63\x10\x01\x10\x01"),
    "wrong number of values": lambda: demo().encode() + field(2, b"\x10\x01"),
    "format version 9": lambda: demo().encode().replace(b"format=1", b"format=9"),
    "limit of 1048576 frames in a stack":
        lambda: demo().encode() + field(2, field(1, b"\1" * (2**20 + 1)) + field(2, b"\1\1")),
    "more than 63 bits": overflowing,
    "repeated text":
        lambda: Profile(tool="").encode() + field(6, b"x" * 2**20) + field(13, b"\5" * 10**5),
}


@pytest.mark.sanitize
@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_gets_one_message_and_leaves_the_output_alone(kit, reason):
    (kit.dir / "bad").write_bytes(BAD_FILES[reason]())
    (kit.dir / "out").write_text("before")
    result = kit.run("report", "bad", "--out", "out", status=1)
    assert result.stderr.startswith("report: cannot read bad: ") and reason in result.stderr
    assert result.stderr.count("report:") == 1 and (kit.dir / "out").read_text() == "before"


def test_an_oversized_file_is_refused_unread(kit):
    with open(kit.dir / "huge", "wb") as file:
        file.truncate(2**30 + 1)
    assert "larger than the limit" in kit.run("report", "huge", status=1).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("arguments, status, message", [
    ("", 2, "name a saved profile"), ("missing", 1, "No such file"),
    ("a --format svg", 2, "--format takes"), ("a --focus (", 2, "regular expression"),
    ("a --limit x", 2, "whole number"), ("a --state asleep", 2, "running or waiting"),
    ("a --metric heat", 1, "It has: samples, wall"), ("a --focus nowhere", 1, "no sample passes"),
    ("a --out no/such/file", 1, "cannot write"), ("a --out /dev/full", 1, "No space"),
    ("a --epoch latest", 2, "not one"), ("a slow", 1, "another interval"),
    ("a --format html --out a", 2, "would replace the profile"),
    ("a foreign", 1, "from another profiler")])
def test_mistakes_are_named(kit, arguments, status, message):
    demo().save(kit.dir / "a")
    flat({"f": 1}, period=10**7).save(kit.dir / "slow")
    Profile(tool="").save(kit.dir / "foreign")
    assert message in kit.run("report", *arguments.split(), status=status).stderr


def test_two_outputs_may_not_share_a_file(kit):
    result = kit.run("sample", "--save", "x", "--html", "./x", "--", "touch", "ran", status=2)
    assert "two outputs" in result.stderr and not (kit.dir / "ran").exists()
