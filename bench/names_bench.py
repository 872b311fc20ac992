"""What names cost: the time from the target's last instruction to profkit's exit, and memory."""
import re
import subprocess
from pathlib import Path
from typing import Iterator

from measure import Cost, Row, run
from programs import PROFKIT, TARGETS, compile_program

LARGE_DEBUG_BYTES = 310_000_000


def sample(directory: Path, *command: object) -> tuple[float, Cost]:
    """The command prints the monotonic clock as it ends. Returns the seconds from then on."""
    cost = run(directory, PROFKIT, "sample", "-file", "report.txt", "--", *command)
    return cost.ended - float(cost.stdout), cost


def debug_bytes(path: Path) -> int:
    listing = subprocess.run(["readelf", "-SW", path], capture_output=True, text=True).stdout
    return sum(int(size, 16) for size in re.findall(r" \.debug_\w+ +\w+ +\w+ \w+ (\w+)", listing))


def link_large_program(directory: Path, unit: Path, copies: int, *flags: str) -> Path:
    pattern = unit.read_bytes()
    objects = [directory / f"{number}.o" for number in range(copies)]
    for number, path in enumerate(objects):
        path.write_bytes(pattern.replace(b"unit0000", b"unit%04d" % number))
    main = compile_program(directory, "names/wander.c", "-c")
    run(directory, "g++", "-fuse-ld=lld", *flags, "-o", "large", main, *objects)
    for path in objects:
        path.unlink()
    return directory / "large"


def bench_large_program(directory: Path) -> Iterator[Row]:
    """Nearly every unit is sampled, so nearly all of the debug information must be read."""
    unit = compile_program(directory, "names/big_unit.cc", "-c")
    one, two = (debug_bytes(link_large_program(directory, unit, copies)) for copies in (1, 2))
    copies = LARGE_DEBUG_BYTES // (two - one) + 1
    size = 0
    for form, method in ("plain", "none"), ("compressed", "zlib"):
        program = link_large_program(directory, unit, copies,
                                     f"-Wl,--compress-debug-sections={method}")
        size = size or debug_bytes(program)
        seconds, cost = sample(directory, program)
        report = (directory / "report.txt").read_text()
        sampled = set(re.findall(r"(unit\d+)::churn.*big_unit\.cc:", report))
        if len(sampled) < 0.9 * copies:
            raise RuntimeError(f"only {len(sampled)} of {copies} units have lines in the report")
        what = f"{size / 1e6:.0f} MB of {form} DWARF"
        yield Row(f"{what}: names and report", seconds, "s", at_most=2)
        yield Row(f"{what}: peak memory", cost.peak_mb, "MB", at_most=300)


def bench_compiler(directory: Path) -> Iterator[Row]:
    clock = compile_program(directory, "names/wander.c")
    script = f"g++ -O2 -c {TARGETS / 'names/big_unit.cc'}; exec {clock}"
    seconds, _ = sample(directory, "sh", "-c", script)
    yield Row("g++ -O2 with libc6-dbg: names and report", 1000 * seconds, "ms", at_most=150)


def bench_growth(directory: Path) -> Iterator[Row]:
    """Ten times the job may cost ten times as much."""
    program = compile_program(directory, "names/wander.c")
    for what, usual, large in [("threads", (100, 1, 16), (1000, 1, 16)),
                               ("run length", (1, 0.5, 16), (1, 5, 16)),
                               ("distinct stacks", (1, 3, 250), (1, 3, 2500))]:
        (before, small), (after, big) = (sample(directory, program, *job) for job in (usual, large))
        yield Row(f"10 times the {what}: names and report", 1000 * after, "ms", "the usual job",
                  1000 * before, ratio_at_most=10)
        yield Row(f"10 times the {what}: peak memory", big.peak_mb, "MB", "the usual job",
                  small.peak_mb, ratio_at_most=10)
