"""Generated code is named by its jitdump file, as it was at the time of each sample."""
import pytest

from containers import contained
from harness import long_test
from naming import Named
from runtime_versions import SYSTEM, program
from sampling import Sampled

PIECES = ["first", "second", "third", "lasting"]


def compiler(kit):
    return kit.build("names/jit_dump.c")


def callers_by_callee(stacks):
    """The callee tells which piece of code was truly running."""
    callers = {}
    for frames in stacks:
        for caller, callee in zip(frames, frames[1:]):
            if callee.startswith("under_"):
                callers.setdefault(callee.removeprefix("under_"), set()).add(caller)
    return callers


@pytest.mark.parametrize("mode, words", [
    pytest.param("root", ["buffered"], marks=pytest.mark.sanitize), ("no_perf", []),
    pytest.param("user", [], marks=long_test)])
def test_code_that_is_replaced_and_moved_has_the_name_and_lines_of_its_time(kit, mode, words):
    run = Sampled(kit, "--", compiler(kit), *words, mode=mode)
    assert callers_by_callee(frames for _, frames, _ in run.stacks) == {
        piece: {piece} for piece in PIECES}
    stacks = Named(run.report).stacks
    assert {stack[-2].place for stack in stacks
            if stack[-1].name.startswith("under_")} == {"program.toy:20"}
    assert {stack[-1].name for stack in stacks if stack[-1].place == "program.toy:10"} <= {*PIECES}
    assert any(stack[-1].place == "program.toy:10" for stack in stacks)
    # However many its slices, each run has a call, a leaf and three places for an interrupt.
    assert run.report.split("Total number")[0].count("program.toy:20") <= 5 * 5
    assert kit.run("report", run.saved).stdout == run.report
    assert "jitdump" not in run.report


def test_an_attach_finds_the_file_and_says_that_it_may_be_behind(kit):
    target = kit.spawn(compiler(kit), "stay")
    assert target.stdout.readline() == "ready\n"
    run = Sampled(kit, target.pid, "0.2")
    assert callers_by_callee(frames for _, frames, _ in run.stacks) == {"third": {"third"}}
    assert "If it buffers its jitdump file" in run.report


def test_with_times_of_another_clock_only_an_address_that_was_used_once_has_a_name(kit):
    run = Sampled(kit, "--", compiler(kit), "cycles")
    assert callers_by_callee(frames for _, frames, _ in run.stacks) == {
        "first": {"???"}, "second": {"???", "second"}, "third": {"???"}, "lasting": {"lasting"}}
    assert "times that are not by profkit's clock" in run.report


@long_test
def test_the_file_is_found_in_a_container_under_the_id_that_the_compiler_has_there(kit):
    (kit.dir / "inner").mkdir()
    run = Sampled(kit, "--", *contained(kit, f"mount -t tmpfs none inner; cd inner; "
                                             f"exec {compiler(kit)} buffered"))
    assert not list((kit.dir / "inner").iterdir())
    assert callers_by_callee(frames for _, frames, _ in run.stacks) == {
        piece: {piece} for piece in PIECES}


@long_test
def test_dcpid_names_replaced_code_by_its_time(kit):
    kit.run("dcpid", "--stacks", "db", "--", compiler(kit))
    lines = kit.run("report", "db", "--format", "folded").stdout.splitlines()
    assert callers_by_callee(line.rsplit(" ", 1)[0].split(";") for line in lines) == {
        piece: {piece} for piece in PIECES}


@long_test
def test_nodes_jitdump_names_its_optimised_code(kit):
    (kit.dir / "hot.js").write_text("function hot(n) {\n  let sum = 1;\n"
                                    "  for (let i = 0; i < n; i++) sum = (sum * 3 + i) % 99991;\n"
                                    "  return sum;\n}\n"
                                    "for (let round = 0; round < 100; round++) hot(1e6);\n")
    run = Sampled(kit, "--native", "--cpu", "--", program(SYSTEM, "node"), "--perf-prof",
                  "--no-turbo-inlining", "hot.js")
    leaves = [(stack[-1], count) for stack, count in Named(run.report).stacks.items()
              if stack[-1].name.startswith(("JS:*hot", "LazyCompile:*hot"))]
    assert sum(count for _, count in leaves) > run.count() / 3
    # Some versions log stray bytes in place of the file's name, and then have no lines.
    assert {leaf.place for leaf, _ in leaves} <= {None, *(f"hot.js:{n}" for n in (1, 2, 3, 4))}
