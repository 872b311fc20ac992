"""The numbers of `profkit heap`, beside those that its targets and valgrind count."""
import re
import signal
import socket
import statistics
import tempfile
from pathlib import Path

import pytest

from harness import Kit, long_test, require, wait_until
from heap_books import METRICS, OUTPUTS, Books, heap, own_books
from probing import read_proc, request, tracer_of
from programs import line_of

MEGABYTE = 1 << 20
SQL = ("create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n "
       "where i < 3000) insert into t select i, hex(i * i) from n; create index x on t(b); "
       "select count(*), length(group_concat(b)) from t group by a % 3;")


@pytest.fixture(scope="module")
def exact(cache):
    kit = Kit(cache / "profkit", cache, Path(tempfile.mkdtemp(dir=cache)))
    yield heap(kit, "--every", 1, kit.build("heap/known_sites.c"))
    kit.close()


def assert_exact(books):
    truth = own_books(books.run.stdout)
    assert {name: {metric: books.sites[name][metric] for metric in METRICS}
            for name in truth} == truth


@pytest.mark.sanitize
def test_every_block_is_counted_as_the_program_counts_it(exact):
    assert_exact(exact)
    assert exact.json["warnings"] == []


def test_a_thread_has_its_name_although_it_is_soon_gone(exact):
    assert {sample.stack[0] for sample in exact.samples
            if sample.labels.get("thread") == "helper"} == {"on_another_thread"}


def assert_whole_stacks(books):
    [deep] = books.stacks_of("inlined")
    assert deep[:303] == ["inlined", *["recurses"] * 301, "main"]
    assert all("[truncated]" not in sample.stack for sample in books.samples)


def test_stacks_are_whole_with_inlines_and_lines(exact):
    assert_whole_stacks(exact)
    assert f"known_sites.c:{line_of('heap/known_sites.c', 'leak')}" in exact.text


@pytest.mark.parametrize("cc, flags", [
    ("musl-gcc", ["-static"]), pytest.param("gcc", ["-O0"], marks=long_test),
    pytest.param("gcc", ["-static"], marks=long_test),
    pytest.param("gcc", ["-fno-asynchronous-unwind-tables"], marks=long_test)])
def test_other_builds_have_the_same_books(kit, cc, flags):
    require(cc)
    books = heap(kit, "--every", 1, kit.build("heap/known_sites.c", *flags, cc=cc))
    assert_exact(books)
    assert_whole_stacks(books)


def test_stacks_that_are_no_plain_chain_of_calls(kit):
    books = heap(kit, "--every", 1, kit.build("heap/odd_stacks.cc"))
    [new], [handler], [coroutine], [last] = map(
        books.stacks_of, ["with_new", "in_handler", "in_coroutine", "never_returns"])
    assert new[1] == "main" and last[1:3] == ["realigns", "main"]
    assert "raise" in handler and "main" in handler and handler[-1] == "_start"
    assert len(coroutine) == 2 and coroutine[1] != "???"


def test_own_mappings_are_kept_apart(exact):
    mapped, held = map(int, re.search(r"^mapped (\d+) (\d+)", exact.run.stdout, re.M).groups())
    assert +exact.sites["maps"] == {"mmap_alloc_space": mapped, "mmap_inuse_space": held}


def test_resident_memory_is_read_as_the_process_ends(exact):
    [process] = exact.json["heap"]["processes"]
    own = int(re.search(r"^RssAnon:\s+(\d+) kB", exact.run.stdout, re.M)[1]) * 1024
    assert abs(process["anonymous"] - own) < MEGABYTE
    assert all((step["resident"] or 0) <= process["peak_resident"]
               for step in exact.json["heap"]["steps"])


def test_the_highest_resident_memory_is_not_missed(kit):
    books = heap(kit, kit.build("heap/known_sites.c"))
    own = int(re.search(r"^VmHWM:\s+(\d+) kB", books.run.stdout, re.M)[1]) * 1024
    assert own > 20 * MEGABYTE
    assert abs(books.json["heap"]["processes"][0]["peak_resident"] - own) < 2 * MEGABYTE


