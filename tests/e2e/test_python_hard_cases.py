"""Python that is reused, forked, embedded, unknown, or at real work."""
import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import long_test, missing
from programs import ROOT, TARGETS
from python_runs import lost, names, python_frames, running, sample_script, total
from runtime_versions import SYSTEM, every_version, listed, program
from sampling import Sampled, in_modes
from script_stacks import read_stacks

REGRESSION_MODULES = ["asyncgen", "bisect", "collections", "contextlib", "copy", "coroutines",
                      "dataclasses", "enum", "functools", "generators", "heapq", "re"]


@pytest.mark.sanitize
@every_version("python")
def test_code_objects_whose_addresses_are_reused(kit, version):
    run, stacks = sample_script(kit, version, "reuse.py", 0.5)
    assert run.measured()["addresses"] < run.measured()["jobs"] / 2
    jobs = set()
    for stack in stacks:
        job, spin = ([None, None] + python_frames(stack))[-2:]
        if spin and spin.name.startswith("spin_"):
            kind = int(job.name.removeprefix("job_")) % 3
            assert (job.file, job.line, spin.name) == (f"<{job.name}>", 2 + kind, f"spin_{kind}")
            jobs.add(job.name)
    assert len(jobs) > 30


@every_version("python")
@in_modes(["user", "no_perf"])
def test_forks_subinterpreters_exec_and_exit(kit, version, mode):
    run, stacks = sample_script(kit, version, "lives.py", mode=mode)
    chains = {
        "in_child": "<module> fork in_child work spin",
        "in_threads_child": "Thread._bootstrap Thread._bootstrap_inner Thread.run fork "
                            "in_threads_child work spin",
        "in_subinterpreter": "<module> in_subinterpreter <module> inside spin",
        "after_exec": "<module> after_exec work spin",
        "at_exit": "at_exit work spin",
    }
    found = {(" ".join(frame.name for frame in python_frames(stack)), stack.labels["pid"])
             for stack in stacks if "spin" in names(stack)}
    assert found == {(chains[name], pid) for name, pid in run.measured().items()}
    assert len(found) == len(chains)
    assert run.count("Thread.run", "in_short_thread") > 0


@long_test
@pytest.mark.parametrize("version, setting", [
    ("python-3.12", "PYTHONPERFSUPPORT"), ("python-3.14", "PYTHON_JIT"),
    ("python-3.15", "PYTHON_JIT")])
def test_code_that_python_generates_is_folded(kit, version, setting):
    run, stacks = sample_script(kit, version, "shares.py", 0.5, env={setting: "1"})
    for pid in {stack.labels["pid"] for stack in stacks}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    adding = [stack for stack in running(stacks) if "Ledger.add_up" in names(stack)]
    assert total(adding) > 0.3 * total(running(stacks))
    assert all("main" in names(stack) for stack in adding)
    whole = [stack for stack in adding if names(stack)[0] != "[truncated]"]
    assert whole and not [frame for stack in whole for frame in stack.frames
                          if "jit" in frame.image or frame.name.startswith("py::")]


@every_version("python")
def test_a_stack_that_is_too_deep_keeps_its_inner_frames(kit, version):
    script = ("import sys, time\nsys.setrecursionlimit(10**5)\n"
              "def dive(n): dive(n - 1) if n else nap()\ndef nap(): time.sleep(0.2)\ndive(9000)")
    run = Sampled(kit, "--", program(version, "python3"), "-Sc", script)
    asleep = [stack for stack in read_stacks(run.saved) if "nap" in names(stack)]
    assert total(asleep) > 100
    for stack in asleep:
        assert names(stack)[0] == "[truncated]" and names(stack).count("dive") > 8000


@in_modes(["user"])
def test_a_greenlets_stack_ends_at_its_base(kit, mode):
    python = program(SYSTEM, "python3")
    if kit.execute(python, "-c", "import greenlet", status=None).returncode:
        missing("python3-greenlet is not installed")
    run = Sampled(kit, "--", python, "-B", shutil.copy(TARGETS / "python/green.py", kit.dir),
                  mode=mode)
    working = [stack for stack in read_stacks(run.saved) if "work" in names(stack)]
    assert {tuple(frame.name for frame in python_frames(stack)) for stack in working} <= {
        ("left", "work"), ("right", "work")}
    assert total(working) > 200 and not lost(working)
    assert not [stack for stack in working if {"[truncated]", "Py_RunMain"} & set(names(stack))]


def settings(kit, version):
    script = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars()))"
    return json.loads(kit.execute(program(version, "python3"), "-c", script).stdout)


