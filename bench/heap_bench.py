"""What `profkit heap` costs its target, beside heaptrack, and its own memory."""
import re
from pathlib import Path
from typing import Iterator

from dappprof_bench import WORKLOAD
from measure import Cost, Row, run
from programs import PROFKIT, TARGETS, compile_program
from slowdown import QUERY, SQLITE, percent_slower

HEAP: list[object] = [PROFKIT, "heap", "--out", "report"]
EXACT = [*HEAP, "--every", 1]
HEAPTRACK: list[object] = ["heaptrack", "-o", "trace"]
COMPILE = f"g++ -O2 -c {TARGETS / 'sample/compile_me.cc'}"


def least_ns_per_pair(directory: Path, *command: object) -> float:
    outputs = [run(directory, *command).stdout for _ in range(3)]
    return min(float(re.findall(r"^pair (\S+)", output, re.M)[0]) for output in outputs)


def lost_events(directory: Path) -> int:
    report = " ".join((directory / "report").read_text().split())
    return sum(map(int, re.findall(r"(\d+) (?:allocations are missing|frees were lost)", report)))


def bench_pair(directory: Path) -> Iterator[Row]:
    """By the thread's own CPU clock, so the work of either tool's other threads is left out."""
    for allocator, library in ("glibc", "-lc"), ("jemalloc", "-ljemalloc"):
        program = compile_program(directory, "heap_probes/pairs.c", library)
        plain = least_ns_per_pair(directory, program, 200_000)
        peer = least_ns_per_pair(directory, *HEAPTRACK, program, 50_000) - plain
        sampled = least_ns_per_pair(directory, *HEAP, program, 200_000) - plain
        exact = least_ns_per_pair(directory, *EXACT, program, 50_000) - plain
        what = f"added to a malloc and free of {allocator}"
        yield Row(what, sampled, "ns", "heaptrack", peer, ratio_at_most=1 / 40)
        yield Row(f"{what}, --every 1", exact, "ns", "heaptrack", peer, ratio_at_most=1)


def bench_slowdown_sqlite(directory: Path) -> Iterator[Row]:
    yield Row("sqlite3 is slower by", percent_slower(directory, HEAP, SQLITE, QUERY, 3, 40), "%",
              at_most=3)


def bench_slowdown_compiler(directory: Path) -> Iterator[Row]:
    """The shell's start is left out here. That is the fixed cost, which the second row gives."""
    yield Row("g++ is slower by",
              percent_slower(directory, HEAP, ["sh"], f"{COMPILE}; echo", 1, 7), "%", at_most=3)
    yield Row("a whole run of /bin/true",
              1000 * min(run(directory, *HEAP, "/bin/true").wall for _ in range(5)), "ms")


def bench_exact(directory: Path) -> Iterator[Row]:
    """Whole runs. Only profkit's include the report."""
    def fastest(*command: object) -> Cost:
        return min((run(directory, *command) for _ in range(2)), key=lambda cost: cost.wall)

    (directory / "workload.sql").write_text(WORKLOAD)
    command = ["sqlite3", ":memory:", ".read workload.sql"]
    ours, peer = fastest(*EXACT, *command), fastest(*HEAPTRACK, *command)
    yield Row("sqlite3, --every 1", ours.wall, "s", "heaptrack", peer.wall, ratio_at_most=1)
    yield Row("CPU time of that run", ours.cpu, "s", "heaptrack", peer.cpu, ratio_at_most=1)
    yield Row("lost in that run", lost_events(directory), "events", at_most=0)


def bench_memory(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, "heap_probes/pairs.c")
    short, long = (run(directory, *EXACT, program, pairs).peak_mb for pairs in (200_000, 2_000_000))
    yield Row("memory after 20 million blocks, --every 1", long, "MB", "after 2 million", short,
              ratio_at_most=1.5)
    yield Row("lost in that run", lost_events(directory), "events", at_most=0)
