"""What dprof costs its target, beside valgrind's DHAT, and what it costs itself."""
import re
import statistics
from pathlib import Path
from typing import Iterator

from measure import Row, run
from programs import PROFKIT, compile_program

PAIRS = 15
DPROF = [PROFKIT, "dprof", "-out", "histogram"]
DHAT = ["valgrind", "--tool=dhat", "--dhat-out-file=dhat.json"]
QUERY = """pragma temp_store = memory;
.timer on
with recursive n(x) as (select 1 union all select x + 1 from n limit 200000)
select count(distinct hex(x * 7919 % 1000003)) from n;
"""


def slowdown(directory: Path, what: str, command: list[object], timing: str) -> Row:
    """The target times itself; runs alternate, so that drift falls on both sides alike."""
    def time(*words: object) -> float:
        return float(re.findall(timing, run(directory, *words, *command).stdout)[0])

    pairs = [(time(), time(*DPROF, "--source", "perf")) for _ in range(PAIRS)]
    ratio = statistics.median(profiled / plain for plain, profiled in pairs)
    peer_ratio = time(*DHAT) / statistics.median(plain for plain, _ in pairs)
    return Row(f"{what} is slower at 1 ms by", 100 * (ratio - 1), "%",
               "DHAT", 100 * (peer_ratio - 1), at_most=3)


def bench_slowdown_sqlite(directory: Path) -> Iterator[Row]:
    (directory / "query.sql").write_text(QUERY)
    yield slowdown(directory, "sqlite3", ["sqlite3", ":memory:", ".read query.sql"], r"real (\S+)")


def bench_slowdown_list_walk(directory: Path) -> Iterator[Row]:
    """Every sample of this loop is emulated, with reads from the target."""
    program = compile_program(directory, "memory/patterns.c")
    yield slowdown(directory, "a list walk", [program, 0, "list_walk"], r"list_walk (\S+)")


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
