"""The heap probes on unusual stacks, among threads, and while profkit comes, goes and stalls."""
import os
import random
import re
import resource
import signal
import time

import pytest

from harness import long_test
from heap_books import METRICS, OUTPUTS, Books, heap, own_books
from probing import (code_of, finish_target, kill_outright, read_proc, request, start_target,
                     tracer_of)

MIMALLOC = "libmimalloc.so.2"
MANY = 700_000  # as in churning.c


def churning(kit, *flags):
    return kit.build("heap_probes/churning.c", "-fno-builtin", *flags)


def attach(kit, target, *options):
    tool = kit.start("heap", *OUTPUTS, *options, "-p", target.pid)
    assert "Ctrl-C" in tool.stderr.readline()
    return tool


def detach(kit, tool):
    tool.send_signal(signal.SIGINT)
    _, stderr = tool.communicate(timeout=60)
    assert tool.returncode == 0, stderr
    return Books(kit)


@pytest.mark.sanitize
@pytest.mark.parametrize("every, ending, status", [(1, "crash", None), (64, "_exit", 0)])
def test_odd_stacks_children_libraries_and_sudden_ends(kit, every, ending, status):
    plugins = [kit.build("heap_probes/plugin.c", "-shared", "-fPIC", f"-DNAME={name}",
                         f"-DFRAME={frame}", name=f"lib{name}.so")
               for name, frame in [("first", 200), ("other", 400)]]
    books = heap(kit, "--every", every, kit.build("heap_probes/places.c", "-fno-builtin"), ending,
                 *plugins, MIMALLOC, status=status)
    for name, site in own_books(books.run.stdout).items():
        assert [books.sites[name][metric] for metric in METRICS[:4]] == [*site.values()][:4], name

    [deep], [handled] = books.stacks_of("recurses"), books.stacks_of("in_handler")
    assert deep[:2001] == ["recurses"] * 2000 + ["main"] and deep[-1] == "_start"
    assert handled[handled.index("raises") + 1] == "main" and handled[-1] == "_start"
    assert {stack[-1] for stack in books.stacks_of("in_coroutine")} != {"[truncated]"}
    odd = {stack[1]: stack[2] for stack in books.stacks_of("below_odd_frames")}
    assert odd == {"without_rules": "main", "with_false_rules": "[truncated]"}

    assert len(set(re.findall(r"plugin at (\S+)", books.run.stdout))) == 1
    for name in "first", "other":
        assert [stack[1:4] for stack in books.stacks_of(name)] == [
            ["plugin", "from_libraries", "main"]]


def test_a_stack_that_a_thread_is_found_on_may_be_unmapped_later(kit):
    target = start_target(kit, kit.build("heap_probes/borrowed_stack.c"))
    tool = attach(kit, target, "--every", 1)
    request(target)
    assert detach(kit, tool).sites["allocates"]["inuse_objects"] == 2
    finish_target(target)


@pytest.mark.parametrize("source, words", [
    ("unwinding.cc", []), ("switching.c", []),
    pytest.param("cancelled.cc", ["running"], marks=long_test)])
def test_exceptions_cancellation_longjmp_and_clone(kit, source, words):
    program = kit.build(f"probe/{source}")
    plain = kit.execute(program, *words, status=None)
    books = heap(kit, "--every", 1, program, *words, status=plain.returncode)
    assert plain.returncode >= 0 and books.run.stdout == plain.stdout
    assert books.total["alloc_objects"] > 0


@pytest.mark.parametrize("every", [1, 32])
def test_addresses_that_pass_between_threads(kit, every):
    """With one arena, what a realloc gives up goes straight to another thread."""
    books = heap(kit, "--every", every, churning(kit), 150_000, env={"MALLOC_ARENA_MAX": "1"})
    site = books.sites["churns"]
    assert (site["alloc_objects"], site["inuse_objects"]) == (150_000, 0)
    assert books.total["mmap_inuse_space"] == 0


def test_more_samples_than_the_target_has_places_for(kit):
    books = heap(kit, "--every", 2, churning(kit), "alone", input="\n")
    site = books.sites["fills_and_empties"]
    assert (site["alloc_objects"], site["inuse_objects"]) == (MANY, 0)


