"""When things happened: stalls, ranges of time, traces and processes."""
import json
import re
import shutil
from collections import Counter

import pytest

from harness import require
from programs import ROOT, TARGETS
from sampling import MODES, Sampled, in_every_mode, in_modes
from servers import SERVERS, postgresql
from timed import as_json, folded, share_under

FIXTURES = ROOT / "tests" / "fixtures"


def stalled(kit, mode, seconds, at, way):
    """The run, its JSON report, and when the program says that its 30 ms stall began and ended."""
    run = Sampled(kit, "--", kit.build("sample/stall.c"), seconds, at, 30, way, mode=mode)
    report = as_json(kit, run.saved)
    truth = [run.measured()[edge] - report["time_ns"] / 1e9 for edge in ("began", "ended")]
    return run, report, truth


def check_stall(report, truth):
    """A busy host may add stalls of its own, so this one need not be alone."""
    stalls = report["timeline"]["stalls"]
    edges = [(stall["from_ns"] / 1e9, stall["to_ns"] / 1e9) for stall in stalls]
    found = [i for i, pair in enumerate(edges) if list(pair) == pytest.approx(truth, abs=0.003)]
    assert found, f"{truth} is not among {edges}"
    return stalls[found[0]]


@pytest.mark.alone
@in_modes(["no_perf"])
def test_a_stall_in_ten_seconds_is_placed_and_explained(kit, mode):
    run, report, truth = stalled(kit, mode, 10, 6.3, "compute")
    stall = check_stall(report, truth)
    assert "rebuild_table" in stall["stack"]
    in_range = folded(kit, run.saved, "--from", f"{stall['from_ns']}ns", "--to",
                      f"{stall['to_ns'] / 1e6} ms")
    assert share_under(in_range, "rebuild_table") >= 85
    assert share_under(folded(kit, run.saved, "--from", truth[0], "--to", truth[1]),
                       "rebuild_table") >= 85
    assert re.match(r"Stall: [\d.]+ ms from [\d.]+ s: ", run.stderr)


@pytest.mark.alone
@in_every_mode
@pytest.mark.parametrize("way", ["sleep", "lock"])
def test_a_stall_of_waiting_is_placed_and_explained(kit, mode, way):
    run, report, truth = stalled(kit, mode, 1.5, 0.9, way)
    check_stall(report, truth)
    in_range = folded(kit, run.saved, "--from", truth[0], "--to", truth[1],
                      *(["--holders"] if way == "lock" else []))
    assert share_under(in_range, "rebuild_table") >= 85


@pytest.mark.sanitize
def test_the_parts_of_a_run_add_up_to_it(kit):
    run, report, truth = stalled(kit, None, 1, 0.5, "compute")

    def total(*options):
        """On an idle machine no sample is runnable, and `report` then refuses that filter."""
        result = kit.run("report", run.saved, "--format", "folded", *options, status=None)
        assert result.returncode == 0 or ("runnable" in options and "no sample" in result.stderr)
        return sum(int(line.split()[-1]) for line in result.stdout.splitlines())

    assert total("--to", "0.3") + total("--from", "300ms", "--to", ".7s") + total(
        "--from", "0.7") == pytest.approx(total(), abs=6)
    for state in ("running", "runnable", "blocked"):
        assert total("--from", 0, "--to", "1h", "--state", state) == pytest.approx(
            total("--state", state), abs=2)
    assert total("--state", "waiting") == total("--state", "blocked") + total("--state", "runnable")
    assert not share_under(folded(kit, run.saved, "--to", "400ms"), "rebuild_table")

    # A saved part keeps the run's times.
    kit.run("report", run.saved, "--from", "0.3", "--out", "late.pb.gz")
    around = ["--from", truth[0] - 0.1, "--to", truth[1] + 0.1]
    assert share_under(folded(kit, "late.pb.gz", *around), "rebuild_table") == pytest.approx(
        share_under(folded(kit, run.saved, *around), "rebuild_table"), abs=2)
    assert as_json(kit, "late.pb.gz")["duration_ns"] == report["duration_ns"] - 300_000_000


