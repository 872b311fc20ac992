"""perfcnt's cost for each call, its start, and the pauses that it causes."""
import socket
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from call_costs import SOURCE, ns_per_call, start_up_ms, two_readings_ns, uftrace_ns_per_call
from measure import Row
from programs import PROFKIT, compile_program
from servers import HOST, Server, redis


def bench_calls(directory: Path) -> Iterator[Row]:
    library = compile_program(directory, SOURCE, "-DLIBRARY", "-shared", "-fPIC",
                              name="libcallee.so")
    program = compile_program(directory, SOURCE, "-DPROGRAM", library)
    plain = ns_per_call(directory, program)
    traced = ns_per_call(directory, PROFKIT, "perfcnt", program) - plain
    uftrace = uftrace_ns_per_call(directory, "--force", program) - plain
    ltrace = ns_per_call(directory, "ltrace", "-c", program, calls=2000, elapsed=True) - plain
    outside = ns_per_call(directory, PROFKIT, "perfcnt", "-t", "libc", program) - plain
    latency = ns_per_call(directory, PROFKIT, "perfcnt", "--latency", program) - plain
    yield Row("added to a traced call", traced, "ns", "two clock readings",
              two_readings_ns(directory), ratio_at_most=1.15)
    yield Row("added by --latency", latency - traced, "ns", at_most=3)
    yield Row("added to a traced call", traced, "ns", "uftrace --force", uftrace)
    yield Row("added to a traced call", traced, "ns", "ltrace -c", ltrace)
    yield Row("added to a call outside the filters", outside, "ns", at_most=1)


def bench_start(directory: Path) -> Iterator[Row]:
    yield Row("perfcnt true", start_up_ms(directory, "perfcnt", "true"), "ms", at_most=100)


def longest_reply_ms(server: Server, *command: object) -> float:
    """Of one request after another, for as long as the command runs."""
    longest = 0.0
    with socket.create_connection((HOST, server.port)) as client, subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            asked = time.monotonic()
            client.sendall(b"PING\r\n")
            client.recv(64)
            longest = max(longest, time.monotonic() - asked)
    assert process.returncode == 0
    return 1000 * longest


def bench_pause(directory: Path) -> Iterator[Row]:
    directory.chmod(0o755)
    with redis(directory) as server:
        traced, alone = zip(*[
            (longest_reply_ms(server, PROFKIT, "perfcnt", "--duration", 0.2, "-p", server.pid),
             longest_reply_ms(server, "sleep", 0.5)) for _ in range(7)])
    yield Row("slowest reply of a loaded redis, attaching and detaching", statistics.median(traced),
              "ms", "without profkit", statistics.median(alone), at_most=20)
