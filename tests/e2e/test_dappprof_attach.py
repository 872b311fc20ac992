"""Attaching, detaching, and leaving the target alone."""
import os
import pty
import random
import re
import resource
import shutil
import signal
import time

import pytest

from harness import require_root, wait_until
from probing import (SOURCES, Attachment, assert_counts, build_loading, code_of, finish_target,
                     kill_outright, probe, read_proc, read_report, request, start_target, tracer_of)

ROUNDS = 200


def start_busy(kit):
    return start_target(kit, kit.build("probe/busy.c", SOURCES / "shapes.S", "-Os"))


def start_habit(kit, habit, **options):
    return start_target(kit, kit.build("probe/habits.c"), habit, **options)


def state_of(pid):
    return re.search(r"State:\s+(\w)", read_proc(pid, "status"))[1]


def mappings_of(pid):
    return [line.split()[:2] for line in read_proc(pid, "maps").splitlines()]


def test_attach_and_detach_over_and_over(kit):
    target = start_busy(kit)
    code, mappings = code_of(target.pid), None
    for turn in range(ROUNDS):
        options = "-a" if turn % 20 == 0 else ["-c", "-ce", "-ceo"][turn % 3]
        with Attachment(kit, target.pid, "dappprof", options) as attachment:
            request(target)
        assert attachment.report["COUNT"]["on_request"] == 100
        mappings = mappings or mappings_of(target.pid)
        assert mappings_of(target.pid) == mappings
    assert code_of(target.pid) == code
    assert "all results were right" in finish_target(target)


def test_killing_profkit_at_any_moment_leaves_the_target_running(kit):
    target = start_busy(kit)
    code, chance = code_of(target.pid), random.Random(1)
    for turn in range(30):
        tool = kit.start("dappprof", "-a" if turn % 5 == 0 else "-ceo", "-p", target.pid)
        if turn % 2:
            assert tool.stderr.readline().startswith("Tracing")
            tracer = tracer_of(tool)
            tool.send_signal(signal.SIGINT if turn % 4 == 1 else signal.SIGCONT)
        else:
            while tool.poll() is None and "TracerPid:\t0" in read_proc(target.pid, "status"):
                pass
            tracer = tracer_of(tool)
        time.sleep(chance.uniform(0, 0.012 if turn % 5 == 0 else 0.002))
        kill_outright(tool, tracer)
        request(target)
    with Attachment(kit, target.pid, "dappprof", "-ce") as attachment:
        request(target)
    assert attachment.report["COUNT"]["on_request"] == 100
    restored = code_of(target.pid)
    # A killed run may leave its few borrowed bytes beyond the end of the code.
    assert all(restored[start][:-64] == code[start][:-64] for start in code)
    assert "all results were right" in finish_target(target)


def test_a_target_with_abandoned_probes_still_loads_libraries(kit):
    target = start_target(kit, build_loading(kit), "abandoned")
    attachment = Attachment(kit, target.pid, "dappprof", "-a").__enter__()
    kill_outright(attachment.process, tracer_of(attachment.process))
    assert "calls in_plugin" in finish_target(target)


def test_killing_profkits_process_group_takes_the_probes_out(kit):
    target = start_busy(kit)
    code = code_of(target.pid)
    tool = Attachment(kit, target.pid, "dappprof", "-a", process_group=0).__enter__().process
    assert code_of(target.pid) != code
    os.killpg(tool.pid, signal.SIGKILL)
    tool.communicate()
    assert code_of(target.pid) == code and not (kit.dir / "report").exists()
    assert "all results were right" in finish_target(target)


def test_a_family_that_grows_while_large_libraries_are_patched(kit):
    """Children are born between the holds, with only some of their parent's probes."""
    script = ("import os, select, sqlite3, ssl, sys\nprint('ready', flush=True)\n"
              "while not select.select([0], [], [], 0)[0]:\n"
              "    if not os.fork():\n"
              "        os._exit(sqlite3.connect('').execute('select 7').fetchone()[0])\n"
              "    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7")
    target = start_target(kit, "/usr/bin/python3", "-c", script)
    code = code_of(target.pid)
    for _ in range(3):
        with Attachment(kit, target.pid, "dappprof", "-a") as attachment:
            time.sleep(0.3)
        assert attachment.report["COUNT"]["sqlite3_step"] > 0
        assert "not probed" not in attachment.report.text
    assert code_of(target.pid) == code
    finish_target(target)


@pytest.mark.sanitize
def test_a_library_that_is_loaded_after_attaching(kit):
    target = start_target(kit, build_loading(kit), "pause")
    with Attachment(kit, target.pid, "dappprof", "-a") as attachment:
        stdout = finish_target(target)
        attachment.process.wait(60)
    assert_counts(attachment.report, stdout)


