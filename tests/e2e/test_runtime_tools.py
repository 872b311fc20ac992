"""What is common to all runtimes: the options, the accounting, containers, and dcpid."""
import json
import re
import shutil

import pytest

from containers import contained
from harness import long_test, require_root, wait_until
from programs import TARGETS
from pyroscope import Pyroscope
from runtime_versions import SYSTEM, program
from sampling import Sampled, in_every_mode

SHOP = TARGETS / "runtimes/shop.py"
EVALUATOR = "_PyEval_EvalFrameDefault"
HOT_LINE = "# the hot line"


def python():
    return program(SYSTEM, "python3")


def shop(kit, *words):
    return [python(), "-S", shutil.copy(SHOP, kit.dir), *words]


def test_one_stack_runs_from_main_through_the_script_into_the_kernel(kit):
    run = Sampled(kit, "--", *shop(kit, "reads"), mode="root")
    assert run.whole("<module>", "compute") and run.whole("<module>", "nap")
    # The two reads differ in nothing but their Python frames and their descriptors.
    devices = {"read_zeroes": re.compile("^read_(iter_)?zero$"),
               "read_noise": re.compile("^(get_random_bytes_user|urandom_read.*)$")}
    seen = {(reader, device) for _, frames, _ in run.stacks for reader in devices
            for device, function in devices.items()
            if reader in frames and any(map(function.search, frames[frames.index(reader) + 1:]))}
    assert seen and seen <= {(reader, reader) for reader in devices}

    trace = json.loads(kit.run("report", run.saved, "--format", "trace").stdout)["traceEvents"]
    starts = {name: min(event["ts"] for event in trace if event["name"] == name)
              for name in ("compute", "read_by_turns", "nap")}
    assert list(starts) == sorted(starts, key=starts.get)
    assert kit.run("report", run.saved).stdout == run.report


@pytest.mark.sanitize
def test_runtime_frames_keeps_the_interpreter_and_native_has_nothing_else(kit):
    both = Sampled(kit, "--runtime-frames", "--", *shop(kit))
    assert both.whole(EVALUATOR, "<module>", "compute")
    native = Sampled(kit, "--native", "--", *shop(kit))
    assert native.whole(EVALUATOR) > native.count() / 2
    assert "shop.py:" not in native.report and "Python frames" not in native.report


def test_without_stops_the_report_says_what_is_missing_and_sleepers_keep_their_frames(kit):
    run = Sampled(kit, "--no-stop", "--", *shop(kit), mode="root")
    share = re.search(r"([\d.]+)% of the running time has no Python frames.*--no-stop", run.report)
    running = run.only("running")
    assert 100 >= float(share[1]) >= 100 * running.count(EVALUATOR) / running.count() - 0.1 > 50
    assert run.count("<module>", "nap")


@long_test
@in_every_mode
def test_threads_that_end_before_any_stop_get_the_stacks_of_their_like(kit, mode):
    running = Sampled(kit, "--", *shop(kit, "threads"), mode=mode).only("running")
    in_threads = [stack[1:] for stack in running.stacks if "start_thread" in stack[1]]
    without_script = sum(count for frames, count in in_threads if EVALUATOR in frames)
    assert without_script < 0.03 * sum(count for _, count in in_threads)
    assert not running.count("<module>", "compute")


def contained_shop(kit, *words):
    """Outside the container, another script stands at the same path."""
    require_root()
    volume = kit.dir / "volume"
    volume.mkdir()
    (volume / "shop.py").write_text("stranger()\n" * 100)
    return contained(kit, f"mount -t tmpfs none {volume}; cp {SHOP} {volume}; "
                          f"exec {python()} -S {volume}/shop.py {' '.join(words)}")


def page_of(kit, *arguments):
    text = kit.run("report", *arguments, "--format", "html").stdout
    assert "stranger()" not in text
    return text


def test_the_page_has_the_script_of_a_container_that_has_ended(kit):
    run = Sampled(kit, "--html", "page.html", "--", *contained_shop(kit))
    assert run.whole("<module>", "compute")
    assert HOT_LINE in (kit.dir / "page.html").read_text()
    assert HOT_LINE not in page_of(kit, run.saved)


def test_a_later_page_has_the_script_of_a_container_that_still_runs(kit):
    container = kit.spawn(*contained_shop(kit, "stay"))
    assert container.stdout.readline() == "done\n"

    def page_of_the_wait():
        run = Sampled(kit, container.pid, "0.05")
        return run.count("<module>", "read") and page_of(kit, run.saved)

    assert "sys.stdin.read()" in wait_until(page_of_the_wait, "the script to read its input")


def stored_stacks(kit):
    return kit.run("report", "db", "--format", "folded").stdout


def test_dcpid_says_that_python_needs_a_stop(kit):
    result = kit.run("dcpid", "--stacks", "--source", "perf", "db", "--", *shop(kit))
    assert result.stderr.count("has no Python frames") == 1
    assert "has no Python frames" in kit.run("dcpiprof", "-db", "db").stdout
    assert EVALUATOR in stored_stacks(kit)


def pushed_stacks(kit, *arguments):
    server = Pyroscope()
    server.start()
    try:
        kit.run("dcpid", "--stacks", "--push", server.url, *arguments,
                env={"no_proxy": "*", "NO_PROXY": "*"})
    finally:
        server.close()
    assert not server.violations
    return [stack for push in server.accepted for stack in push.stacks]


def test_dcpid_stores_and_pushes_pythons_frames_where_it_stops_threads_anyway(kit):
    stacks = pushed_stacks(kit, "--source", "ptrace", "db", "--", *shop(kit))
    assert any("compute" in stack and stack[-1] == "_start" for stack in stacks)
    assert ";<module>;compute" in stored_stacks(kit)
    table = kit.run("dcpistats", "-db", "db", "-set", "all").stdout
    assert re.search(r" compute +shop.py\n", table)


@long_test
def test_dcpid_and_the_page_have_javas_frames_and_lines(kit):
    (kit.dir / "src").mkdir()
    source = shutil.copy(TARGETS / "runtimes/Shop.java", kit.dir / "src")
    kit.execute(program(SYSTEM, "javac"), "-d", "classes", source)
    command = [program(SYSTEM, "java"), "-cp", kit.dir / "classes", "Shop"]
    stacks = pushed_stacks(kit, "--source", "perf", "db", "--", *command)
    assert any(stack[:2] == ("Shop.compute", "Shop.main") for stack in stacks)
    assert "Shop.compute" in kit.run("dcpiprof", "-db", "db").stdout
    assert "Shop.java:6" in kit.run("dcpilist", "-db", "db", "Shop.compute", "[java]").stdout
    kit.run("sample", "--html", kit.dir / "page.html", "--", *command, cwd="/")
    assert "the hot line" in (kit.dir / "page.html").read_text()
