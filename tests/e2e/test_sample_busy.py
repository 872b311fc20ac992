"""Threads that run for tens of microseconds between waits, against what they measure themselves."""
import itertools
import re

import pytest

from fake_machine import gvisor, many_cpus
from harness import long_test
from sampling import MODES, Sampled, in_every_mode, other_warnings, needs, owner, saved_books

pytestmark = pytest.mark.alone
SHAPES = ("server", "ring", "workers")
# Between them, these have each shape and each mode twice, and every setting.
USUAL_CASES = {
    ("server", "root", "wall", "idle"), ("server", "no_perf", "cpu", "idle"),
    ("ring", "user", "wall", "idle"), ("ring", "no_perf", "wall", "crowded"),
    ("workers", "root", "cpu", "idle"), ("workers", "user", "cpu", "crowded"),
}


def cases():
    for case in itertools.product(SHAPES, MODES, ("wall", "cpu"), ("idle", "crowded")):
        yield pytest.param(*case, marks=() if case in USUAL_CASES else long_test)


@pytest.mark.parametrize("shape, mode, clock, machine", cases())
def test_shares_and_totals(kit, shape, mode, clock, machine):
    for _ in range(4 if machine == "crowded" else 0):
        kit.spawn("sh", "-c", "while :; do :; done")
    options = ["--cpu"] if clock == "cpu" else []
    seconds = 10 if machine == "crowded" else 8 if mode == "no_perf" else 5
    run = Sampled(kit, *options, "--", kit.build("sample/crowd.c"), shape, seconds, mode=mode)
    truth = {name: 1000 * seconds for name, seconds in run.measured().items()}
    running, states = run.only("running"), run.states()
    errors = {name: 100 * (running.count(name) / running.count() - truth[name] / truth["running"])
              for name in ("heavy", "light")}
    print(errors, states, truth, run.books())
    assert max(map(abs, errors.values())) <= 5, run.stderr + run.report.split("----")[0]
    assert states["running"] == pytest.approx(truth["running"], rel=0.03)
    assert not other_warnings(run.stderr)
    if clock == "wall":
        assert states["runnable"] == pytest.approx(truth["runnable"], rel=0.05)
        # The program cannot tell a stop from a sleep.
        assert states["blocked"] + run.books()["held"] == pytest.approx(truth["blocked"], rel=0.05)


@in_every_mode
def test_the_cost_of_perf_at_each_switch_is_warned_of(kit, mode):
    brief = Sampled(kit, "--", kit.build("sample/threads.c"), "ping", 1, mode=mode)
    assert ("The threads switch very often" in brief.stderr) == (mode != "no_perf")
    steady = Sampled(kit, "--", kit.build("sample/phases.c"), 0.3, mode=mode)
    assert "switch very often" not in steady.stderr


@in_every_mode
def test_the_first_screen_has_the_books(kit, mode):
    target = kit.spawn(kit.build("sample/crowd.c"), "ring", 60, **owner(mode))
    run = Sampled(kit, target.pid, 1, mode=mode)
    for text in (run.stderr, run.report):
        assert re.search(r"^CPU Time: +\S+ m?s in the samples; the kernel counted \S+ m?s$",
                         text, re.M)
        assert re.search(r"^Thread Time: +\S+ s counted and .* held by profkit; the threads lived",
                         text, re.M)
    books = run.books()
    assert books["running"] == run.states()["running"]
    assert books["lifetimes"] == pytest.approx(9000, rel=0.05)
    assert (books["held"] > 0) == (run.header("Thread Stops") != "0")


@pytest.mark.parametrize("tool", [["sample", 10, 50, "-file", "/dev/null"], ["dprof", "-ms", 50]],
                         ids=["sample", "dprof"])
def test_time_that_was_missed_is_warned_of_on_the_first_screen(kit, tool):
    """Without perf, processes that live between two looks are never seen."""
    script = "for i in $(seq 2000); do /bin/true; done"
    result = kit.run(*tool, "--", "sh", "-c", script, **needs("no_perf"))
    assert re.search(r"The samples stand for \S+% less CPU time than the kernel", result.stderr)


@in_every_mode
def test_dprof_counts_the_running_time_of_a_server(kit, mode):
    result = kit.run("dprof", "--save", "p.pb.gz", "--out", "p.txt", "--",
                     kit.build("sample/crowd.c"), "server", 2, **needs(mode))
    truth = 1000 * float(re.search(r"^running (.*)", result.stdout, re.M)[1])
    assert saved_books(kit, "p.pb.gz")["running"] == pytest.approx(truth, rel=0.03)
    assert "\n# CPU Time: " in (kit.dir / "p.txt").read_text()


def test_dcpid_without_perf_finds_the_work_of_a_server(kit):
    result = kit.run("dcpid", "db", "--", kit.build("sample/crowd.c"), "server", 6,
                     **needs("no_perf"))
    truth = {name: float(seconds) for name, seconds in map(str.split, result.stdout.splitlines())}
    table = kit.run("dcpiprof", "-db", "db", "-i", "crowd").stdout
    folded = kit.run("report", "db", "--format", "folded").stdout
    counts = [(line, int(line.rsplit(" ", 1)[1])) for line in folded.splitlines()]
    share = sum(count for line, count in counts if "heavy" in line) / sum(n for _, n in counts)
    assert share == pytest.approx(truth["heavy"] / truth["running"], abs=0.06)
    assert "CPU Time" in table and "Warning" not in table


def test_without_syscall_and_schedstat_files_stops_give_the_stacks(kit):
    run = Sampled(kit, "--", kit.build("sample/phases.c"), 2, env=gvisor(kit))
    assert run.header("Sample Source").startswith("ptrace")
    run.assert_whole(0.98)
    total = sum(run.measured().values())
    for name, seconds in run.measured().items():
        assert run.count(name) / run.count() == pytest.approx(seconds / total, abs=0.07), name
    assert run.only("running").count("in_sleep") < 0.1 * run.states()["running"]


def test_without_those_files_waits_still_end_on_time(kit):
    run = Sampled(kit, "--", kit.build("sample/waits.c"), 0.5, env=gvisor(kit))
    assert [line.split()[1:] for line in run.stdout.splitlines()[1:]] == [["0", "0"]] * 5
    assert run.whole("in_epoll_wait") > 0.8 * run.count(thread="epoll_wait") > 300


def test_without_those_files_a_sleeper_still_gets_its_name(kit):
    """Nothing there shows that a thread has run for a moment."""
    (kit.dir / "late.c").write_text("""
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>
static void *sleep_twice(void *name) {
    usleep(100000), prctl(PR_SET_NAME, name), usleep(500000);
    return NULL;
}
int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, sleep_twice, "sleeper") || pthread_join(thread, NULL);
}""")
    kit.execute("gcc", "-O2", "-pthread", "-o", "late", "late.c")
    assert Sampled(kit, "--", "./late", env=gvisor(kit)).count(thread="sleeper") > 300


def test_a_flood_of_switches_is_not_sampled_however_many_cpus_there_are(kit):
    """These threads switch 5,600 times a second: too often for samples, not for the timer."""
    traced = kit.execute("strace", "-f", "-e", "trace=ioctl", "--seccomp-bpf", kit.profkit,
                         "sample", "--no-stop", "-file", "/dev/null", "--",
                         kit.build("sample/crowd.c"), "workers", 1, env=many_cpus(kit, 64),
                         **needs("root"))
    assert "PERF_EVENT_IOC_DISABLE" in traced.stderr
