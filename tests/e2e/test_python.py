"""Python's frames, against scripts that know their own times and stacks."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import IS_X86, long_test, require, require_root, wait_until
from programs import ROOT
from python_runs import (EVALUATOR, command, lost, marked_lines, names, python_frames, running,
                         sample_script, short_name, total)
from runtime_versions import SYSTEM, every_version, listed, program
from sampling import MODES, Sampled, owner
from script_stacks import read_stacks
from timed import as_json, blamed, folded, share_under, wait_named

STEP_STACKS = ROOT / "build/tests/unit/step-stacks"
GIL_FRAME = "[waiting for the GIL]"


def in_versions_and_modes(usual):
    return pytest.mark.parametrize("version, mode", [
        pytest.param(version, mode, marks=() if version == SYSTEM and mode in usual else long_test)
        for version in [SYSTEM, *listed("python")] for mode in MODES])


@in_versions_and_modes(MODES)
def test_shares_and_hottest_lines(kit, version, mode):
    """Each function has one long turn, and only its ends are uncertain."""
    run, stacks = sample_script(kit, version, "shares.py", 1.5, mode=mode)
    truth = run.measured()
    lines = {name: Counter() for name in truth}
    for stack in running(stacks):
        for frame in python_frames(stack):
            if short_name(frame) in truth:
                assert frame.file == str(kit.dir / "shares.py")
                lines[short_name(frame)][frame.line] += stack.count
    found = {name: counts.total() for name, counts in lines.items()}
    for name, hottest in zip(truth, marked_lines("shares.py", "# hottest")):
        assert 100 * found[name] / sum(found.values()) == pytest.approx(
            100 * truth[name] / sum(truth.values()), abs=3)
        assert lines[name].most_common(1)[0][0] == hottest
    assert run.count("<module>", "main", "Ledger.add_up") == run.count("Ledger.add_up") > 0
    assert run.count("main", "make_sorter.<locals>.shuffle_and_sort") > 0
    in_zlib = [stack for stack in running(stacks)
               if "deflate" in names(stack) and "squeeze" in names(stack)]
    assert total(in_zlib) > 0.5 * found["squeeze"]
    run.assert_whole(0.99)


def impossible_call(stack, callees):
    frames = [frame for frame in python_frames(stack) if frame.file.endswith("churn.py")]
    if frames and frames[0].name != "<module>":
        return frames[0]
    return next(((caller, callee) for caller, callee in zip(frames, frames[1:])
                 if short_name(callee) not in callees.get(caller.line, ())
                 and callee.name != "Pause"), None)


@in_versions_and_modes(["user"])
def test_a_stack_that_changes_every_microsecond(kit, version, mode):
    _, stacks = sample_script(kit, version, "churn.py", 2, mode=mode)
    callees = marked_lines("churn.py", "# calls")
    assert not [call for stack in stacks if (call := impossible_call(stack, callees))]
    assert total(lost(running(stacks))) < 0.01 * total(running(stacks))
    seen = {short_name(frame) for stack in stacks for frame in python_frames(stack)}
    assert {"plain", "nested", "inner_numbers", "inner_task", "__await__", "fail"} <= seen


@every_version("python")
@pytest.mark.parametrize("rounds", [pytest.param(0, marks=long_test, id="cold"),
                                    pytest.param(400, id="specialised")])
def test_no_instruction_has_an_impossible_stack(kit, version, rounds):
    saved = kit.dir / "steps.pb.gz"
    steps = 30_000 if rounds else 60_000
    kit.execute(STEP_STACKS, steps, saved, *command(kit, version, "churn.py", 600, rounds))
    stacks, callees = read_stacks(saved), marked_lines("churn.py", "# calls")
    assert not [call for stack in stacks if (call := impossible_call(stack, callees))]
    assert total(stack for stack in stacks if not python_frames(stack)) < 0.01 * total(stacks)
    assert {"plain", "nested", "__await__", "fail"} <= {
        short_name(frame) for stack in stacks for frame in python_frames(stack)}


def wait_until_idle(pid):
    def counts():
        return [((task / "stat").read_text().rsplit(")", 1)[1].split()[0],
                 (task / "schedstat").read_text()) for task in Path(f"/proc/{pid}/task").iterdir()]

    wait_until(lambda: (first := counts()) == counts() and {state for state, _ in first} == {"S"},
               "all threads to sleep")


def faulthandlers_frames(text):
    """By each thread's ident: the innermost 100 or fewer, as (name, line)."""
    return {int(part.split()[0], 16):
            [(name, int(line)) for line, name in re.findall(r'", line (\d+) in (.*)', part)]
            for part in re.split(r"hread (?=0x)", text)[1:]}


