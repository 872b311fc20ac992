"""-p, --delay, --no-children and times with units, on every profiling tool."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until
from sampling import needs, saved_books

SAMPLERS = ["sample", "dprof", "dcpid"]
CASES = [*((tool, mode) for tool in SAMPLERS for mode in ("user", "no_perf")),
         ("dappprof", "user"), ("perfcnt", "user")]
for_every_tool = pytest.mark.parametrize("tool, mode", CASES)
PARENT, CHILDREN = {"early", "late"}, {"in_first_child", "in_last_child"}


def arguments(tool, *options, command=()):
    own = {"sample": ["-file", "/dev/null"], "dcpid": ["db"]}.get(tool, ["--out", "/dev/null"])
    return [tool, "--save", "run.pb.gz", *own, *options, *(["--", *command] if command else [])]


def seen(kit, tool):
    """Which of the program's workers ran. perfcnt sees only the call that ends a child."""
    lines = kit.run("report", "run.pb.gz", "--format", "folded").stdout.splitlines()
    names = {frame for line in lines for frame in line.rsplit(" ", 1)[0].split(";")}
    if tool != "perfcnt":
        return names & (PARENT | CHILDREN)
    return ({"late"} if "getppid" in names else set()) | (CHILDREN if "getuid" in names else set())


