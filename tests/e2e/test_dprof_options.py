"""dprof's command line: triggers, bounds, buckets, pausing and refusals."""
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import require
from histogram import Histogram, profile

ARRAY_BYTES = 65536
ALL_STAGES = "a\nb\nc\nlone\n"


@pytest.fixture
def stages(kit):
    return kit.build("memory/stages.c")


def addresses(first_line):
    """Of the three arrays and of use_b, as stages.c prints them."""
    return dict(zip(["a", "b", "c", "use_b"], (int(x, 16) for x in first_line.split()[1:5])))


def used_arrays(result, starts):
    used = {name for row in result.rows for name in "abc"
            if 0 <= row.address - starts[name] < ARRAY_BYTES}
    return used | ({"lone"} & set(result.objects()))


def has_counters():
    require("perf")
    counted = subprocess.run(["perf", "stat", "-x,", "-e", "cycles:u", "true"], text=True,
                             capture_output=True)
    return counted.returncode == 0 and counted.stderr[0].isdigit()


@pytest.mark.parametrize("option, size", [
    ("", 16384), ("-page", 16384), ("-line", 128), ("-hex", 64), ("-oct", 32), ("-quad", 16),
    ("-double", 8), ("-int", 4), ("--bucket 0x1000", 4096),
])
def test_bucket_size(kit, stages, option, size):
    result = profile(kit, "-ms", 0.25, *option.split(), stages, input="b\n")
    start = addresses(result.run.stdout)["b"]
    rows = [row for row in result.rows if row.object.startswith("arrays")]
    assert all(row.address % size == 0 for row in result.rows)
    assert any(row.address % (2 * size) for row in rows)
    for row in rows:
        assert 0 <= row.address - start < ARRAY_BYTES
        assert row.object == f"arrays+{row.address - start + ARRAY_BYTES:#x}"
        assert row.reads == row.writes > 0


@pytest.mark.parametrize("bounds, expected", [
    ("-damin {b:#x} -damax {b_end:#x}", "b"),
    ("-damin {b} -damax {c}", "b"),
    ("-damin arrays -damax arrays", "a b c"),
    ("-damin arrays+0x20000 -damax arrays", "c"),
    ("-damin stages:lone -damax stages:lone", "lone"),
    pytest.param("-pcmin use_b -pcmax use_b", "b", marks=pytest.mark.sanitize),
    ("-pcmin {use_b:#x} -pcmax use_b", "b"),
    ("-pcmin use_a -pcmax use_c -damin {b} -damax arrays", "b c"),
])
def test_bounds(kit, bounds, expected):
    stages = kit.build("memory/stages.c", "-fno-toplevel-reorder")
    starts = addresses(kit.run("dprof", "-out", "unused", stages, input="").stdout)
    words = bounds.format(**starts, b_end=starts["c"] - 1).split()
    result = profile(kit, "-int", *words, stages, input=ALL_STAGES)
    result.rows = [row for row in result.rows if row.address != starts["c"]]
    assert used_arrays(result, starts) == set(expected.split())
    assert result.outcomes["outside the bounds"] >= 30


@pytest.mark.parametrize("option, expected", [
    ("-damin=arrays+0x10000", "b c lone"), ("-damax=arrays+0xffff", "a"),
    ("-pcmin=use_c", "c lone"), ("-pcmax=use_b", "a b"),
])
def test_one_bound_alone(kit, option, expected):
    stages = kit.build("memory/stages.c", "-fno-toplevel-reorder")
    result = profile(kit, option, stages, input=ALL_STAGES)
    assert used_arrays(result, addresses(result.run.stdout)) == set(expected.split())


def test_bounds_are_inclusive(kit):
    program = kit.build("memory/objects.c")
    word = "records+560004"
    result = profile(kit, "-int", "-damin", word, "-damax", word, program, "file")
    assert list(result.objects()) == ["records"]


def test_a_symbol_that_is_never_loaded_is_reported(kit, stages):
    result = profile(kit, "-damin", "libnone.so:table", stages, input="a\n")
    assert not result.rows and "a symbol was not found" in result.text


