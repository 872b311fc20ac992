"""The target behaves as it does without profkit, whatever happens to either."""
import os
import random
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

import fake_machine
from harness import IS_X86, require, require_root, wait_until
from sampling import Sampled, in_every_mode, needs, owner, saved_books

WAITS = ["epoll_wait", "poll", "nanosleep", "recv", "sigtimedwait"]
UNDISTURBED_WAITS = "".join(f"{name} 0 0\n" for name in WAITS)
BIND_NOW = "-Wl,-z,now"  # lazy binding would use the stack that transfers.c watches
WHOLE_TRANSFERS = "received short 0 wrong 0\nsent short 0\n"


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(field + ":"))


def start_ready(kit, source, *arguments, mode="root"):
    target = kit.spawn(kit.build(f"sample/{source}.c", BIND_NOW), *arguments, **owner(mode))
    assert target.stdout.readline().startswith("ready")
    return target


def let_each_waiter_time_out(target):
    """The first sleep from now may be a restarted wait, but the second is a new one."""

    def sleeps(tid):
        return int(status_of(tid, "voluntary_ctxt_switches"))

    waiters = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    goals = {tid: sleeps(tid) + 2 for tid in waiters}
    wait_until(lambda: all(sleeps(tid) >= goals[tid] for tid in waiters), "the waits to time out")


def end(target):
    target.send_signal(signal.SIGUSR2)
    output = target.stdout.read()
    assert target.wait(timeout=30) == 0
    return output


@pytest.mark.sanitize
@in_every_mode
@pytest.mark.parametrize("variant", ["plain", "signals", "variable"])
def test_waits_have_whole_stacks_and_no_eintr(kit, mode, variant):
    seconds = 1 if variant == "signals" else 0.3
    run = Sampled(kit, "--", kit.build("sample/waits.c"), seconds, variant, mode=mode)
    assert run.stdout == "ready\n" + UNDISTURBED_WAITS
    callers = ["keep_waiting"] + ["in_variable_frame"] * (variant == "variable")
    for name in WAITS:
        assert run.whole(*callers, f"in_{name}", thread=name) > 0.85 * run.count(thread=name) > 200


@in_every_mode
def test_attaching_to_waits(kit, mode):
    target = start_ready(kit, "waits", 60, "variable", mode=mode)
    run = Sampled(kit, target.pid, 0.3, mode=mode)
    assert end(target) == UNDISTURBED_WAITS
    for name in WAITS:
        assert run.whole("keep_waiting", "in_variable_frame", f"in_{name}") > 250


@pytest.mark.alone  # it counts samples, and gets none while profkit waits for a CPU in a stop
@pytest.mark.sanitize
@pytest.mark.parametrize(
    "how,mode",
    [("write", "user")]
    + [(how, "no_perf") for how in ("write", "writev", "send", "sendmsg", "sendfile")],
)
def test_large_transfers_are_not_cut_short(kit, how, mode):
    run = Sampled(kit, "--", kit.build("sample/transfers.c", BIND_NOW), how, 0.3, mode=mode)
    assert run.stdout == "ready\n" + WHOLE_TRANSFERS
    assert int(run.header("Thread Stops")) > 20
    assert run.whole("main", "transfer") + run.books()["held"] > 200 and run.whole("transfer") > 100
    assert run.count("[truncated]") < 0.02 * run.count()  # also in the stub that finishes a call


def test_one_handled_signal_does_not_fail_the_later_waits(kit):
    """On aarch64 the frame that the handler has left can mislead one stop."""
    run = Sampled(kit, "--", kit.build("sample/handled.c"), "once", 0.5, mode="no_perf")
    assert run.stdout in (["1\n"] if IS_X86 else ["1\n", "2\n"])


def test_a_write_that_a_handler_has_ended_does_not_go_on_elsewhere(kit):
    target = kit.spawn(kit.build("sample/handled.c"), "own_stack", 1.5)
    kit.run("sample", target.pid, 1.5, 0.3, "--source", "ptrace", "-file", "report")
    assert target.stdout.read() == "0\n"


