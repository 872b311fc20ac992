"""-p, --delay, --no-children and times with units, on every profiling tool."""
import json
import signal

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


@for_every_tool
def test_a_delayed_command_is_profiled_from_then_on_with_its_children(kit, tool, mode):
    kit.run(*arguments(tool, "--delay", "300ms", command=[kit.build("sample/family.c"), 0.02, 1]),
            status=7, **needs(mode))
    assert seen(kit, tool) == {"late"} | CHILDREN
    assert "status 7" in kit.run("report", "run.pb.gz", "--format", "top").stdout


@for_every_tool
def test_the_children_of_a_command_can_be_left_out(kit, tool, mode):
    kit.run(*arguments(tool, "--no-children", "--no-args",
                       command=[kit.build("sample/family.c"), 0, 0.3]), status=7, **needs(mode))
    assert seen(kit, tool) - {"early"} == {"late"}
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
    (["dcpid", "--no-children", "db"], "needs --pid or a command")])
def test_a_mistake_is_answered_with_its_remedy(kit, words, message):
    assert message in kit.run(*words, status=2).stderr