def read_until(stream, text):
    while text not in (line := stream.readline()):
        assert line, f"ended before {text!r}"


@pytest.mark.parametrize("source", ["perf", "ptrace"])
@pytest.mark.parametrize("receiver", ["dprof", "command", "job"])
def test_sigusr_toggles_and_never_reaches_the_command(kit, stages, receiver, source):
    dprof = kit.start("dprof", "-sigusr", "-verbose", "--source", source, "-out", "histogram",
                      stages, start_new_session=True)
    first_line = dprof.stdout.readline()
    pid = {"dprof": dprof.pid, "command": int(first_line.split()[0]), "job": -dprof.pid}[receiver]
    for stage, state in ("a", "on"), ("b", "paused"), ("c", "on"), ("lone", None):
        print(stage, file=dprof.stdin, flush=True)
        read_until(dprof.stdout, stage)
        if state:
            os.kill(pid, signal.SIGUSR1)
            read_until(dprof.stderr, f"sampling is {state}")
    dprof.communicate()
    assert dprof.returncode == 0
    result = Histogram((kit.dir / "histogram").read_text())
    assert used_arrays(result, addresses(first_line)) == {"b", "lone"}


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_sigusr_is_kept_from_a_command_that_signals_itself_at_once(kit, source):
    for _ in range(5):
        result = profile(kit, "-sigusr", "--source", source, "sh", "-c", "kill -USR1 $$; echo on")
        assert result.run.stdout == "on\n"


def test_sigusr_without_a_signal_says_why_there_is_nothing(kit, stages):
    result = profile(kit, "-sigusr", stages, input="a\n")
    assert result.samples == 0 and "no SIGUSR1 came" in result.text


@pytest.mark.sanitize
def test_input_output_and_status_are_the_commands(kit):
    data = bytes(range(256)) * 4096
    (kit.dir / "in").write_bytes(data)
    with (kit.dir / "in").open() as stdin, (kit.dir / "out").open("w") as stdout:
        profile(kit, "sh", "-c", "cat; exit 7", stdin=stdin, stdout=stdout, status=7)
    assert (kit.dir / "out").read_bytes() == data


def test_the_report_follows_the_output_even_after_a_crash(kit):
    run = kit.run("dprof", "sh", "-c", "echo first; kill -SEGV $$", status=128 + signal.SIGSEGV)
    first, _, report = run.stdout.partition("\n")
    assert first == "first" and Histogram(report).remarks


@pytest.mark.parametrize("deny", [(), ("perf_event_open",)])
def test_attaching_without_privilege(kit, stages, deny):
    target = kit.spawn(stages, unprivileged=True)
    target.stdin.write("lone\n" * 500)
    target.stdin.flush()
    target.stdout.readline()
    result = profile(kit, "-p", target.pid, "--duration", 0.4, unprivileged=True, deny=deny)
    assert result.objects()["lone"] >= 0.8 * result.in_user_code > 10
    assert not deny or "through ptrace" in result.text
    assert target.poll() is None


@pytest.mark.parametrize("options, interval", [("", 1), ("-itimer", 100), ("-ms 4", 4)])
def test_the_timer_follows_cpu_time(kit, stages, options, interval):
    result = profile(kit, "-verbose", *options.split(), stages, input="a\n" * 6)
    assert f"every {interval} ms" in result.run.stderr
    assert re.search(r"thread 0 \(stages\): \d+ samples\n.*lost: \d+ of", result.run.stderr)
    assert 0.5 * 360 / interval <= result.samples <= 1.5 * 360 / interval + 1


def test_a_software_event_overflows_and_gives_its_own_address(kit):
    program = kit.build("memory/patterns.c")
    every, fourth = (profile(kit, "-cntr", "page-faults", "-ovfl", period, "--bucket", 4096,
                             kit.build("memory/stages.c"), input="a\n") for period in (1, 4))
    start = addresses(every.run.stdout)["a"]
    touched = [row for row in every.rows if 0 <= row.address - start < ARRAY_BYTES]
    assert [row.address for row in touched] == list(range(start, start + ARRAY_BYTES, 4096))
    assert [row for row in touched if row.writes != 1] == []
    assert every.outcomes["given by the event"] == every.addressed
    assert every.samples / 5 <= fourth.samples <= every.samples / 3
    stores = profile(kit, "-cntr", "page-faults", "-ovfl", 1, program, 1, "stores")
    assert stores.objects(thread=1)["stream"] and not stores.objects(thread=0)["stream"] > 1


