"""Code that trips up call tracers: the program behaves the same, and the counts are right."""
import re

import pytest

from harness import require
from probing import MS, SOURCES, assert_counts, build_loading, probe, probe_unharmed

EVERYTHING = ("dappprof", "-a")


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_counts_and_times_are_what_the_program_measured(kit, cc, level):
    require(cc)
    # No part of the measuring may depend on perf.
    denied = ["perf_event_open"] if level == "-Os" else []
    report = probe(kit, "dappprof", "-ceo", kit.build("probe/timing.c", level, cc=cc), deny=denied)
    assert_counts(report)
    truths = re.findall(r"^(elapsed|cpu) (\S+) (\d+) (\d+)$", report.stdout, re.M)
    assert len(truths) == 7
    for kind, name, inside, outside in truths:
        assert 0.95 * int(inside) <= report[kind.upper()][name] <= 1.05 * int(outside), (kind, name)
    assert report["CPU"]["sleeps"] < report["ELAPSED"]["sleeps"] / 5


@pytest.mark.sanitize
@pytest.mark.parametrize("cc, flags", [
    ("g++", ["-O2"]), ("clang++", ["-Os"]), ("g++", ["-static"])])
def test_exceptions_thread_exits_and_backtraces(kit, cc, flags):
    require(cc)
    report = probe_unharmed(kit, EVERYTHING, kit.build("probe/unwinding.cc", *flags, cc=cc))
    assert_counts(report)
    elapsed = report["ELAPSED"]
    assert elapsed["sleeps_after_catching"] - elapsed["throws_at_once"] >= 195 * MS


@pytest.mark.parametrize("options", ["-a", "-ce"])
def test_longjmp_coroutines_and_new_processes(kit, options):
    report = probe_unharmed(kit, ("dappprof", options), kit.build("probe/switching.c"))
    assert_counts(report)
    assert report["ELAPSED"]["lands"] - report["ELAPSED"]["jumps_out"] >= 195 * MS


@pytest.mark.parametrize("options", ["-a", "-ce", "-c"])
def test_signals_inside_probes(kit, options):
    report = probe(kit, "dappprof", options, kit.build("probe/interrupted.c"))
    assert_counts(report)
    if options != "-c":
        assert report["ELAPSED"]["sleeps_at_the_end"] >= 19 * MS


@pytest.mark.sanitize
@pytest.mark.parametrize("cc, flags", [
    ("gcc", ["-O2"]), ("gcc", ["-O0"]), ("gcc", ["-Os", "-fno-pie", "-no-pie"]),
    ("gcc", ["-O2", "-fcf-protection", "-static-pie"]), ("clang", ["-Os", "-fuse-ld=lld"]),
    ("clang", ["-O2", "-fno-pie", "-no-pie"]), ("musl-gcc", ["-O2", "-static"])])
def test_awkward_shapes_of_code(kit, cc, flags):
    require(cc)
    program = kit.build("probe/shapes.c", SOURCES / "shapes.S", *flags, cc=cc)
    assert_counts(probe_unharmed(kit, ("dappprof", "-c"), program))
    report = probe_unharmed(kit, ("dappprof", "-ce", "--why"), program)
    assert_counts(report)
    assert not [name for name in report["COUNT"] if ".cold" in name]
    assert {"one_byte", "three_bytes", "loops_to_entry", "shares_return", "pushes_and_calls",
            "tail_calls_if_odd", "skips_lock", "has_cold_part"} <= set(report["ELAPSED"])
    # Without padding, a lone `ret` that a table leads to has no room.
    assert "-Os" in flags or {"switches", "interprets"} <= set(report["ELAPSED"])
    assert "no_room (in shapes) is not counted: no room for a jump at the entry" in report.text
    assert "loops_to_a_call (in shapes) is not counted: a loop back" in report.text
    assert "holds_data (in shapes) is not timed: " in report.text
    assert "jumps_by_arithmetic (in shapes) is not timed: a computed jump" in report.text
    assert "holds_data" not in report["ELAPSED"]


def test_stripped_code_has_the_same_counts_under_its_offsets(kit):
    program = kit.build("probe/shapes.c", SOURCES / "shapes.S")
    symbols = kit.execute("nm", program).stdout
    assert "has_cold_part.cold" in symbols
    named = probe(kit, "dappprof", "-c", program)["COUNT"]
    kit.execute("strip", "-o", "bare", program)
    bare = probe_unharmed(kit, ("dappprof", "-ce"), "./bare")["COUNT"]
    names = {f"bare+{int(address, 16):#x}": name
             for address, name in re.findall(r"^(\w+) [tT] (\S+)$", symbols, re.M)}
    assert len(bare) > 20
    assert all(named[names[offset]] == count for offset, count in bare.items())


@pytest.mark.parametrize("options", ["-c", "-ceo"])
def test_every_register_and_flag_is_kept(kit, options):
    program = kit.build("probe/registers.c", SOURCES / "registers.S")
    assert_counts(probe_unharmed(kit, ("dappprof", options), program))


def test_deep_recursion_many_threads_and_a_full_tree(kit):
    report = probe_unharmed(kit, EVERYTHING, kit.build("probe/crowded.c"))
    assert_counts(report)
    assert report["COUNT"]["_dl_fixup"] > 0
    assert "[other callers]" in report.text
    elapsed = report["ELAPSED"]
    assert 49 * MS <= elapsed["sleeps_at_the_bottom"] <= elapsed["right"] <= elapsed["joins"]
    assert elapsed["joins"] <= elapsed["main"]


@pytest.mark.sanitize
@pytest.mark.parametrize("options", [["-a"], ["-c", "-u", "libplugin"]])
def test_libraries_that_come_and_go(kit, options):
    assert_counts(probe_unharmed(kit, ("dappprof", *options), build_loading(kit)))


def test_rust(kit):
    require("/usr/bin/rustc")
    assert_counts(probe_unharmed(kit, EVERYTHING, kit.build("probe/panics.rs")))


def test_musl_and_its_loader(kit):
    require("musl-gcc")
    program = kit.build("probe/shapes.c", SOURCES / "shapes.S", cc="musl-gcc")
    report = probe_unharmed(kit, EVERYTHING, program)
    assert_counts(report)
    assert report["COUNT"]["printf"] == report.stdout.count("\n")


def test_go_is_refused_by_name_before_it_runs(kit):
    require("/usr/bin/go")
    result = kit.run("dappprof", "/usr/bin/go", "version", status=1)
    assert "written in Go" in result.stderr and not result.stdout


def test_a_go_child_runs_without_probes(kit):
    require("/usr/bin/go")
    report = probe_unharmed(kit, ("dappprof", "-c"), "sh", "-c", "/usr/bin/go version; true")
    assert "written in Go" in report.text
