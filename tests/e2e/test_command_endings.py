"""Every tool's profile says how its command ended."""
import json

import pytest

TOOLS = {"sample": ["-file", "text"], "dappprof": ["--out", "text"], "perfcnt": ["--out", "text"],
         "dprof": ["--out", "text"], "dcpid": ["db"], "dapptrace": ["--out", "text"],
         "heap": ["--out", "text"]}


def run(kit, tool, script, status, *options):
    kit.run(tool, *options, *TOOLS[tool], "--save", "saved", "--", "sh", "-c", script,
            status=status)
    return endings(kit, "saved")


def endings(kit, path):
    report = json.loads(kit.run("report", path, "--format=json").stdout)
    return ([value for key, value in report["properties"] if key == "ending"],
            [text for text in report["warnings"] if text.startswith("The command")])


@pytest.mark.parametrize("tool", TOOLS)
def test_a_crash_is_told_and_the_gate_refuses_it(kit, tool):
    work = "for i in $(seq 50000); do :; done; " if tool == "dcpid" else ""  # it needs samples
    assert run(kit, tool, work + "exit 0", 0) == (["exit 0"], [])
    (kit.dir / "saved").rename(kit.dir / "whole")
    assert run(kit, tool, work + "ulimit -c 0; kill -ABRT $$", 134)[0] == ["SIGABRT"]
    assert "The command was killed by SIGABRT" in kit.run("report", "saved").stdout
    gate = kit.run("diff", "whole", "db" if tool == "dcpid" else "saved", "--fail-above=10",
                   status=4)
    assert "Cannot judge" in gate.stdout and "SIGABRT" in gate.stdout.splitlines()[-1]


def test_a_repeat_has_every_ending(kit):
    assert run(kit, "sample", "test -e ran && exit 7; touch ran", 7, "--repeat", 3) == (
        ["exit 0", "exit 7"],
        ["The command exited with status 7, so it may have done only a part of its work."])


def test_a_command_may_outlast_its_profile(kit):
    assert run(kit, "sample", "until test -s saved; do sleep 0.02; done; exit 5", 5, "0.05") == (
        ["running"], [])


def test_an_interruption_is_no_success(kit):
    script = "trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.02; done"
    assert run(kit, "sample", script, 0)[0] == ["interrupted"]