@pytest.mark.parametrize(
    "program", [("waits", 60, "variable"), ("transfers", "write", 60)], ids=lambda p: p[0]
)
def test_target_survives_sigkill_of_profkit(kit, program):
    """A kill in the microseconds between a stop and its repair acts as Ctrl-Z and fg would."""
    target = start_ready(kit, *program)
    chance = random.Random(1)
    rested = time.monotonic()
    for _ in range(40):
        # Each new profkit may begin a wait afresh, so an unbroken row of them would make it late.
        if program[0] == "waits" and time.monotonic() > rested + 0.1:
            let_each_waiter_time_out(target)
            rested = time.monotonic()
        profkit = kit.start("sample", target.pid, 60, 0.2, "--source", "ptrace")
        time.sleep(chance.uniform(0.002, 0.03))
        profkit.kill()
        profkit.wait()
        assert status_of(target.pid, "TracerPid") == "0"
    wait_until(lambda: status_of(target.pid, "State") in "RS", "the target to run")
    output = end(target)
    if program[0] == "transfers":
        assert "received short 0 wrong 0\n" in output
    else:
        assert [line.split()[2] for line in output.splitlines()] == ["0"] * len(WAITS)
    assert sorted(path.name for path in kit.dir.iterdir()) == []


@in_every_mode
def test_signals_timers_wait_descriptors_and_seccomp(kit, mode):
    def inherit():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (500, 1000))

    program = kit.build("sample/habits.c")
    alone = kit.execute(program, status=7, preexec_fn=inherit).stdout
    assert "queued 2000 trap 1\n" in alone
    assert Sampled(kit, "--", program, status=7, mode=mode, preexec_fn=inherit).stdout == alone


@in_every_mode
def test_target_stopped_and_continued_by_another(kit, mode):
    target = start_ready(kit, "threads", "ping", 60, mode=mode)
    profkit = kit.start("sample", target.pid, 60, "-file", "-", **needs(mode))
    for _ in range(10):
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(target.pid, "State") in "Tt", "the stop")
        time.sleep(0.01)
        switches = status_of(target.pid, "voluntary_ctxt_switches")
        time.sleep(0.01)
        assert int(status_of(target.pid, "voluntary_ctxt_switches")) < int(switches) + 20
        target.send_signal(signal.SIGCONT)
        wait_until(
            lambda: int(status_of(target.pid, "voluntary_ctxt_switches")) > int(switches) + 100,
            "it to go on",
        )
    target.send_signal(signal.SIGSTOP)
    profkit.terminate()
    assert " ask " in profkit.communicate()[0]
    wait_until(lambda: status_of(target.pid, "State") == "T", "it to stay stopped")


def test_suspending_profkit_lets_the_target_go(kit):
    target = start_ready(kit, "waits", 60)
    profkit = kit.start("sample", target.pid, 60, "--source", "ptrace", process_group=0)
    wait_until(lambda: status_of(target.pid, "TracerPid") != "0", "the trace")
    profkit.send_signal(signal.SIGTSTP)
    wait_until(lambda: status_of(profkit.pid, "State") == "T", "profkit to stop")
    wait_until(lambda: status_of(target.pid, "TracerPid") == "0", "the release")
    assert end(target) == UNDISTURBED_WAITS
    profkit.send_signal(signal.SIGCONT)
    assert profkit.wait(timeout=30) == 0


def test_target_that_is_already_traced(kit):
    require("strace")
    target = start_ready(kit, "threads", "orphaned", 60)
    worker = max(int(tid) for tid in os.listdir(f"/proc/{target.pid}/task"))
    tracer = kit.spawn("strace", "-o", "/dev/null", "-p", worker)
    wait_until(lambda: status_of(worker, "TracerPid") != "0", "strace")
    refusal = kit.run("sample", target.pid, "--source", "ptrace", status=1).stderr
    assert f"already traced by {tracer.pid} (strace)" in refusal
    assert Sampled(kit, target.pid, 0.2, mode="root").whole("outlive_main", "work") > 150


@in_every_mode
def test_main_thread_has_exited(kit, mode):
    target = start_ready(kit, "threads", "orphaned", 60, mode=mode)
    wait_until(lambda: status_of(target.pid, "State") == "Z", "the main thread to exit")
    run = Sampled(kit, target.pid, 0.2, mode=mode)
    assert run.whole("outlive_main", "work") > 0.85 * run.count() > 150


