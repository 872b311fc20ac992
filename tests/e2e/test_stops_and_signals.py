"""No tool disturbs a wait, repeats a signal or changes an exit status."""
import os
import random
import re
import signal
import subprocess
import time

import pytest

import fake_machine
from harness import long_test, require, wait_until, x86_only
from probing import finish_target, read_proc, start_target, tracer_of

LAUNCHERS = {
    "sample": "sample 3600 -file report --source ptrace --",
    "dappprof": "dappprof --out report",
    "perfcnt": "perfcnt --out report",
    "dprof": "dprof -out report --source ptrace",
    "dcpid": "dcpid db --source ptrace --",
    "dplace": "dplace -place plan",
}
ATTACHERS = {
    "sample": "sample PID 0.02 -file report --source ptrace",
    "dappprof": "dappprof --out report --duration 0.02 -p PID",
    "perfcnt": "perfcnt --out report --duration 0.02 -p PID",
    "dprof": "dprof -out report --source ptrace --duration 0.02 -p PID",
    "dcpid": "dcpid db --source ptrace --no-lines --duration 0.02 -p PID",
}
AS_IN_DOCKER = ["perf_event_open", "pidfd_getfd"]
STORM_GAP_US = 200
TIME_OUT_MS = 100  # of storm.c
# A wait that was begun afresh at every stop would last as long as the test.
ENDLESS_MS = 8 * TIME_OUT_MS


def launch(kit, tool, *command, **options):
    (kit.dir / "plan").write_text(
        "memories 1 in topology cube\nthreads 2\nrun thread 1 on memory 0\n")
    return start_target(kit, kit.profkit, *LAUNCHERS[tool].split(), *command, **options)


def attach_words(tool, target):
    return ATTACHERS[tool].replace("PID", str(target.pid)).split()


def assert_undisturbed(target):
    interrupted, early, longest_ms = map(int, finish_target(target).split())
    assert (interrupted, early) == (0, 0) and longest_ms < ENDLESS_MS


@pytest.mark.parametrize("seconds", [1.5, pytest.param(100, marks=long_test)])
@pytest.mark.parametrize("tool", LAUNCHERS)
def test_a_launched_program_in_a_storm_of_ignored_signals(kit, tool, seconds):
    target = launch(kit, tool, kit.build("sample/storm.c"), STORM_GAP_US)
    time.sleep(seconds)
    assert_undisturbed(target)


@pytest.mark.parametrize("tool", ["sample", "dappprof", "perfcnt"])
def test_a_time_out_that_only_the_target_may_read(kit, tool):
    target = launch(kit, tool, kit.build("sample/storm.c"), 20000, "socket", deny=AS_IN_DOCKER)
    time.sleep(1.2)
    assert_undisturbed(target)


def test_kills_while_the_target_reads_its_time_out(kit):
    """A thread that lost its way in the stub would crash, or return at once."""
    target = start_target(kit, kit.build("sample/storm.c"), STORM_GAP_US, "socket",
                          deny=AS_IN_DOCKER)
    chance = random.Random(1)
    for _ in range(60):
        kill_during_attach(kit, "dappprof", target, chance, outright=True, deny=AS_IN_DOCKER)
    assert finish_target(target).split()[1] == "0"


def test_a_lone_signal_leaves_the_other_threads_waits_alone(kit):
    script = """
import os, select, signal, threading, time
def sleeps():
    with open(f"/proc/self/task/{waiter.native_id}/status") as status:
        return next(line for line in status if line.startswith("voluntary"))
waiter = threading.Thread(target=select.epoll().poll, args=(100,), daemon=True)
waiter.start()
time.sleep(0.3)
before = sleeps()
os.kill(os.getpid(), signal.SIGWINCH)
time.sleep(0.1)
print(sleeps() == before)
"""
    result = kit.run(*LAUNCHERS["dappprof"].split(), "/usr/bin/python3", "-c", script)
    assert result.stdout == "True\n"


@pytest.mark.parametrize("work", ["select.epoll().poll(0.005)", "hashlib.sha256(data)"])
def test_a_main_thread_that_is_not_idle_is_not_left_traced(kit, work):
    """Only while it is are ignored signals queued, which a stopped thread could take from it."""
    script = """
import hashlib, select, sys, threading, time
data = bytes(10**7)
def keep_busy():
    while True:
        hashlib.sha256(data)
def is_traced(thread):
    with open(f"/proc/self/task/{thread.native_id}/status") as status:
        return "TracerPid:\\t0" not in status.read()
busy = threading.Thread(target=keep_busy, daemon=True)
busy.start()
while not is_traced(busy):
    time.sleep(0.001)
seen = []
for _ in range(100):
    eval(sys.argv[1])
    seen.append(is_traced(threading.main_thread()))
print(all(seen[50:]))
"""
    result = kit.run(*LAUNCHERS["dcpid"].split(), "/usr/bin/python3", "-c", script, work)
    assert result.stdout == "False\n"