@pytest.mark.sanitize
@in_versions_and_modes(["root", "no_perf"])
def test_idle_threads_agree_with_python_itself(kit, version, mode):
    target = kit.spawn(*command(kit, version, "idle.py"), **owner(mode))
    assert target.stdout.readline() == "ready\n"
    wait_until_idle(target.pid)
    run = Sampled(kit, target.pid, 0.1, mode=mode)
    threads = json.loads(target.communicate("\n")[0])
    dumped = faulthandlers_frames((kit.dir / "faulthandler.txt").read_text())
    stacks = {}
    for thread in threads:
        own = [stack for stack in read_stacks(run.saved) if stack.labels["tid"] == thread["tid"]]
        stack = stacks[thread["name"]] = max(own, key=lambda stack: stack.count)
        ours = python_frames(stack)
        assert stack.labels["thread"] == thread["name"] and not lost([stack])
        assert [[short_name(frame) if version == "python-3.10" else frame.name, frame.file,
                 frame.line] for frame in ours] == [
            [name, file.replace("\n", "\\x0a").replace("\udcff", "\\xff"), line]
            for name, file, line in thread["frames"]]
        # It shows only its own thread where there is no GIL, and escapes what is not ASCII.
        if not version.endswith("t") and ours[-1].name.isascii():
            theirs = dumped[thread["ident"]]
            # From 3.13 the interpreter's own frames use up its 100, and one ends its list.
            assert len(theirs) >= (3 if thread["name"] == "methods" else min(len(ours), 50))
            assert [(short_name(frame), frame.line) for frame in ours[::-1]][:len(theirs)] == theirs
    assert [frame.name for frame in python_frames(stacks["methods"])][3:11] == [
        "Worker.start", "logged.<locals>.wrapper", "Worker.decorated", "Base.inherited",
        "Base.__private", "Base.value", "Worker.static", "Worker.Part.__init__"]
    ffi = "ffi_call " if IS_X86 else "libffi"  # elsewhere that function ends in a jump
    assert re.search(rf"sort_in_c .*{ffi}.*qsort.* compare ",
                     " ".join(names(stacks["callback"])))
    run.assert_whole(0.99)


@in_versions_and_modes(["user"])
def test_waits_at_one_native_place_keep_their_own_frames(kit, version, mode):
    run, stacks = sample_script(kit, version, "naps.py", mode=mode)
    truth = run.measured()
    found = {name: total(stack for stack in stacks if name in names(stack)) for name in truth}
    assert 100 * found["once"] / sum(found.values()) == pytest.approx(
        100 * truth["once"] / sum(truth.values()), abs=10)


def check_gil(kit, run):
    """The hog waits too, for as long as the others lack a CPU, so only the answerer counts."""
    report = as_json(kit, run.saved, "--thread", "answerer")
    assert blamed(wait_named(report, "mutex GIL"), "main") >= 85
    holders = folded(kit, run.saved, "--holders", "--thread", "answerer", "--focus", "GIL")
    # `main` holds it too, while it starts the threads.
    assert share_under(holders, "main") >= 85 and share_under(holders, "hog") >= 50
    assert share_under(holders, "deflate") == 0
    # It sleeps for half a millisecond, and then waits for five.
    assert run.count("answer", GIL_FRAME, thread="answerer") > 0.4 * run.count("answer")
    assert run.count("wait_for_lock", GIL_FRAME) < 0.2 * run.count("wait_for_lock")


@in_versions_and_modes(["user", "no_perf"])
def test_the_wait_for_the_gil_goes_to_its_holder(kit, version, mode):
    run, _ = sample_script(kit, version, "gil.py", 0.7, mode=mode, env={"PYTHON_GIL": "1"} if
                           version.endswith("t") else {})
    check_gil(kit, run)


@every_version("python")
def test_in_a_forked_child_in_another_pid_namespace(kit, version):
    require("unshare")
    require_root()
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if kit.execute(*unshare, "true", status=None).returncode:
        pytest.skip("needs PID namespaces")
    check_gil(kit, Sampled(kit, "--", *unshare, *command(kit, version, "gil.py", 0.7, "fork"),
                           env={"PYTHON_GIL": "1"} if version.endswith("t") else {}))


@long_test
@pytest.mark.parametrize("version", [name for name in listed("python") if name.endswith("t")])
def test_free_threads_run_their_own_bytecode_and_wait_for_no_gil(kit, version):
    run, stacks = sample_script(kit, version, "gil.py", 0.5)
    assert run.count("Thread.run", "answer", thread="answerer") > 0.9 * run.count(thread="answerer")
    assert run.count(GIL_FRAME) == 0
    assert total(lost(stacks)) < 0.01 * total(stacks)


@pytest.mark.parametrize("option", ["--native", "--runtime-frames"])
def test_the_interpreters_own_frames_can_be_had(kit, option):
    script = "import time\ndef nap():\n time.sleep(0.1)\nnap()"
    run = Sampled(kit, option, "--", program(SYSTEM, "python3"), "-Sc", script)
    assert run.count(EVALUATOR) >= 90
    if option == "--native":
        assert not [stack for stack in read_stacks(run.saved) if python_frames(stack)]
    else:
        assert run.count(EVALUATOR, "<module>", "nap") >= 90
