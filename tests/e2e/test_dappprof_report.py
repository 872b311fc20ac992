"""dappprof's options, layout and saved profile."""
import re

import pytest

from probing import MS, SOURCES, parse_dappprof, probe

pytestmark = pytest.mark.sanitize


@pytest.fixture
def namesakes(kit):
    return kit.build("probe/namesakes.c", kit.build("probe/namesakes.c", "-DOTHER", "-c"))


def test_the_default_is_elapsed_time_on_standard_error(kit, namesakes):
    result = kit.run("dappprof", namesakes)
    assert not result.stdout
    assert result.stderr.startswith("\n%-49s %16s\n" % ("CALL", "ELAPSED"))
    assert list(parse_dappprof(result.stderr).tables) == ["ELAPSED"]


def test_tables_rise_and_have_totals(kit, namesakes):
    report = probe(kit, "dappprof", "-oecT", namesakes)
    assert list(report.tables) == ["COUNT", "ELAPSED", "CPU"]
    assert "%-49s %16s\n" % ("main", 1) in report.text
    for table in report.tables.values():
        *values, total = table.values()
        assert values == sorted(values) and total == table["TOTAL:"] == sum(values)


def test_modules_have_a_column(kit, namesakes):
    report = probe(kit, "dappprof", "-cU", "-u", "ignored", namesakes)
    assert "\n%-16s %-32s %16s\n" % ("MODULE", "CALL", "COUNT") in report.text
    assert "\n%-16s %-32s %16s\n" % ("libc.so.6", "exit", 1) in report.text


def test_statics_stay_apart_and_aliases_merge(kit, namesakes):
    counts = probe(kit, "dappprof", "-c", namesakes)["COUNT"]
    assert sorted(n for name, n in counts.items() if re.fullmatch(r"helper@0x\w+", name)) == [1, 4]
    assert counts["other"] == 2 and "other_alias" not in counts


def test_only_and_skip(kit, namesakes):
    report = probe(kit, "dappprof", "-c", "--only", "*_alias", "--only", "ma*", "--only", "typo",
                   "--skip", "main", namesakes)
    assert report["COUNT"] == {"other": 2} and report.census == (1, 0, 1, 0)
    assert "No function matches --only 'typo'" in report.text


@pytest.mark.parametrize("name", ["libc", "libc.so.6", "/lib/x86_64-linux-gnu/libc.so.6"])
def test_ways_to_name_a_library(kit, namesakes, name):
    counts = probe(kit, "dappprof", "-c", "-u", name, "--only", "exit", "--only", "main", namesakes)
    assert counts["COUNT"] == {"exit": 1}


@pytest.mark.parametrize("options, message", [
    (["-u", "libnothing"], "no library 'libnothing'"), (["--only", "nothing"], "no function")])
def test_a_run_that_probed_nothing_says_so(kit, options, message):
    result = kit.run("dappprof", *options, "echo", "ran", status=1)
    assert message in result.stderr and result.stdout == "ran\n"


def test_self_time_and_calling_contexts(kit):
    program = kit.build("probe/timing.c")
    whole = probe(kit, "dappprof", "--save", "saved", program)
    assert kit.run("report", "saved").stdout == whole.text
    folded = dict(line.rsplit(" ", 1) for line in
                  kit.run("report", "--format", "folded", "saved").stdout.splitlines())
    below_worker = {stack: int(ns) for stack, ns in folded.items() if "worker" in stack}
    assert sum(below_worker.values()) == whole["ELAPSED"]["worker"]
    assert [ns for stack, ns in below_worker.items()
            if stack.endswith("worker;sleeps")] == [whole["ELAPSED"]["sleeps"]]
    own = probe(kit, "dappprof", "--self", program)["ELAPSED"]
    assert own["sleeps"] > max(own["worker"], 89 * MS)


def test_a_crash_loses_nothing(kit):
    report = probe(kit, "dappprof", "-ce", kit.build("probe/habits.c"), "crash", status=137)
    assert report["COUNT"]["counted"] == 1 and report["ELAPSED"]["main"] > 0


def test_the_environment_is_the_callers(kit):
    assert probe(kit, "dappprof", "-U", "env").stdout == kit.execute("env").stdout


def test_odd_names_stay_text(kit, namesakes):
    kit.execute("objcopy", "--redefine-sym", "main=a\x1b[31m\nb", namesakes, "odd\nname")
    report = probe(kit, "dappprof", "-cU", "./odd\nname")
    assert re.search(r"odd\\x0aname +a\\x1b\[31m\\x0ab +1\n", report.text)


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "name a command"), (["-p", "1", "true"], 2, "not both"), (["-p", "x"], 2, "-p"),
    (["no-such-command"], 127, "no-such-command"), (["-p", "4194305"], 1, "no process"),
    (["--out", "missing/report", "echo", "ran"], 1, "missing/report")])
def test_bad_command_lines(kit, arguments, status, message):
    result = kit.run("dappprof", *arguments, status=status)
    assert message in result.stderr and not result.stdout


def test_a_32_bit_program_is_refused(kit):
    (kit.dir / "small.S").write_text(".globl _start\n_start: mov $1, %eax\nint $0x80\n")
    program = kit.build(str(kit.dir / "small.S"), "-m32", "-nostdlib", "-static")
    try:
        kit.execute(program)
    except OSError:
        pytest.skip("the kernel runs no 32-bit programs")
    assert re.search("x86-64|64-bit", kit.run("dappprof", program, status=1).stderr)


def test_a_tail_call_that_a_filter_hides_is_pointed_out(kit):
    program = kit.build("probe/shapes.c", SOURCES / "shapes.S")
    report = probe(kit, "dappprof", "--only", "tail_calls_if_odd", "--only", "one_byte", program)
    assert re.findall(r"(\w+) can end in a tail call", report.text) == ["tail_calls_if_odd"]


def test_a_small_address_space_is_refused(kit):
    report = probe(kit, "dappprof", "sh", "-c", "ulimit -v 200000; /bin/echo ran")
    assert report.stdout == "ran\n" and "limit on its address space" in report.text