def test_sqlite_has_the_totals_that_valgrind_finds(kit):
    require("valgrind", "sqlite3")
    command = ["sqlite3", "-init", "/dev/null", ":memory:", SQL]
    theirs = kit.execute("valgrind", "--run-libc-freeres=no", "--undef-value-errors=no", *command)
    summary = theirs.stderr.replace(",", "")
    held = re.search(r"in use at exit: (\d+) bytes in (\d+) blocks", summary)
    usage = re.search(r"usage: (\d+) allocs \d+ frees (\d+) bytes", summary)
    ours = heap(kit, "--every", 1, *command)
    assert ours.run.stdout == theirs.stdout and int(usage[1]) > 5000
    assert [ours.total[metric] for metric in METRICS[:4]] == \
        [int(number) for number in (usage[1], usage[2], held[2], held[1])]


def errors_of(books, metric):
    return {name: books.sites[name][metric] / truth[metric] - 1
            for name, truth in own_books(books.run.stdout).items() if truth[metric]}


def test_estimates_hold_for_tiny_huge_and_alternating_sizes(kit):
    """At 500 MB a site, 20% is six standard deviations."""
    books = heap(kit, kit.build("heap/estimated_sites.c"), 500)
    for metric in METRICS[:4]:
        errors = errors_of(books, metric)
        assert len(errors) >= 2 and max(map(abs, errors.values())) < 0.2, (metric, errors)
    for name, truth in own_books(books.run.stdout).items():
        if not truth["inuse_space"]:
            assert books.sites[name]["inuse_space"] == books.sites[name]["inuse_objects"] == 0


@long_test
def test_the_mean_of_many_runs_is_right(kit):
    """At 100 MB a standard deviation is 7%, so one estimate in 200 is off by more than 20%."""
    runs = [errors_of(heap(kit, kit.build("heap/estimated_sites.c"), 100), "alloc_space")
            for _ in range(50)]
    assert sum(abs(error) > 0.2 for run in runs for error in run.values()) <= 10
    for name in runs[0]:
        assert abs(statistics.mean(run[name] for run in runs)) < 0.05, name


def test_a_million_tiny_blocks_beside_a_huge_one(kit):
    books = heap(kit, "--every", "16K", kit.build("heap/estimated_sites.c"))
    for metric in METRICS:
        errors = errors_of(books, metric)
        assert errors["one_huge"] == 0 and abs(errors["million_tiny"]) < 0.2, metric


@pytest.mark.sanitize
@pytest.mark.threads
def test_children_execs_and_crashes(kit):
    books = heap(kit, "--every", 1, kit.build("heap/generations.c"), 3, status=128 + signal.SIGSEGV)
    expected = {"in_parent": [1, 3 * MEGABYTE, 1, 3 * MEGABYTE, 3 * MEGABYTE],
                "in_child": [3, 6 * MEGABYTE, 3, 6 * MEGABYTE, 2 * MEGABYTE],
                "before_exec": [1, MEGABYTE, 0, 0, 0], "after_exec": [1, 5000, 1, 5000, 0],
                "before_crash": [1, 7000, 1, 7000, 0]}
    assert {name: [books.sites[name][metric] for metric in METRICS]
            for name in expected} == expected
    assert [process["status"] for process in books.json["heap"]["processes"]] == \
        ["SIGSEGV", *["exit 0"] * 4]
    assert "killed by SIGSEGV" in books.text


def test_a_program_that_is_replaced_holds_nothing(kit):
    books = heap(kit, "--every", 1, "sh", "-c", 'exec "$0"', kit.build("heap/generations.c"))
    shell, program = books.json["heap"]["processes"]
    assert (shell["status"], shell["values"]["inuse_space"]) == ("exec", 0) and shell["peak"]
    assert program["command"].endswith("/generations") and not program["has_earlier_blocks"]
    assert books.total["inuse_space"] == 5000


