"""How much slower a target runs under a tool."""
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

SQLITE: list[object] = ["sqlite3", "-batch", ":memory:"]
QUERY = ("with recursive n(x) as (select 1 union all select x + 1 from n limit 15000) "
         "select count(distinct hex(x * 7919 % 1000003)) from n;")


@contextmanager
def serving(directory: Path, command: list[object], request: str) -> Iterator[Callable[[], float]]:
    """Starts a program that answers each line with a line, and gives a way to time one answer."""
    with subprocess.Popen([str(word) for word in command], cwd=directory, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        def ask() -> float:
            assert process.stdin and process.stdout
            started = time.perf_counter()
            print(request, file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise RuntimeError(f"{command} ended")
            return time.perf_counter() - started

        ask()
        yield ask
        process.communicate()


def percent_slower(directory: Path, tool: list[object], command: list[object], request: str,
                   launches: int, turns: int) -> float:
    """A plain and a profiled copy take short turns, as the machine drifts by more than 3%."""
    ratios = []
    for _ in range(launches):
        with serving(directory, command, request) as plain, \
                serving(directory, [*tool, *command], request) as profiled:
            ratios += [profiled() / plain() for _ in range(turns)]
    return 100 * (statistics.median(ratios) - 1)
