"""`sample` beside `perf record -F 1000 --call-graph dwarf`."""
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import Cost, Row, run
from programs import PROFKIT, ROOT, TARGETS, compile_program
from slowdown import QUERY, SQLITE, percent_slower
from whole_stacks import is_whole

PERF_RECORD = "perf record -q -F 1000 --call-graph dwarf -o perf.data --".split()
SAMPLE = [PROFKIT, "sample"]
COMPILE = f"g++ -O2 -c {TARGETS / 'sample/compile_me.cc'}"
# perf often stops a frame or two short of the entry, with nothing of the program's own missing.
NEAR_STARTS = [
    ["__libc_start_main"], ["__libc_start_call_main"], ["main"], ["_dl_start"], ["start_thread"]
]


def own_peak_mb(directory: Path, *command: object) -> float:
    """The peak memory of the process alone; its resource usage would include the target's."""
    peak = 0
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1])
            time.sleep(0.001)
    return peak / 1024


def percent_whole(stacks: list[tuple[list[str], int]]) -> float:
    """Of stacks as function names, outermost first, each with its number of samples."""
    whole = sum(n for frames, n in stacks if is_whole(frames, NEAR_STARTS))
    return 100 * whole / sum(n for _, n in stacks)


def whole_share(directory: Path, profile: str) -> float:
    lines = run(directory, PROFKIT, "report", profile, "--format", "folded").stdout.splitlines()
    paths = (line.rsplit(" ", 1) for line in lines)
    return percent_whole([(path.split(";")[1:], int(count)) for path, count in paths])


def perf_whole_share(directory: Path) -> float:
    script = "perf script --no-inline --max-stack 16384 -F ip,sym"
    samples = run(directory, *script.split()).stdout.split("\n\n")
    stacks = [[line.split(None, 1) for line in text.strip().splitlines()] for text in samples]
    # perf gives the missing caller of a thread's first frame an address of its own.
    return percent_whole([
        ([name for address, name in reversed(stack) if address != "f" * 16], 1)
        for stack in stacks if stack
    ])


def bench_report(directory: Path) -> Iterator[Row]:
    run(directory, *PERF_RECORD, "sh", "-c", COMPILE)
    perf = run(directory, "perf", "report", "--no-inline", "--stdio")
    ours = [*SAMPLE, "-file", "report.txt", "--save", "g++.pb.gz", "--", "sh", "-c"]
    cost = run(directory, *ours, f"{COMPILE}; date +%s.%N")
    delay = time.time() - (time.monotonic() - cost.ended) - float(cost.stdout)
    yield Row(
        "g++: end of run to report",
        delay * 1e3,
        "ms",
        "perf report",
        perf.wall * 1e3,
        ratio_at_most=0.1,
    )
    yield Row(
        "g++: saved profile",
        (directory / "g++.pb.gz").stat().st_size / 1e3,
        "KB",
        "perf.data",
        (directory / "perf.data").stat().st_size / 1e3,
        ratio_at_most=0.01,
    )
    yield Row(
        "g++: whole stacks",
        whole_share(directory, "g++.pb.gz"),
        "%",
        "perf",
        perf_whole_share(directory),
        at_least=99.5,
    )
    yield Row(
        "g++: peak memory",
        own_peak_mb(directory, *ours, COMPILE),
        "MB",
        "perf report",
        perf.peak_mb,
        ratio_at_most=0.25,
    )


def bench_stacks(directory: Path) -> Iterator[Row]:
    commands: dict[str, list[object]] = {
        "sqlite3": ["sqlite3", ":memory:", f".read {TARGETS / 'sample/orders.sql'}"],
        "python3": ["/usr/bin/python3", TARGETS / "sample/words.py", 1],
        "500 frames, 140 KB": [compile_program(directory, "sample/deep.c"), 1],
    }
    for name, command in commands.items():
        run(directory, *PERF_RECORD, *command)
        run(directory, *SAMPLE, "--save", "stacks.pb.gz", "--", *command)
        yield Row(
            f"{name}: whole stacks",
            whole_share(directory, "stacks.pb.gz"),
            "%",
            "perf",
            perf_whole_share(directory),
            at_least=99.5,
        )


def bench_slowdown(directory: Path) -> Iterator[Row]:
    ours = [*SAMPLE, "-file", "/dev/null"]
    tools: list[list[object]] = [[*PERF_RECORD], [*ours, "--"], [*ours, "--source", "ptrace", "--"]]
    perf, listening, stopping = (
        percent_slower(directory, tool, SQLITE, QUERY, launches=3, turns=40) for tool in tools
    )
    yield Row("target slowed, perf source", listening, "%", "perf record", perf, at_most=perf + 1)
    yield Row("target slowed, with stops", stopping, "%", "perf record", perf, at_most=8)


def attached(directory: Path, target: list[object], seconds: float, *options: str) -> Cost:
    """profkit's own cost, attaching and the report included."""
    with subprocess.Popen([str(word) for word in target], stdout=subprocess.DEVNULL) as process:
        time.sleep(0.5)
        try:
            return run(directory, *SAMPLE, process.pid, seconds, *options)
        finally:
            process.kill()


def core_share(cost: Cost) -> float:
    return 100 * cost.cpu / cost.wall


def bench_cost(directory: Path) -> Iterator[Row]:
    busy: list[object] = [compile_program(directory, "sample/steady.c"), 1e9]
    idle: list[object] = [compile_program(directory, "sample/threads.c"), "idle", 600, 1000]
    long, short = attached(directory, busy, 10), attached(directory, busy, 1)
    stopping = attached(directory, busy, 5, "--source", "ptrace")
    sleepers = attached(directory, idle, 10)
    yield Row("own CPU, one busy thread, 10 s", core_share(long), "%", at_most=2)
    yield Row("own CPU, 1,000 idle threads, 10 s", core_share(sleepers), "%", at_most=5)
    yield Row("own CPU, with stops, 5 s", core_share(stopping), "%", at_most=8)
    yield Row("memory, steady 10 s", long.peak_mb, "MB", "1 s", short.peak_mb, ratio_at_most=1.1)


def bench_start(directory: Path) -> Iterator[Row]:
    ours = median(run(directory, *SAMPLE, "--", "true").wall for _ in range(21))
    yield Row(
        "sample -- true",
        ours * 1e3,
        "ms",
        "perf record",
        run(directory, *PERF_RECORD, "true").wall * 1e3,
        at_most=50,
    )


def bench_unwind(directory: Path) -> Iterator[Row]:
    run(directory, "ninja", "-C", ROOT / "build", "bench/unwind_speed")
    times = [float(run(directory, ROOT / "build/bench/unwind_speed").stdout) for _ in range(3)]
    yield Row("warm unwinding, a frame", median(times), "ns", at_most=30)


def bench_scale(directory: Path) -> Iterator[Row]:
    threads = compile_program(directory, "sample/threads.c")
    branching = compile_program(directory, "sample/branching.c")
    jobs: dict[str, list[tuple[list[object], float]]] = {
        "3,000 threads": [([threads, "idle", 600, count], 1) for count in (300, 3000)],
        "40,000 distinct stacks": [([branching, 600], seconds) for seconds in (0.8, 8)],
    }
    for name, sizes in jobs.items():
        small, large = (attached(directory, target, seconds, "0.2") for target, seconds in sizes)
        yield Row(f"{name}: own CPU", large.cpu, "s", "a tenth", small.cpu, ratio_at_most=10)
        yield Row(
            f"{name}: memory", large.peak_mb, "MB", "a tenth", small.peak_mb, ratio_at_most=10
        )