@pytest.mark.sanitize
@in_every_mode
def test_threads_come_and_go_by_the_thousand(kit, mode):
    target = start_ready(kit, "threads", "churn", 60, mode=mode)
    run = Sampled(kit, target.pid, 0.5, mode=mode)
    assert target.poll() is None
    assert run.count("main") == pytest.approx(500, rel=0.1)
    assert run.count() < 1100


@pytest.mark.parametrize("mode", ["root", "user"])
def test_threads_that_end_during_a_slow_attach_are_not_counted(kit, mode):
    """strace holds profkit up between the events of one CPU and those of the next."""
    require("strace")
    target = start_ready(kit, "threads", "churn", 60, mode=mode)
    for nth in range(2, 6):
        kit.execute("strace", "-o", "/dev/null", f"--inject=ioctl:delay_enter=10ms:when={nth}+4",
                    kit.profkit, "sample", target.pid, 0.1, "-file", "/dev/null", "--save",
                    "slow.pb.gz", **needs(mode))
        # The main thread and one other live at a time.
        assert 99 < saved_books(kit, "slow.pb.gz")["lifetimes"] < 250


def test_an_exec_by_another_thread_during_the_attach_does_not_end_the_run(kit):
    """strace holds profkit up after its last event has a ring, until the exec is over."""
    require("strace")
    target = kit.spawn(kit.build("sample/threads.c", BIND_NOW), "handover", 0.3, 0,
                       shutil.which("sleep"), 60)
    wait_until(lambda: status_of(target.pid, "Threads") == "2"
               or status_of(target.pid, "Name") == "sleep", "the second thread")
    events = 3 * os.sysconf("SC_NPROCESSORS_ONLN") * 2
    kit.execute("strace", "-o", "/dev/null", f"--inject=ioctl:delay_exit=500ms:when={events}",
                kit.profkit, "sample", target.pid, 0.1, "-file", "/dev/null", "--save",
                "slow.pb.gz", **needs("root"))
    assert saved_books(kit, "slow.pb.gz")["lifetimes"] > 99


def test_a_kernel_thread_of_the_process_that_sleeps_at_the_attach_is_kept(kit):
    target = kit.spawn(kit.build("sample/ring_poller.c"))
    if target.stdout.readline() != "ready\n":
        pytest.skip("needs io_uring")
    assert "iou-sqp" in Sampled(kit, target.pid, 0.1, mode="root").report


@pytest.mark.alone  # reading them all takes a good part of the run
@in_every_mode
def test_2000_threads_with_1024_descriptors(kit, mode):
    target = start_ready(kit, "threads", "idle", 60, 2000, mode=mode)
    run = Sampled(
        kit,
        target.pid,
        0.5,
        5,
        mode=mode,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
    )
    assert run.report.count(" in futex ") == 2000
    assert run.whole("wait_for_lock") == pytest.approx(2000 * 100, rel=0.02)


def test_no_locked_memory_to_spare(kit):
    run = Sampled(
        kit,
        "--",
        kit.build("sample/shares.c"),
        0.3,
        mode="user",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
    )
    run.assert_whole(0.95)


@pytest.mark.alone  # it counts running samples in a fixed elapsed time
def test_ptrace_denied(kit):
    run = Sampled(kit, "--", kit.build("sample/phases.c"), 0.5, mode="user", deny=["ptrace"])
    assert "seccomp filter denies ptrace" in run.report
    assert (
        min(run.whole("in_user"), run.whole("in_sleep"), run.count("[kernel, caller unknown]")) > 30
    )


@in_every_mode
@pytest.mark.parametrize("flags", ["address", "address -static-libasan -DWITH_HOOK", "leak"])
def test_a_program_with_leak_sanitizer_is_not_stopped(kit, mode, flags):
    """A false leak would end it with another status."""
    run = Sampled(kit, "--", "env", "ASAN_OPTIONS=detect_leaks=0:detect_leaks=1",
                  kit.build("sample/outlived.c", *f"-fsanitize={flags}".split()), mode=mode)
    assert "a stop would fail the program's LeakSanitizer" in run.report


@pytest.mark.parametrize("kind, variable, is_off", [
    ("address", "ASAN", True), ("leak", "LSAN", True), ("leak", "ASAN", False)])