def test_a_period_that_would_be_throttled_is_raised(kit, stages):
    result = profile(kit, "-cntr", "cpu-clock", "-ovfl", 1, "true")
    period = re.search(r"-ovfl raised from 1 to (\d+)", result.run.stderr)[1]
    assert f"every {period} cpu-clock" in result.text


def test_hardware_counters(kit, stages):
    if not has_counters():
        pytest.skip("this machine has no hardware counters")
    result = profile(kit, "-hwpc", "-ovfl", 1000000, stages, input="lone\n" * 3)
    assert "every 1000000 cycles" in result.text
    assert result.objects()["lone"] >= 0.8 * result.in_user_code > 50


@pytest.mark.parametrize("deny", [(), ("perf_event_open",)])
def test_without_counters_cycles_fall_back_and_others_are_refused(kit, stages, deny):
    if not deny and has_counters():
        pytest.skip("this machine has hardware counters")
    for option in "-hwpc", "-cntr=16":
        result = profile(kit, option, stages, input="lone\n", deny=deny)
        assert "in place of cycles" in result.run.stderr and result.objects()["lone"] > 20
    refusal = kit.run("dprof", "-cntr", 25, "touch", "ran", status=1, deny=deny)
    assert "cannot count L1-dcache-load-misses" in refusal.stderr
    assert not (kit.dir / "ran").exists()


@pytest.mark.sanitize
@pytest.mark.parametrize("options, complaint", [
    ("-itimer -hwpc", "-itimer and -hwpc cannot be combined"),
    ("-ms 5 -cntr 0", "-ms and -cntr cannot be combined"),
    ("-ovfl 5 -itimer", "-itimer and -ovfl cannot be combined"),
    ("-page -int", "-page and -int cannot be combined"),
    ("-p 1", "-p and a command cannot be combined"),
    ("-sigusr --no-stop", "-sigusr and --no-stop cannot be combined"),
    ("--source ptrace --no-stop", "cannot be combined"),
    ("--source ptrace -cntr page-faults", "cannot be combined"),
    ("-out same -pout same", "cannot both go to 'same'"),
    ("-damin 0x2000 -damax 4096", "-damin 0x2000 is above -damax 4096"),
    ("-pcmin 9 -pcmax 8", "-pcmin 9 is above -pcmax 8"),
    ("-damin arrays+8 -damax arrays+4", "is above"),
    ("-damin 0xfg", "takes an address"),
    ("-pcmax nothing", "has no function or variable 'nothing'"),
    ("--bucket 48", "power of two"),
    ("-ms 0", "above 0"),
    ("-ovfl 0", "from 1"),
    ("-threadspermem 0", "from 1"),
    ("-cntr 1", "no counterpart"),
    ("-cntr 99", "no counterpart"),
    ("-cntr frobs", "unknown event 'frobs'"),
])
def test_wrong_usage_is_refused_before_the_run(kit, stages, options, complaint):
    run = kit.run("dprof", *options.split(), stages, input="", status=2)
    assert complaint in run.stderr and not run.stdout


@pytest.mark.parametrize("option", ["-out", "-pout"])
def test_an_unwritable_file_is_refused_before_the_run(kit, stages, option):
    run = kit.run("dprof", option, "missing/file", stages, input="", status=1)
    assert "missing/file" in run.stderr and not run.stdout


@pytest.mark.parametrize("option", ["-out", "-pout", "--save", "--html"])
def test_an_output_never_replaces_the_program(kit, stages, option):
    program = shutil.copy(stages, kit.dir / "program")
    run = kit.run("dprof", option, "program", program, input="", status=2)
    assert "would replace the program" in run.stderr
    assert program.read_bytes() == stages.read_bytes()
