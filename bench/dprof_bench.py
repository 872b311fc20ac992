"""What dprof costs its target, beside valgrind's DHAT, and what it costs itself."""
import re
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from measure import Row, run
from programs import PROFKIT, compile_program

LAUNCHES = 5
TURNS = 30
DPROF = [PROFKIT, "dprof", "-out", "histogram"]
DHAT = ["valgrind", "-q", "--tool=dhat", "--dhat-out-file=dhat.json"]
QUERY = ("with recursive n(x) as (select 1 union all select x + 1 from n limit 15000) "
         "select count(distinct hex(x * 7919 % 1000003)) from n;")


@contextmanager
def serving(directory: Path, command: list[object], request: str) -> Iterator[Callable[[], float]]:
    """Starts a program that answers each line with a line, and gives a way to time one answer."""
    with subprocess.Popen([str(word) for word in command], cwd=directory, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def ask() -> float:
            assert process.stdin and process.stdout
            started = time.perf_counter()
            print(request, file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise RuntimeError(f"{command} ended")
            return time.perf_counter() - started

        ask()
        yield ask
        process.communicate()


def percent_slower(directory: Path, tool: list[object], command: list[object], request: str,
                   launches: int, turns: int) -> float:
    """A plain and a profiled copy take short turns, as the machine drifts by more than 3%."""
    ratios = []
    for _ in range(launches):
        with serving(directory, command, request) as plain, \
                serving(directory, [*tool, *command], request) as profiled:
            ratios += [profiled() / plain() for _ in range(turns)]
    return 100 * (statistics.median(ratios) - 1)


def slowdown(directory: Path, what: str, command: list[object], request: str) -> Iterator[Row]:
    dprof = [*DPROF, "--source", "perf"]
    yield Row(f"{what} slowed, at 1 ms",
              percent_slower(directory, dprof, command, request, LAUNCHES, TURNS), "%",
              "DHAT", percent_slower(directory, [*DHAT], command, request, 1, 3), at_most=3)


def bench_slowdown_sqlite(directory: Path) -> Iterator[Row]:
    return slowdown(directory, "sqlite3", ["sqlite3", "-batch", ":memory:"], QUERY)


def bench_slowdown_list_walk(directory: Path) -> Iterator[Row]:
    """Every sample of this loop is emulated, with reads from the target."""
    program = compile_program(directory, "memory/patterns.c")
    return slowdown(directory, "a list walk", [program, 0, "list_walk"], "go")


def bench_memory(directory: Path) -> Iterator[Row]:
    """Both runs touch the same few buckets."""
    program = compile_program(directory, "memory/stages.c")
    peaks, samples = [], []
    for stages in 12, 96:
        (directory / "input").write_text("a\n" * stages)
        cost = run(directory, *DPROF, "-ms", 0.05, "sh", "-c", f"exec {program} <input")
        peaks.append(cost.peak_mb)
        samples += re.findall(r"total: (\d+)", (directory / "histogram").read_text())
    yield Row(f"peak memory with {int(samples[0]):,} samples", peaks[0], "MB")
    yield Row(f"growth up to {int(samples[1]):,} samples", peaks[1] - peaks[0], "MB", at_most=1)
