"""dappprof's cost for each call, its memory, its start, and the pause of attaching."""
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterator

from call_costs import SOURCE, ns_per_call, start_up_ms, uftrace_ns_per_call
from measure import Row, run
from programs import PROFKIT, compile_program


def bench_calls(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, SOURCE)
    plain = ns_per_call(directory, program)
    peer = uftrace_ns_per_call(directory, "-P", "callee", program) - plain

    def added(option: str, threads: int = 1) -> float:
        return ns_per_call(directory, PROFKIT, "dappprof", option, program, threads=threads) - plain

    one_thread = added("-e")
    yield Row("added to a call, -e", one_thread, "ns", "uftrace -P", peer, ratio_at_most=0.2)
    yield Row("added to a call, -eo", added("-eo"), "ns", "uftrace -P", peer, ratio_at_most=0.25)
    yield Row("added to a call, -c", added("-c"), "ns", at_most=3)
    yield Row("added to a call, -e, two threads", added("-e", 2), "ns", "one thread", one_thread,
              ratio_at_most=1.1)


def bench_memory(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, SOURCE)
    few, many = (run(directory, PROFKIT, "dappprof", "-ce", program, calls, 1).peak_mb
                 for calls in (1000, 50_000_000))
    yield Row("peak memory, 50 million calls", many, "MB", "1,000 calls", few, ratio_at_most=1.1)


def bench_start(directory: Path) -> Iterator[Row]:
    yield Row("dappprof -a true", start_up_ms(directory, "dappprof", "-a", "true"), "ms",
              at_most=300)


def bench_pause(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, "probe/many_functions.c")
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as target:

        def longest_pause_ms() -> float:
            assert target.stdin and target.stdout
            print(file=target.stdin, flush=True)
            return float(target.stdout.readline())

        def attach(option: str) -> float:
            longest_pause_ms()
            run(directory, PROFKIT, "dappprof", option, "--duration", 0.02, "-p", target.pid)
            return longest_pause_ms()

        for option, what in ("-ceo", "5,000 functions"), ("-a", "those and all of libc"):
            yield Row(f"longest pause of the target, {what}",
                      median(attach(option) for _ in range(5)), "ms", at_most=50)
