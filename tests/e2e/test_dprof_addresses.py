"""dprof against programs that know which memory they use."""
import random
import re

import pytest

from histogram import Histogram, profile
from harness import require
from programs import line_of

# For each loop of patterns.c: the objects that it reads, and those that it writes.
PATTERNS = {
    "stores": ((), ("stream",)),
    "random_loads": (("table",), ()),
    "dependent_loads": (("table",), ()),
    "list_walk": (("nodes",), ()),
    "list_search": (("nodes",), ()),
    "rep_movs": (("copy_from",), ("copy_to",)),
    "avx_loads": (("vectors",), ()),
    "push_pop": (("[stack:N]",), ("[stack:N]",)),
    "atomic_then_load": (("counter",), ("counter",)),
    "thread_local_stores": ((), ("[tls:N]own_total",)),
    "no_memory": ((), ()),
}
SOURCES = [pytest.param("perf", marks=pytest.mark.sanitize), "ptrace"]


def source_option(source):
    """perf is what dprof chooses wherever it is allowed."""
    return ["--source", "ptrace"] if source == "ptrace" else []


@pytest.mark.parametrize("cc, source", [("gcc", "perf"), ("clang", "perf"), ("gcc", "ptrace")])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern_gets_its_object_thread_and_direction(kit, pattern, cc, source):
    require(cc)
    program = kit.build("memory/patterns.c", cc=cc)
    result = profile(kit, *source_option(source), "-ms", 0.5, "-pcmin", pattern, "-pcmax", pattern,
                     program, 150, pattern)
    in_loop = result.in_user_code - result.outcomes["outside the bounds"]
    in_loop -= result.outcomes["lost: no registers were sampled"]
    assert in_loop >= 100
    if pattern == "no_memory":
        # Its `ret` does touch the stack.
        assert result.outcomes["touching no memory"] >= in_loop - 1
        assert set(result.objects()) <= {"[stack:1]"}
        return
    assert result.addressed >= 0.95 * in_loop, result.text
    read, written = ({name.replace(":N", ":1") for name in names} for names in PATTERNS[pattern])
    right = 0
    for row in result.rows:
        name = row.object.partition("+")[0]
        right += (row.thread == 1) * (row.reads * (name in read) + row.writes * (name in written))
    assert right >= 0.95 * sum(row.reads + row.writes for row in result.rows), result.text
    assert {name for name, count in result.objects().items() if count > 20} == read | written


def test_a_division_does_not_lend_its_time_to_a_load_before_it(kit):
    result = profile(kit, "-ms", 0.5, kit.build("memory/division.c"))
    assert result.outcomes["touching no memory"] >= max(100, 2 * result.addressed), result.text


@pytest.mark.alone  # threads share a line only while both have a CPU
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("bucket", ["-page", "-int"])
def test_only_false_sharing_is_reported(kit, source, bucket):
    result = profile(kit, *source_option(source), bucket, kit.build("memory/sharing.c"))
    [line] = result.false_sharing
    assert line.startswith("# false sharing: pair ") and "suspected" in line
    for thread, field, used in (1, "left", "0-7"), (2, "right", "8-15"):
        number = line_of("memory/sharing.c", field)
        assert f"thread {thread} writes pair.{field} (bytes {used}) at sharing.c:{number} " in line
    for innocent in "common", "padded", "phased":
        assert re.search(rf"field {innocent}\.left", result.text)
        assert re.search(rf"field {innocent}\.right", result.text)


@pytest.mark.alone
@pytest.mark.parametrize("cc, level, source", [
    ("g++", "-O2", "perf"), ("g++", "-O0", "ptrace"),
    pytest.param("clang++", "-O0", "perf", marks=pytest.mark.sanitize)])
def test_false_sharing_in_library_code_is_placed_at_the_users_line(kit, cc, level, source):
    require(cc)
    result = profile(kit, *source_option(source), kit.build("memory/atomics.cc", level, cc=cc))
    uses = re.findall(r"((?:counters|locks)\.(?:left|right))\S* \(bytes \S+\) at (\S+)",
                      "\n".join(result.false_sharing))
    places = dict(reversed(uses))  # of a field's uses, the heaviest is first
    assert places == {
        f"{name}.{side}": "atomics.cc:%d" % line_of("memory/atomics.cc", marker)
        for side in ("left", "right")
        for name, marker in (("counters", f"counters.{side}"), ("locks", "locks"))}, result.text


def objects_of(kit, program, *options):
    """The Histogram of objects.c, and the row of each word that it printed."""
    result = profile(kit, "-int", *options, program, "file")
    rows = {row.address: row for row in result.rows}
    printed = (line.split() for line in result.run.stdout.splitlines())
    return result, {what: rows[int(address, 16)] for what, address in printed}


