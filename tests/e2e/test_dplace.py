"""Placements: as dprof writes them, as people type them, and on a machine with two nodes."""
import re
import signal

import pytest

import guest
from histogram import profile
from programs import compile_program

PLAIN = """memories 2 in topology cube
threads 4
run thread 0 on memory 1
distribute threads across memories
place range 0x10000 to 0x20000 on memory 1
"""


def dplace(kit, text, *command, **options):
    (kit.dir / "plan").write_bytes(text if isinstance(text, bytes) else text.encode())
    return kit.run("dplace", "-place", "plan", *command, **options)


@pytest.mark.parametrize("options, memories", [
    ([], [0, 0, 1]), (["-threads_per_mem", 1], [0, 1, 2]),
])
def test_each_range_goes_to_the_threads_that_use_it(kit, options, memories):
    result = profile(kit, "-pout", "plan", *options, kit.build("memory/first_touch.c"), 100)
    plan = (kit.dir / "plan").read_text()
    assert f"\nmemories {memories[-1] + 1} in topology cube\nthreads 3\n" in plan
    for thread, memory in enumerate(memories):
        assert f"run thread {thread} on memory {memory}\n" in plan
    ranges = [(int(low, 16), int(high, 16), int(memory)) for low, high, memory
              in re.findall(r"^place range (\S+) to (\S+) on memory (\d+)$", plan, re.M)]
    rows = [row for row in result.rows if row.thread]
    placed = [row for row in rows for low, high, memory in ranges
              if low <= row.address < high and memory == memories[row.thread]]
    assert len(placed) >= 0.9 * len(rows) > 50
    kit.run("dplace", "-place", "plan", "true")


@pytest.mark.sanitize
@pytest.mark.parametrize("text", [
    PLAIN,
    "\ufeff" + PLAIN.replace("\n", "\r\n"),
    PLAIN.upper().replace(" ", " \t\u00a0"),
    PLAIN.replace("0x10000", "65536").replace("\n", " # why\n\n").rstrip(),
])
def test_a_typed_file_works(kit, text):
    run = dplace(kit, text, "-verbose", "sh", "-c", "cat; exit 3", input="in\n", status=3)
    assert run.stdout == "in\n"
    assert "thread 1 " in run.stderr or "NUMA interface" in run.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("line, complaint", [
    ("plase range 1 to 2 on memory 0", "unknown statement 'plase'"),
    ("run thread 1 in memory 0", "expected 'on', not 'in'"),
    ("run thread one on memory 0", "expected a number"),
    ("run thread -1 on memory 0", "expected a number"),
    ("run thread 1 on memory", "ends before"),
    ("run thread 1 on memory 0 1", "'1' follows the end"),
    ("run thread 4 on memory 0", "there is no thread 4"),
    ("run thread 1 on memory 2", "there is no memory 2"),
    ("run thread 0 on memory 0", "line 3 already runs thread 0"),
    ("memories 3", "already given as 2"),
    ("place range 0x9000 to 0x8000 on memory 0", "is not below its end"),
    ("place range 0x18000 to 0x30000 on memory 0", "overlaps that of line 5"),
    ("place range 0 to 0x10000000000000000 on memory 0", "expected a number"),
])
def test_a_wrong_line_is_refused_by_number_before_the_command(kit, line, complaint):
    run = dplace(kit, (PLAIN + line).replace("\n", "\r\n"), "touch", "ran", status=1)
    assert "plan: line 6: " in run.stderr and complaint in run.stderr
    assert not (kit.dir / "ran").exists()


def test_other_refusals(kit):
    assert "UTF-16" in dplace(kit, PLAIN.encode("utf-16"), "true", status=1).stderr
    assert "no statements" in dplace(kit, "# nothing\n", "true", status=1).stderr
    assert "absent" in kit.run("dplace", "-place", "absent", "true", status=1).stderr
    assert "-place" in kit.run("dplace", "true", status=2).stderr
    dplace(kit, PLAIN, status=2)
    dplace(kit, PLAIN, "no-such-command", status=127)


@pytest.mark.parametrize("deny", [(), ("ptrace",)])
def test_signals_reach_the_command(kit, deny):
    (kit.dir / "plan").write_text(PLAIN)
    script = "trap 'echo caught' USR1; kill -USR1 $$; read line"
    process = kit.start("dplace", "-place", "plan", "sh", "-c", script, deny=deny)
    assert process.stdout.readline() == "caught\n"
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGTERM


@pytest.fixture(scope="module")
def two_nodes(cache, tmp_path_factory):
    """The kernel's own balancing is off, so that only dplace can move a page."""
    return guest.run(tmp_path_factory.mktemp("guest"), {
        "set up": "echo 0 >/proc/sys/kernel/numa_balancing\n"
                  "echo 2 >/proc/sys/kernel/perf_event_paranoid",
        "dprof": "as_user profkit dprof -ms 2 -pout plan -out histogram first_touch 2000\n"
                 "cat plan",
        "placed": "as_user profkit dplace -verbose -place plan first_touch 500 20",
        "threads only": "grep -v ^place plan >threads\n"
                        "as_user profkit dplace -place threads first_touch 1",
        "wrapped": "printf 'memories 4\\nrun thread 1 on memory 3\\n' >four\n"
                   "profkit dplace -place four first_touch 1",
    }, programs=[compile_program(cache, "memory/first_touch.c")], numa_nodes=True)


def workers(step):
    """For each worker: its node, its number of CPUs and the share of its pages that is local."""
    found = re.findall(r"thread (\d) node (\d) cpus (\d+) local (\S+)", step.check().stdout)
    return {int(thread): (int(node), int(cpus), float(local))
            for thread, node, cpus, local in found}


@pytest.mark.guest
def test_pages_that_main_touched_first_end_up_with_their_threads(two_nodes):
    print(two_nodes["dprof"].check().stdout, two_nodes["placed"].stderr)
    placed = workers(two_nodes["placed"])
    print(placed)
    assert placed[1][:2] == (0, 1) and placed[2][:2] == (1, 1)
    assert placed[1][2] >= 0.9 and placed[2][2] >= 0.9
    assert workers(two_nodes["threads only"])[2][2] <= 0.1


@pytest.mark.guest
def test_memories_wrap_round_and_unnamed_threads_stay_free(two_nodes):
    wrapped = workers(two_nodes["wrapped"])
    assert wrapped[1][:2] == (1, 1) and wrapped[2][1] == 2
    assert "4 memories but this machine has 2 nodes" in two_nodes["wrapped"].stderr


def test_waits_time_out_and_writes_are_whole_under_ignored_signals(kit):
    (kit.dir / "plan").write_text("memories 1 in topology cube\nthreads 1\n")
    tool = kit.start("dplace", "-place", "plan", kit.build("probe/waiting.c"))
    assert tool.stdout.readline() == "ready\n"
    assert tool.communicate("\n", timeout=30)[0] == "no wait was disturbed\n"
