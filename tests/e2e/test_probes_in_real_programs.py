"""Debian's own programs under dappprof and perfcnt, and counts beside those of other tools."""
import os
import re
import time
from collections import Counter

import pytest

from harness import long_test, missing, require
from probing import SOURCES, Attachment, parse_perfcnt, probe, probe_unharmed
from servers import CLIENTS, POSTGRESQL, SERVERS

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
SQL = ("create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n "
       "where i < 2000) insert into t select i, hex(i * i) from n; create index x on t(b); "
       "select count(*), sum(a), max(b) from t where b like '%33%' group by a % 3;")
GIT = ("rm -rf r; git init -q r; cd r; seq 500 >a; git add a; git commit -qm one; seq 7 600 >a; "
       "git commit -qam two; git gc -q; git log --stat; git fsck")
GIT_IDENTITY = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in
                [("NAME", "A"), ("EMAIL", "a@example.org"), ("DATE", "1700000000 +0000")]}
BASH = ("trap 'echo caught' USR1; kill -USR1 $$; f() { (( $1 < 2 )) && echo 1 || "
        "echo $(( $1 * $(f $(($1 - 1))) )); }; f 6; printf '%s\\n' c b a | sort & wait; exit 4")
PYTHON = """
import concurrent.futures, ctypes, decimal, hashlib, json, os, signal, subprocess
signal.signal(signal.SIGUSR1, lambda *_: print("caught"))
signal.raise_signal(signal.SIGUSR1)
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    print(json.dumps(list(pool.map(lambda n: hashlib.sha256(bytes(n)).hexdigest(), range(9)))))
print(subprocess.check_output(["echo", "child"]))
print(decimal.Decimal(2).sqrt(), ctypes.CDLL(None).abs(-3))
"""
COMMANDS = {
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "git": ["sh", "-c", GIT],
    "bash": ["bash", "-c", BASH],
    "g++": ["g++", "-O2", "-S", "-o-", f"-I{SOURCES.parent}", SOURCES / "unwinding.cc"],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
    "curl": ["curl", "-sS", f"file://{SOURCES}/truth.h"],
}


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("tool", [("dappprof", "-a"), ("perfcnt",)], ids=lambda tool: tool[0])
def test_same_results_with_everything_probed(kit, tool, name):
    require(name)
    report = probe_unharmed(kit, tool, *COMMANDS[name], env=GIT_IDENTITY)
    assert report["COUNT"]["malloc"] > 10
    warnings = [line.split(",")[0] for line in report.warnings]
    assert warnings == (["The command exited with status 4"] if name == "bash" else [])


def test_pythons_own_regression_tests(kit):
    if not os.path.exists("/usr/lib/python3.11/test/test_threading.py"):
        missing("libpython3.11-testsuite is not installed")
    whole = ["thread", "threading_local", "generators", "contextlib", "bisect", "errno", "fcntl",
             "operator", "binascii", "copy"]
    # In full, these three sleep for minutes.
    parts = {"threading": ["ThreadJoinOnShutdown", "test_various_ops*"],
             "signal": ["PosixTests", "RaiseSignalTest", "test_pthread_*", "test_sigwait"],
             "subprocess": ["test_communicate", "test_preexec*", "test_send_signal"]}
    patterns = [f"test.test_{name}.*" for name in whole] + sum(parts.values(), [])
    report = probe(kit, "dappprof", "-a", "/usr/bin/python3", "-m", "test",
                   *(f"--match={pattern}" for pattern in patterns),
                   *(f"test_{name}" for name in [*whole, *parts]))
    assert "All 13 tests OK" in report.stdout
    assert report["COUNT"]["pthread_create"] > 100 and report["COUNT"]["execve"] > 5


@pytest.mark.parametrize("options, command", [
    (["-u", "libc"], ["true"]), (["-u", "libstdc++"], ["gdb", "--version"]),
    (["-u", "libsqlite3"], ["sqlite3", "--version"]), ([], ["git", "--version"])])
def test_nearly_all_functions_are_timed(kit, options, command):
    require(command[0])
    total, timed, _, skipped = probe(kit, "dappprof", *options, *command).census
    assert total > 1000 and timed >= 0.95 * total and skipped <= 0.02 * total


@pytest.mark.parametrize("options, command", [
    ([], [POSTGRESQL / "postgres", "--version"]), ([], ["/usr/bin/python3", "-V"]),
    (["-u", "libcrypto"], ["openssl", "version"]),
    (["-u", "librustc_driver"], ["/usr/bin/rustc", "-V"])],
    ids=["postgres", "python3", "libcrypto", "rustc"])