@pytest.mark.parametrize("cc, flags, source", [
    pytest.param("gcc", [], "perf", marks=pytest.mark.sanitize),
    ("gcc", ["-O0", "-gdwarf-4", "-no-pie"], "perf"),
    ("gcc", ["-static"], "perf"),
    ("clang", ["-gsplit-dwarf"], "ptrace"),
    ("clang", [], "perf"),
])
def test_every_kind_of_object_is_named(kit, cc, flags, source):
    require(cc)
    program = kit.build("memory/objects.c", *flags, cc=cc)
    result, rows = objects_of(kit, program, *source_option(source))
    names = {what: row.object for what, row in rows.items()}
    assert names["field"] == "grid+0x70"
    assert names["element"] == f"records+{70000 * 8 + 4:#x}"
    assert "hidden" in names["static"]
    assert names["small_block"] == "[heap]"
    assert names["large_block"].startswith("[heap:0x")
    assert names["next_large_block"].startswith("[heap:0x")
    assert source == "ptrace" or names["large_block"] != names["next_large_block"]
    assert names["file"] == f"{kit.dir}/file+0x2000"
    assert (names["own_stack"], names["other_stack"]) == ("[stack:1]", "[stack:0]")
    assert (names["main_thread_local"], names["thread_local"]) == ("[tls:0]own", "[tls:1]own+0x4")
    assert re.fullmatch(r"\[tls:1\](\w*errno)?", names["library_thread_local"])
    assert (rows["field"].thread, rows["other_stack"].thread) == (0, 1)
    for field in "grid.cells[2][3].hits", "records[70000].value", "[tls:1]own.second":
        assert f"  field {field}\n" in result.text
    assert f"  at objects.c:{line_of('memory/objects.c', 'hammer')} (hammer)" in result.text


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_fields_of_classes_and_of_a_loaded_librarys_thread_data(kit, cc):
    require(cc)
    library = kit.build("memory/classes.cc", "-shared", "-fPIC", "-DLIBRARY", cc=cc)
    result = profile(kit, kit.build("memory/classes.cc", cc=cc), library)
    for field in "shop::till.sold", "shop::till.slots[2].count", "[tls:0]visits.today":
        assert f"  field {field}\n" in result.text


def test_code_without_a_file_is_decoded(kit):
    result = profile(kit, kit.build("memory/generated.c"))
    assert result.objects()["total"] >= 0.9 * result.in_user_code > 50


def test_a_32_bit_program_is_refused_by_name(kit):
    program = kit.build("memory/narrow.S", "-m32", "-nostdlib", "-static")
    assert "not an x86-64 program" in kit.run("dprof", program, status=1).stderr


def test_a_stripped_program_still_gets_addresses(kit):
    program = kit.build("memory/stages.c", "-s", name="bare")
    result = profile(kit, program, input="a\nb\n")
    assert result.objects()["bare"] >= 0.9 * result.in_user_code > 50


def test_children_and_execs_are_followed(kit):
    program = kit.build("memory/stages.c")
    result = profile(kit, "sh", "-c", f"echo a | {program}; echo lone | exec {program}")
    first, second = ({row.thread for row in result.rows if row.object.startswith(name)}
                     for name in ("arrays", "lone"))
    assert len(first) == len(second) == 1 and 0 < min(first) < min(second)


@pytest.fixture(scope="module")
def large_input(cache):
    generator = random.Random(1)
    words = [f"{generator.getrandbits(generator.randint(12, 50)):x}" for _ in range(5000)]
    lines = (" ".join(generator.choices(words, k=5)) + "\n" for _ in range(300000))
    (cache / "words").write_text("".join(lines))
    return cache / "words"


@pytest.mark.parametrize("command", [
    "sqlite3 :memory: 'create table t(a); create index i on t(a)' '.import INPUT t'",
    "xz -0 -c INPUT",
    "sort -k2 INPUT INPUT",
])
def test_real_programs_lose_few_samples(kit, large_input, command):
    require(command.split()[0])
    script = f"exec {command.replace('INPUT', str(large_input))} >/dev/null"
    result = profile(kit, "-ms", 0.5, "sh", "-c", script)
    assert result.in_user_code >= 200
    assert result.lost <= 0.10 * result.in_user_code, result.text
    assert result.outcomes["lost: the address is in no mapping"] <= 0.01 * result.addressed
    assert result.addressed >= 0.7 * result.in_user_code


@pytest.mark.sanitize
@pytest.mark.alone
def test_a_saved_profile_prints_the_same_report(kit):
    result = profile(kit, "--save", "saved", "--html", "page.html", kit.build("memory/sharing.c"))
    again = Histogram(kit.run("report", "saved").stdout)
    assert again.text == result.text and again.false_sharing
    assert (kit.dir / "page.html").stat().st_size
    part = Histogram(kit.run("report", "saved", "--focus", "bump_left").stdout)
    assert part.rows and not part.false_sharing and "came a few" not in part.text


def test_names_from_the_target_stay_text(kit):
    result = profile(kit, kit.build("memory/objects.c"), "a\n0x1 b\x1b[31m")
    assert "\x1b" not in result.text
    assert any(row.object.endswith("0x1 b\\x1b[31m") for row in result.rows)