@pytest.mark.parametrize("limit", [resource.RLIM_INFINITY, 500 << 20])
def test_the_target_does_not_wait_for_a_stalled_profkit(kit, limit):
    """The limit leaves room for only a small log."""
    target = start_target(kit, churning(kit), "alone")
    resource.prlimit(target.pid, resource.RLIMIT_AS, (limit, limit))
    tool = attach(kit, target, "--every", 1)
    os.kill(tracer_of(tool), signal.SIGSTOP)
    request(target)
    os.kill(tracer_of(tool), signal.SIGCONT)
    books = detach(kit, tool)
    site, text = books.sites["fills_and_empties"], " ".join(books.text.split())
    lost = re.search(r"(\d+) allocations are missing", text)
    assert bool(lost) == (limit != resource.RLIM_INFINITY)
    assert site["alloc_objects"] + (int(lost[1]) if lost else 0) == MANY
    assert bool(site["inuse_objects"]) == bool(lost) == ("freed may be shown as held" in text)


@pytest.mark.parametrize("flags", [
    [], pytest.param(["-ljemalloc"], marks=long_test),
    pytest.param(["-ltcmalloc_minimal"], marks=long_test)])
def test_attaching_over_and_over_to_threads_inside_the_allocator(kit, flags):
    target = start_target(kit, churning(kit, *flags), "busy")
    code, areas = code_of(target.pid), []
    for every in 1, 64, 1, 64, 1:
        tool = attach(kit, target, "--every", every)
        request(target)
        request(target)
        books = detach(kit, tool)
        site = books.sites["replaces"]
        assert (site["alloc_objects"], site["inuse_objects"]) == (200, 100)
        assert books.sites["churns"]["inuse_objects"] <= 16 + 2 * 3  # the slots, and in hand
        assert code_of(target.pid) == code
        areas.append(read_proc(target.pid, "maps").count("profkit-heap"))
    assert areas == [1] * 5
    assert finish_target(target) == "all blocks were intact\n"


def test_killing_profkit_at_any_moment_leaves_the_target_running(kit):
    target, chance = start_target(kit, churning(kit), "busy"), random.Random(1)
    for turn in range(10):
        tool = kit.start("heap", "--every", 1 if turn % 3 else 4096, "-p", target.pid)
        if turn % 2:
            assert "Ctrl-C" in tool.stderr.readline()
            tracer = tracer_of(tool)
            tool.send_signal(signal.SIGINT if turn % 4 == 1 else signal.SIGCONT)
        else:
            while tool.poll() is None and "TracerPid:\t0" in read_proc(target.pid, "status"):
                pass
            tracer = tracer_of(tool)
        time.sleep(chance.uniform(0, 0.004))
        kill_outright(tool, tracer)
        request(target)
    tool = attach(kit, target, "--every", 1)
    request(target)
    assert detach(kit, tool).sites["replaces"]["inuse_objects"] == 100
    assert finish_target(target) == "all blocks were intact\n"


def test_probes_that_have_lost_their_tracer_do_nothing(kit):
    """New threads and forks then share their creator's block, and nobody empties the log."""
    target = start_target(kit, churning(kit), "growing")
    tool = attach(kit, target, "--every", 1)
    kill_outright(tool, tracer_of(tool))
    request(target)
    assert int(re.search(r"RssShmem:\s*(\d+) kB", read_proc(target.pid, "status"))[1]) < 1000
    assert finish_target(target) == "all blocks were intact\n"


def test_a_target_that_is_killed_while_its_threads_write_loses_nothing_else(kit):
    target = start_target(kit, churning(kit), "busy")
    tool = attach(kit, target, "--every", 1)
    request(target)
    target.kill()
    tool.communicate(timeout=60)
    books = Books(kit)
    assert books.sites["replaces"]["inuse_objects"] == 100
    assert books.sites["churns"]["inuse_objects"] <= 16 + 2 * 3
    assert "overwritten" not in books.text


def test_waits_and_large_writes_do_not_notice(kit):
    target = start_target(kit, kit.build("probe/waiting.c"))
    for every in 1, "512K":
        kit.run("heap", "--every", every, "--duration", 0.05, "-p", target.pid)
    attach(kit, target)
    assert finish_target(target) == "no wait was disturbed\n"


@pytest.mark.parametrize("habit", [
    "own-business", "exec-in-thread", "lose-main-thread", "sandbox", "limit-address-space",
    pytest.param("crowd", marks=long_test)])
def test_a_launched_program_keeps_its_habits(kit, habit):
    """It checks them itself, and prints its counts only at the end."""
    books = heap(kit, "--every", 1, kit.build("probe/habits.c"), habit, unprivileged=True, input="")
    assert "calls " in books.run.stdout and books.total["alloc_objects"] > 0


def test_a_process_that_is_refused_is_untouched(kit):
    target = start_target(kit, churning(kit, "-static", "-s", "-w"), "alone")
    maps, code = read_proc(target.pid, "maps"), code_of(target.pid)
    assert "no allocator that" in kit.run("heap", "-p", target.pid, status=1).stderr
    assert (read_proc(target.pid, "maps"), code_of(target.pid)) == (maps, code)
