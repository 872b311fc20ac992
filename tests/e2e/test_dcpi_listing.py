"""dcpilist's assembly against objdump's, and its remarks against code whose costs are known."""
import platform
import random
import re
import subprocess

import pytest

from harness import IS_X86, long_test, require, x86_only
from programs import ROOT, TARGETS
from synthetic import Frame, Image, Profile

DISASSEMBLE = ROOT / "build" / "tests" / "unit" / "disassemble"
LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu/"
BARE = ("-shared", "-nostdlib", "-Wl,-Bsymbolic")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def objdump(path, *options):
    return re.sub(" +", " ", output_of("objdump", "-d", "-z", "-j", ".text", "--no-show-raw-insn",
                                       *options, path))


def assert_reads_as_objdump(path, least):
    """All of the text but the names, which objdump takes from whatever symbol is nearest."""
    theirs, ours = (re.findall(r"^ ?([0-9a-f]+):?\t([^<\n]*[^< \n])", text, re.M)
                    for text in (objdump(path), output_of(DISASSEMBLE, path)))
    assert [pair for pair in zip(theirs, ours) if pair[0] != pair[1]][:10] == []
    assert len(theirs) == len(ours) > least


@x86_only
@pytest.mark.parametrize("name", [
    "libc.so.6", "libsqlite3.so.0",
    *(pytest.param(name, marks=long_test)
      for name in ("libm.so.6", "libmvec.so.1", "libstdc++.so.6"))])
def test_a_whole_library_reads_as_objdump(name):
    require("objdump", "sqlite3")
    assert_reads_as_objdump(LIBRARIES + name, 10_000)


def plainly(text):
    """An aarch64 instruction, without the choices of spelling that Capstone and objdump make."""
    text = re.sub(r"#(-?\d[\w.+-]*)", lambda number: str(
        (float if "." in number[1] else lambda digits: int(digits, 0))(number[1])), text)
    return re.sub(r"\bhs\b", "cs", re.sub(r"\blo\b", "cc", " ".join(text.split())))


@pytest.mark.skipif(IS_X86, reason="needs aarch64")
def test_a_whole_library_means_what_objdump_says():
    require("objdump", "sqlite3")
    path = LIBRARIES + "libsqlite3.so.0"
    theirs, ours = (re.findall(r"^ ?[0-9a-f]+:?\t([^</\n]*)", text, re.M)
                    for text in (objdump(path), output_of(DISASSEMBLE, path)))
    assert len(theirs) == len(ours) > 10_000
    pairs = ((plainly(one), plainly(other)) for one, other in set(zip(theirs, ours)))
    aliases = {("mov", "ins"), ("mov", "dup"), ("sxtl", "sshll"), ("sxtl2", "sshll2"),
               ("uxtl", "ushll"), ("uxtl2", "ushll2"), ("udf", ".inst")}
    assert [(one, other) for one, other in pairs
            if one != other and (one.split()[0], other.split()[0]) not in aliases][:10] == []


@x86_only
def test_rare_forms_read_as_objdump(kit):
    assert_reads_as_objdump(kit.build("dcpi/forms.S", *BARE), 150)


def labels_of(path):
    return {name: int(address, 16)
            for address, name in re.findall(r"^(\w+) \w (\w+)$", output_of("nm", path), re.M)}


def listing_of(kit, path, function, samples, unit="nanoseconds"):
    """With samples at labels, or at offsets in the function."""
    labels = labels_of(path)
    image = Image(str(path), 0, 1 << 32,
                  re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1])
    profile = Profile(types=(("samples", "count"), ("cpu", unit)))
    for label, count in samples.items():
        offset = labels[label] - labels[function] if isinstance(label, str) else label
        profile.add([Frame(function, labels[function], offset, image=image)], count)
    return kit.run("dcpilist", function, path, profile.save(kit.dir / "made.pb.gz")).stdout


def rows_of(listing):
    """By address, in the released layout: the count, and the rest of the line."""
    rows = re.findall(r"^ +(\d+) +(?:[\d.]+% +)?0x([0-9a-f]{12})  (.*)", listing, re.M)
    return {int(address, 16): (int(count), text) for count, address, text in rows}


def time_taken(listing):
    return {address: float(match[1]) for address, (_, text) in rows_of(listing).items()
            if (match := re.search(r"# took ([\d.]+)%$", text))}


@pytest.mark.sanitize
@x86_only
def test_time_goes_to_the_instruction_that_took_it(kit):
    path = kit.build("dcpi/flows.S", *BARE)
    labels = labels_of(path)
    cases = [("after_load", "load", 40), ("after_product", "product", 20),
             ("after_chain", "chain", 11), ("after_own", "own_product", 10),
             ("use_of_load", "missed_load", 9), ("after_division", "division", 6),
             ("copy", "copy", 3), ("causes", "load", 1)]
    samples = {sampled: count for sampled, _, count in cases}
    listing = listing_of(kit, path, "causes", samples)
    assert time_taken(listing) == {labels[cause]: count + (cause == "load")
                                   for _, cause, count in cases[:-1]}
    assert {address: count for address, (count, _) in rows_of(listing).items() if count} == {
        labels[label]: count for label, count in samples.items()}
    assert re.findall(r"^# heaviest: ([\d.]+)% at (\w+)", listing, re.M)[:2] == [
        ("41.00", f"{labels['load']:x}"), ("20.00", f"{labels['product']:x}")]

    at_join = listing_of(kit, path, "causes", {"copy": 50, "join": 50})
    assert time_taken(at_join) == {labels["copy"]: 100}
    exact = listing_of(kit, path, "causes", samples, unit="count")
    assert not time_taken(exact) and f"# heaviest: 40.00% at {labels['after_load']:x}" in exact


