"""perfcnt: exact counts however the objects were linked, honest times, and no harm."""
import re

import pytest

from harness import require
from probing import (MS, SOURCES, Attachment, assert_counts, build_as_library, build_loading,
                     code_of, finish_target, parse_perfcnt, probe, probe_unharmed, request,
                     start_target)

WAYS_TO_BIND = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now"],
    "plt.sec": ["-fcf-protection", "-Wl,-z,ibtplt"],
    "no-plt": ["-fno-plt"],
}
CALLS = {
    ("chain", "libouter.so"): {"outer": 100, "outer_tail": 1},
    ("chain", "libinner.so"): {"inner": 30, "inner_address": 1},
    ("libouter.so", "libinner.so"): {"inner": 200, "inner_chosen": 100},
    ("libouter.so", "libouter.so"): {"outer_self": 100},
    ("libinner.so", "libouter.so"): {},
}


def build_chain(kit, *flags, program_flags=()):
    shared = ["-shared", "-fPIC", *flags]
    inner = kit.build("probe/chain.c", "-DINNER", *shared, name="libinner.so")
    outer = kit.build("probe/chain.c", "-DOUTER", *shared, inner, name="libouter.so")
    return kit.build("probe/chain.c", *flags, *program_flags, outer, inner)


def assert_every_pair(kit, program):
    rows = probe_unharmed(kit, ("perfcnt", "--by-caller"), program)["COUNT"]
    for (source, sink), calls in CALLS.items():
        suffix = f" ({source} -> {sink})"
        found = {row.removesuffix(suffix): n for row, n in rows.items() if row.endswith(suffix)}
        assert found == calls
        assert probe(kit, "perfcnt", "-f", source, "-t", sink, program)["COUNT"] == calls


@pytest.mark.parametrize("way", WAYS_TO_BIND)
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_counts_for_each_pair_of_objects(kit, linker, way):
    require(f"ld.{linker}")
    flags = WAYS_TO_BIND[way]
    if (linker, way) == ("lld", "plt.sec"):
        flags = ["-fcf-protection", "-Wl,-z,force-ibt", "-Wl,--noinhibit-exec"]
    assert_every_pair(kit, build_chain(kit, f"-fuse-ld={linker}", *flags))


@pytest.mark.sanitize
def test_a_fixed_address_program_whose_plt_entry_is_the_functions_address(kit):
    assert_every_pair(kit, build_chain(kit, program_flags=["-fno-pie", "-no-pie"]))


@pytest.mark.sanitize
def test_layout_and_nested_time(kit):
    output = kit.run("perfcnt", "--save", "saved", build_chain(kit)).stdout
    lines = output.splitlines()
    assert lines[:2] == ["a", "Perf Counts for: chain"] and lines[3] == "-" * 69
    assert lines[2].split() == "SYMBOL c_count tim avg. tim tot. %".split()
    assert "a\n" + kit.run("report", "saved").stdout == output
    report = parse_perfcnt(output)
    counts, times = report["COUNT"], report["ELAPSED"]
    assert list(times.values()) == sorted(times.values())
    assert sum(report["PERCENT"].values()) == pytest.approx(100, abs=0.2)
    total = float(re.search(r"Total Time: (\S+)", output)[1]) * 1000
    assert sum(times.values()) == pytest.approx(total, abs=200)
    assert counts["exit"] == 1 and counts["usleep"] == counts["strcmp"] + 1
    assert times["usleep"] >= counts["strcmp"] * 2 * MS > times["qsort"]
    # outer_tail ends in a tail jump to usleep, which therefore cannot be timed.
    assert times["outer_tail"] >= 30 * MS
    assert f"Untimed: 1 of the {counts['usleep']} calls of usleep" in output


def test_cpu_time_leaves_out_waiting(kit):
    assert probe(kit, "perfcnt", "--cpu", build_chain(kit))["ELAPSED"]["outer_tail"] < 10 * MS


@pytest.mark.sanitize
def test_lists_and_their_defaults(kit):
    program = build_chain(kit)
    expected = {"outer": 100, "outer_tail": 1, "inner": 30, "inner_address": 1}
    report = probe(kit, "perfcnt", "-t/no/such/libouter.so:libinner:libtypo", program,
                   env={"PERFCNT_BINDFROM": str(program), "PERFCNT_BINDTO": "libc"})
    assert report["COUNT"] == expected
    assert "-t 'libtypo' matches no object" in report.text
    result = kit.run("perfcnt", "-f", "typo", program, status=1)
    assert "-f 'typo' matches no object" in result.stderr


