"""The throughput that sampling costs PostgreSQL under `pgbench -S -c 8`."""
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import Row
from programs import PROFKIT, ROOT, compile_program
from servers import Server, as_unprivileged, postgresql

TURNS = 15
TURN_SECONDS = 0.5
SETTLING_SECONDS = 1  # in which a tool reads the server's images, and profkit spends its savings
LONGEST_START_SECONDS = 10
PERF_HEADER_BYTES = 200_000  # at most, with the server's mappings


@dataclass
class Tool:
    command: list[object]
    is_unprivileged: bool = False


def is_sampling(directory: Path, pid: int) -> bool:
    """perf is once it has written samples, and profkit once it has its sampling thread."""
    data = directory / "perf.data"
    if data.exists():
        return data.stat().st_size > PERF_HEADER_BYTES
    return len(list(Path(f"/proc/{pid}/task").iterdir())) > 1


@contextmanager
def attached(directory: Path, tool: Tool) -> Iterator[None]:
    """Holds once the tool has started up, and ends before its report."""
    with subprocess.Popen([str(word) for word in tool.command], cwd=directory,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          **(as_unprivileged() if tool.is_unprivileged else {})) as process:
        try:
            deadline = time.monotonic() + LONGEST_START_SECONDS
            while process.poll() is None and not is_sampling(directory, process.pid):
                if time.monotonic() > deadline:
                    raise RuntimeError(f"{tool.command} did not start to sample")
                time.sleep(0.01)
            time.sleep(SETTLING_SECONDS)
            yield
            if process.poll() is not None:
                raise RuntimeError(f"{tool.command} ended: {process.communicate()[1]!r}")
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                process.communicate()
    (directory / "perf.data").unlink(missing_ok=True)


def percent_lost(directory: Path, server: Server, tools: list[Tool]) -> list[float]:
    """Each turn is set against the plain turns on either side, as the machine drifts."""
    ratios: list[list[float]] = [[] for _ in tools]
    before = server.replies_a_second(TURN_SECONDS)
    for _ in range(TURNS):
        for tool, of_tool in zip(tools, ratios):
            with attached(directory, tool):
                profiled = server.replies_a_second(TURN_SECONDS)
            after = server.replies_a_second(TURN_SECONDS)
            of_tool.append(2 * profiled / (before + after))
            before = after
    return [100 * (1 - median(of_tool)) for of_tool in ratios]


def bench_postgresql(directory: Path) -> Iterator[Row]:
    profkit = shutil.copy(PROFKIT, directory)  # where the unprivileged user can run it
    deny = compile_program(directory, str(ROOT / "tests/support/deny.c"))
    with postgresql(directory) as server:
        record = "perf record -F 1000 --call-graph dwarf -B -N --no-bpf-event -p".split()
        sample: list[object] = [profkit, "sample", server.pid, 60, "-file", "/dev/null"]
        perf, default, user, denied = percent_lost(directory, server, [
            Tool([*record, ",".join(map(str, server.processes()))]),
            Tool(sample),
            Tool(sample, is_unprivileged=True),
            Tool([deny, "perf_event_open", *sample], is_unprivileged=True),
        ])
    yield Row("throughput lost", default, "%", "perf record", perf, ratio_at_most=1)
    yield Row("throughput lost, ordinary user", user, "%", "perf record", perf)
    yield Row("throughput lost, perf denied", denied, "%", "perf record", perf, at_most=20)
