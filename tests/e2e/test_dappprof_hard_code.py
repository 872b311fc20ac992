"""Code that trips up call tracers: the program behaves the same, and the counts are right."""
import re

import pytest

from harness import require
from probing import (MS, SOURCES, assert_counts, build_loading, finish_target, probe,
                     probe_unharmed, start_target)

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


@pytest.mark.parametrize("options", ["-a", "-c", "-ce"])
def test_cancelling_threads_that_are_always_in_probes(kit, options):
    target = kit.build("probe/cancelled.cc", cc="g++")
    for way in ("running", "handling", "handled"):
        assert probe_unharmed(kit, ("dappprof", options), target, way).warnings == []
    assert_counts(probe(kit, "dappprof", options, target, "alarms"))


@pytest.mark.parametrize("options", ["-c", "-ce"])
def test_cancelling_them_while_profkit_comes_and_goes(kit, options):
    target = start_target(kit, kit.build("probe/cancelled.cc", cc="g++"), "on")
    reports = [probe(kit, "dappprof", options, "--duration", 0.03, "-p", target.pid)
               for _ in range(12)]
    assert finish_target(target) == "0 were not cleaned up\n"
    assert not any(report.warnings for report in reports)
    assert any("hops" in report["COUNT"] for report in reports)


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


@pytest.mark.parametrize("flags", [[], ['-DSECTION=".data"', "-no-pie"]],
                         ids=["own section", "data"])
def test_restartable_sequences_lose_nothing(kit, flags):
    program = kit.build("probe/per_cpu.c", *flags)
    report = probe_unharmed(kit, ("dappprof", "-ce", "--only", "add_on_cpu"), program)
    assert report.stdout == "0 lost\n" and report["COUNT"]["add_on_cpu"] >= 24_000_000


def test_attaching_loses_nothing_in_a_restartable_sequence(kit):
    target = start_target(kit, kit.build("probe/per_cpu.c"), "endless")
    for _ in range(30):
        kit.run("dappprof", "-c", "--only", "main", "--duration", 0.001, "-p", target.pid)
    assert finish_target(target) == "0 lost\n"


@pytest.mark.sanitize
@pytest.mark.parametrize("placement", [["-fPIE", "-pie"], ["-fno-pie", "-no-pie"]],
                         ids=["pie", "fixed"])
@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-mcmodel=large"], ["-Os"]], ids=" ".join)
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_jump_tables_of_every_width(kit, cc, flags, placement):
    require(cc)
    program = kit.build("probe/tables.c", "-w", *flags, *placement, cc=cc)
    report = probe_unharmed(kit, ("dappprof", "-ce", "--why"), program)
    assert_counts(report)
    assert report["ELAPSED"]["switches_and_leaves"] < 150 * MS < report["ELAPSED"]["main"]
    assert not re.search(r"(checked|masked|leaves) .*a computed jump", report.text)
    assert "-Os" in flags or "switches_and_leaves" in report["ELAPSED"]


@pytest.mark.parametrize("how", ["signal", "coroutine", "wrapped"])
def test_a_stack_within_the_threads_own(kit, how):
    report = probe_unharmed(kit, ("dappprof", "-ce"), kit.build("probe/inner_stack.c"), how)
    assert_counts(report)
    elapsed = report["ELAPSED"]
    assert 99 * MS < elapsed["inner"] < elapsed["outer"] - 99 * MS
    assert elapsed["outer"] <= elapsed["main"]
    assert "lies within a thread's own" in report.text and "never returned" not in report.text


def test_calls_on_such_a_stack_that_never_return_are_warned_of(kit):
    report = probe(kit, "dappprof", "-ce", kit.build("probe/inner_stack.c"), "signal", "quit")
    assert "their times are too short" in report.text


@pytest.mark.sanitize
@pytest.mark.parametrize("options, first", [("-c", 0), ("-ce", 1), ("-ce", 2), ("-a", 0)])
def test_handlers_of_faults_see_the_original_code(kit, options, first):
    program = kit.build("probe/faulting.cc", "-fnon-call-exceptions")
    report = probe_unharmed(kit, ("dappprof", options), program, *["x"] * first)
    assert_counts(report)
    assert re.findall(r"The figures of (\w+)", report.text) == ["loads_first", "loads_second"]


@pytest.mark.sanitize
@pytest.mark.parametrize("threads", [1, 4])
def test_a_handler_that_repairs_faults_gets_the_probe_back(kit, threads):
    report = probe_unharmed(kit, ("dappprof", "-ce"), kit.build("probe/write_barrier.c"), threads)
    assert 0 < report["COUNT"]["stores"] <= 900 * threads
    assert threads > 1 or report["COUNT"]["stores"] == 900
    assert re.findall(r"The figures of (\w+)", report.text) == ["stores"]


@pytest.mark.parametrize("cc, level", [("clang", "-O2"), ("gcc", "-Os")])
def test_a_function_that_begins_with_a_computed_call(kit, cc, level):
    require(cc)
    program = kit.build("probe/through_pointers.c", level, cc=cc)
    report = probe_unharmed(kit, ("dappprof", "-ce"), program)
    assert report["COUNT"]["calls_at_once"] == report["COUNT"]["answers"] == 1000
    assert report["ELAPSED"]["calls_at_once"] >= report["ELAPSED"]["answers"] > 0


@pytest.mark.sanitize
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_bindings_that_are_called_through_a_register(kit, cc):
    require(cc)
    report = probe(kit, "perfcnt", kit.build("probe/through_pointers.c", "-fno-plt", cc=cc))
    assert report["COUNT"]["getuid"] == 2000 and report["ELAPSED"]["getuid"] > 0


@pytest.mark.parametrize("flags", [["-fPIC"], ["-fno-pie", "-no-pie"], ["-mcmodel=large"]],
                         ids=" ".join)
def test_bindings_whose_address_is_taken_are_named(kit, flags):
    report = probe(kit, "perfcnt", kit.build("probe/through_pointers.c", *flags))
    taken = set(report.text.partition("may not be counted:")[2].split())
    assert taken >= {"getegid", "getgid"} and "stdout" not in taken
    assert ("getuid" in taken) == (report["COUNT"]["getuid"] != 2000)
