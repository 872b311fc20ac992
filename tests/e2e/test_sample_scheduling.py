"""Targets and neighbours whose timing, priority or place could mislead or hold up the sampler."""
import os
import re
import signal
import time
from pathlib import Path
from statistics import median

import pytest

from harness import long_test, require, require_root, wait_until
from sampling import (Sampled, in_every_mode, in_modes, needs, other_warnings, owner, saved_books,
                      shell_times, warnings_of)

pytestmark = pytest.mark.alone
CPUS = sorted(os.sched_getaffinity(0))
on_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def real_time(kit):
    require("chrt")
    if kit.execute("chrt", "-f", 1, "true", status=None).returncode:
        pytest.skip("needs the right to real-time priority")
    return "chrt", "-f", 1


@pytest.mark.parametrize("mode, period_ms", [
    pytest.param("root", 24, marks=long_test), ("user", 24), ("no_perf", 3)])
def test_a_program_with_a_rhythm(kit, mode, period_ms):
    """The periods are those in which perf's timer is rationed, and a few ticks."""
    run = Sampled(kit, "--cpu", "--", kit.build("sample/rhythm.c"), 6, period_ms, mode=mode)
    truth = run.measured()
    assert run.count() == pytest.approx(1000 * sum(truth.values()), rel=0.03)
    # The timer runs in some 250 bursts, and a burst falls mostly in one of the two functions.
    assert run.count("early") / run.count() == pytest.approx(
        truth["early"] / sum(truth.values()), abs=0.12)


@on_two_cpus
def test_a_real_time_neighbour_does_not_keep_the_target_in_a_stop(kit):
    priority, busy = real_time(kit), kit.build("sample/shares.c")
    target = kit.spawn(kit.build("sample/crowd.c"), "ring", 60)
    profkit = kit.start("sample", target.pid, 60, "--source", "ptrace", "--save", "p.pb.gz",
                        "-file", "/dev/null")

    def bound_cpu():
        masks = [os.sched_getaffinity(int(tid)) for tid in os.listdir(f"/proc/{profkit.pid}/task")]
        return next(([*mask] for mask in masks if len(mask) == 1), None)

    def sampler_time():
        tasks = Path(f"/proc/{profkit.pid}/task").glob("*/schedstat")
        return max(int(task.read_text().split()[0]) for task in tasks)

    cpu, = wait_until(bound_cpu, "profkit to go to a CPU of the target's")
    os.sched_setaffinity(0, set(CPUS) - {cpu})  # or this test could itself wait behind the hog
    try:
        hog = kit.spawn("taskset", "-c", cpu, *priority, busy, 0.8)
        time.sleep(0.2)
        before = sampler_time()
        wait_until(lambda: sampler_time() - before > 5e6, "profkit to run again")
        assert hog.poll() is None
        hog.wait()
    finally:
        os.sched_setaffinity(0, CPUS)
    profkit.terminate()
    assert profkit.wait(timeout=30) == 0
    books = saved_books(kit, "p.pb.gz")
    assert books["held"] < 0.25 * books["running"]


@on_two_cpus
def test_a_real_time_target_is_sampled_from_another_cpu(kit):
    run = Sampled(kit, "--source", "ptrace", "--", *real_time(kit), kit.build("sample/phases.c"), 2)
    running = run.only("running")
    for name in ("in_user", "in_read"):
        assert running.count(name) == pytest.approx(1000 * run.measured()[name], rel=0.2)
    assert run.books()["held"] < 0.25 * running.count()


@on_two_cpus
def test_and_so_it_is_by_a_profkit_of_the_best_nice_level(kit):
    require_root()
    target = kit.spawn(*real_time(kit), kit.build("sample/phases.c"), 60)
    profkit = kit.spawn("nice", "-n", -40, kit.profkit, "sample", target.pid, 60, "--source",
                        "ptrace", "-file", "/dev/null")
    tasks = Path(f"/proc/{profkit.pid}/task")
    wait_until(lambda: len(os.listdir(tasks)) > 1, "the sampling thread")
    assert os.getpriority(os.PRIO_PROCESS, profkit.pid) == -20
    for _ in range(100):
        assert all(len(os.sched_getaffinity(int(tid))) > 1 for tid in os.listdir(tasks))
        time.sleep(0.01)


