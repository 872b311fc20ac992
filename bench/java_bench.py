"""What `sample` costs a Java program, with Java's frames and without them."""
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Iterator

from java_programs import java_options
from measure import Row
from programs import PROFKIT
from slowdown import serving

ROUNDS, TURNS = 9, 30


@contextmanager
def sampling(pid: str, *options: str) -> Iterator[None]:
    with subprocess.Popen([PROFKIT, "sample", pid, "600", "-file", "/dev/null", *options],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            maps = Path(f"/proc/{process.pid}/maps")
            deadline = time.monotonic() + 10
            while "perf_event" not in maps.read_text():
                if time.monotonic() > deadline:
                    raise RuntimeError("profkit did not start sampling with perf")
                time.sleep(0.01)
            yield
        finally:
            process.send_signal(signal.SIGINT)


def bench_slowdown(directory: Path) -> Iterator[Row]:
    """No two JVMs compile a program alike, so a single one takes turns with profkit and without."""
    command: list[object] = ["/usr/bin/java", "-Xbatch", "-Xms64m", "-Xmx64m", "-XX:+UseSerialGC",
                             *java_options(directory), "shop.Answers", directory / "pid"]
    with serving(directory, command, "") as ask:
        pid = (directory / "pid").read_text()

        def typical() -> float:
            return sorted(ask() for _ in range(TURNS))[TURNS // 4]

        def percent_slower(*options: str) -> float:
            before = typical()
            with sampling(pid, *options):
                typical()  # profkit first reads the JVM's tables
                during = typical()
            return 100 * (2 * during / (before + typical()) - 1)

        ours, native = zip(*((percent_slower(), percent_slower("--native")) for _ in range(ROUNDS)))
    yield Row("Java slowed", median(ours), "%", "--native", median(native), at_most=3)