def test_waits_and_large_writes_do_not_notice(kit):
    target = start_target(kit, kit.build("probe/waiting.c"))
    for options in "-a", "-c", "-ce", "-co":
        kit.run("dappprof", options, "--duration", 0.05, "-p", target.pid)
    with Attachment(kit, target.pid, "dappprof", "-ce"):
        assert finish_target(target) == "no wait was disturbed\n"


def test_calls_are_repaired_before_all_threads_have_stopped(kit):
    """One thread never stops, so profkit is killed while it holds the others and waits."""
    target = start_target(kit, kit.build("probe/waiting.c"), "stuck")
    tool = kit.start("dappprof", "-c", "-p", target.pid)
    threads = os.listdir(f"/proc/{target.pid}/task")
    wait_until(lambda: "TracerPid:\t0" not in read_proc(target.pid, "status"), "the attach")
    tracer = tracer_of(tool)

    def is_waiting_for_the_last():
        before = re.findall(r"ctxt_switches.*", read_proc(tracer, "status"))
        states = [state_of(tracer), *sorted(map(state_of, threads)), state_of(tracer)]
        return (states == ["S", "D", *"t" * (len(threads) - 1), "S"]
                and re.findall(r"ctxt_switches.*", read_proc(tracer, "status")) == before)

    wait_until(is_waiting_for_the_last, "the hold")
    kill_outright(tool, tracer)
    assert finish_target(target) == "no wait was disturbed\n"


def test_a_stopped_target_stays_stopped(kit):
    target = start_habit(kit, "serve")
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(target.pid) == "T", "the stop")
    kit.run("dappprof", "--duration", 0.01, "-p", target.pid)
    wait_until(lambda: state_of(target.pid) == "T", "the stop to go on")
    with Attachment(kit, target.pid, "dappprof", "-c") as attachment:
        target.send_signal(signal.SIGCONT)
        request(target)
        target.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
        target.send_signal(signal.SIGCONT)
        request(target)
    assert_counts(attachment.report, finish_target(target))


def test_a_traced_target_and_a_zombie_are_refused(kit):
    target = start_habit(kit, "serve")
    with Attachment(kit, target.pid, "dappprof", "-c") as attachment:
        assert "already traced" in kit.run("dappprof", "-p", target.pid, status=1).stderr
        request(target)
    assert attachment.report["COUNT"]["counted"] == 1
    target.kill()
    wait_until(lambda: state_of(target.pid) == "Z", "the zombie")
    assert "zombie" in kit.run("dappprof", "-p", target.pid, status=1).stderr


@pytest.mark.sanitize
def test_a_target_whose_main_thread_has_exited(kit):
    target = start_habit(kit, "lose-main-thread")
    wait_until(lambda: state_of(target.pid) == "Z", "the main thread's end")
    with Attachment(kit, target.pid, "dappprof", "-a") as attachment:
        stdout = finish_target(target)
    assert_counts(attachment.report, stdout)


@pytest.mark.sanitize
def test_the_run_outlasts_an_exec_from_a_second_thread(kit):
    target = start_target(kit, kit.build("probe/relay.c"))
    with Attachment(kit, target.pid, "dappprof", "-c") as attachment:
        stdout = finish_target(target)
    assert_counts(attachment.report, stdout)


@pytest.mark.sanitize
@pytest.mark.parametrize("tool, function",
                         [(["dappprof", "-c"], "counted"), (["perfcnt"], "getppid")])
def test_descendants_that_already_run_are_probed(kit, tool, function):
    target = start_target(kit, kit.build("probe/family.c"))
    code = code_of(target.pid)
    with Attachment(kit, target.pid, *tool) as attachment:
        request(target)
    assert attachment.report["COUNT"][function] == 1111
    assert "Calls are missing" in attachment.report.text and "seccomp" in attachment.report.text
    children = read_proc(target.pid, f"task/{target.pid}/children").split()
    assert children and all(code_of(child) == code for child in children)
    request(target)
    finish_target(target)


def test_a_thread_that_is_being_made_at_the_attach_is_traced(kit):
    target = kit.spawn(kit.build("probe/slow_birth.c"))
    if target.stdout.readline() != "ready\n":
        pytest.skip("needs userfaultfd for the kernel's faults, and pidfds for threads")
    with Attachment(kit, target.pid, "dappprof", "-c", "--no-children") as attachment:
        assert target.stdout.readline() == "born\n"
        finish_target(target)
    assert attachment.report["COUNT"]["arrives"] == 1


def test_profkit_does_not_probe_itself_among_the_children(kit):
    result = kit.execute("sh", "-c", '"$0" dappprof -c --duration 0.05 -p $$; true', kit.profkit)
    report = result.stdout + result.stderr
    assert "Probes: " in report and "missing" not in report


def test_threads_that_come_and_go_while_attaching(kit):
    target = start_habit(kit, "churn")
    calls = 0
    for _ in range(10):
        report = probe(kit, "dappprof", "-ce", "--duration", 0.03, "-p", target.pid)
        calls += report["COUNT"]["counted"]
    assert calls > 0
    finish_target(target)


