"""dprof --heap against a program whose every block is used by a function of its own."""
import json
import re
import signal
from collections import Counter, defaultdict

import pytest

from harness import long_test
from histogram import Histogram, profile
from probing import finish_target, request, start_target
from programs import line_of

SOURCE = "memory/blocks.c"


def block(marker):
    return f"[{'mmap' if marker == 'mapping' else 'heap'}:blocks.c:{line_of(SOURCE, marker)}]"


def objects_by_function(kit):
    saved = json.loads(kit.run("report", "--format", "json", "saved").stdout)
    found = defaultdict(Counter)
    for sample in saved["samples"]:
        name = saved["functions"][saved["stacks"][sample["stack"]]["function"]]["name"]
        if not sample["labels"].get("object", "[stack").startswith("[stack"):
            found[name][sample["labels"]["object"]] += sample["values"][0]
    return found


def assert_named(kit, *markers):
    """No sample has another block's name. One that came too late to tell has the mapping's."""
    found = objects_by_function(kit)
    for marker in markers:
        objects = found[f"use_{marker}"]
        assert {name for name in objects if "blocks.c" in name} == {block(marker)}, objects
        assert objects[block(marker)] >= max(10, 0.9 * objects.total()), objects
    return found


@pytest.mark.parametrize("deny", [
    pytest.param((), id="perf", marks=[pytest.mark.sanitize, pytest.mark.threads]),
    pytest.param(["perf_event_open"], id="ptrace")])
def test_blocks_are_named_by_the_line_that_allocated_them(kit, deny):
    result = profile(kit, "--heap", "-ms", 0.5, "--save", "saved", "--html", "page.html",
                     kit.build(SOURCE), deny=deny, unprivileged=True)
    assert_named(kit, "small", "large", "mapping", "first", "second", "inherited")
    assert f"through {'ptrace' if deny else 'perf'}" in result.text
    assert any(row.object.startswith(block("large") + "+0x") for row in result.rows)
    assert not any("profkit-" in row.object for row in result.rows)
    assert block("small") in (kit.dir / "page.html").read_text()


@pytest.mark.parametrize("source", ["perf", pytest.param("ptrace", marks=long_test)])
def test_attached(kit, source):
    target = start_target(kit, kit.build(SOURCE), "attached")
    tool = kit.start("dprof", "--heap", "-ms", 0.5, "--source", source, "--save", "saved", "-p",
                     target.pid)
    assert tool.stderr.readline().startswith("Tracing...")
    request(target)
    tool.send_signal(signal.SIGINT)
    text = Histogram(tool.communicate(timeout=60)[0]).text
    assert tool.returncode == 0
    finish_target(target)
    assert set(assert_named(kit, "first", "second")["use_early"]) == {"[heap]"}
    assert "Blocks from before the probes went in" in text


@pytest.mark.parametrize("source", ["perf", pytest.param("ptrace", marks=long_test)])
def test_false_sharing_names_both_blocks(kit, source):
    result = profile(kit, "--heap", "-ms", 0.5, "--source", source, kit.build(SOURCE), "shared")
    [line] = result.false_sharing
    assert dict(re.findall(r"thread (\d) writes (\S+)", line)) == \
        {"0": block("left"), "1": block("right")}


def test_blocks_from_a_pause_have_their_names(kit):
    tool = kit.start("dprof", "--heap", "-sigusr", "-verbose", "-out", "histogram", "--save",
                     "saved", kit.build(SOURCE), "attached")
    assert tool.stdout.readline() == "ready\n"
    pid = int(re.search(r"process (\d+)", tool.stderr.readline())[1])
    kit.execute("kill", "-USR1", pid)
    assert "sampling is on" in tool.stderr.readline()
    request(tool)
    finish_target(tool)
    assert_named(kit, "early")


def test_probes_cannot_go_in_without_a_stop(kit):
    result = kit.run("dprof", "--heap", "--no-stop", "true", status=2)
    assert "--heap and --no-stop cannot be combined" in result.stderr