def build_host(kit, version, linking):
    found = settings(kit, version)
    library = Path(found["LIBPL" if linking != "shared" else "LIBDIR"]) / (
        f"libpython{found['LDVERSION']}.{'so' if linking == 'shared' else 'a'}")
    if not library.exists():
        (missing if version == SYSTEM else pytest.skip)(f"{library} is not installed")
    flags = {"shared": [f"-Wl,-rpath,{library.parent}"], "static": ["-no-pie"],
             "static and exported": ["-no-pie", "-rdynamic"]}[linking]
    others = [] if linking == "shared" else ["-lexpat", "-lz", "-lm"]
    return kit.build("python/host.c", f"-I{found['INCLUDEPY']}", library, *flags, *others)


@pytest.mark.parametrize("version, linking", [
    (SYSTEM, "shared"), (SYSTEM, "static"),
    pytest.param(SYSTEM, "static and exported", marks=long_test),
    *(pytest.param(version, "shared", marks=long_test) for version in listed("python"))])
def test_a_program_that_embeds_python_keeps_its_own_frames(kit, version, linking):
    home = Path(program(version, "python3")).parents[1]
    run = Sampled(kit, "--", build_host(kit, version, linking), env={"PYTHONHOME": str(home)})
    for name in "early", "later":
        assert run.count("<module>", name, "host_visit", "host_compute") > 0
        assert run.count("<module>", name, "host_visit", "inner") > 0
    assert run.count("host_visit", "inner") == run.count("inner")
    assert run.count("main", "host_run") >= run.count("host_visit")
    run.assert_whole(0.99)


@pytest.mark.parametrize("claimed, notice", [
    (0x036300f0, r"holds Python 3\.99\.0, whose layout profkit does not know"),
    (0x030c00a1, r"holds a preview of Python 3\.12\.0"),
    (0x030c00f0, r"Python frames failed profkit.s checks"),
    (0x030a00f0, r"Python frames failed profkit.s checks")],
    ids=["later", "preview", "false 3.12", "false 3.10"])
def test_an_unknown_or_false_version_gives_native_frames_and_a_notice(kit, claimed, notice):
    python = Path(program(SYSTEM, "python3"))
    version = int(kit.execute(python, "-Sc", "import sys; print(sys.hexversion)").stdout)
    if version >> 16 != 0x030b:
        pytest.skip("needs Python 3.11")
    disguised = kit.dir / "python3"
    disguised.write_bytes(python.read_bytes().replace(*(struct.pack("<Q", number)
                                                        for number in (version, claimed))))
    disguised.chmod(0o755)
    script = "import time\nwhile time.thread_time() < 0.2: sum(range(9999))"
    run = Sampled(kit, "--", disguised, "-Sc", script, env={"PYTHONHOME": "/usr"})
    stacks = running(read_stacks(run.saved))
    assert not [stack for stack in stacks if python_frames(stack)]
    assert total(lost(stacks)) > 0.8 * total(stacks)
    assert re.search(notice, " ".join(run.report.split()))


def check_real_work(run):
    run.assert_whole(0.99)
    stacks = read_stacks(run.saved)
    for part in stacks, running(stacks):
        assert total(lost(part)) <= 0.02 * total(part)
        assert total(stack for stack in part if python_frames(stack)) > 0.8 * total(part)
    assert run.count("[unnamed]") == 0


@every_version("python")
@pytest.mark.parametrize("kind", ["threads", "asyncio"])
def test_servers(kit, version, kind):
    run, _ = sample_script(kit, version, "servers.py", kind, 0.6, mode="user")
    check_real_work(run)
    assert run.count("Handler.do_GET" if kind == "threads" else "handle", "render_page") > 0


@long_test
@in_modes([])
def test_pythons_own_regression_modules(kit, mode):
    if not os.path.exists("/usr/lib/python3.11/test/test_re.py"):
        missing("libpython3.11-testsuite is not installed")
    run = Sampled(kit, "--", program(SYSTEM, "python3"), "-B", "-m", "test",
                  *(f"test_{name}" for name in REGRESSION_MODULES), mode=mode)
    assert "All 12 tests OK" in run.stdout
    check_real_work(run)


@long_test
def test_the_layout_tables_are_what_the_headers_give(kit):
    includes = [settings(kit, version)["INCLUDEPY"] for version in listed("python")
                if not version.endswith("t")]
    written = kit.execute(ROOT / "scripts/python_layouts.py", *includes).stdout
    assert written == (ROOT / "src/runtimes/python/layout_tables.c").read_text()
