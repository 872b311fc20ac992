"""--latency, --slowest and --light on the command lines of dappprof and perfcnt."""
import json
import re
import time

import pytest

from harness import require, wait_until
from latency_text import in_ns, outliers, parse_latency, run_on_terminal
from probing import Attachment, assert_counts, build_loading, probe
from servers import CLIENTS, HOST, POSTGRESQL, SERVERS


def headings(text):
    return re.findall(r"^(?:MODULE +)?CALL +(?:COUNT +TOTAL .* )?(\w+)$", text, re.M)


@pytest.mark.parametrize("options, expected", [
    (["--latency"], ["MAX"]), (["--slowest", 1, "--why", "-TU"], ["MAX"]),
    (["--latency", "-c"], ["COUNT", "MAX"]), (["--latency", "-o"], ["CPU", "MAX"]),
    (["--latency", "--self"], ["ELAPSED", "MAX"]), (["--light"], ["ELAPSED"]),
    (["--latency", "--light", "-a"], ["COUNT", "ELAPSED", "CPU", "MAX"])])
def test_the_tables_that_are_asked_for_stand_before_the_latency(kit, options, expected):
    text = kit.run("dappprof", *options, "--only", "main", "--save", "saved.pb.gz",
                   build_loading(kit)).stderr
    assert headings(text) == expected
    assert ("\nSlowest calls\n" in text) == ("--slowest" in options)
    assert kit.run("report", "saved.pb.gz").stdout == text


@pytest.mark.parametrize("arguments, message", [
    (["dappprof", "-c", "--light"], "-c alone times none"),
    (["dappprof", "--slowest", 0], "from 1 to 100"),
    (["perfcnt", "--slowest", 101], "from 1 to 100"),
    (["perfcnt", "-l", "x.so", "--latency"], "--latency does not go with -l")])