@on_two_cpus
def test_brief_runs_that_can_only_be_stopped_from_afar_are_warned_of(kit):
    command = "taskset", "-c", CPUS[1], kit.build("sample/threads.c"), "ping", 2
    run = Sampled(kit, "--source", "ptrace", "--", *command,
                  preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1]))
    assert "may have too much of the running time" in run.stderr
    running = run.only("running")
    assert running.count("ask") + running.count("answer") > 0.9 * running.count()


def test_without_stops_preempted_time_has_the_running_code(kit):
    busy = kit.build("sample/shares.c")
    run = Sampled(kit, "--no-stop", "--", "taskset", "-c", CPUS[0], "sh", "-c",
                  f"{busy} 1 & {busy} 1; wait", mode="user")
    assert run.only("waiting").count("main", thread="shares") > 0.9 * run.states()["runnable"] > 700


@in_every_mode
def test_a_target_that_ends_first_keeps_its_books(kit, mode):
    target = kit.spawn("bash", "-c", f"read; {kit.build('sample/shares.c')} 0.7; times",
                       **owner(mode))
    profkit = kit.start("sample", target.pid, 60, "--save", "p.pb.gz", "-file", "/dev/null",
                        **needs(mode))
    wait_until(lambda: len(os.listdir(f"/proc/{profkit.pid}/task")) > 1, "the sampling thread")
    cpu = 1000 * shell_times(target.communicate("\n")[0])
    assert not warnings_of(profkit.communicate(timeout=30)[1])
    books = saved_books(kit, "p.pb.gz")
    assert [books["running"], books["kernel_cpu"]] == pytest.approx([cpu, cpu], rel=0.04)


def test_processes_of_a_few_ticks_without_perf(kit):
    script = f"for i in $(seq 150); do {kit.build('sample/deep.c')} 0.006 1; done; times"
    run = Sampled(kit, "--cpu", "--", "bash", "-c", script, mode="no_perf")
    cpu = 1000 * sum(map(float, re.findall(r"m([\d.]+)s", run.stdout)))
    assert run.count("bottom") > 0.6 * cpu
    assert run.count() == pytest.approx(cpu, rel=0.04) or "The samples stand for" in run.stderr


@in_every_mode
@pytest.mark.parametrize("seconds", [0.7, 1.8], ids=["to_its_end", "for_a_while"])
def test_time_in_which_profkit_was_suspended_has_no_stack(kit, mode, seconds):
    target = kit.spawn(kit.build("sample/shares.c"), 60, **owner(mode))
    profkit = kit.start("sample", target.pid, seconds, "--save", "p.pb.gz", "-file", "/dev/null",
                        process_group=0, **needs(mode))
    wait_until(lambda: len(os.listdir(f"/proc/{profkit.pid}/task")) > 1, "the sampling thread")
    time.sleep(0.2)
    profkit.send_signal(signal.SIGTSTP)
    time.sleep(1.2)
    profkit.send_signal(signal.SIGCONT)
    assert profkit.wait(timeout=30) == 0
    books = saved_books(kit, "p.pb.gz")
    assert books["running"] == pytest.approx(books["kernel_cpu"], rel=0.03)
    assert books["counted"] + books["held"] == pytest.approx(books["lifetimes"], rel=0.03)
    folded = kit.run("report", "p.pb.gz", "--format", "folded").stdout
    unknown = sum(map(int, re.findall(r";\[stack unknown\] (\d+)$", folded, re.M)))
    assert 800 < unknown < 1400  # perf's ring holds the first samples
    if mode == "root":
        assert int(re.search(r"Thread Stops: +(\d+)", kit.run("report", "p.pb.gz").stdout)[1]) < 50


@pytest.mark.parametrize("seconds", [0.31, 0.35, 0.39])
def test_a_command_that_ends_between_two_ticks_lived_as_long_as_the_kernel_says(kit, seconds):
    run = Sampled(kit, 10, 100, "--source", "ptrace", "--", kit.build("sample/deep.c"), seconds, 1)
    books = run.books()
    assert books["lifetimes"] == pytest.approx(1000 * seconds, abs=15)
    assert run.states()["blocked"] == 0


def test_and_a_last_sleep_that_no_tick_saw_is_counted(kit):
    run = Sampled(kit, 10, 100, "--source", "ptrace", "--", kit.build("sample/deep.c"), 0.305, 1,
                  0.04)
    assert run.books()["lifetimes"] == pytest.approx(345, abs=15)


@in_every_mode
def test_many_threads_of_a_few_intervals_are_warned_of(kit, mode):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/lives.c"), 0.5, 1400, mode=mode)
    assert "the start of each is never sampled" in run.stderr