def test_a_busy_main_thread_is_let_go_at_its_very_first_stop(kit):
    """If it stayed traced while it waits for its CPU again, a first ignored signal would wake
    a sibling, be taken by the main thread, and fail the sibling's wait."""
    require("strace")
    target = kit.spawn(kit.build("sample/waits.c"), 60, stdout=subprocess.PIPE)
    assert target.stdout.readline() == "ready\n"
    traced = kit.execute("strace", "-f", "-e", "trace=ptrace", kit.profkit, "sample", target.pid,
                         0.2, "-file", "/dev/null", "--source", "ptrace")
    releases = re.findall(rf"PTRACE_(CONT|SYSCALL|DETACH), {target.pid}\b", traced.stderr)
    assert set(releases) == {"DETACH"}


def test_a_wait_that_was_restarted_only_to_watch_it_keeps_its_stack(kit):
    (kit.dir / "idle.c").write_text("""
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
static void *spin(void *unused) { for (;;); }
__attribute__((noipa)) int wait_here(int size) {
    return epoll_wait(epoll_create1(0), alloca(size), 1, 60000);
}
__attribute__((noipa)) int its_caller(void) { return wait_here(64) + 1; }
int main(void) {
    pthread_create(&(pthread_t){0}, NULL, spin, NULL);
    puts("ready"), fflush(stdout);
    return its_caller();
}""")
    kit.execute("gcc", "-O2", "-pthread", "-o", "idle", "idle.c")
    target = start_target(kit, kit.dir / "idle")
    kit.run("sample", target.pid, "0.3", "-file", "report", "--source", "ptrace")
    assert "its_caller" in (kit.dir / "report").read_text()


@pytest.mark.parametrize("times", [15, pytest.param(200, marks=long_test)])
@pytest.mark.parametrize("tool", ATTACHERS)
def test_attaching_in_a_storm_of_ignored_signals(kit, tool, times):
    target = start_target(kit, kit.build("sample/storm.c"), STORM_GAP_US)
    for _ in range(times):
        kit.run(*attach_words(tool, target))
    assert_undisturbed(target)


@pytest.mark.parametrize("tool", ["sample", "dappprof"])
def test_runs_in_a_row_do_not_make_a_wait_endless(kit, tool):
    target = start_target(kit, kit.build("sample/storm.c"))
    end = time.monotonic() + 2 * ENDLESS_MS / 1000
    while time.monotonic() < end:
        kit.run(*attach_words(tool, target))
    assert_undisturbed(target)


def kill_during_attach(kit, tool, target, chance, outright=False, **options):
    profkit = kit.start(tool, "--out", "/dev/null", "-p", target.pid, **options)
    while profkit.poll() is None and "TracerPid:\t0" in read_proc(target.pid, "status"):
        pass
    time.sleep(chance.uniform(0, 0.004))
    os.kill(tracer_of(profkit) if outright else profkit.pid, signal.SIGKILL)
    assert profkit.wait() == -signal.SIGKILL, profkit.communicate()
    profkit.communicate()


@pytest.mark.parametrize("times", [20, pytest.param(200, marks=long_test)])
@pytest.mark.parametrize("tool", ["dappprof", "perfcnt"])
def test_a_kill_during_the_attach_seldom_disturbs_a_call(kit, tool, times):
    chance = random.Random(1)
    disturbed = 0
    for _ in range(times):
        target = start_target(kit, kit.build("probe/waiting.c"))
        kill_during_attach(kit, tool, target, chance)
        disturbed += target.communicate("")[0] != "no wait was disturbed\n"
    print(f"{tool}: {disturbed} of {times}")
    assert disturbed <= times / 100


