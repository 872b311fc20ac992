"""What every benchmark shares: running a command with its costs, and a row of the table."""
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional


@dataclass
class Row:
    what: str
    value: float
    unit: str
    peer: str = ""
    peer_value: Optional[float] = None
    at_most: Optional[float] = None  # bounds on the value
    at_least: Optional[float] = None
    ratio_at_most: Optional[float] = None  # a bound on value / peer_value


@dataclass
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, with the children that it waited for
    peak_mb: float  # of the largest of those processes
    ended: float  # on time.monotonic's clock
    stdout: str
    stderr: str


def run(directory: Path, *command: object) -> Cost:
    """Runs `command` in `directory`, which also takes its temporary files. It must succeed."""
    out, err, peak = directory / "stdout", directory / "stderr", directory / "peak"
    with out.open("wb") as stdout, err.open("wb") as stderr:
        started = time.monotonic()
        # A child of Python starts with Python's peak memory; one of `time` does not.
        timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak, *command]
        process = subprocess.Popen([str(word) for word in timed], cwd=directory,
                                   stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                                   env={**os.environ, "TMPDIR": str(directory)})
        _, status, usage = os.wait4(process.pid, 0)
        ended = time.monotonic()
    process.returncode = os.waitstatus_to_exitcode(status)
    cost = Cost(ended - started, usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024,
                ended, out.read_text(errors="replace"), err.read_text(errors="replace"))
    if process.returncode != 0:
        raise RuntimeError(f"{command} exited {process.returncode}: {cost.stderr}")
    return cost