def test_symbol_versions_choose_the_object(kit):
    libraries = []
    for answer, version in enumerate(["FIRST", "SECOND"], 1):
        (kit.dir / version).write_text(version + " { answer; };")
        libraries.append(kit.build("probe/versions.c", f"-DANSWER={answer}", "-shared", "-fPIC",
                                   f"-Wl,--version-script={kit.dir / version}",
                                   name=f"lib{answer}.so"))
    program = kit.build("probe/versions.c", "-fuse-ld=gold", "-Wl,--no-as-needed", *libraries)
    counts = probe(kit, "perfcnt", "--by-caller", program, status=4)["COUNT"]
    assert counts["answer (versions -> lib2.so)"] == 2


def test_rust_calls_through_its_offset_table(kit):
    require("/usr/bin/rustc")
    counts = probe_unharmed(kit, ("perfcnt", "-f", "panics"), kit.build("probe/panics.rs"))["COUNT"]
    assert counts["pthread_create"] == counts["pthread_join"] == 4


def test_musl(kit):
    require("musl-gcc")
    program = kit.build("probe/shapes.c", SOURCES / "shapes.S", cc="musl-gcc")
    report = probe_unharmed(kit, ("perfcnt",), program)
    assert report["COUNT"]["printf"] == report.stdout.count("\n")


def test_exceptions_thread_exits_and_backtraces(kit):
    report = probe_unharmed(kit, ("perfcnt",), build_as_library(kit, "probe/unwinding.cc"))
    assert_counts(report)
    assert report["COUNT"]["__cxa_throw"] == 51


def test_cancelling_threads_that_are_always_in_probes(kit):
    target = build_as_library(kit, "probe/cancelled.cc")
    assert probe_unharmed(kit, ("perfcnt",), target).warnings == []


def test_longjmp_coroutines_and_new_processes(kit):
    report = probe_unharmed(kit, ("perfcnt",), build_as_library(kit, "probe/switching.c"))
    assert_counts(report)
    assert report["COUNT"]["longjmp"] == 100
    assert report["ELAPSED"]["longjmp"] < 200 * MS <= report["ELAPSED"]["usleep"]


def test_signals_inside_probes(kit):
    assert_counts(probe(kit, "perfcnt", build_as_library(kit, "probe/interrupted.c")))


def test_every_register_and_flag_is_kept(kit):
    program = build_as_library(kit, "probe/registers.c", SOURCES / "registers.S", "-Wl,-z,now")
    assert_counts(probe_unharmed(kit, ("perfcnt", "--cpu"), program))


@pytest.mark.sanitize
def test_libraries_that_come_and_go(kit):
    assert_counts(probe_unharmed(kit, ("perfcnt",), build_loading(kit)))


@pytest.mark.sanitize
def test_attaching(kit):
    target = start_target(kit, build_as_library(kit, "probe/habits.c"), "serve")
    code = code_of(target.pid)
    result = kit.run("perfcnt", "-t", "typo", "-p", target.pid, status=1)
    assert "matches no object" in result.stderr
    for calls in 2, 3:
        with Attachment(kit, target.pid, "perfcnt") as attachment:
            for _ in range(calls):
                request(target)
        assert attachment.report["COUNT"]["counted"] == calls
    assert code_of(target.pid) == code
    finish_target(target)


@pytest.mark.sanitize
def test_an_audit_library_takes_over(kit):
    auditor = kit.build("probe/auditor.c", "-shared", "-fPIC")
    result = kit.run("perfcnt", "-l", auditor, "-f", "a:b", "sh", "-c", "echo ran; exit 5",
                     status=5, env={"PERFCNT_BINDTO": "libc"})
    assert result.stdout == "ran\n"
    assert "from=a:b to=libc\n" in result.stderr and re.search("opened .*libc.so.6", result.stderr)
    for refused in ["--save", "saved", "true"], ["--html", "page", "true"], ["-p", "1"]:
        result = kit.run("perfcnt", "-l", auditor, *refused, status=2)
        assert f"{refused[0]} does not go with -l" in result.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("library, message", [
    ("missing.so", "No such file"), ("/etc/passwd", "ELF"),
    ("/bin/sh", "not an x86-64 shared library"),
    ("/lib/x86_64-linux-gnu/libm.so.6", "does not define la_version")])
def test_a_bad_audit_library(kit, library, message):
    result = kit.run("perfcnt", "-l", library, "echo", "ran", status=1)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_executable_is_refused(kit, flag):
    result = kit.run("perfcnt", kit.build("probe/habits.c", flag), status=1)
    assert "statically linked" in result.stderr and not result.stdout