def test_and_so_are_a_few_in_each_of_many_runs(kit):
    result = kit.run("sample", "--repeat", 20, "-file", "/dev/null", "--source", "ptrace", "--",
                     kit.build("sample/lives.c"), 0.02, 1400)
    assert "the start of each is never sampled" in result.stderr


def test_and_a_shorter_interval_gets_them_right(kit):
    run = Sampled(kit, 10, 0.2, "--cpu", "--", kit.build("sample/lives.c"), 1, 1400, mode="root")
    assert "never sampled" not in run.stderr
    assert [run.count(name) / run.count() for name in ("first", "second", "third")] == (
        pytest.approx([0.5, 0.25, 0.25], abs=0.07))  # an interval, of the 14 in a life


@in_modes(["user"], among=["root", "user"])
def test_a_deep_thread_on_a_crowded_machine_has_its_share_of_the_kernel(kit, mode):
    for _ in range(2 * len(CPUS)):
        kit.spawn("sh", "-c", "while :; do :; done")
    run = Sampled(kit, "--cpu", "--", kit.build("sample/deep_phases.c"), 3, mode=mode)
    truth = run.measured()
    assert {name: run.count(name) / run.count() for name in truth} == pytest.approx(
        {name: seconds / sum(truth.values()) for name, seconds in truth.items()}, abs=0.05)


def test_code_whose_stack_is_dear_to_read_is_not_paid_for_the_reading(kit):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/dear_look.c"), 20, mode="no_perf")
    assert 0 < run.count("descend") == pytest.approx(1000 * run.measured()["descend"],
                                                     abs=0.025 * run.count())


def test_may_die_reads_no_symbols_during_a_stop(kit):
    require("strace")
    target = kit.spawn(kit.build("sample/shares.c"), 60)
    time.sleep(0.1)  # in ld.so, unwinding itself can need symbols
    trace = kit.execute("strace", "-f", "-e", "trace=ptrace,openat", kit.profkit, "sample",
                        target.pid, 0.2, 20, "-mayDie", "--source", "ptrace", "-file", "/dev/null",
                        env={"ASAN_OPTIONS": "detect_leaks=0"}).stderr
    is_held, searches = False, []
    for line in trace.splitlines():
        is_held = "PTRACE_INTERRUPT" in line or is_held and not re.search("CONT|DETACH", line)
        if "/.build-id/" in line:
            searches.append(is_held)
    assert searches and not any(searches)


@in_every_mode
@pytest.mark.parametrize("way", ["handover", "late_handover"])
def test_a_thread_that_calls_exec_is_counted_once(kit, mode, way):
    """It takes the id of the main thread, which has slept all the time or all but the end."""
    command = f"{kit.build('sample/threads.c')} {way} 0.6 0 {kit.build('sample/shares.c')} 0.4"
    run = Sampled(kit, "--cpu", "--", "bash", "-c", f"{command}; times", mode=mode)
    cpu = 1000 * sum(map(float, re.findall(r"m([\d.]+)s", run.stdout)))
    assert run.count() == pytest.approx(cpu, rel=0.04)


@in_modes(["no_perf"], among=["user", "no_perf"])
def test_a_server_with_a_slightly_better_priority(kit, mode):
    target = kit.spawn(kit.build("sample/crowd.c"), "server", 6, **owner(mode))
    run = Sampled(kit, target.pid, 60, "--cpu", mode=mode, preexec_fn=lambda: os.nice(2))
    truth = {name: float(seconds) for name, seconds in map(str.split, target.stdout)}
    assert run.count("heavy") / run.count() == pytest.approx(
        truth["heavy"] / truth["running"], abs=0.07)
    assert not other_warnings(run.stderr)
    assert mode == "user" or not warnings_of(run.stderr)  # only perf makes switches dearer


def test_the_time_before_and_after_the_run_is_not_counted(kit):
    """These threads queue for a CPU as the run begins, and take long to let go when it ends."""
    target = kit.spawn(kit.build("sample/threads.c"), "storm", 600)
    assert target.stdout.readline().startswith("ready")
    runs = [Sampled(kit, target.pid, 0.3, "--source", "ptrace").books() for _ in range(5)]
    assert median(books["counted"] + books["held"] for books in runs) == pytest.approx(
        9 * 300, rel=0.01)
    assert median(books["running"] / books["kernel_cpu"] for books in runs) == pytest.approx(
        1, rel=0.05)