def test_99_percent_of_functions_are_counted(kit, options, command):
    require(command[0])
    total, timed, _, skipped = probe(kit, "dappprof", *options, *command).census
    assert total > 5000 and skipped < 0.01 * total and timed > 0.95 * total


@pytest.mark.parametrize("library", ["libtcmalloc_minimal.so.4", "libjemalloc.so.2",
                                     "libmimalloc.so.2"])
def test_other_allocators(kit, library):
    if not os.path.exists(f"/usr/lib/x86_64-linux-gnu/{library}"):
        missing(f"{library} is not installed")
    program = kit.build("probe/allocating.c", f"-l:{library}")
    report = probe_unharmed(kit, ("dappprof", "-aU"), program)
    assert any(library.split(".")[0] in line for line in report.text.splitlines()[:-8])


@pytest.mark.parametrize("tool, name, function", [
    ("dappprof", "postgresql", "PortalRun"),
    pytest.param("perfcnt", "postgresql", "recv", marks=long_test),
    ("dappprof", "nginx", "ngx_http_finalize_request"), ("perfcnt", "nginx", "writev")])
def test_the_workers_of_a_running_server_are_probed(kit, tool, name, function):
    start, programs = SERVERS[name]
    require(*programs)
    with start(kit.dir) as server:
        with Attachment(kit, server.pid, tool, *["-ce"] * (tool == "dappprof")) as attachment:
            before = sum(server.replies_by_client())
            time.sleep(0.3)
            within = sum(server.replies_by_client()) - before
        assert attachment.report["COUNT"][function] >= within - CLIENTS > 100
        assert "Calls are missing" not in attachment.report.text
        assert len(server.replies_by_client()) >= CLIENTS and server.replies_a_second(0.1) > 100


@pytest.mark.parametrize("source, command", [("git", "git"), ("libstdc++", "gdb")])
def test_nearly_all_binding_sites_are_timed(kit, source, command):
    require(command)
    total, timed, _, _ = probe(kit, "perfcnt", "-f", source, command, "--version").census
    assert total > 1000 and timed >= 0.9 * total


def callgrind_calls(kit, program, *arguments):
    """How often each function of the program was entered, by callgrind."""
    kit.execute("valgrind", "--tool=callgrind", "--callgrind-out-file=grind",
                "--compress-strings=no", "--separate-recs=1", "--skip-direct-rec=no",
                program, *arguments)
    calls, caller_object, called_object, name = Counter(), None, None, None
    for line in (kit.dir / "grind").read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            caller_object = value
        elif key == "cob":
            called_object = value
        elif key == "cfn":
            name = value
        elif key == "calls":
            if (called_object or caller_object) == str(program):
                calls[name] += int(value.split()[0])
            called_object = None
    return calls


def test_counts_agree_with_callgrind(kit):
    require("valgrind")
    if not os.path.exists("/usr/lib/x86_64-linux-gnu/libsqlite3.a"):
        missing("libsqlite3-dev is not installed")
    program = kit.build("probe/query.c", "-l:libsqlite3.a", "-lm")
    theirs = callgrind_calls(kit, program, SQL)
    ours = probe(kit, "dappprof", "-ce", program, SQL)["COUNT"]
    # callgrind has no names for the start-up code, and takes a jump to a cold part for a call.
    theirs = {name: n for name, n in theirs.items() if not re.match(r"0x|\(|.*\.cold$", name)}
    assert len(theirs) > 300
    assert {name: ours[name] for name in theirs} == theirs
    assert len(ours) - len(theirs) < 10


def test_binding_counts_agree_with_ltrace(kit):
    require("eu-nm", "ltrace")
    command = ["eu-nm", "-D", LIBC]
    output = kit.run("perfcnt", "-t", "libelf.so.1", *command).stdout
    assert output.startswith(kit.execute(*command).stdout + "Perf Counts for: eu-nm\n")
    assert parse_perfcnt(output)["COUNT"]["gelf_getsymshndx"] > 1000
    # ltrace needs seconds for the calls that libc's symbols take, so a smaller library stands in.
    command[-1] = "/lib/x86_64-linux-gnu/libz.so.1"
    kit.execute("ltrace", "-c", "-o", "theirs", "-l", "libelf.so.1", *command)
    theirs = re.findall(r"(\d+) (g?elf\w+)$", (kit.dir / "theirs").read_text(), re.M)
    assert len(theirs) > 10
    ours = probe(kit, "perfcnt", "-t", "libelf.so.1", *command)["COUNT"]
    assert ours == {name: int(n) for n, name in theirs}
