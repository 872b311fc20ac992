"""What the search for Python, Java and JavaScript costs a target that has none of them."""
import re
from pathlib import Path
from statistics import median
from typing import Callable, Iterator

from measure import Row, run
from programs import PROFKIT
from slowdown import QUERY, SQLITE, serving

SAMPLE: list[object] = [PROFKIT, "sample", "-file", "report.txt"]
LAUNCHES, TURNS = 15, 20


def least_by_turns(first: Callable[[], float], second: Callable[[], float],
                   turns: int) -> tuple[float, float]:
    pairs = [(first(), second()) for _ in range(turns)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)


def bench_native_target(directory: Path) -> Iterator[Row]:
    ratios = []
    for _ in range(LAUNCHES):  # two launches of one program differ by more than is sought
        with serving(directory, [*SAMPLE, "--", *SQLITE], QUERY) as searched, \
                serving(directory, [*SAMPLE, "--native", "--", *SQLITE], QUERY) as native:
            ours, theirs = least_by_turns(searched, native, TURNS)
            ratios.append(ours / theirs)
    yield Row("sqlite3 under sample: slower than with --native", 100 * (median(ratios) - 1), "%",
              at_most=1)

    def own_cpu_ms(*options: object) -> float:
        """Many short processes are the worst case: each has its files examined."""
        cost = run(directory, *SAMPLE, *options, "--", "sh", "-c",
                   "for i in $(seq 200); do /bin/true; done; times")
        return (cost.cpu - sum(map(float, re.findall(r"m([\d.]+)s", cost.stdout)))) * 1e3

    ours, theirs = least_by_turns(own_cpu_ms, lambda: own_cpu_ms("--native"), 5)
    yield Row("200 short processes: sample's own CPU time", ours, "ms", "--native", theirs)