@pytest.mark.parametrize("whom", ["group", "profkit", "profkit, then group"])
@pytest.mark.parametrize("tool", LAUNCHERS)
def test_an_ending_signal_arrives_once(kit, tool, whom):
    profkit = launch(kit, tool, kit.build("sample/counts_signals.c"), process_group=0)
    if whom != "group":
        profkit.send_signal(signal.SIGTERM)
    if whom != "profkit":
        os.killpg(profkit.pid, signal.SIGTERM)
    assert profkit.stdout.readline() == "caught\n"
    time.sleep(1.2 if whom == "group" else 0.2)
    assert finish_target(profkit) == ""


@pytest.mark.parametrize("tool", ["sample", "dappprof"])
def test_a_handler_for_one_signal_is_not_followed_by_a_second(kit, tool):
    profkit = launch(kit, tool, kit.build("sample/counts_signals.c"), "once", process_group=0)
    os.killpg(profkit.pid, signal.SIGTERM)
    assert profkit.stdout.readline() == "caught\n"
    time.sleep(1.2)
    assert finish_target(profkit) == ""


@pytest.mark.parametrize("case, outcome",
                         [("reset", "Connection reset by peer"), ("interrupted", "20")])
def test_errors_of_the_targets_own_reach_it(kit, case, outcome):
    command = kit.build("sample/own_errors.c"), case
    assert kit.execute(*command).stdout == outcome + "\n"
    assert kit.run(*LAUNCHERS["dappprof"].split(), *command).stdout == outcome + "\n"


def test_a_crash_ends_the_first_process_of_a_pid_namespace(kit):
    (kit.dir / "crash.c").write_text("int main(void) { return *(volatile int *)8; }")
    kit.execute("gcc", "-O2", "-o", "crash", "crash.c")
    command = "unshare", "--user", "--pid", "--fork", "./crash"
    plain = kit.execute(*command, status=None)
    if plain.returncode != -signal.SIGSEGV:
        pytest.skip(f"a PID namespace cannot be made here: {plain.stderr}")
    kit.run(*LAUNCHERS["dappprof"].split(), *command, status=128 + signal.SIGSEGV)


def test_a_signal_that_only_the_witness_got_hides_no_later_one(kit):
    profkit = launch(kit, "sample", kit.build("sample/counts_signals.c"), process_group=0)
    witness = read_proc(profkit.pid, f"task/{profkit.pid}/children").split()[-1]
    wait_until(lambda: read_proc(witness, "comm") == "(witness)\n", "the witness to have its name")
    kit.execute("sh", "-c", f"kill {witness}")
    profkit.terminate()
    assert profkit.stdout.readline() == "caught\n"
    assert finish_target(profkit) == ""


def test_nothing_of_a_killed_profkit_stays_behind(kit):
    profkit = launch(kit, "sample", kit.build("sample/counts_signals.c"), process_group=0)
    children = read_proc(profkit.pid, f"task/{profkit.pid}/children").split()
    profkit.kill()
    profkit.communicate("")

    def has_ended(pid):
        try:
            return "State:\tZ" in read_proc(pid, "status")
        except OSError:
            return True

    assert children
    wait_until(lambda: all(map(has_ended, children)), "its children to end")


@pytest.mark.parametrize("words", ["perfcnt", "dappprof", "dprof", "sample -file - --"])
def test_a_closed_pipe_leaves_the_status_of_the_command(kit, words):
    script = f'"$0" {words} yes 2>&1 | head -1; echo ${{PIPESTATUS[0]}}'
    assert kit.execute("bash", "-c", script, kit.profkit).stdout.split()[-1] == "141"


def test_a_run_without_samples_is_no_failure(kit):
    kit.run("dcpid", "--event", "page-faults:1000000", "--html", "page", "--save", "run", "db",
            "--", "true")
    assert (kit.dir / "page").stat().st_size and (kit.dir / "run").stat().st_size


@x86_only
def test_filters_that_the_kernel_does_not_count_are_not_trusted(kit):
    target = start_target(kit, kit.build("probe/habits.c"), "sandbox", deny=["mbind"])
    stderr = kit.run("dappprof", "--duration", 0.01, "-p", target.pid, deny=["mbind"], status=1,
                     env=fake_machine.uncounted_filters(kit)).stderr
    assert "does not tell whether it has a seccomp filter" in stderr
    finish_target(target)


@pytest.mark.parametrize("tool", ["dappprof", "perfcnt"])
def test_a_command_that_starts_under_an_uncounted_filter_is_probed(kit, tool):
    result = kit.run(tool, "ls", deny=["mbind"], env=fake_machine.uncounted_filters(kit))
    output = result.stdout + result.stderr
    assert "Probes: " in output and "seccomp" not in output