def test_children_and_arguments_can_be_left_out(kit):
    books = heap(kit, "--every", 1, "--no-children", "--no-args", kit.build("heap/generations.c"),
                 "1 secret", status=128 + signal.SIGSEGV)
    assert books.sites["in_parent"]["inuse_objects"] == 1 and not books.sites["in_child"]
    assert "secret" not in str(books.json) and len(books.json["heap"]["processes"]) == 1


@long_test
def test_processes_beyond_the_list_are_still_counted(kit):
    books = heap(kit, "--every", 1, kit.build("heap/generations.c"), 700, status=None)
    assert books.sites["in_child"]["inuse_objects"] == 700
    assert len(books.json["heap"]["processes"]) == 500
    assert any("first 500 processes" in warning for warning in books.json["warnings"])


@pytest.mark.parametrize("value", ["0", "-1", "many", "2T", "1 K", ""])
def test_a_bad_interval_is_refused(kit, value):
    assert "--every takes a size" in kit.run("heap", "--every", value, "true", status=2).stderr


class Client:
    """Starts heap/leaky_server.c and talks to it."""

    def __init__(self, kit):
        self.server = kit.spawn(kit.build("heap/leaky_server.c"))
        port = int(self.server.stdout.readline())
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            self.stream = connection.makefile("rwb", buffering=0)

    def request(self):
        """Returns the bytes that it has leaked so far."""
        self.stream.write(b"?")
        return int(self.stream.readline())

    def attach(self, kit, *options):
        tool = kit.start("heap", *OUTPUTS, *options, "-p", self.server.pid)
        assert tool.stderr.readline().startswith("Tracing...")
        return tool


def assert_leak_comes_first(books):
    assert max(books.sites, key=lambda name: books.sites[name]["inuse_space"]) == "open_session"
    assert re.search(r"leaky_server\.c:(\d+)", books.text)[1] == \
        str(line_of("heap/leaky_server.c", "leak"))
    assert books.sites["parse_request"]["inuse_space"] == 0


def test_a_leak_in_a_running_server_is_found(kit):
    client = Client(kit)
    before = client.request()
    tool = client.attach(kit, "--every", "64K")
    while (leaked := client.request() - before) < 64 * MEGABYTE:
        pass
    tool.send_signal(signal.SIGINT)
    assert tool.wait(60) == 0
    books = Books(kit)
    assert_leak_comes_first(books)
    assert abs(books.sites["open_session"]["inuse_space"] / leaked - 1) < 0.2
    assert books.json["heap"]["processes"][0]["has_earlier_blocks"]
    assert client.request() > before + leaked


@long_test
def test_five_seconds_with_the_defaults_find_it(kit):
    client = Client(kit)
    tool = client.attach(kit, "--duration", 5)
    wait_until(lambda: client.request() and tool.poll() is not None, "the duration's end")
    assert tool.returncode == 0
    assert_leak_comes_first(Books(kit))


@long_test
def test_own_memory_does_not_follow_the_length_of_the_run(kit):
    server = kit.spawn(kit.build("heap/steady.c"))
    assert server.stdout.readline() == "ready\n"
    tool = kit.start("heap", *OUTPUTS, "--every", "1K", "-p", server.pid)
    assert tool.stderr.readline().startswith("Tracing...")

    def memory_after(rounds):
        for _ in range(rounds):
            request(server)
        return int(re.search(r"RssAnon:\s+(\d+)", read_proc(tracer_of(tool), "status"))[1]) * 1024

    early = memory_after(20)
    assert memory_after(200) - early < 2 * MEGABYTE
    tool.send_signal(signal.SIGINT)
    assert tool.wait(60) == 0
    assert Books(kit).total["alloc_objects"] > 10_000_000
