"""What `sample` costs a Java program, beside perf, which names none of its methods."""
from pathlib import Path
from typing import Iterator

from java_programs import java_options
from measure import Row
from programs import PROFKIT
from sample_bench import PERF_RECORD
from slowdown import percent_slower


def bench_slowdown(directory: Path) -> Iterator[Row]:
    command: list[object] = ["/usr/bin/java", "-Xbatch", "-Xms64m", "-Xmx64m", "-XX:+UseSerialGC",
                             *java_options(directory), "shop.Answers"]
    tools: list[list[object]] = [[PROFKIT, "sample", "-file", "/dev/null", "--"], [*PERF_RECORD]]
    # Two JVMs compile the same program differently, so it takes more launches than turns.
    ours, perf = (percent_slower(directory, tool, command, "", launches=9, turns=40)
                  for tool in tools)
    yield Row("Java slowed", ours, "%", "perf record", perf, at_most=3)
