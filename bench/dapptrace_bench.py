"""What dapptrace costs the target for each call, how many lines it can write, and its memory."""
import re
from pathlib import Path
from typing import Iterator

from call_costs import SOURCE, TRACED_CALLS, ns_per_call, uftrace_ns_per_call
from measure import Cost, Row, run
from programs import PROFKIT, compile_program

TRACE = PROFKIT, "dapptrace", "--only", "callee"


def traced_and_dropped(cost: Cost) -> tuple[int, int]:
    counts = re.search(r"^Traced: (\d+) calls?, (\d+) dropped", cost.stdout, re.M)
    assert counts
    return int(counts[1]), int(counts[2])


def trace_to_file(directory: Path, program: Path, calls: int) -> tuple[Cost, int, int]:
    """The run, and the calls that it traced and dropped."""
    cost = run(directory, *TRACE, "--out", "lines", program, calls, 1)
    traced, dropped = traced_and_dropped(run(directory, "tail", "-n", 5, "lines"))
    (directory / "lines").unlink()
    return cost, traced, dropped


def bench_calls(directory: Path) -> Iterator[Row]:
    """A dropped call is cheaper than a traced one, so the calls come in bursts that all fit."""
    program = compile_program(directory, "probe/call_bursts.c")
    plain = ns_per_call(directory, program, calls=TRACED_CALLS)
    peer = uftrace_ns_per_call(directory, "-P", "callee", program) - plain
    runs = [trace_to_file(directory, program, TRACED_CALLS) for _ in range(3)]
    dropped, traced_ns = min((dropped, float(cost.stdout)) for cost, _, dropped in runs)
    yield Row("added to a traced call", traced_ns - plain, "ns", "uftrace -P", peer,
              ratio_at_most=1 / 3)
    yield Row("dropped in that run", dropped, "calls", at_most=0)


def bench_min(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, SOURCE)
    plain = ns_per_call(directory, program)
    turns = [(ns_per_call(directory, *TRACE, "--min", "1ms", program),
              ns_per_call(directory, PROFKIT, "dappprof", "-e", program)) for _ in range(3)]
    traced, timed = (min(times) - plain for times in zip(*turns))
    yield Row("added to a quick call, --min 1ms", traced, "ns", "dappprof -e", timed,
              ratio_at_most=1.15)


def bench_flood(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, SOURCE)
    cost, traced, dropped = trace_to_file(directory, program, 10 * TRACED_CALLS)
    yield Row("traced of a loop that only calls", traced / cost.wall / 1e6, "million calls/s")
    yield Row("dropped of that loop", 100 * dropped / (traced + dropped), "%")


def bench_memory(directory: Path) -> Iterator[Row]:
    """The shorter run is long enough to go round its ring, whose pages count as they are used."""
    program = compile_program(directory, SOURCE)
    few, many = (run(directory, *TRACE, "--out", "/dev/null", program, calls, 1).peak_mb
                 for calls in (10 * TRACED_CALLS, 100 * TRACED_CALLS))
    yield Row("peak memory, 100 million calls", many, "MB", "10 million calls", few,
              ratio_at_most=1.1)