def test_what_cannot_be_done_is_refused_before_the_command_runs(kit, arguments, message):
    result = kit.run(*arguments, "echo", "ran", status=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.sanitize
def test_one_function_in_several_processes_is_one_row(kit):
    before = time.time_ns()
    text = kit.run("perfcnt", "-f", "sleep", "--slowest", 5, "--save", "saved.pb.gz", "sh", "-c",
                   "sleep 0.01 & echo $! >&2; sleep 0.03 & echo $! >&2; wait")
    after = time.time_ns()
    row = parse_latency(text.stdout)["nanosleep"]
    assert row["COUNT"] == 2 and 29e6 <= row["MAX"] and 9e6 <= row["P50"] <= row["MAX"]
    document = json.loads(kit.run("report", "saved.pb.gz", "--format", "json").stdout)
    [calls] = [each["slowest"] for each in document["functions"] if each["name"] == "nanosleep"]
    assert {call["pid"] for call in calls} == set(map(int, text.stderr.split()[-2:]))
    for call in calls:
        assert before < document["time_ns"] + call["start_ns"] < after - call["length_ns"]


def test_a_light_run_marks_its_estimates_and_warns_of_them(kit):
    query = "with recursive n(i) as (select 1 union all select i + 1 from n limit 100000) " \
            "select sum(i) from n"
    require("sqlite3")
    report = probe(kit, "dappprof", "--light", "--latency", "-ce", "-ulibsqlite3", "--save",
                   "saved.pb.gz", "sqlite3", ":memory:", query)
    assert report.stdout == "5000050000\n" and "are estimates (~)" in report.text
    classic = set(re.findall(r"^(\S+) +~\d+$", report.text, re.M))
    rows = parse_latency(report.text)
    assert classic and all("MAX" not in rows[name] and "P50" in rows[name] for name in classic)
    assert "MAX" in rows["sqlite3_open_v2"]
    assert kit.run("report", "saved.pb.gz").stdout == report.text


@pytest.mark.parametrize("arguments, heading", [
    (["dappprof", "-ulibc"], "elapsed time with callees"), (["dappprof", "-culibc"], "calls"),
    (["perfcnt", "--cpu"], "CPU time without callees")])
def test_a_run_on_a_terminal_ends_with_a_summary(kit, arguments, heading):
    seen = run_on_terminal(kit, *arguments, "--save", "saved.pb.gz", "sleep", "0.001")
    plain = kit.run("report", "saved.pb.gz").stdout
    assert seen.startswith(plain)
    assert re.fullmatch(rf"\nHeaviest \d+ of \d+, by {heading}:\nCALL +COUNT.*\n(.+\n){{1,10}}",
                        seen[len(plain):])


@pytest.mark.parametrize("arguments, named", [
    (["dappprof", "-ulibc", "-ulibtypo", "--only", "read", "--only", "raed"],
     ["-u 'libtypo'", "--only 'raed'"]),
    (["dappprof", "--only", "*", "--only", "malloc", "--skip", "typo"],
     ["--only 'malloc'", "--skip 'typo'"]),
    (["perfcnt", "-f", "cat:dog", "-t", "libc:libtypo"], ["-f 'dog'", "-t 'libtypo'"])])
def test_what_matches_nothing_is_said_before_the_command_runs(kit, arguments, named):
    with open(kit.dir / "both", "w") as both:
        kit.run(*arguments, "--out", "report", "cat", input="ran\n", stdout=both, stderr=both)
    *notices, last = (kit.dir / "both").read_text().splitlines()
    assert [re.match(r"\w+: (.*) matches nothing yet", line)[1] for line in notices] == named
    assert last == "ran"


def test_a_library_that_is_loaded_later_is_still_probed(kit):
    program = build_loading(kit)
    counts = probe(kit, "dappprof", "-c", "-U", program)
    assert_counts(counts)
    result = kit.run("dappprof", "-c", "-u", "libplugin", program)
    notice, report = result.stderr.split("\n", 1)
    assert "-u 'libplugin' matches nothing yet" in notice and "Warning" not in report
    rows = re.findall(r"^(plugin\w+) +(\d+)$", report, re.M)
    assert rows and all(counts["COUNT"][name] == int(count) for name, count in rows)


def assert_is_outlier_unless_outdone(listed, name, query, sleep):
    """A stall of the host can make other calls longer, which then rightly take its place."""
    rounding = 0.99
    if name not in listed:
        assert len(listed) == 5
        assert min(in_ns(lines[0]) for lines in listed.values()) >= rounding * query["length_ns"]
        return
    call, *core = listed[name]
    assert in_ns(call) >= rounding * query["length_ns"]
    is_planted = f"at {query['start_ns'] / 1e9:.6f} s  in {query['pid']}/" in call
    if is_planted and rounding * sleep["length_ns"] > query["length_ns"] / 2:
        assert "pg_sleep" in core[0]


def test_one_slow_query_is_found_in_a_serving_postgresql(kit):
    start, programs = SERVERS["postgresql"]
    require(*programs)
    with start(kit.dir) as server:
        session = kit.spawn(POSTGRESQL / "psql", "-XAtq", "-h", HOST, "-p", server.port, "-U",
                            "postgres")

        def ask(query):
            session.stdin.write(query + ";\n")
            session.stdin.flush()
            return session.stdout.readline().strip()

        def await_queries():
            before = sum(server.replies_by_client())
            wait_until(lambda: sum(server.replies_by_client()) > before + 500, "usual queries")

        backend = ask("select pg_backend_pid()")
        with Attachment(kit, server.pid, "dappprof", "--latency", "--slowest", 20, "--save",
                        "saved.pb.gz") as attachment:
            assert ask("select 1") == "1"  # the session's idle wait that follows is timed
            await_queries()
            began = time.monotonic_ns()
            ask("select pg_sleep(0.7)")
            outside = time.monotonic_ns() - began
        text = attachment.report.text
        print(text[text.index("Slowest calls"):])
        assert len(parse_latency(text)) > 500
        document = json.loads(kit.run("report", "saved.pb.gz", "--format", "json").stdout)
        slowest = {each["name"]: each.get("slowest") for each in document["functions"]}
        [sleep] = slowest["pg_sleep"]
        assert sleep["pid"] == sleep["tid"] == int(backend) and "PortalRun" in sleep["callers"]
        outermost = sleep["callers"][-1]
        [query] = [call for call in slowest[outermost] if call["pid"] == sleep["pid"] and
                   0 <= sleep["start_ns"] - call["start_ns"] < call["length_ns"]]
        assert 695e6 <= sleep["length_ns"] <= query["length_ns"] <= outside * 1.005
        assert_is_outlier_unless_outdone(outliers(text), outermost, query, sleep)

        # A client of pgbench ends at its first failure.
        await_queries()
        assert len(server.replies_by_client()) == CLIENTS + 1
        assert ask("select sum(xact_rollback) from pg_stat_database") == "0"
        assert not re.search("ERROR|PANIC|abort", (kit.dir / "postgresql/log").read_text())
