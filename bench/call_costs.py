"""What a tool adds to one call, as the called program itself measures it."""
import shutil
from pathlib import Path
from statistics import median

from measure import run
from programs import PROFKIT, compile_program

SOURCE = "probe/call_cost.c"
CALLS = 5_000_000
TRACED_CALLS = 1_000_000  # uftrace writes 32 bytes for each


def ns_per_call(directory: Path, *command: object, calls: int = CALLS, threads: int = 1,
                elapsed: bool = False) -> float:
    return min(float(run(directory, *command, calls, threads).stdout.split()[elapsed])
               for _ in range(3))


def two_readings_ns(directory: Path) -> float:
    """Of the clock: the least that timing a call can cost."""
    return ns_per_call(directory, compile_program(directory, SOURCE, "-DCLOCKS", name="clocks"))


def uftrace_ns_per_call(directory: Path, *arguments: object) -> float:
    result = ns_per_call(directory, "uftrace", "record", "-d", "trace", *arguments,
                         calls=TRACED_CALLS)
    for name in "trace", "trace.old":
        shutil.rmtree(directory / name, ignore_errors=True)
    return result


def start_up_ms(directory: Path, *arguments: object) -> float:
    return 1000 * median(run(directory, PROFKIT, *arguments).wall for _ in range(7))