@pytest.mark.sanitize
@x86_only
def test_a_division_keeps_its_samples_unless_it_follows_a_load(kit):
    path = kit.build("dcpi/flows.S", *BARE)
    labels = labels_of(path)
    listing = listing_of(kit, path, "divide", {"widen": 20, "quotient": 70, "by_loaded": 10})
    assert time_taken(listing) == {
        labels["dividend"]: 20, labels["quotient"]: 70, labels["divisor"]: 10}


@pytest.mark.sanitize
@x86_only
def test_blocks_and_loops_have_their_shares(kit):
    path = kit.build("dcpi/flows.S", *BARE)
    at = {name: f"{address:x}" for name, address in labels_of(path).items()}

    def marks(function, samples, unit="count"):
        return re.findall(r"^# ((?:loop|block).*)", listing_of(kit, path, function, samples, unit),
                          re.M)

    nest = marks("nest", {"in_outer": 10, "latch": 60, "test": 20, "in_rare": 10})
    outer, inner = (mark for mark in nest if mark.startswith("loop"))
    assert outer == (f"loop 1, {at['outer']}-{at['outer_end']}: 90.00% "
                     "(10.00% without its inner loops)")
    assert re.fullmatch(rf"loop 2, {at['inner']}-\w+: 80.00%, in loop 1", inner)
    assert {f"block {at['outer']}-{at['in_outer']}: 10.00%, in loop 1",
            f"block {at['inner']}-{at['latch']}: 60.00%, in loop 2",
            f"block {at['rare']}-{at['in_rare']}: 10.00%"} <= set(nest)
    assert f"block {at['inner']}-{at['latch']}: 100.00%, in loop 2" in marks(
        "nest", {"test": 5}, "nanoseconds")
    assert marks("interpret", {"first_case": 5}, "nanoseconds")[:2] == [
        f"loop 1, {at['fetch']}-{at['case_end']}: 100.00%",
        f"block {at['fetch']}-{at['dispatch']}: 100.00%, in loop 1"]


@pytest.mark.sanitize
@x86_only
def test_shares_add_up_in_any_bytes(kit):
    samples = dict.fromkeys(random.Random(1).sample(range(6000), 1000), 1)
    listing = listing_of(kit, kit.build("dcpi/flows.S", *BARE), "noise", samples)
    assert sum(count for count, _ in rows_of(listing).values()) == 1000
    assert sum(time_taken(listing).values()) == pytest.approx(100)
    blocks = re.findall(r"^# block \S+ ([\d.]+)%(?:, in loop (\d+))?", listing, re.M)
    assert sum(float(share) for share, _ in blocks) == pytest.approx(100)
    loops = re.findall(r"^# loop (\d+), \S+ ([\d.]+)%(?: \(([\d.]+)%)?", listing, re.M)
    assert len(loops) > 10
    for number, whole, own in loops:
        assert sum(float(share) for share, loop in blocks if loop == number) == pytest.approx(
            float(own or whole))


def test_a_strided_load_is_blamed_on_its_own_line(kit):
    program = kit.build("dcpi/strided.c")
    kit.run("dcpid", "db", "--", program)
    line = (TARGETS / "dcpi/strided.c").read_text().split("line: load")[0].count("\n") + 1
    listing = kit.run("dcpilist", "db", "walk", "strided").stdout
    share, place, text = re.search(r"# heaviest: ([\d.]+)% at \w+, (\S+), in loop 1: (.*)",
                                   listing).groups()
    assert float(share) > 80 and place == f"strided.c:{line}", listing
    assert re.fullmatch(r"mov \(%\w+,%\w+,8\),%\w+" if IS_X86 else r"ldr x.*, lsl #3\]", text)


@x86_only
def test_a_long_target_keeps_its_end(kit):
    listing = listing_of(kit, kit.build("dcpi/flows.S", *BARE), "call_template", {0: 1}, "count")
    assert re.search(r" jmp \w+ <shop::Cart<…>::total\(\)>$", listing, re.M)


@pytest.mark.sanitize
@pytest.mark.parametrize("flags, names", [
    ((), {"walk", "total", "table", "puts@plt"}),
    (("-fno-plt",), {"walk", "total", "table", "puts@got"}),
    (("-no-pie", "-fno-pie"), {"walk", "total", "table", "puts@plt"})])
@x86_only
def test_targets_and_globals_are_named(kit, flags, names):
    program = kit.build("dcpi/strided.c", *flags)
    rows = rows_of(listing_of(kit, program, "report", {"report": 1}, unit="count"))
    ours = {address: match[1] for address, (_, text) in rows.items()
            if (match := re.search("<(.*)>", text))}
    assert {name for name in ours.values() if not name.startswith("report+")} == names
    theirs = re.findall(r"^ (\w+):.*<((?:report|walk|total|table|puts@plt).*)>",
                        objdump(program, "--disassemble=report"), re.M)
    assert len(theirs) >= 4 and {(int(at, 16), name) for at, name in theirs} <= ours.items()
