"""Debian's own programs give the same results under `profkit heap`."""
import signal

import pytest

from harness import long_test, require, wait_until
from heap_books import OUTPUTS, Books, heap
from probing import SOURCES, finish_target, request, start_target
from programs import TARGETS
from runtime_versions import every_version, program
from servers import CLIENTS, HOST, POSTGRESQL, SERVERS

PYTHON = """
import concurrent.futures, decimal, hashlib, json, subprocess
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    print(list(pool.map(lambda n: hashlib.sha256(bytes(n << 20)).hexdigest(), range(9))))
print(subprocess.check_output(["echo", "child"]), decimal.Decimal(2).sqrt())
print(len(json.dumps([{"key": str(n) * 200} for n in range(5000)])))
"""
COMMANDS = {
    "python3": (["/usr/bin/python3", "-c", PYTHON], "python3"),
    "g++": (["g++", "-O2", "-S", "-o-", f"-I{SOURCES.parent}", SOURCES / "unwinding.cc"],
            "cc1plus"),
}


@pytest.mark.parametrize("name, every", [
    ("python3", 1), pytest.param("python3", "512K", marks=long_test),
    pytest.param("g++", "512K", marks=long_test), pytest.param("g++", 1, marks=long_test)])
def test_same_results(kit, name, every):
    require(name)
    command, process = COMMANDS[name]
    books = heap(kit, "--every", every, *command)
    assert books.run.stdout == kit.execute(*command).stdout != ""
    own = [sample for sample in books.samples if sample.labels["process"] == process]
    assert sum(sample.values["alloc_space"] for sample in own) > 10 << 20
    assert all("[truncated]" not in sample.stack for sample in own)
    assert [text for text in books.json["warnings"] if not text.startswith("No names")] == []


@long_test
@every_version("java")
def test_native_memory_has_its_java_callers(kit, version):
    kit.execute(program(version, "javac"), "-d", ".", TARGETS / "heap/Deflaters.java")
    target = start_target(kit, program(version, "java"), "-cp", ".", "Deflaters")
    tool = kit.start("heap", *OUTPUTS, "--every", "64K", "-p", target.pid)
    assert tool.stderr.readline().startswith("Tracing...")
    request(target)
    tool.send_signal(signal.SIGINT)
    assert tool.wait(60) == 0
    finish_target(target)
    held = [sample for sample in Books(kit).samples if "deflateInit2_" in sample.stack]
    named = sum(sample.values["inuse_space"] for sample in held
                if {"Deflaters.open", "Deflaters.main"} <= set(sample.stack))
    assert named == sum(sample.values["inuse_space"] for sample in held) > 40 << 20


def ask_postgresql(kit, port):
    return kit.execute(POSTGRESQL / "psql", "-h", HOST, "-p", port, "-U", "postgres", "-Atc",
                       "select md5(string_agg(aid::text || filler, ',' order by -aid)) "
                       "from pgbench_accounts").stdout


def ask_redis(kit, port):
    script = ("for i = 1, 20000 do redis.call('hset', 'h', i, string.rep('x', 1000 + i % 7)) end "
              "local digest = redis.sha1hex(table.concat(redis.call('hmget', 'h', 1, 19999))) "
              "return {digest, redis.call('hlen', 'h'), redis.call('del', 'h')}")
    return kit.execute("redis-cli", "-h", HOST, "-p", port, "eval", script, 0).stdout


@long_test
@pytest.mark.parametrize("every", [1, "512K"])
@pytest.mark.parametrize("name, ask, function", [
    ("postgresql", ask_postgresql, "PortalRun"), ("redis", ask_redis, "hsetCommand")])
def test_a_server_under_load_gives_the_same_answers(kit, name, ask, function, every):
    start, programs = SERVERS[name]
    require(*programs)
    with start(kit.dir) as server:
        plain = ask(kit, server.port)
        tool = kit.start("heap", *OUTPUTS, "--every", every, "-p", server.pid)
        assert tool.stderr.readline().startswith("Tracing...")
        before = sum(server.replies_by_client())
        assert ask(kit, server.port) == plain and len(plain) > 30
        wait_until(lambda: sum(server.replies_by_client()) > before + 1000, "more replies")
        tool.send_signal(signal.SIGINT)
        assert tool.wait(60) == 0
        assert ask(kit, server.port) == plain and len(server.replies_by_client()) >= CLIENTS
    books = Books(kit)
    assert sum(sample.values["alloc_space"] for sample in books.samples
               if function in sample.stack) > 5 << 20
