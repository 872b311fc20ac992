"""Runs the benchmarks and prints one table.

Each bench/TOOL_bench.py has functions `bench_NAME(directory)` that yield rows. Arguments select by
the start of `TOOL.NAME`. A `bench_long_NAME` takes minutes, and runs only when it is named.
"""
import importlib
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Callable, Iterable, Iterator

from measure import Row

Benchmark = Callable[[Path], Iterable[Row]]


def benchmarks() -> Iterator[tuple[str, Benchmark]]:
    for path in sorted(Path(__file__).parent.glob("*_bench.py")):
        for name, function in vars(importlib.import_module(path.stem)).items():
            if name.startswith("bench_"):
                yield f"{path.stem.removesuffix('_bench')}.{name.removeprefix('bench_')}", function


def is_selected(name: str, wanted: list[str]) -> bool:
    if ".long_" in name:
        return any(".long" in prefix and name.startswith(prefix) for prefix in wanted)
    return not wanted or any(name.startswith(prefix) for prefix in wanted)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def cells(name: str, row: Row) -> list[str]:
    peer, ratio, target, met = "", None, "", True
    if row.peer_value is not None:
        peer = f"{row.peer}: {figure(row.peer_value)} {row.unit}"
        ratio = row.value / row.peer_value if row.peer_value else None
    if row.ratio_at_most is not None:
        target = f"ratio <= {row.ratio_at_most:g}"
        met = ratio is not None and ratio <= row.ratio_at_most
    elif row.at_most is not None:
        target, met = f"<= {row.at_most:g}", row.value <= row.at_most
    elif row.at_least is not None:
        target, met = f">= {row.at_least:g}", row.value >= row.at_least
    return [name, row.what, f"{figure(row.value)} {row.unit}", peer,
            "" if ratio is None else f"{ratio:.3g}", target + ("" if met else " MISSED")]


def main(wanted: list[str]) -> int:
    selected = [(name, function) for name, function in benchmarks() if is_selected(name, wanted)]
    if not selected:
        print("no such benchmark; there are:", *(name for name, _ in benchmarks()), file=sys.stderr)
        return 2
    status = 0
    table = [["Benchmark", "What", "profkit", "Peer", "Ratio", "Target"], ["---"] * 6]
    for name, function in selected:
        print(f"running {name}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(prefix="profkit-bench-") as directory:
            Path(directory).chmod(0o777)
            try:
                table.extend(cells(name, row) for row in function(Path(directory)))
            except Exception:  # the other figures took minutes
                traceback.print_exc()
                status = 1
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths)), "|")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