@pytest.mark.sanitize
def test_diff_compares_the_same_part_of_two_runs(kit):
    program = kit.build("sample/stall.c")
    early, late = (Sampled(kit, "--", program, 0.8, at, 200, "compute").saved
                   for at in (0.05, 0.55))
    table = kit.run("diff", early, late, "--from", "0.5s", "--focus", "rebuild_table").stdout
    assert re.search(r"^ +0 +\d+ ms .* new .*count_to", table, re.M), table
    assert "no sample passes" in kit.run("diff", late, late, "--to", "0.4", "--focus",
                                         "rebuild_table", status=1).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("options, status, message", [
    (["--from", "soon"], 2, "--from takes a time such as 1.5s or 200ms, not 'soon'"),
    (["--to", "5 parsecs"], 2, "--to takes a time"), (["--from=-1"], 2, "--from takes a time"),
    (["--from", "2", "--to", "1000ms"], 2, "--to 1000ms must be later than --from 2"),
    (["--from", "1e30"], 2, "--from takes a time"),
    (["--from", "500"], 1, "the range lies outside the profile")])
def test_a_bad_range_is_refused(kit, options, status, message):
    assert message in kit.run("report", FIXTURES / "timeline-1.pb.gz", *options,
                              status=status).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("options", [["--from", "1ms"], ["--holders"], ["--format", "trace"],
                                     ["--format", "processes"]])
def test_an_earlier_file_says_that_it_has_no_timeline(kit, options):
    old = FIXTURES / "format-1.pb.gz"
    assert "the profile has no timeline" in kit.run("report", old, *options, status=1).stderr
    text = kit.run("report", old, "--format", "waits").stdout
    assert "This profile has no timeline" in text and "futex 0x5601408fc0a0: 96.0 ms" in text
    assert "timeline" not in as_json(kit, old)


@pytest.mark.sanitize
def test_a_saved_timeline_still_reads_the_same(kit):
    saved = FIXTURES / "timeline-1.pb.gz"
    text = "".join(kit.run("report", saved, *options).stdout for options in (
        ["--format", "waits"], ["--format", "processes"],
        ["--format", "folded", "--holders", "--from", "50ms", "--to", "100ms"]))
    assert text == (FIXTURES / "timeline-1.txt").read_text()


def test_pprof_sees_the_same_totals_and_drops_the_timeline(kit):
    require("/usr/bin/go")
    run = Sampled(kit, "--", kit.build("sample/blockers.c"), "chain", 0.3)
    pprof = ["/usr/bin/go", "tool", "pprof", "-symbolize=none"]
    top = kit.execute(*pprof, "-top", "-nodefraction=0", "-sample_index=samples", run.saved).stdout
    assert f"of {run.count()} total" in top
    assert int(re.search(r"(\d+) +[\d.]+%  in_the_way$", top, re.M)[1]) == run.count("in_the_way")
    kit.execute(*pprof, "-proto", "-output", "rewritten.pb.gz", run.saved)
    assert "has no timeline" in kit.run("report", "rewritten.pb.gz", "--holders", status=1).stderr


