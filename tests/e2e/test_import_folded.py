"""`report` and `diff` on folded stacks."""
import gzip
import json

import pytest

pytestmark = pytest.mark.sanitize

CLEAN = "main;parse;café 🔥 30\nmain;parse 10\nmain;write(int, char const*) 60\n"


def report(kit, content, *options, status=0):
    (kit.dir / "stacks").write_bytes(content if isinstance(content, bytes) else content.encode())
    return kit.run("report", "stacks", *options, status=status)


def test_shares_are_those_of_the_counts(kit):
    result = json.loads(report(kit, CLEAN, "--format", "json").stdout)
    assert {row["name"]: (row["self"]["samples"], row["total"]["samples"])
            for row in result["functions"]} == {
        "main": (0, 100), "parse": (10, 40), "café 🔥": (30, 30),
        "write(int, char const*)": (60, 60)}


@pytest.mark.parametrize("saved", [
    CLEAN.encode(), CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), CLEAN.encode("utf-16"),
    ("\ufeff" + CLEAN).encode("utf-16-be"), f"\n# by a tool\n{CLEAN.rstrip()}".encode(),
    gzip.compress(CLEAN.encode(), mtime=0),
], ids=["clean", "windows", "utf-16", "utf-16-be", "untidy", "gzip"])
def test_any_way_of_saving_gives_the_same_stacks(kit, saved):
    from_file = report(kit, saved, "--format", "folded").stdout
    assert sorted(from_file.splitlines()) == sorted(CLEAN.splitlines())
    piped = kit.run("report", "-", "--format", "folded", input=saved, text=False)
    assert piped.stdout.decode() == from_file


def test_a_first_line_beyond_the_first_look_at_the_input(kit):
    deep = "recurse;" * 20000 + "leaf 3\n"
    assert report(kit, deep, "--format", "folded").stdout == deep


def test_mangled_names_are_demangled(kit):
    assert report(kit, "main;_Z5parsePKc 2\n", "--format", "folded").stdout == \
        "main;parse(char const*) 2\n"


def test_marks_fractions_and_empty_stacks(kit):
    result = json.loads(report(kit, "a_[j];read_[k] 0.25\n 1.5\n", "--format", "json").stdout)
    assert {row["name"]: (row["image"], row["total"]["millionths"])
            for row in result["functions"]} == {
        "a": ("", 250000), "read": ("[kernel]", 250000), "[stack unknown]": ("", 1500000)}


@pytest.mark.parametrize("content, cause", [
    ("a 1\nb;c\n", "line 2 does not end in a count"),
    ("a 1\r\nb 2\rc 3\nd\r", "line 4 does not end in a count"),
    ("a 1\n\nb -3\n", "line 3 does not end in a count of 0 or more"),
    ("a 1\nb\0 2\n", "line 2 holds a NUL"),
    ("a 0\nb 0.0000001\n", "all its counts are 0"),
    ("a;b 1 2\na 0 4\n", "two counts"),
    (f"a {2**62}\nb {2**62}\n", "63 bits"),
    ("a 1e30\n", "63 bits"),
    ("a;" * 2**20 + "b 1\n", "limit of 1048576 frames"),
    ("demo 7 1.5: 250000 cpu-clock:\n\t1234 main+0x4 (/demo)\n", "perf.data, and folded stacks"),
], ids=lambda value: value[:12].encode("unicode_escape").decode())
def test_bad_input_names_its_cause(kit, content, cause):
    assert cause in report(kit, content, status=1).stderr


def test_diff_gates_on_them(kit):
    (kit.dir / "old").write_text("main;parse 10000\nmain;write 10000\n")
    (kit.dir / "new").write_text("main;parse 20000\r\nmain;write 10000")
    assert "+100.0%" in kit.run("diff", "old", "new", "--fail-above", 10, status=3).stdout
    kit.run("diff", "old", "old", "--fail-above", 10)
