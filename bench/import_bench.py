"""Reading other tools' files: perf.data beside `perf report`, and folded stacks."""
import random
from pathlib import Path
from typing import Iterator

from measure import Cost, Row, run
from programs import PROFKIT, TARGETS

TURNS = 3
FOLDED_STACKS = 100_000


def median_run(directory: Path, *command: object) -> Cost:
    return sorted((run(directory, *command) for _ in range(TURNS)),
                  key=lambda cost: cost.wall)[TURNS // 2]


def bench_perf_data(directory: Path) -> Iterator[Row]:
    """profkit names inlined calls, and perf is spared that."""
    compiler = ["g++", "-O2", "-c", TARGETS / "sample/compile_me.cc"]
    forms: dict[str, list[str]] = {"DWARF": [], "compressed DWARF": ["-z"]}
    for form, options in forms.items():
        run(directory, "perf", "record", "-q", "-N", "--no-bpf-event", "-o", "perf.data", *options,
            "--call-graph", "dwarf", "--", *compiler)
        ours = median_run(directory, PROFKIT, "report", "perf.data")
        if "cc1plus" not in ours.stdout:
            raise RuntimeError(f"the report lacks the compiler: {ours.stdout}")
        perf = median_run(directory, "perf", "report", "-i", "perf.data", "--stdio", "--no-inline")
        what = f"g++, {form} recording"
        yield Row(f"{what}: time", ours.wall, "s", "perf report", perf.wall, ratio_at_most=0.2)
        yield Row(f"{what}: CPU time", ours.cpu, "s", "perf report", perf.cpu, ratio_at_most=0.2)
        yield Row(f"{what}: peak memory", ours.peak_mb, "MB", "perf report", perf.peak_mb)


def bench_folded(directory: Path) -> Iterator[Row]:
    generator = random.Random(1)
    stack: list[str] = []
    with (directory / "stacks.folded").open("w") as folded:
        for _ in range(FOLDED_STACKS):
            stack = stack[:generator.randrange(20, 40)]
            stack += [f"module::function_{generator.randrange(5000)}" for _ in range(5)]
            print(";".join(stack), generator.randrange(1, 100), file=folded)
    size = (directory / "stacks.folded").stat().st_size
    cost = median_run(directory, PROFKIT, "report", "stacks.folded")
    yield Row(f"top of {size / 1e6:.0f} MB of folded stacks", cost.wall, "s")
