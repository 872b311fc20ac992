"""perfcnt's cost for each call, and its start."""
from pathlib import Path
from typing import Iterator

from call_costs import SOURCE, ns_per_call, start_up_ms, uftrace_ns_per_call
from measure import Row
from programs import PROFKIT, compile_program


def bench_calls(directory: Path) -> Iterator[Row]:
    library = compile_program(directory, SOURCE, "-DLIBRARY", "-shared", "-fPIC",
                              name="libcallee.so")
    program = compile_program(directory, SOURCE, "-DPROGRAM", library)
    plain = ns_per_call(directory, program)
    traced = ns_per_call(directory, PROFKIT, "perfcnt", program) - plain
    uftrace = uftrace_ns_per_call(directory, "--force", program) - plain
    ltrace = ns_per_call(directory, "ltrace", "-c", program, calls=2000, elapsed=True) - plain
    outside = ns_per_call(directory, PROFKIT, "perfcnt", "-t", "libc", program) - plain
    yield Row("added to a traced call", traced, "ns", "uftrace --force", uftrace, ratio_at_most=0.2)
    yield Row("added to a traced call", traced, "ns", "ltrace -c", ltrace)
    yield Row("added to a call outside the filters", outside, "ns", at_most=1)


def bench_start(directory: Path) -> Iterator[Row]:
    yield Row("perfcnt true", start_up_ms(directory, "perfcnt", "true"), "ms", at_most=100)