def test_a_program_has_its_stacks_if_its_leak_sanitizer_is_off(kit, kind, variable, is_off):
    run = Sampled(kit, "--", "env", f"{variable}_OPTIONS=color=never:detect_leaks=0",
                  kit.build("sample/outlived.c", f"-fsanitize={kind}"), mode="no_perf")
    assert run.count("work", "spin_for", "count_to") > 0 or not is_off
    assert ("LeakSanitizer" not in run.report) == is_off


def test_reading_memory_directly_is_denied(kit):
    denied = ["perf_event_open", "process_vm_readv", "process_vm_writev"]
    Sampled(kit, "--", kit.build("sample/phases.c"), 0.3, deny=denied).assert_whole(0.95)


def test_neither_source_is_allowed(kit):
    result = kit.run("sample", "--", "touch", "ran", deny=["ptrace", "perf_event_open"], status=1)
    assert "denies ptrace" in result.stderr and "denies perf_event_open" in result.stderr
    assert not (kit.dir / "ran").exists()


@pytest.mark.parametrize("mode", ["user", "no_perf"])
def test_set_uid_program_keeps_its_privilege(kit, mode):
    require_root()
    program = Path(shutil.copy("/usr/bin/id", kit.dir))
    program.chmod(0o4755)
    if kit.execute(program, "-u", unprivileged=True).stdout != "0\n":
        pytest.skip("needs a temporary directory that allows set-uid")
    source = "perf" if mode == "user" else "ptrace"
    run = Sampled(kit, "--source", source, "--repeat", 20, "--", program, "-u", mode="user")
    assert run.stdout == "0\n" * 20
    assert "set-uid" in run.report
    # Stops come so fast here that many of them fall in an exec.
    loop = f"for i in $(seq 150); do {program} -u; done"
    run = Sampled(kit, 60, 0.1, "--source", source, "--", "sh", "-c", loop, mode="user")
    assert run.stdout == "0\n" * 150
    # Here many fall between the seizing of a thread and its stop.
    late = f"(n=0; while [ $((n += 1)) -lt 3000 ]; do :; done; exec {program} -u)"
    run = Sampled(kit, "--source", source, "--", "sh", "-c", ";".join([late] * 40), mode="user",
                  env=fake_machine.crowded(kit))
    assert run.stdout == "0\n" * 40


@in_every_mode
def test_exec_from_a_second_thread(kit, mode):
    for _ in range(3):
        command = [
            kit.build("sample/threads.c"),
            "exec",
            0.05,
            1,
            kit.build("sample/shares.c"),
            0.15,
        ]
        run = Sampled(kit, "--", *command, mode=mode)
        assert run.whole("main", "half") > 20
        totals = sorted(map(int, re.findall(r"^    (\d+) Thread_", run.report, re.M)))
        assert totals[-2] < totals[-1] - 100


def test_an_exec_does_not_wait_for_threads_that_profkit_has_yet_to_reap(kit):
    """perf tells of their end first. A seize just then would wait for the exec in turn."""
    for turn in range(60):
        kit.run("sample", 10, 0.1, "-file", "/dev/null", "--", kit.build("sample/threads.c"),
                "exec", 0.04 + turn / 6000, 200, "/bin/true", timeout=20, **needs("user"))


def test_a_storm_of_signals_does_not_hold_up_the_run(kit):
    target = start_ready(kit, "threads", "storm", 600)
    run = Sampled(kit, target.pid, 0.3, "--source", "ptrace", timeout=30)
    totals = [int(count) for count in re.findall(r"^    (\d+) Thread_", run.report, re.M)]
    assert len(totals) == 9 and max(totals) <= 330
    assert sum(totals) + run.books()["held"] == pytest.approx(9 * 300, rel=0.1)


def test_signal_to_the_process_group_arrives_once(kit):
    script = "trap 'echo caught' INT; echo ready; read line; sleep 0.2"
    profkit = kit.start(
        "sample",
        "--",
        "sh",
        "-c",
        script,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert profkit.stdout.readline() == "ready\n"
    os.killpg(profkit.pid, signal.SIGINT)
    assert profkit.communicate("\n")[0] == "caught\n"
