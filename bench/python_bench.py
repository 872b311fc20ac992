"""`sample` on Python at 1 kHz, beside `py-spy record --native`.

py-spy holds the target for about 2 ms a sample, so at 1 kHz it hardly lets it run. It runs at
250 Hz, which it can keep, and what it adds there is a quarter of what 1 kHz would cost.
"""
import sys
from pathlib import Path
from typing import Iterator

from measure import Row
from programs import PROFKIT, TARGETS
from runtime_versions import SYSTEM, find_program
from slowdown import percent_slower


def bench_slowdown(directory: Path) -> Iterator[Row]:
    command: list[object] = [find_program(SYSTEM, "python3"), TARGETS / "python/answers.py"]
    spy = find_program("py-spy", "py-spy")
    peer = None
    if spy:
        # It greets on standard output, where the answers are expected.
        peer = percent_slower(directory, [
            "sh", "-c", f'exec 3>&1; exec {spy} record --native --rate 250 --format raw '
            '--output spy.txt -- sh -c \'exec "$@" >&3\' sh "$@" >/dev/null', "sh"],
            command, "", launches=3, turns=30)
    else:
        print("py-spy is not installed: run scripts/install-runtimes py-spy", file=sys.stderr)
    for source in "perf", "ptrace":
        tool: list[object] = [PROFKIT, "sample", "-file", "/dev/null", "--source", source, "--"]
        ours = percent_slower(directory, tool, command, "", launches=3, turns=30)
        yield Row(f"Python slowed, {source} source", ours, "%", "py-spy --native at 250 Hz",
                  peer, at_most=8 if peer is None else min(8, peer))
