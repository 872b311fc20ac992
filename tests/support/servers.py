"""Real servers under load on loopback, for tests and benchmarks alike.

Each is started as the unprivileged user, since a process that changes its uid later is no longer
dumpable and only root could then sample it.
"""
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

NOBODY = 65534
HOST = "127.0.0.1"
CLIENTS = 8
LONGEST_LOAD_SECONDS = 600  # bounds a load whose owner was killed
POSTGRESQL = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/bin"))
NGINX_CONFIGURATION = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; keepalive_requests 1000000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen {host}:{port} reuseport; root .; }}
}}
"""


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def processes(self) -> list[int]:
        return _with_descendants(self.pid)

    def replies_by_client(self) -> list[int]:
        """The kernel's count of data segments that each open connection has sent."""
        listing = subprocess.check_output(
            ["ss", "-Htin", "state", "established", "src", f"{HOST}:{self.port}"], text=True)
        return [int(count) for count in re.findall(r"data_segs_out:(\d+)", listing)]

    def replies_a_second(self, seconds: float) -> float:
        before, started = sum(self.replies_by_client()), time.monotonic()
        time.sleep(seconds)
        return (sum(self.replies_by_client()) - before) / (time.monotonic() - started)


def as_unprivileged() -> dict[str, Any]:
    """The options of Popen for the servers' user."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def _with_descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        with suppress(OSError):
            found += map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())
    return found


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _succeeds(home: Path, *command: object) -> bool:
    with (home / "log").open("ab") as log:
        return subprocess.call([str(word) for word in command], cwd=home, stdout=log, stderr=log,
                               **as_unprivileged()) == 0


def _wait_until(condition: Callable[[], bool], home: Path) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, (home / "log").read_text()
        time.sleep(0.02)


@contextmanager
def _home(directory: Path, name: str) -> Iterator[Path]:
    home = directory / name
    home.mkdir()
    home.chmod(0o777)
    try:
        yield home
    finally:
        shutil.rmtree(home)


@contextmanager
def _running(home: Path, *command: object, stop: int = signal.SIGTERM) -> Iterator[int]:
    with (home / "log").open("ab") as log:
        process = subprocess.Popen([str(word) for word in command], cwd=home, stdout=log,
                                   stdin=subprocess.DEVNULL, stderr=log, **as_unprivileged())
    try:
        yield process.pid
    finally:
        process.send_signal(stop)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            for pid in _with_descendants(process.pid):
                os.kill(pid, signal.SIGKILL)
            process.wait()


@contextmanager
def _under_load(server: Server, home: Path, *command: object) -> Iterator[Server]:
    def is_warm() -> bool:
        return sum(count > 500 for count in server.replies_by_client()) >= CLIENTS

    with _running(home, *command, stop=signal.SIGKILL):
        _wait_until(is_warm, home)
        yield server


@contextmanager
def postgresql(directory: Path, is_contended: bool = False) -> Iterator[Server]:
    """A process for each client, reading single rows that are all in memory. If contended, each
    transaction updates the same row."""
    port = _free_port()
    address = ["-h", HOST, "-p", port, "-U", "postgres"]
    with _home(directory, "postgresql") as home:
        assert _succeeds(home, POSTGRESQL / "initdb", "--no-sync", "--no-locale", "-A", "trust",
                         "-U", "postgres", "data"), (home / "log").read_text()
        with _running(home, POSTGRESQL / "postgres", "-D", "data", "-h", HOST, "-p", port, "-k", "",
                      "-F", "-c", "autovacuum=off", stop=signal.SIGQUIT) as pid:
            _wait_until(lambda: _succeeds(home, POSTGRESQL / "pg_isready", *address), home)
            assert _succeeds(home, POSTGRESQL / "pgbench", *address, "-i", "postgres")
            with _under_load(Server(pid, port), home, POSTGRESQL / "pgbench", *address, "-n",
                             "-b", "tpcb-like" if is_contended else "select-only",
                             "-c", CLIENTS, "-T", LONGEST_LOAD_SECONDS, "postgres") as server:
                yield server


@contextmanager
def nginx(directory: Path) -> Iterator[Server]:
    """A master and two workers, serving one small file."""
    port = _free_port()
    with _home(directory, "nginx") as home:
        (home / "index.html").write_text("x" * 1000)
        (home / "nginx.conf").write_text(NGINX_CONFIGURATION.format(host=HOST, port=port))
        with _running(home, "/usr/sbin/nginx", "-p", home, "-c", "nginx.conf", "-e",
                      "stderr") as pid:
            _wait_until(lambda: _accepts(port), home)
            with _under_load(Server(pid, port), home, "wrk", "-t", 1, "-c", CLIENTS, "-d",
                             LONGEST_LOAD_SECONDS, f"http://{HOST}:{port}/index.html") as server:
                yield server


@contextmanager
def redis(directory: Path) -> Iterator[Server]:
    """One busy thread, setting random keys."""
    port = _free_port()
    with _home(directory, "redis") as home, \
            _running(home, "redis-server", "--bind", HOST, "--port", port, "--save", "") as pid:
        _wait_until(lambda: _accepts(port), home)
        with _under_load(Server(pid, port), home, "redis-benchmark", "-h", HOST, "-p", port, "-q",
                         "-c", CLIENTS, "-t", "set", "-r", 1000,
                         "-n", 100_000 * LONGEST_LOAD_SECONDS) as server:
            yield server


# How to start each in a directory that the unprivileged user can enter, and the programs it needs.
SERVERS: dict[str, tuple[Callable[[Path], ContextManager[Server]], list[str]]] = {
    "postgresql": (postgresql, ["ss", str(POSTGRESQL / "postgres")]),
    "nginx": (nginx, ["ss", "/usr/sbin/nginx", "wrk"]),
    "redis": (redis, ["ss", "redis-server", "redis-benchmark"]),
}
