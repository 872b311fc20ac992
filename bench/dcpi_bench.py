"""dcpid's own costs, and reading a week. Only processes started here are sampled."""
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import Row, run
from programs import PROFKIT, ROOT, compile_program

FLUSH_SECONDS = 60
SHORT_PROCESSES = 10_000
SHELL = "while read -r line; do eval \"$line\"; echo; done"


class Sampled:
    """A shell under `dcpid --pid`, with dcpid's defaults."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.shell = subprocess.Popen(["sh", "-c", SHELL], cwd=directory, text=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.daemon = subprocess.Popen([PROFKIT, "dcpid", "--pid", str(self.shell.pid), "db"],
                                       cwd=directory, stderr=subprocess.PIPE)
        assert self.daemon.stderr and b"sampling" in self.daemon.stderr.readline()

    def execute(self, line: str) -> None:
        assert self.shell.stdin and self.shell.stdout
        print(line, ">/dev/null", file=self.shell.stdin, flush=True)
        self.shell.stdout.readline()

    def flush(self) -> None:
        run(self.directory, PROFKIT, "dcpiflush", "-db", "db")

    def cpu(self) -> float:
        """In seconds, with that of its threads that have ended."""
        return time.clock_gettime(~self.daemon.pid << 3 | 2)

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        return int(re.findall(field + r":\s*(\d+)", status)[0]) / 1024

    def samples(self) -> int:
        status = run(self.directory, PROFKIT, "dcpictl", "-db", "db", "status").stdout
        return int(re.findall(r"^samples +(\d+)", status, re.M)[0])


@contextmanager
def sampled(directory: Path) -> Iterator[Sampled]:
    session = Sampled(directory)
    try:
        yield session
    finally:
        session.shell.communicate()
        session.daemon.communicate()


def busy(directory: Path, seconds: float) -> str:
    """A command that keeps two CPUs busy."""
    return f"{compile_program(directory, 'dcpi/shares.c')} {seconds} 2"


def steady_cost(session: Sampled, seconds: float, when: str) -> Iterator[Row]:
    """Sampling for `seconds` and one flush, scaled to a minute with one flush in it."""
    command = busy(session.directory, seconds)
    samples, start = session.samples(), session.cpu()
    session.execute(command)
    sampling = session.cpu() - start
    session.flush()
    flushing = session.cpu() - start - sampling
    share = sampling / seconds + flushing / FLUSH_SECONDS
    rate = (session.samples() - samples) / seconds
    yield Row(f"daemon's CPU at {rate:.0f} samples/s, {when}", 100 * share, "% of a core",
              at_most=0.2)
    yield Row(f"daemon's peak memory, {when}", session.megabytes("VmHWM"), "MB", at_most=30)


def bench_daemon(directory: Path) -> Iterator[Row]:
    with sampled(directory) as session:
        yield from steady_cost(session, 5, "at first")
        start = session.cpu()
        session.execute(f"seq {SHORT_PROCESSES} | xargs -P 2 -n 1 /bin/true")
        session.flush()
        yield Row("daemon's CPU for each short process",
                  (session.cpu() - start) / SHORT_PROCESSES * 1e6, "us")
        yield from steady_cost(session, 5, f"after {SHORT_PROCESSES:,} processes")


def disk_use(path: Path) -> float:
    return float(run(path.parent, "du", "-sk", path).stdout.split()[0])


def bench_long_steady(directory: Path) -> Iterator[Row]:
    """Ten minutes, with dcpid's own flushes, and perf record on the same threads."""
    (directory / "perf").mkdir()
    with sampled(directory) as session:
        for minutes, when in ((1, "first minute"), (9, "next nine minutes")):
            command = (f"perf record -q -N -F 1000 -e cpu-clock -o perf/{minutes} "
                       + busy(directory, 60 * minutes + 1))
            start, samples = session.cpu(), session.samples()
            session.execute(command)
            seconds = (session.samples() - samples) / 2000
            yield Row(f"daemon's CPU at 2,000 samples/s, {when}",
                      100 * (session.cpu() - start) / seconds, "% of a core", at_most=0.2)
            yield Row(f"daemon's peak memory, {when}", session.megabytes("VmHWM"), "MB", at_most=30)
    yield Row("disk for ten minutes", disk_use(directory / "db"), "KB", "perf record",
              disk_use(directory / "perf"), ratio_at_most=0.01)


def generate_week(directory: Path) -> Path:
    """Six distinct epochs, each linked into 28 hours."""
    generator = compile_program(directory, str(ROOT / "bench/dcpi_week.c"), f"-I{ROOT}/src",
                                PROFKIT.parent / "src/libprofkit.a", "-ldeflate", "-lz", "-lm")
    run(directory, generator, "hours", 6)
    hours = sorted((directory / "hours").glob("2*"))
    for hour in range(168):
        name = time.strftime("%Y%m%d%H%M", time.gmtime(time.time() - hour * 3600))
        shutil.copytree(hours[hour % len(hours)], directory / "week" / name,
                        copy_function=os.link)
    return directory / "week"


def bench_week(directory: Path) -> Iterator[Row]:
    selection = ("-db", generate_week(directory), "-epoch", "all")
    cost = run(directory, PROFKIT, "dcpiprof", *selection)
    assert cost.stdout.startswith("168 epochs") and cost.stdout.count("libweek") == 200 * 200
    yield Row("dcpiprof: 168 epochs, 200 images, 1,000 addresses each", cost.wall, "s", at_most=2)
    yield Row("its peak memory", cost.peak_mb, "MB")
    yield Row("dcpitopcounts: one image of that week",
              run(directory, PROFKIT, "dcpitopcounts", *selection, "libweek7").wall, "s")
    middle = sorted(os.listdir(selection[1]))[83:85]
    cost = run(directory, PROFKIT, "dcpistats", *selection[:2], "-set", f"..{middle[0]}", "-set",
               f"{middle[1]}..")
    assert re.findall(r"^set\d: (\d+) epochs", cost.stdout, re.M) == ["84", "84"]
    yield Row("dcpistats: its two halves", cost.wall, "s", at_most=2)
