"""Code that has been copied to anonymous memory at its old address, for huge pages."""
from pathlib import Path

import pytest

from dcpi_support import by_procedure
from harness import require
from histogram import profile
from naming import plugin, sample
from probing import read_report
from programs import TARGETS
from sampling import Sampled

SOURCES = pytest.mark.parametrize("deny", [(), ("perf_event_open",)], ids=["perf", "ptrace"])
LAYOUTS = pytest.mark.parametrize(
    "flags", ["-pie", "-no-pie", "-fuse-ld=lld", "-Wl,-z,noseparate-code", "-Wl,--build-id=none"])


def start_moved(kit, *flags):
    program = kit.build("names/moved_text.c", *flags)
    target = kit.spawn(program, 60)
    assert target.stdout.readline() == "ready\n"
    maps = Path(f"/proc/{target.pid}/maps").read_text().splitlines()
    assert not [line for line in maps if str(program) in line and "x" in line.split()[1]]
    return target


def assert_named(run):
    assert run.whole("main", "work", "add_up") == run.count("add_up") > 30, run.stacks
    assert "[jit]" not in run.report


@SOURCES
@LAYOUTS
def test_a_launched_program(kit, flags, deny):
    assert_named(Sampled(kit, "--", kit.build("names/moved_text.c", flags), 0.2, deny=deny))


@SOURCES
@LAYOUTS
def test_an_attached_program(kit, flags, deny):
    assert_named(Sampled(kit, start_moved(kit, flags).pid, 0.4, deny=deny))


@SOURCES
def test_a_library_that_is_copied_in_place(kit, deny):
    report = sample(kit, kit.build("names/moved_text.c"), "copy", plugin(kit, "first"), deny=deny)
    assert ["plugin_run", "first", "rest"] in report.names("first.so")


def assert_callback_rests_under(stacks, *callers):
    """A sample may also fall in `callback` itself."""
    running = [*callers, "callback"]
    assert [stack for stack in stacks if "callback" in stack and stack != running] == [
        [*running, "rest"]]


@SOURCES
def test_generated_code_at_an_unloaded_librarys_address_is_no_copy(kit, deny):
    report = sample(kit, kit.build("names/moved_text.c"), "replace", plugin(kit, "first"),
                    deny=deny)
    stacks = report.names("moved_text", "first.so", "[jit]")
    assert_callback_rests_under(stacks, "_start", "main", "???")


@SOURCES
@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-Wl,-z,noseparate-code"])
def test_generated_code_just_below_a_library_is_no_copy(kit, flags, deny):
    """In a small library the data may begin in the file's first page, as the headers do."""
    library = plugin(kit, "first", flags)
    report = sample(kit, kit.build("names/moved_text.c"), "below", library, deny=deny)
    stacks = report.names("moved_text", "first.so", "[jit]")
    assert_callback_rests_under(stacks, "_start", "main", "run_below", "???")


@SOURCES
def test_dprof(kit, deny):
    result = profile(kit, "-pcmin", "add_up", "-pcmax", "add_up", kit.build("names/moved_text.c"),
                     0.5, deny=deny)
    assert set(result.objects()) == {"totals"}


@SOURCES
def test_dcpid(kit, deny):
    kit.run("dcpid", "db", "--", kit.build("names/moved_text.c"), 0.5, deny=deny)
    rows = by_procedure(kit.run("dcpiprof", "-db", "db").stdout)
    assert max(rows, key=lambda name: rows[name].samples) == "add_up"


def test_dappprof_attaches(kit):
    target = start_moved(kit)
    kit.run("dappprof", "-c", "--duration", 0.3, "--out", "report", "-p", target.pid)
    assert read_report(kit, "dappprof")["COUNT"]["add_up"] > 0
    assert target.poll() is None


@SOURCES
def test_node_with_large_pages(kit, deny):
    require("node")
    run = Sampled(kit, "--cpu", "--", "node", "--use-largepages=on", TARGETS / "sample/busy.js", 3,
                  deny=deny)
    run.assert_whole(0.98)
    assert run.whole("node::Start(int, char**)") > 0.5 * run.count()
