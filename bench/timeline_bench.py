"""What the timeline and the holders cost: on the disk, in memory, to the target and in the page."""
import gzip
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Iterator

from browser import start_browser
from measure import Cost, Row, run
from programs import PROFKIT, TARGETS, compile_program
from slowdown import percent_slower

SAMPLE: list[object] = [PROFKIT, "sample", "-file", "/dev/null"]
TIMELINE_FIELD = 20587

# It ends when the frame that shows its result has been drawn.
KEY = """
    const start = performance.now();
    const canvas = document.querySelector('canvas.tracks');
    canvas.dispatchEvent(new KeyboardEvent('keydown', {key: '%s'}));
    requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now() - start)));
"""


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where the next thing starts."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def without_timeline(data: bytes) -> bytes:
    kept, at = bytearray(), 0
    while at < len(data):
        tag, end = read_varint(data, at)
        value, end = read_varint(data, end)
        end += value if tag & 7 == 2 else 0
        if tag >> 3 != TIMELINE_FIELD:
            kept += data[at:end]
        at = end
    return bytes(kept)


def bench_size(directory: Path) -> Iterator[Row]:
    """profkit compresses both files."""
    compile_for_ever = f"while g++ -O2 -c {TARGETS / 'sample/compile_me.cc'}; do :; done"
    run(directory, *SAMPLE, 10, "--save", "with.pb.gz", "--", "sh", "-c",
        f"timeout 10.5 sh -c '{compile_for_ever}'; true")
    whole = directory / "with.pb.gz"
    (directory / "bare.pb").write_bytes(without_timeline(gzip.decompress(whole.read_bytes())))
    run(directory, PROFKIT, "report", "bare.pb", "--out", "bare.pb.gz")
    yield Row("10 s of g++: saved profile", whole.stat().st_size / 1e3, "KB",
              "without its timeline", (directory / "bare.pb.gz").stat().st_size / 1e3,
              ratio_at_most=1.5)


def bench_slowdown(directory: Path) -> Iterator[Row]:
    """The worst case: the lock is always waited for, and its holder always runs."""
    target: list[object] = [compile_program(directory, "sample/contended.c")]
    tools = [*SAMPLE, "--"], [*SAMPLE, "--no-stop", "--"]
    # One launch differs from the next by a point or two, so there are many, by turns.
    launches = [[percent_slower(directory, tool, target, "go", launches=1, turns=80)
                 for tool in tools] for _ in range(15)]
    stopped, free = (median(launch[i] for launch in launches) for i in (0, 1))
    yield Row("a contended lock slowed", stopped, "%", "--no-stop", free, at_most=free + 1)


def sample_threads(directory: Path, threads: int, seconds: int, *options: object) -> Cost:
    program = compile_program(directory, "sample/contended.c")
    with subprocess.Popen([program, str(threads)]) as target:
        try:
            return run(directory, *SAMPLE, target.pid, seconds, *options)
        finally:
            target.kill()


def bench_page(directory: Path) -> Iterator[Row]:
    page = directory / "page.html"
    sample_threads(directory, 300, 60, "--html", page)
    yield Row("300 threads, 60 s: page", page.stat().st_size / 1e6, "MB")
    with start_browser(directory) as browser:
        def press(key: str) -> float:
            return float(browser.execute_async_script(KEY % key))

        browser.get(page.as_uri())
        browser.execute_script("change({tab: 'Timeline'})")
        frames = []
        for _ in range(6):
            press("+")
            frames += [press(key) for key in ["ArrowLeft"] * 4 + ["ArrowRight"] * 4]
        yield Row("300 threads, 60 s: usual frame of a pan", median(frames), "ms")
        yield Row("300 threads, 60 s: slowest of 48 frames", max(frames), "ms", at_most=50)
        yield Row("300 threads, 60 s: selecting a range", press("Enter"), "ms")


def bench_long_memory(directory: Path) -> Iterator[Row]:
    def sample_for(seconds: int) -> Cost:
        (directory / str(seconds)).mkdir()
        return sample_threads(directory / str(seconds), 100, seconds)

    with ThreadPoolExecutor() as pool:
        short, long = pool.map(sample_for, (60, 600))
    yield Row("100 threads, 10 minutes: memory", long.peak_mb, "MB", "1 minute", short.peak_mb,
              ratio_at_most=1.2)
