"""The text of `sample`, from profiles whose contents are known."""
import random
import re

import pytest

from examples import AS_SHOWN, LIBX, MAIN_THREAD, awkward, demo, sample_profile
from programs import ROOT
from synthetic import Frame

pytestmark = pytest.mark.sanitize

FIXTURES = ROOT / "tests" / "fixtures"
DEMO_BODY = """
Call graph:
    900 Thread_4242: demo
    + 900 main  (in demo) + 41  [0x55d0c0a01149]  demo.c:30
    +   600 parse  (in demo) + 88  [0x55d0c0a012d8]  demo.c:12
    +   ! 600 scan  (in demo) + 8,16,...  [0x55d0c0a01308,0x55d0c0a01310,...]
    +   300 parse  (in demo) + 20  [0x55d0c0a01294]  demo.c:9
    900 Thread_4243: worker
      900 libx.so.1+0x5940  (in libx.so.1) + 24  [0x7f3a10005958]

Total number in stack (recursive counted multiple, when >=5):

Sort by top of stack, same collapsed (when >= 5):
        libx.so.1+0x5940  (in libx.so.1)        900
        scan  (in demo)        600
        parse  (in demo)        300

Binary Images:
    0x55d0c0a00000 -     0x55d0c0a04fff +demo (0) <AB12> /usr/bin/demo
    0x7f3a10000000 -     0x7f3a10008fff  libx.so.1 (0) <CD34> /usr/lib/libx.so.1

Thread states:
    Thread_4242: demo  running 900 (300 in the kernel), runnable 0, blocked 0
    Thread_4243: worker  running 0, runnable 10, blocked 890 (890 in futex on 0x1000)
"""


def report(kit, profile, *options):
    return kit.run("report", profile.save(kit.dir / "in.pb.gz"), *options).stdout


def section(text, title):
    return text.split(title, 1)[1].split("\n\n")[0].splitlines()[1:]


def test_body_is_exact(kit):
    assert report(kit, demo()).split("----\n")[1] == DEMO_BODY


def test_header_tells_of_source_losses_and_incomplete_stacks(kit):
    profile = demo(source="x.c", arch="X86-64", parent="sh", parent_pid=7, utc_offset="+0100",
                   os="Linux 6.1", stops=12, estimated=4, runs=3,
                   warning="Mind the gap.",
                   **{"lost.the ring was full": 5})
    profile.properties["source"] = "ptrace"
    profile.add(["[truncated]", "deep"], 200, **MAIN_THREAD)
    assert report(kit, profile).split("----\n")[0] == """\
Analysis of sampling demo (pid 4242) every 1 millisecond
Process:         demo [4242]
Path:            /usr/bin/demo
Load Address:    0x55d0c0a00000
Identifier:      demo
Code Type:       X86-64
Parent Process:  sh [7]
Date/Time:       2026-05-19 18:24:03.120 +0100
Launch Time:     ???
OS Version:      Linux 6.1
Report Version:  7
Analysis Tool:   profkit sample
Duration:        1.00 s
Runs:            3, added up
Sample Source:   ptrace
Thread Stops:    12
Estimated:       4 samples (0.2%) got the nearest stack that was seen
Lost:            5 samples: the ring was full
Incomplete:      10.00% of stacks (200) are under [truncated]
Warning:         Mind the gap.
"""


def expected_tree(stacks, prefix="", forks=0):
    """The layout's rule, restated. `stacks` maps tuples of names to counts."""
    groups = {}
    for stack, count in stacks.items():
        groups.setdefault((stack[0], len(stack) == 1), {})[stack[1:]] = count
    order = sorted(groups.items(), key=lambda group: -sum(group[1].values()))
    for i, ((name, is_leaf), below) in enumerate(order):
        yield f"    {prefix}{sum(below.values())} {name}"
        if not is_leaf:
            mark = "+!:|"[forks % 4] if i + 1 < len(order) else " "
            yield from expected_tree(below, f"{prefix}{mark} ", forks + (len(order) > 1))


@pytest.mark.parametrize("seed", range(5))
def test_prefixes_and_sums_follow_the_rule(kit, seed):
    chance = random.Random(seed)
    profile, stacks = sample_profile(), {}
    for power in chance.sample(range(38), 38):  # no two sums are equal
        tid, names = chance.randint(1, 1 + seed % 3), chance.choices("ab", k=chance.randint(1, 8))
        profile.add(names, 2**power, tid=tid)
        key = (f"Thread_{tid}", *names)
        stacks[key] = stacks.get(key, 0) + 2**power
    lines = section(report(kit, profile), "Call graph:")
    assert [line.split("  (in")[0] for line in lines] == list(expected_tree(stacks))


