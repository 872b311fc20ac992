"""Runs the scripts of tests/targets/python under `sample`."""
import shutil

from programs import TARGETS
from runtime_versions import program
from sampling import Sampled
from script_stacks import read_stacks

EVALUATOR = "_PyEval_EvalFrameDefault"


def command(kit, version, script, *arguments):
    """The script is copied to where an ordinary user can read it."""
    copy = shutil.copy(TARGETS / "python" / script, kit.dir)
    return [program(version, "python3"), "-B", "-S", copy, *arguments]


def sample_script(kit, version, script, *arguments, **how):
    """The run, and its stacks with their lines."""
    run = Sampled(kit, "--", *command(kit, version, script, *arguments), **how)
    return run, read_stacks(run.saved)


def python_frames(stack):
    return [frame for frame in stack.frames if frame.image == "[python]" and frame.file]


def short_name(frame):
    return frame.name.rsplit(".", 1)[-1]


def names(stack):
    return [frame.name for frame in stack.frames]


def total(stacks):
    return sum(stack.count for stack in stacks)


def running(stacks):
    return [stack for stack in stacks if stack.labels["state"] in ("running", "kernel")]


def lost(stacks):
    """Those in which the evaluator shows in place of what it runs."""
    return [stack for stack in stacks if any(EVALUATOR in name for name in names(stack))]


def marked_lines(script, marker):
    """What follows the marker, by the number of each line that has it."""
    lines = (TARGETS / "python" / script).read_text().splitlines()
    return {number: line.split(marker)[1].split()
            for number, line in enumerate(lines, 1) if marker in line}
