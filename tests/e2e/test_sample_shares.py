"""The numbers, against programs that time themselves."""
import re

import pytest

from sampling import Sampled, in_every_mode, in_modes, owner, shell_times

pytestmark = pytest.mark.alone
SOURCES = {"root": "perf", "user": "perf", "no_perf": "ptrace"}


def timing_itself(kit, mode, program, seconds):
    run = Sampled(kit, "--", kit.build(f"sample/{program}.c"), seconds, mode=mode)
    assert run.header("Sample Source").startswith(SOURCES[mode])
    return run, {name: 1000 * seconds for name, seconds in run.measured().items()}


def assert_adds_up(run, counted, total):
    """The holds make up the rest, but some of them fall before `main`, while images are read."""
    books = run.books()
    assert counted <= 1.03 * total and counted + books["held"] >= 0.97 * total, books
    assert books["counted"] + books["held"] == pytest.approx(books["lifetimes"], rel=0.03)


@in_every_mode
def test_cpu_shares(kit, mode):
    """The program's clock also runs while profkit holds it."""
    run, measured = timing_itself(kit, mode, "shares", 2)
    total, held = sum(measured.values()), run.books()["held"]
    for name, milliseconds in measured.items():
        expected = milliseconds * (1 - held / total)
        assert run.count("main", name) == pytest.approx(expected, abs=0.03 * total), name
    counted = sum(run.count("main", name) for name in measured)
    assert_adds_up(run, counted, total)


@in_every_mode
def test_phases_of_user_code_kernel_and_sleep(kit, mode):
    run, measured = timing_itself(kit, mode, "phases", 4)
    running = run.only("running")
    counted = {name: (run if name == "in_sleep" else running).count("main", name)
               for name in measured}
    assert counted == pytest.approx(measured, abs=0.03 * 4000)
    assert_adds_up(run, run.count("main"), 4000)


@in_every_mode
def test_cpu_option_leaves_out_sleep(kit, mode):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/phases.c"), 0.6, mode=mode)
    assert re.search(r"runnable 0, blocked 0$", run.report)
    assert run.count("in_sleep") < 0.1 * run.count()
    assert min(run.count("in_user"), run.count("in_read")) > 0.25 * run.count()


def test_kernel_frames_appear_where_permitted(kit):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/phases.c"), 0.5, mode="root")
    assert run.count("vfs_read") > 0.5 * run.count("in_read") > 0
    assert run.header("Thread Stops") == "0"


def test_without_stops_kernel_time_is_not_given_to_a_neighbour(kit):
    run = Sampled(kit, "--cpu", "--no-stop", "--", kit.build("sample/phases.c"), 1, mode="user")
    assert run.header("Thread Stops") == "0"
    assert run.count("[kernel, caller unknown]") > 0.3 * run.count()
    assert 0.3 * run.count() < run.count("in_user") < 0.7 * run.count()


@in_every_mode
def test_threads_that_share_a_cpu_are_runnable(kit, mode):
    busy = kit.build("sample/shares.c")
    run = Sampled(
        kit, "--", "taskset", "-c", "0", "sh", "-c", f"{busy} .5 & {busy} .5; wait", mode=mode
    )
    states = re.findall(
        r"shares.*running (\d+).*runnable (\d+)", run.report.split("Thread states:")[1]
    )
    assert len(states) == 2
    for running, runnable in states:
        assert int(runnable) > 0.3 * (int(running) + int(runnable)) > 100


@in_every_mode
def test_every_thread_has_every_tick(kit, mode):
    target = kit.spawn(kit.build("sample/threads.c"), "idle", 60, 40, **owner(mode))
    lock = target.stdout.readline().split()[1]
    run = Sampled(kit, target.pid, 0.5, 2.5, mode=mode)
    totals = [int(count) for count in re.findall(r"^    (\d+) Thread_", run.report, re.M)]
    assert totals == pytest.approx([200] * 41, abs=3)
    assert run.whole("wait_for_lock") == pytest.approx(40 * 200, rel=0.02)
    assert run.report.split("Thread states:")[1].count(f"futex on {lock}") == 40


@in_every_mode
def test_one_worker_among_many_sleepers(kit, mode):
    run = Sampled(kit, "--", kit.build("sample/threads.c"), "mixed", 0.9, 100, mode=mode)
    assert run.count("work", thread="worker") == pytest.approx(
        1000 * run.measured()["work"], rel=0.15
    )


@in_every_mode
def test_waits_too_short_to_look_at(kit, mode):
    run = Sampled(kit, "--", kit.build("sample/threads.c"), "ping", 0.8, mode=mode)
    for name in ("ask", "answer"):
        assert run.count(name) == pytest.approx(1000 * run.measured()[name], rel=0.15), run.report


@pytest.mark.parametrize("microseconds", [50, 1000])
def test_sleeps_near_their_timer_slack_warn_without_perf(kit, microseconds):
    run = Sampled(kit, "--", kit.build("sample/naps.c"), 0.5, microseconds, mode="no_perf")
    assert ("sleeps are often missed" in " ".join(run.report.split())) == (microseconds == 50)
    if microseconds > 50:
        assert run.count("naps") == pytest.approx(1000 * run.measured()["naps"], rel=0.1)


@in_modes(["user", "no_perf"])
@pytest.mark.parametrize("options", [[], ["--cpu"]], ids=["wall", "cpu"])
def test_time_in_stops_is_not_running_time(kit, mode, options):
    """Reading this stack takes longer than a tick. The run outlasts the budget's savings."""
    timed = f"{kit.build('sample/deep.c')} 1.5 15000; times"
    run = Sampled(kit, *options, "--", "bash", "-c", timed, mode=mode)
    cpu = 1000 * shell_times(run.stdout)
    assert run.states()["running"] == pytest.approx(cpu, rel=0.03)
    assert 0 < run.books()["held"] < 0.25 * cpu
    assert run.only("running").whole("bottom") > 0.9 * cpu


def test_without_perf_an_exit_is_not_given_to_the_last_function(kit):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/large.c"), mode="no_perf")
    in_exit = run.books()["kernel_cpu"] - 1000 * run.measured()["all"]
    assert run.count("[exit]") == pytest.approx(in_exit, rel=0.25, abs=10)
    assert run.count("[exit]") > 0


def test_nor_is_the_stack_of_a_sleeper_that_frees_the_memory_unknown(kit):
    """At this interval it has been at work for long before a sweep finds it."""
    run = Sampled(kit, 10, 10, "--", kit.build("sample/large.c"), "sleepers",
                  mode="no_perf")
    assert run.only("running").count("[stack unknown]") == 0


@pytest.mark.parametrize("case", ["killed", "worker"])
def test_nor_is_a_call_that_a_kill_has_ended_given_to_the_exit(kit, case):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/large.c"), case, mode="no_perf",
                  status=137)
    assert run.count("[kernel, caller unknown]") > 0.5 * run.count()