def test_an_inlined_call_is_one_node_for_all_its_addresses(kit):
    profile = sample_profile()
    for offset, line, count in (4, 3, 1), (8, 4, 5):
        profile.add([Frame("outer", 0x1000, offset, 20, "a.c", inlined=(("inner", line),))], count,
                    **MAIN_THREAD)
    assert section(report(kit, profile), "Call graph:")[1:] == [
        "      6 outer  (in demo) + 4  [0x55d0c0a01004]  a.c:20",
        "        6 inner  (in demo) + 8,4  [0x55d0c0a01008,0x55d0c0a01004]"]


def test_unknown_addresses_children_and_empty_stacks(kit):
    profile = sample_profile()
    profile.add([Frame("", 0x40, image=LIBX)], 3, pid=9, tid=9, thread="cc1")
    profile.add([], 2, pid=9, tid=9, thread="gcc")
    assert section(report(kit, profile), "Call graph:") == [
        "    5 Thread_9: cc1 [9]",
        "      3 ???  (in libx.so.1)  load address 0x7f3a10000000 + 0x40  [0x7f3a10000040]",
        "      2 [stack unknown]"]


def test_total_number_in_stack_counts_places(kit):
    profile = sample_profile()
    for depth in range(1, 7):
        profile.add([Frame("walk", 0x1000, 5, 7, "a.c")] * depth + [Frame("leaf", 0x2000, depth)],
                    100, **MAIN_THREAD)
    profile.add([Frame("leaf", 0x2000, 1)], 1, **MAIN_THREAD)
    assert section(report(kit, profile), "Total number in stack") == [
        "        7       leaf  (in demo) + 0  [0x55d0c0a02000]",
        "        6       walk  (in demo) + 5  [0x55d0c0a01005]  a.c:7"]


def test_merged_threads_are_one_tree_and_keep_their_states(kit):
    text = report(kit, demo(merge_threads=1))
    assert [line for line in section(text, "Call graph:") if "Thread_" in line] == [
        "    1800 Thread_<multiple>: all threads"]
    assert len(section(text, "Thread states:")) == 2
    assert text == report(kit, demo(), "--merge-threads")


def test_the_deepest_stack_fits_every_format(kit):
    profile = sample_profile()
    profile.add(["down"] * 16384, 7, **MAIN_THREAD)
    assert report(kit, profile, "--format", "folded") == "demo" + ";down" * 16384 + " 7\n"
    assert re.search(r"7.00 ms +100.0% +7.00 ms +100.0% +down",
                     report(kit, profile, "--format=top"))
    for form in "text", "json", "html":
        report(kit, profile, "--format", form, "--out", "/dev/null")


@pytest.mark.parametrize("form", ["text", "top", "tree", "folded"])
def test_awkward_names_stay_text(kit, form):
    text = report(kit, awkward(), "--format", form)
    assert all(c == "\n" or " " <= c <= "~" for c in text)
    semicolon = "\\x3b" if form in ("text", "folded") else ";"
    assert all(name.replace(";", semicolon) in text for name in AS_SHOWN)


def test_a_semicolon_does_not_split_a_threads_name(kit):
    profile = sample_profile()
    profile.add(["f"], 5, pid=4242, tid=7, thread="io;pool")
    assert section(report(kit, profile), "Call graph:")[0] == "    5 Thread_7: io\\x3bpool"


def test_format_version_1_still_gives_its_report(kit):
    assert kit.run("report", FIXTURES / "format-1.pb.gz").stdout == \
        (FIXTURES / "format-1.txt").read_text()


def test_a_saved_profile_gives_the_report_of_its_run(kit):
    summary = kit.run("sample", "-file", "run.txt", "--save", "run.pb.gz", "--",
                      kit.build("report/pipeline.c")).stderr
    assert kit.run("report", "run.pb.gz").stdout == (kit.dir / "run.txt").read_text()
    running, waiting = re.split("^(?:Blocked|Idle)", summary, maxsplit=1, flags=re.M)
    assert "parse  (in pipeline)" in running and "mostly from wait_for_lock" in waiting
    assert len(re.findall(r"^ +[\d.]+% +\d+  ", summary, re.M)) <= 10