def test_two_thousand_threads_with_few_descriptors_and_no_locked_memory(kit):
    def restrict():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    assert_counts(probe(kit, "dappprof", "-ceo", kit.build("probe/habits.c"), "crowd",
                        preexec_fn=restrict))


@pytest.mark.sanitize
@pytest.mark.parametrize("habit", ["own-business", "exec-in-thread", "lose-main-thread", "sandbox",
                                   "limit-address-space"])
def test_a_launched_program_keeps_its_habits(kit, habit):
    assert_counts(probe(kit, "dappprof", "-a", kit.build("probe/habits.c"), habit, input=""))


def test_no_root_and_no_perf(kit):
    restricted = dict(unprivileged=True, deny=["perf_event_open"])
    assert_counts(probe(kit, "dappprof", "-a", kit.build("probe/habits.c"), "own-business",
                        **restricted))
    target = start_habit(kit, "serve", **restricted)
    with Attachment(kit, target.pid, "dappprof", "-a", **restricted) as attachment:
        request(target)
    assert_counts(attachment.report, finish_target(target))


@pytest.mark.parametrize("call", ["ptrace", "memfd_create"])
def test_a_denied_call_is_named_and_the_command_does_not_run(kit, call):
    result = kit.run("dappprof", "echo", "ran", deny=[call], status=1)
    assert call in result.stderr and not result.stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("habit, options, message", [
    ("sandbox", [], "seccomp filter of its own"),
    ("use-gs", [], "uses the GS register"),
    ("serve", ["-u", "libnothing"], "no library 'libnothing'"),
    ("serve", ["--only", "nothing*"], "no function matches --only 'nothing*'"),
    ("serve", ["--skip", "*"], "--skip leaves no function")])
def test_a_refused_target_is_untouched(kit, habit, options, message):
    target = start_habit(kit, habit)
    before = mappings_of(target.pid), code_of(target.pid)
    assert message in kit.run("dappprof", *options, "-p", target.pid, status=1).stderr
    assert (mappings_of(target.pid), code_of(target.pid)) == before
    finish_target(target)


def test_a_filter_that_is_vouched_for(kit):
    target = start_habit(kit, "serve", deny=["mbind"])
    with Attachment(kit, target.pid, "dappprof", "-c", "--trust-seccomp") as attachment:
        request(target)
    assert_counts(attachment.report, finish_target(target))


def test_set_uid_programs_keep_their_privileges(kit):
    require_root()
    program = shutil.copy("/usr/bin/id", kit.dir)
    os.chmod(program, 0o4755)
    if kit.execute(program, "-u", unprivileged=True).stdout != "0\n":
        pytest.skip("set-uid has no effect here")
    result = kit.run("dappprof", program, "-u", unprivileged=True, status=1)
    assert "set-uid" in result.stderr and not result.stdout
    report = probe(kit, "dappprof", "sh", "-c", f"{program} -u; true", unprivileged=True)
    assert report.stdout == "0\n" and "set-uid" in report.text


def test_children_that_outlive_the_command_lose_their_probes(kit):
    program = kit.build("probe/habits.c")
    tool = kit.start("dappprof", "-c", "--out", "report", "sh", "-c",
                     f"exec 3<&0; {program} serve <&3 & echo $! >pid; "
                     "while [ ! -e over ]; do sleep 0.01; done")
    assert tool.stdout.readline() == "ready\n"
    request(tool)
    (kit.dir / "over").touch()
    assert tool.wait(60) == 0
    child = int((kit.dir / "pid").read_text())
    assert all(code in program.read_bytes() for code in list(code_of(child).values())[:1])
    request(tool)
    report = read_report(kit, "dappprof")
    assert report["COUNT"]["counted"] == 1 and "outlived the command" in report.text


def test_job_control_in_a_shell(kit):
    master, terminal = pty.openpty()
    kit.spawn("setsid", "-c", "bash", "--norc", "-i", stdin=terminal, stdout=terminal,
              stderr=terminal, env={"HISTFILE": ""})
    os.set_blocking(master, False)
    seen = bytearray()

    def type_and_expect(keys, text):
        def has_come():
            try:
                seen.extend(os.read(master, 4096))
            except BlockingIOError:
                pass
            return text.encode() in seen

        seen.clear()
        os.write(master, keys.encode())
        wait_until(has_come, text)

    type_and_expect(f"{kit.profkit} dappprof -c {kit.build('probe/habits.c')} serve\n", "ready")
    type_and_expect("\x1a", "Stopped")
    type_and_expect("fg\n", "dappprof")
    type_and_expect("\n", "ready")
    type_and_expect("\x03", "Probes:")
    assert re.search(rb"counted +1\r", seen)
    os.close(master)
    os.close(terminal)