@pytest.mark.sanitize
def test_a_trace_has_nested_slices_at_their_times(kit):
    program = kit.build("sample/stall.c")
    run = Sampled(kit, "--", program, 0.8, 0.3, 200, "sleep")
    began, ended = (run.measured()[edge] * 1e6 - as_json(kit, run.saved)["time_ns"] / 1e3
                    for edge in ("began", "ended"))
    events = json.loads(kit.run("report", run.saved, "--format", "trace").stdout)["traceEvents"]
    names = {event["name"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert names["thread_name"] == "stall" and "stall" in names["process_name"]
    slices = [event for event in events if event["ph"] == "X"]
    ends = []
    for event in slices:
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert event["dur"] >= 0 and (not ends or event["ts"] + event["dur"] <= ends[-1])
        ends.append(event["ts"] + event["dur"])
    longest = max((event for event in slices if event["name"] == "rebuild_table"),
                  key=lambda event: event["dur"])
    assert began - 3000 <= longest["ts"] and longest["ts"] + longest["dur"] <= ended + 3000
    assert longest["dur"] >= 190_000


@in_every_mode
def test_the_first_screen_of_a_build_names_its_slowest_file(kit, mode):
    require("make", "g++")
    shutil.copy(TARGETS / "sample/compile_me.cc", kit.dir / "heavy_parser.cc")
    for name in ("lexer", "main", "util"):
        (kit.dir / f"{name}.cc").write_text("#include <cstdio>\nint f() { return puts(\"\"); }\n")
    (kit.dir / "Makefile").write_text("all: lexer.o heavy_parser.o main.o util.o\n")
    run = Sampled(kit, "--", "make", "-j2", mode=mode)
    assert re.search(r"^Processes, \d+, by CPU time:\n +[\d.]+% .* cc1plus … heavy_parser\.cc  \[",
                     run.stderr, re.M), run.stderr
    assert share_under(folded(kit, run.saved, "--holders", "--thread", "g++"),
                       "toplev::main(int, char**)") >= 70


@pytest.mark.sanitize
@in_every_mode
def test_processes_have_their_lines_parents_times_and_ends(kit, mode):
    script = ("sleep 0.2; sh -c 'sleep 0.2; exit 3'; sh -c 'sleep 0.2; kill -KILL $$'; "
              "perl -e 'select undef, undef, undef, 0.1; $0 = q(busy </script>); "
              "select undef, undef, undef, 0.3'; "
              f"{kit.build('sample/stage.c')} source 0; exit 5")
    run = Sampled(kit, "--", "sh", "-c", script, mode=mode, status=5)
    shell, *others = as_json(kit, run.saved)["timeline"]["processes"]
    assert (shell["command"], shell["status"]) == (f"sh -c {script}", "exit 5")
    first, failed, killed, titled = [one for one in others if one["parent"] == shell["pid"]][:4]
    assert [one["command"] for one in (first, failed, killed)] == [
        "sleep 0.2", "sh -c sleep 0.2; exit 3", "sh -c sleep 0.2; kill -KILL $$"]
    assert titled["title"] == "busy </script>" and titled["command"].startswith("perl -e select")
    # Only from Linux 6.15 does the kernel tell of another's child.
    for process, status in (first, "exit 0"), (failed, "exit 3"), (killed, "SIGKILL"):
        assert process["status"] in (status, "unknown")
        assert process["end_ns"] - process["start_ns"] >= 150e6
        assert process["cpu_ns"] + process["waiting_ns"] == pytest.approx(
            process["end_ns"] - process["start_ns"], rel=0.05)
    assert first["start_ns"] < failed["start_ns"] < killed["start_ns"] < titled["start_ns"]
    text = kit.run("report", run.saved, "--format", "processes").stdout
    assert re.search(rf"^ +\d+ +{failed['pid']} .*s {{6}}sleep 0\.2$", text, re.M), text


@pytest.mark.sanitize
def test_no_args_keeps_command_lines_out_of_every_output(kit):
    command = ["--", "sh", "-c", "sleep 0.1; true", "hunter2"]
    plain = Sampled(kit, *command)
    hidden = Sampled(kit, "--no-args", "--html", "page.html", *command)
    assert "hunter2" in plain.stderr
    assert "hunter2" not in hidden.stderr + hidden.report + (kit.dir / "page.html").read_text()
    kit.run("report", plain.saved, "--no-args", "--out", "cleaned.pb.gz")
    for name in ("json", "html", "trace", "processes"):
        assert "hunter2" in kit.run("report", plain.saved, "--format", name).stdout
        for source in [hidden.saved], ["cleaned.pb.gz"], [plain.saved, "--no-args"]:
            assert "hunter2" not in kit.run("report", *source, "--format", name).stdout


@pytest.mark.alone
def test_each_backend_of_postgresql_has_its_title(kit):
    require(*SERVERS["postgresql"][1])
    with postgresql(kit.dir) as server:
        pids = server.processes()
        runs = [Sampled(kit, server.pid, 1, mode=mode) for mode in MODES]
    for run in runs:
        master, *others = as_json(kit, run.saved)["timeline"]["processes"]
        assert master["pid"] == server.pid and master["start_ns"] < 0 and not master["title"]
        assert {one["pid"] for one in others} == set(pids[1:])
        kinds = Counter(re.sub(r"\(\d+\).*", "", one["title"]) for one in others)
        assert kinds["postgres: postgres postgres 127.0.0.1"] == 8
        assert kinds["postgres: checkpointer"] == kinds["postgres: walwriter"] == 1
        assert {one["status"] for one in others} == {"running"}
        assert len(re.findall(r"% .* postgres: postgres postgres 127", run.stderr)) == 5