def watches_a_process(pid):
    try:
        return any("pidfd" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:  # one was closed meanwhile
        return False


@for_every_tool
def test_a_delayed_command_is_profiled_from_then_on_with_its_children(kit, tool, mode):
    kit.run(*arguments(tool, "--delay", "300ms", command=[kit.build("sample/family.c"), 0.02, 1]),
            status=7, **needs(mode))
    assert seen(kit, tool) == {"late"} | CHILDREN
    assert "status 7" in kit.run("report", "run.pb.gz", "--format", "top").stdout


@pytest.mark.parametrize("tool, mode", [*CASES, ("dapptrace", "user")])
def test_the_children_of_a_command_can_be_left_out(kit, tool, mode):
    kit.run(*arguments(tool, "--no-children", "--no-args",
                       command=[kit.build("sample/family.c"), 0, 0.3]), status=7, **needs(mode))
    assert seen(kit, tool) - {"early"} == {"late"}
    report = json.loads(kit.run("report", "run.pb.gz", "--format", "json").stdout)
    assert dict(report["properties"])["scope"].endswith("without its children")
    if tool == "sample":
        books = saved_books(kit, "run.pb.gz")
        assert books["running"] == pytest.approx(books["kernel_cpu"], rel=0.1, abs=5)


@for_every_tool
def test_the_children_of_a_process_can_be_left_out(kit, tool, mode):
    target = kit.spawn(kit.build("sample/family.c"), 0, 60, unprivileged=True)
    children = f"/proc/{target.pid}/task/{target.pid}/children"
    wait_until(lambda: open(children).read(), "the first child")
    kit.run(*arguments(tool, "-p", target.pid, "--no-children", "--duration", "0.2s", "--delay",
                       "10 ms"), **needs(mode))
    assert seen(kit, tool) - {"early"} == {"late"} and target.poll() is None


@pytest.mark.parametrize("tool", [*SAMPLERS, "dappprof"])
def test_a_command_that_ends_during_the_delay_is_an_error(kit, tool):
    refusal = kit.run(*arguments(tool, "--delay", "1h", command=["sh", "-c", "exit 3"]), status=1)
    assert "ended during the delay, with status 3" in refusal.stderr
    assert not list(kit.dir.iterdir())


@pytest.mark.parametrize("tool", ["dappprof", "perfcnt"])
def test_a_child_that_is_left_out_is_not_traced(kit, tool):
    script = "grep TracerPid /proc/self/status; true"
    run = kit.run(*arguments(tool, "--no-children", command=["bash", "-c", script]))
    assert run.stdout.split() == ["TracerPid:", "0"]


@pytest.mark.parametrize("tool", [*SAMPLERS, "dappprof"])
def test_a_process_that_ends_during_the_delay_is_an_error(kit, tool):
    target = kit.spawn("sleep", 60)
    profkit = kit.spawn(kit.profkit, *arguments(tool, "-p", target.pid, "--delay", "7d"))
    wait_until(lambda: watches_a_process(profkit.pid), "the delay")
    target.kill()
    assert profkit.wait(timeout=30) == 1
    assert f"process {target.pid} ended during the delay" in profkit.stderr.read()


def test_a_repeat_keeps_the_runs_before_one_that_ends_during_the_delay(kit):
    """The second run ends at once, and the first outlasts the delay."""
    script = "test -e ran && exit 3; touch ran; sleep 1.5"
    run = kit.run(*arguments("sample", "--repeat", 3, "--delay", "0.5",
                             command=["sh", "-c", script]), status=3)
    assert "run 2 of 3 is the last" in run.stderr
    assert "exited with status 3" in kit.run("report", "run.pb.gz").stdout


@pytest.mark.parametrize("tool", [*SAMPLERS, "dappprof"])
def test_a_delayed_command_that_cannot_be_attached_to_is_waited_for(kit, tool):
    """Nobody may trace a program that they may not read."""
    shutil.copy(shutil.which("cat"), kit.dir / "cat")
    (kit.dir / "cat").chmod(0o111)
    profkit = kit.spawn(kit.profkit, *arguments(tool, "--delay", "10ms", command=["./cat"]),
                        unprivileged=True)
    assert "cannot" in profkit.stderr.readline()
    profkit.stdin.write("alive\n")
    profkit.stdin.flush()
    assert profkit.stdout.readline() == "alive\n" and profkit.poll() is None
    profkit.stdin.close()
    assert profkit.wait(timeout=30) == 1


def test_the_gate_refuses_a_run_whose_start_is_left_out(kit):
    script = "until test -s {}; do sleep 0.02; done"
    for name, delay in ("whole", "0"), ("late", "50ms"):
        kit.run("sample", "--delay", delay, "0.1", "-file", "/dev/null", "--save", name, "--",
                "sh", "-c", script.format(name))
    assert "first 50.0 ms are left out" in kit.run("report", "late").stdout
    gate = kit.run("diff", "whole", "late", "--no-args", "--fail-above=1000", status=4)
    assert "not made with the same --delay" in gate.stdout
    assert "Cannot judge" not in kit.run("diff", "late", "late", "--fail-above=1000").stdout


def test_a_signal_during_the_delay_reaches_the_command(kit):
    script = "trap 'echo ended; exit' TERM; echo ready; while sleep 0.01; do :; done"
    profkit = kit.spawn(kit.profkit,
                        *arguments("sample", "--delay", "7d", command=["sh", "-c", script]))
    assert profkit.stdout.readline() == "ready\n"
    profkit.send_signal(signal.SIGTERM)
    assert profkit.stdout.readline() == "ended\n" and profkit.wait(timeout=30) == 1


@pytest.mark.parametrize("duration, interval",
                         [("50ms", "500us"), ("0.05", "0.5"), ("50 MS", ".0005s")])
def test_times_are_taken_with_and_without_units(kit, duration, interval):
    target = kit.spawn("sleep", 60)
    kit.run(*arguments("sample", "-p", target.pid, duration, interval))
    report = json.loads(kit.run("report", "run.pb.gz", "--format", "json").stdout)
    assert report["period"] == 500_000 and report["duration_ns"] >= 50e6


@pytest.mark.parametrize("words, message", [
    (["sample", "make", "-j2"], "sample -- make -j2"),
    (["dcpid", "db", "make", "-j2"], "dcpid ... -- make -j2"),
    (["sample", "-p", "1", "--", "true"], "either -p or a command"),
    (["sample", "--delay", "5 fortnights", "--", "true"], "as in 100ms"),
    (["dprof", "-sigusr", "--delay", "1", "true"], "-sigusr and --delay cannot be combined"),
    (["dcpid", "--no-children", "db"], "needs --pid or a command")])
def test_a_mistake_is_answered_with_its_remedy(kit, words, message):
    assert message in kit.run(*words, status=2).stderr
