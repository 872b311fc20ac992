"""What dprof costs its target, beside valgrind's DHAT, and what it costs itself."""
import re
from pathlib import Path
from typing import Iterator

from measure import Row, run
from programs import PROFKIT, compile_program
from slowdown import QUERY, SQLITE, percent_slower

LAUNCHES = 5
TURNS = 30
DPROF = [PROFKIT, "dprof", "-out", "histogram"]
DHAT = ["valgrind", "-q", "--tool=dhat", "--dhat-out-file=dhat.json"]


def slowdown(directory: Path, what: str, command: list[object], request: str) -> Iterator[Row]:
    dprof = [*DPROF, "--source", "perf"]
    yield Row(f"{what} slowed, at 1 ms",
              percent_slower(directory, dprof, command, request, LAUNCHES, TURNS), "%",
              "DHAT", percent_slower(directory, [*DHAT], command, request, 1, 3), at_most=3)


def bench_slowdown_sqlite(directory: Path) -> Iterator[Row]:
    return slowdown(directory, "sqlite3", SQLITE, QUERY)


def bench_slowdown_list_walk(directory: Path) -> Iterator[Row]:
    """Every sample of this loop is emulated, with reads from the target."""
    program = compile_program(directory, "memory/patterns.c")
    return slowdown(directory, "a list walk", [program, 0, "list_walk"], "go")


def bench_memory(directory: Path) -> Iterator[Row]:
    """Both runs touch the same few buckets.

    One stray sample in the C library would have its debug file read, which takes far more memory
    than the samples. So the program is static, and the shell has gone before sampling starts.
    """
    program = compile_program(directory, "memory/stages.c", "-static")
    peaks, samples = [], []
    for stages in 12, 12, 96:  # the first run fills the caches
        (directory / "input").write_text("a\n" * stages)
        cost = run(directory, *DPROF, "-ms", 0.05, "--delay", "20ms",
                   "sh", "-c", f"exec {program} <input")
        peaks.append(cost.peak_mb)
        samples += re.findall(r"total: (\d+)", (directory / "histogram").read_text())
    yield Row(f"peak memory with {int(samples[1]):,} samples", peaks[1], "MB")
    yield Row(f"growth up to {int(samples[2]):,} samples", peaks[2] - peaks[1], "MB", at_most=1)
