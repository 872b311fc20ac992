"""dappprof's cost for each call, its memory, its start, and the pause of attaching."""
import re
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterator

from call_costs import SOURCE, ns_per_call, start_up_ms, two_readings_ns, uftrace_ns_per_call
from measure import Row, run
from programs import PROFKIT, compile_program

WORKLOAD = """
create table t(a integer primary key, b text, c integer);
with recursive n(x) as (select 1 union all select x + 1 from n limit 300000)
insert into t select x, hex(x * 7919 % 1000003), x * 31 % 1009 from n;
create index by_b on t(b);
select count(distinct b), sum(c) from t;
select count(*) from (select c, max(b) from t group by c order by 2);
select count(*) from t as l join t as r on l.b = r.b where l.c < 500;
"""


def bench_calls(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, SOURCE)
    plain = ns_per_call(directory, program)
    peer = uftrace_ns_per_call(directory, "-P", "callee", program) - plain

    def added(option: str, threads: int = 1) -> float:
        return ns_per_call(directory, PROFKIT, "dappprof", option, program, threads=threads) - plain

    one_thread = added("-e")
    yield Row("added to a call, -e", one_thread, "ns", "two clock readings",
              two_readings_ns(directory), ratio_at_most=1.15)
    yield Row("added to a call, -e", one_thread, "ns", "uftrace -P", peer)
    yield Row("added by --latency", added("--latency") - one_thread, "ns", at_most=3)
    yield Row("added to a call, -eo", added("-eo"), "ns", "uftrace -P", peer, ratio_at_most=0.25)
    yield Row("added to a call, -c", added("-c"), "ns", at_most=3)
    yield Row("added to a call, -e, two threads", added("-e", 2), "ns", "one thread", one_thread,
              ratio_at_most=1.1)


def run_sqlite(directory: Path, *options: str) -> tuple[float, dict[str, int]]:
    """The CPU seconds that SQLite measures itself, and the times in the report."""
    tool = [PROFKIT, "dappprof", *options, "-u", "libsqlite3"] if options else []
    cost = run(directory, *tool, "sqlite3", ":memory:", ".timer on", ".read workload.sql")
    seconds = sum(map(float, re.findall(r"(?:user|sys) ([\d.]+)", cost.stdout)))
    rows = re.findall(r"^(\S+) +~?(\d+)$", cost.stdout + cost.stderr, re.M)
    return seconds, {name: int(value) for name, value in rows}


def worst_difference(reports: list[dict[str, int]], reference: list[dict[str, int]]) -> float:
    """In percent, between the medians of the reference's twenty heaviest functions."""
    def typical(runs: list[dict[str, int]], name: str) -> float:
        return median(times.get(name, 0) for times in runs)

    heaviest = sorted(reference[0], key=lambda name: typical(reference, name))[-20:]
    return 100 * max(abs(typical(reports, name) / typical(reference, name) - 1)
                     for name in heaviest)


def bench_real_program(directory: Path) -> Iterator[Row]:
    (directory / "workload.sql").write_text(WORKLOAD)
    bounds = {"": None, "-c": 1.3, "-e": None, "-e --light": 2}
    rounds = [[run_sqlite(directory, *options.split()) for options in bounds] for _ in range(5)]
    plain, *probed = (min(seconds for seconds, _ in runs) for runs in zip(*rounds))
    for (option, bound), seconds in zip(list(bounds.items())[1:], probed):
        yield Row(f"sqlite3 with all of its library probed, {option}", seconds, "s", "plain", plain,
                  ratio_at_most=bound)

    full, light = ([runs[column][1] for runs in rounds] for column in (2, 3))
    for option, reports in ("-e", full), ("-e --light", light):
        yield Row(f"the time that {option} gives sqlite3_step",
                  min(report["sqlite3_step"] for report in reports) / 1e9, "s", "plain", plain)
    yield Row("-e against other runs of -e, the worst of the twenty heaviest functions",
              worst_difference(full[1::2], full[::2]), "%")
    yield Row("--light against -e, the worst of the twenty heaviest functions",
              worst_difference(light, full), "%", at_most=10)


def bench_memory(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, SOURCE)
    for options in "-ce", "--latency":
        few, many = (run(directory, PROFKIT, "dappprof", options, program, calls, 1).peak_mb
                     for calls in (1000, 50_000_000))
        yield Row(f"peak memory, 50 million calls, {options}", many, "MB", "1,000 calls", few,
                  ratio_at_most=1.1)


def bench_start(directory: Path) -> Iterator[Row]:
    yield Row("dappprof -a true", start_up_ms(directory, "dappprof", "-a", "true"), "ms",
              at_most=300)


def bench_pause(directory: Path) -> Iterator[Row]:
    program = compile_program(directory, "probe/many_functions.c")
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as target:

        def longest_pause_ms() -> float:
            assert target.stdin and target.stdout
            print(file=target.stdin, flush=True)
            return float(target.stdout.readline())

        def attach(option: str) -> float:
            longest_pause_ms()
            run(directory, PROFKIT, "dappprof", option, "--duration", 0.02, "-p", target.pid)
            return longest_pause_ms()

        for option, what in ("-ceo", "5,000 functions"), ("-a", "those and all of libc"):
            yield Row(f"longest pause of the target, {what}",
                      median(attach(option) for _ in range(5)), "ms", at_most=50)
