"""dapptrace's lines against what programs know of their own calls."""
import json
import os
import pty
import random
import re
import signal
import time
from collections import Counter
from statistics import median

import pytest

from harness import long_test, require, wait_until
from probing import (SOURCES, Attachment, assert_counts, code_of, finish_target, kill_outright,
                     parse_dappprof, read_proc, request, start_target, tracer_of)
from programs import ROOT
from servers import CLIENTS, HOST, POSTGRESQL, SERVERS
from tracing import DROPPED, Trace, expected_lines, read_trace, trace

EXACT = ("-cFl", "--only", "t_*")
LEFT = "(left by an exception, longjmp or coroutine switch)"


def traced(kit):
    return kit.build("probe/traced.c")


def has_ended(pid):
    try:
        return "State:\tZ" in read_proc(pid, "status")
    except OSError:
        return True


def fill(pipe):
    os.set_blocking(pipe, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(pipe, b"#" * 4095 + b"\n")
    os.set_blocking(pipe, True)


@pytest.mark.sanitize
@pytest.mark.parametrize("mode, status", [("exact", 0), ("exec", 0), ("segv", 139), ("kill", 137)])
@pytest.mark.parametrize("shortest", [[], ["--min", "1ns"]], ids=["all", "min"])
def test_the_lines_are_exactly_the_calls(kit, mode, status, shortest):
    result = trace(kit, *EXACT, *shortest, traced(kit), mode, status=status)
    assert result.by_thread() == expected_lines(result.stdout)
    result.assert_books()


@pytest.mark.threads
def test_lines_come_while_the_target_runs_and_none_is_lost_at_the_detach(kit):
    target = start_target(kit, traced(kit), "detach", unprivileged=True)
    with Attachment(kit, target.pid, "dapptrace", *EXACT, unprivileged=True):
        print(file=target.stdin, flush=True)
        truth = expected_lines("".join(iter(target.stdout.readline, "ready\n")))
        wait_until(lambda: (kit.dir / "report").exists()
                   and read_trace(kit).by_thread()[target.pid] == truth[target.pid][:-1], "lines")
    assert read_trace(kit).by_thread() == truth
    finish_target(target)


@pytest.mark.threads
def test_a_storm_of_processes_and_short_threads(kit):
    result = trace(kit, "-ce", "--only", "numbered", traced(kit), "storm")
    assert_counts(result.report)
    result.assert_books()
    assert not result.dropped
    # Each call is its thread's first, so its probes fault pages in. That is not the call's time.
    assert median(map(int, re.findall(r"(\d+) <- ", result.text))) == 0


def test_a_threads_first_call_is_not_slow_for_being_that(kit):
    result = trace(kit, "-c", "--min", "1us", "--only", "numbered", traced(kit), "storm")
    assert_counts(result.report)
    assert result.starts["numbered"] < result.report["COUNT"]["numbered"] / 2


def test_tail_calls_that_a_filter_hides_share_one_warning(kit):
    text = trace(kit, "--only", "t_hands_*", traced(kit), "exact").report.text
    [names] = re.findall(r"Warning: (.*) can end in a tail call", text)
    assert sorted(names.split(", ")) == ["t_hands_on", "t_hands_over"]


def test_the_plain_lines_go_to_standard_error(kit):
    result = kit.run("dapptrace", "--only", "s_hangs", traced(kit), "slow")
    assert result.stderr == ("-> s_hangs(0x1, 0x2, 0x3)\n<- s_hangs (unfinished)\n\n"
                             "Probes: 1 function, 1 timed, 0 only counted, 0 skipped\n"
                             "Traced: 1 call, 0 dropped\n")


def test_a_terminal_gets_the_same(kit):
    master, terminal = pty.openpty()
    kit.run("dapptrace", "--only", "s_hangs", traced(kit), "slow", stderr=terminal)
    seen = b""
    while not seen.endswith(b"dropped\r\n"):
        seen += os.read(master, 4096)
    assert seen.endswith(b"0 skipped\r\nTraced: 1 call, 0 dropped\r\n")
    os.close(master)
    os.close(terminal)


def test_only_slow_calls_with_their_times(kit):
    result = trace(kit, "-deo", "--min", "10ms", "--only", "s_*", traced(kit), "slow")
    truth = {int(number): (int(inside) // 1000, int(outside) // 1000)
             for number, inside, outside in map(str.split, result.stdout.splitlines())}
    heading, *lines = (line.split(None, 3) for line in result.text.strip().splitlines())
    assert heading == ["RELATIVE", "ELAPSED", "CPU", "CALL(args) = return"]
    times = [int(line[0]) for line in lines]
    assert times == sorted(times)
    assert [line[3] for line in lines[-2:]] == ["-> s_hangs(0x1, 0x2, 0x3)",
                                                "<- s_hangs (unfinished)"]
    seen = {}
    for start, end in zip(lines, lines[1:]):
        if match := re.match(r"-> s_naps\((\w+),", start[3]):
            number = int(match[1], 16)
            inside, outside = seen[number] = truth[number]
            assert max(10_000, 0.99 * inside) <= int(end[1]) <= 1.01 * outside
            assert end[3] == "<- s_naps " + (LEFT if number > 100 else f"= {number + 1:#x}")
            assert number % 100 != 50 or int(end[2]) < int(end[1])
    assert set(seen) >= {50, 150} | {n for n, (inside, _) in truth.items() if inside > 10_100}


@pytest.mark.parametrize("is_attached", [pytest.param(False, marks=long_test), True],
                         ids=["launched", "attached"])
def test_a_stalled_reader_holds_nothing_up(kit, is_attached):
    """Standard error is full from the start, and is read only once the target has done its work:
    a signal, a dlopen, a fork, and more threads with full rings than profkit keeps."""
    reading, writing = os.pipe()
    fill(writing)
    options = "dapptrace", "-cl", "--only", "numbered", "-u", "traced"  # -u follows each dlopen
    if is_attached:
        target = start_target(kit, traced(kit), "flood")
        code = code_of(target.pid)
        tool = kit.start(*options, "-p", target.pid, stderr=writing)
        wait_until(lambda: code_of(target.pid)[min(code)] != code[min(code)], "the probes")
    else:
        tool = target = start_target(kit, kit.profkit, *options, traced(kit), "flood",
                                     stderr=writing)
    os.close(writing)
    request(target)
    print(file=target.stdin, flush=True)
    calls = int(target.stdout.readline().split()[2])
    peak_kb = re.search(r"VmHWM:\s+(\d+)",
                        read_proc(tracer_of(tool) if is_attached else tool.pid, "status"))[1]
    assert int(peak_kb) < 130_000  # the rings of all its threads had over 200 MB
    with open(reading) as stream:
        text = stream.read()  # too long for `Trace`
    assert tool.wait() == 0
    started, dropped = text.count("-> numbered("), sum(map(int, DROPPED.findall(text)))
    counts = parse_dappprof(text[text.rindex("\nCALL "):])["COUNT"]
    assert started + dropped == calls == counts["numbered"] and started > 100_000 < dropped
    assert " ./. " in text  # the threads that were not kept
    first_thread = re.search(r"\d+/\d+ +", text)[0]
    following = 0
    for line in re.findall(first_thread + "(.*)", text):
        if line.startswith("--"):
            following += int(line.split()[1])
        elif line.startswith("->"):
            assert line.startswith(f"-> numbered({following:#x},")
        else:
            assert line == f"<- numbered = {~following % 2**64:#x}"
            following += 1
    assert following == 120_001


@pytest.mark.parametrize("ending", ["read", "interrupted again",
                                    pytest.param("killed", marks=long_test)])
def test_the_probes_come_out_while_the_reader_is_stalled(kit, ending):
    reading, writing = os.pipe()
    fill(writing)
    target = start_target(kit, traced(kit), "detach")
    code = code_of(target.pid)
    with open(reading) as stream:
        tool = kit.start("dapptrace", *EXACT, "--out", "-", "-p", target.pid, stdout=writing)
        os.close(writing)
        assert tool.stderr.readline().startswith("Tracing")
        print(file=target.stdin, flush=True)
        truth = expected_lines("".join(iter(target.stdout.readline, "ready\n")))
        tool.send_signal(signal.SIGKILL if ending == "killed" else signal.SIGINT)
        wait_until(lambda: "TracerPid:\t0" in read_proc(target.pid, "status"), "the detach")
        assert code_of(target.pid) == code
        finish_target(target)
        if ending == "read":
            assert Trace(stream.read()).by_thread() == truth and tool.wait() == 0
        elif ending == "interrupted again":
            wait_until(lambda: tool.send_signal(signal.SIGINT) or tool.poll(), "the end")
        tool.stderr.read()  # which ends with the tracer


@pytest.mark.parametrize("tool", ["dapptrace", "dappprof"])
def test_ctrl_z_stops_a_tool_that_waits_for_its_pager(kit, tool):
    """A shell gives its prompt back only once the whole job has stopped."""
    reading, writing = os.pipe()
    fill(writing)
    process = kit.start(tool, "--out", f"/dev/fd/{writing}", "--only", "numbered", "sh", "-c",
                        f"echo $$; exec {traced(kit)} storm", pass_fds=[writing], process_group=0)
    os.close(writing)
    command = int(process.stdout.readline())
    assert process.stdout.readline().startswith("calls")
    wait_until(lambda: has_ended(command), "the command's end")
    wait_until(lambda: process.send_signal(signal.SIGTSTP)
               or "State:\tT" in read_proc(process.pid, "status"), "the stop")
    process.send_signal(signal.SIGCONT)
    with open(reading) as stream:
        assert "Probes: 1 function" in stream.read()
    assert process.wait() == 0


def test_a_full_disk_is_named_for_the_json_too(kit):
    run = kit.run("dapptrace", "--format", "trace", "--out", "/dev/full", "--only", "s_hangs",
                  traced(kit), "slow", status=1)
    assert "No space left" in run.stderr


@pytest.mark.threads
@pytest.mark.parametrize("out, message", [("/dev/full", "No space left"), ("-", "Broken pipe")])
def test_an_output_that_fails_ends_the_run_but_not_the_target(kit, out, message):
    target = start_target(kit, kit.build("probe/busy.c", SOURCES / "shapes.S", "-Os"))
    code = code_of(target.pid)
    tool = kit.start("dapptrace", "--out", out, "-p", target.pid)
    tool.stdout.close()
    assert tool.wait(60) == 1 and message in tool.stderr.read()
    assert code_of(target.pid) == code
    assert "all results were right" in finish_target(target)


def trace_unharmed(kit, options, *command):
    plain = kit.execute(*command, status=None)
    result = trace(kit, *options, *command, status=plain.returncode)
    assert result.stdout == plain.stdout
    assert_counts(result.report)
    result.assert_books()
    return result


@pytest.mark.sanitize
def test_exceptions_thread_exits_and_backtraces(kit):
    result = trace_unharmed(kit, ["-c"], kit.build("probe/unwinding.cc", "-O2", cc="g++"))
    assert result.text.count(f"<- throws {LEFT}") == result.text.count(f"<- rethrows {LEFT}") == 50
    assert Counter(re.findall(r"<- catches = (\w+)", result.text)) == {"0x0": 25, "0x1": 25}


@long_test
@pytest.mark.parametrize("way", ["running", "handling", "handled"])
def test_cancelling_threads_that_are_always_in_probes(kit, way):
    program = kit.build("probe/cancelled.cc", cc="g++")
    result = kit.run("dapptrace", "--out", "/dev/null", program, way)
    assert result.stdout == kit.execute(program, way).stdout


def test_longjmp_coroutines_and_new_processes(kit):
    result = trace_unharmed(kit, ["-a"], kit.build("probe/switching.c"))
    assert result.text.count(f"<- jumps_out {LEFT}") == 400 and result.starts["in_child"] == 9000


def test_a_stack_within_the_threads_own(kit):
    result = trace_unharmed(kit, ["-c"], kit.build("probe/inner_stack.c"), "coroutine")
    assert re.search(r"<- outer = \w+ \(resumed\)", result.text)


def test_signals_inside_probes(kit):
    program = kit.build("probe/interrupted.c")
    result = trace(kit, "-c", "--only", "step", "--only", "stores", program)
    assert_counts(result.report)
    result.assert_books()


@pytest.mark.sanitize  # which also has the probes built by another compiler
@pytest.mark.parametrize("options", [["-co"], ["-c", "--min", "1ns"]], ids=["all", "min"])
def test_every_register_and_flag_is_kept(kit, options):
    program = kit.build("probe/registers.c", SOURCES / "registers.S")
    result = trace(kit, *options, program)
    assert result.stdout == kit.execute(program).stdout and result.starts
    assert_counts(result.report)


def test_functions_that_can_only_be_counted(kit):
    program = kit.build("probe/shapes.c", SOURCES / "shapes.S", "-O2", cc="gcc")
    result = trace(kit, "-c", "--why", "--only", "holds_data", program)
    assert result.text.count(" (only counted)") == result.report["COUNT"]["holds_data"] > 0
    assert "holds_data (in shapes) is not timed" in result.report.text


@pytest.mark.parametrize("globs", [["descends", "*memalign", "_dl_*"],
                                   pytest.param(["*"], marks=long_test)], ids=["some", "all"])
def test_deep_recursion_many_threads_and_the_loader(kit, globs):
    result = trace(kit, "-cU", *(f"--only={glob}" for glob in globs), kit.build("probe/crowded.c"))
    for name in "descends", "memalign":
        assert f"calls {name} {result.report['COUNT'][name]}\n" in result.stdout
    result.assert_books()
    assert result.starts["descends"] > 65_000 and result.starts["_dl_fixup"] > 0


@pytest.mark.parametrize("turns", [2, pytest.param(100, marks=long_test)])
def test_attaching_over_and_over_and_being_killed(kit, turns):
    target = start_target(kit, kit.build("probe/busy.c", SOURCES / "shapes.S", "-Os"))
    chance = random.Random(1)
    for turn in range(turns):
        tool = kit.start("dapptrace", "--out", "/dev/null", "-p", target.pid)
        assert tool.stderr.readline().startswith("Tracing")
        tracer = tracer_of(tool)
        tool.send_signal(signal.SIGINT if turn % 2 else signal.SIGCONT)
        time.sleep(chance.uniform(0, 0.002))
        kill_outright(tool, tracer)
        request(target)
        with Attachment(kit, target.pid, "dapptrace", "-c", "--only", "on_request", "--only",
                        "linger"):
            request(target)
        result = read_trace(kit)
        result.assert_books()
        assert result.starts["on_request"] == 100
    assert "all results were right" in finish_target(target)


def slices_by_thread(text):
    """As lines without their numbers, with the depths that the slices' times give."""
    threads = {}
    for event in json.loads(text)["traceEvents"]:
        if event["ph"] == "X":
            lines, ends = threads.setdefault(event["tid"], ([], []))
            start = round(event["ts"] * 1000)
            end = start + round(event["dur"] * 1000)
            while ends and ends[-1] <= start:
                ends.pop()
            assert not ends or end <= ends[-1]
            lines.append("  " * len(ends) + "-> " + event["name"])
            ends.append(end)
    return {tid: lines for tid, (lines, _) in threads.items()}


@pytest.mark.sanitize
@pytest.mark.threads
def test_every_call_is_a_slice_of_the_saved_trace(kit):
    run = kit.run("dapptrace", *EXACT, "--save", "run", "--format", "trace", "--out", "json",
                  traced(kit), "exact")
    starts = {tid: [line.split("(")[0] for line in lines if "->" in line]
              for tid, lines in expected_lines(run.stdout).items()}
    direct = (kit.dir / "json").read_text()
    assert slices_by_thread(direct) == starts
    saved = kit.run("report", "--format", "trace", "run").stdout
    assert sorted(map(str, json.loads(saved)["traceEvents"])) == sorted(
        map(str, json.loads(direct)["traceEvents"]))
    assert kit.run("report", "run").stdout == run.stderr
    assert "t_lands;t_jumps" in kit.run("report", "--format", "folded", "run").stdout
    twice = slices_by_thread(kit.run("report", "--format", "trace", "run", "run").stdout)
    assert twice == {tid: 2 * lines for tid, lines in starts.items()}
    for option in "--to=1ms", "--holders", "--format=processes":
        assert "does not apply to a trace" in kit.run("report", option, "run", status=1).stderr


def test_the_timeline_keeps_the_longest_calls_and_says_so(kit):
    notes = kit.run("dapptrace", "--format", "trace", "--out", "json", "--only", "shared", "--only",
                    "crowd", kit.build("probe/crowded.c")).stderr
    names = Counter(re.findall(r'"name":"(\w+)","ph":"X"', (kit.dir / "json").read_text()))
    assert names == {"crowd": 8, "shared": 100_000 - 8}
    calls = int(re.search(r"Traced: (\d+)", notes)[1])
    assert f"leaves out {calls - 100_000} that" in notes


def test_a_trace_that_was_saved_earlier_still_opens(kit):
    text = kit.run("report", "--format", "trace", ROOT / "tests/fixtures/dapptrace.pb.gz").stdout
    assert list(slices_by_thread(text).values()) == [
        2 * ["-> s_serves", "  -> s_naps"] + ["-> s_hangs"]]


@pytest.mark.parametrize("options, message", [
    (["--min", "soon"], "--min"), (["--format", "json"], "text or trace")])
def test_bad_options_are_named(kit, options, message):
    assert message in kit.run("dapptrace", *options, "true", status=2).stderr


@long_test
@pytest.mark.parametrize("shortest", [[], ["--min", "20us"]], ids=["all", "min"])
def test_a_serving_postgresql(kit, shortest):
    start, programs = SERVERS["postgresql"]
    require(*programs)
    with start(kit.dir) as server:
        log = kit.dir / "postgresql/log"  # the server's and its steady clients'
        logged = len(log.read_text())
        with Attachment(kit, server.pid, "dapptrace", "-cFle", *shortest):
            run = kit.execute(POSTGRESQL / "pgbench", "-h", HOST, "-p", server.port, "-U",
                              "postgres", "-n", "-c", 2, "-t", 5, "postgres")
        assert "actually processed: 10/10" in run.stdout
        assert "number of failed transactions: 0 " in run.stdout
        before = sum(server.replies_by_client())
        wait_until(lambda: sum(server.replies_by_client()) > before + 200, "replies")
        assert len(server.replies_by_client()) >= CLIENTS
        assert not re.search("(?i)error|fatal|panic|aborted|terminated", log.read_text()[logged:])
    result = read_trace(kit)
    assert result.starts["PortalRun"] > 0 and "Calls are missing" not in result.report.text
    if not shortest:
        result.assert_books()
