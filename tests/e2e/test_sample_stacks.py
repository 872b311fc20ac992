"""Whole and exact stacks, through awkward frames and in real programs."""
import os
import re
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import IS_X86, long_test, require, wait_until
from programs import TARGETS
from sampling import Sampled, in_every_mode, in_modes, owner

both_sources = pytest.mark.parametrize("source", ["perf", "ptrace"])

# What each case of frames.c spends its time under. None is the signal trampoline.
CHAINS = {
    "huge_frame": ["main", "huge_frame", "leaf"],
    "with_alloca": ["main", "with_alloca", "leaf"],
    "realigned": ["main", "realigned", "leaf"],
    "ends_in_call": ["main", "ends_in_call", "never_returns", "leaf"],
    "signalled": ["main", "signalled", "faults_at_entry", None, "handler", "leaf"],
    "alternate_stack": ["alternate_stack", "signalled", "faults_at_entry", None, "handler", "leaf"],
    "assembly": ["main", "assembly", "no_table", "leaf"],
    "coroutine": ["coroutine_body", "leaf"],
    "threaded": ["thread_main", "leaf"],
}


def assert_all_under(run, chain):
    """No whole stack has other callers, and few are not whole: the first ones can be lost."""
    assert run.whole(*chain) == run.whole(chain[-1]) > 0.8 * run.count(chain[-1]) > 30, run.stacks


@pytest.mark.sanitize
@both_sources
@pytest.mark.parametrize("case", CHAINS)
def test_awkward_frames(kit, case, source):
    assert_all_under(
        Sampled(kit, "--source", source, "--", kit.build("sample/frames.c"), case), CHAINS[case]
    )


@both_sources
@pytest.mark.parametrize(
    "flags", [[], ["-fno-omit-frame-pointer"], ["-fuse-ld=lld"], ["-fuse-ld=mold"]], ids=str
)
def test_prologues_epilogues_plt_and_vdso(kit, source, flags):
    program = kit.build("sample/frames.c", *flags)
    run = Sampled(kit, 10, 0.25, "--source", source, "--", program, "short_calls")
    assert run.whole("main", "short_calls", "tiny") == run.count("tiny") > 50
    assert run.whole("main", "short_calls") == run.count("short_calls")
    run.assert_whole(0.97)
    if not IS_X86:  # which alone has a trap flag; test_every_instruction.py steps on any CPU
        return

    run = Sampled(kit, 10, 0.25, "--source", source, "--", program, "every_instruction")
    assert run.whole("main", "every_instruction") >= run.count("on_step") > 100
    assert run.whole("every_instruction", "tiny", "strlen@plt", None, "on_step") > 0
    assert run.whole("every_instruction", "tiny") == run.count("tiny")
    assert "(in [vdso])" in run.report


@both_sources
def test_vfork_parent_and_child(kit, source):
    run = Sampled(kit, "--source", source, "--", kit.build("sample/frames.c"), "with_vfork")
    assert_all_under(run, ["main", "with_vfork", "leaf"])
    assert run.whole("main", "with_vfork") - run.whole("leaf") > 100


@pytest.mark.parametrize(
    "cc,flags",
    [
        ("gcc", ["-fuse-ld=gold"]),
        ("gcc", ["-fuse-ld=lld"]),
        ("gcc", ["-fuse-ld=mold"]),
        ("gcc", ["-static"]),
        ("gcc", ["-static-pie"]),
        ("gcc", ["-no-pie"]),
        ("clang", []),
        ("gcc", ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]),
        ("musl-gcc", []),
        ("musl-gcc", ["-static"]),
    ],
    ids=str,
)
def test_ways_of_linking(kit, cc, flags):
    require(cc)
    program = kit.build("sample/frames.c", *flags, cc=cc)
    # In musl's shared library, one function without a name calls each of these.
    starts = [[None, "main"], [None, "thread_main"]] if (cc, flags) == ("musl-gcc", []) else []
    for case in ("signalled", "threaded"):
        run = Sampled(kit, "--", program, case, 0.1, starts=starts)
        assert_all_under(run, CHAINS[case])
        run.assert_whole(0.9)


@both_sources
@pytest.mark.parametrize(
    "case,inner",
    [
        ("frameless", []),
        ("frameless_caller", ["callback"]),
        ("stale_return", []),
        ("endless", []),
        ("stepped", [None, "on_step"]),
    ],
)
def test_generated_code_keeps_its_caller(kit, case, inner, source):
    program = kit.build("sample/generated.c", "-fno-omit-frame-pointer")
    run = Sampled(kit, "--source", source, "--", program, case)
    assert_all_under(run, ["main", "outer", "caller", "???", *inner])
    assert run.count("outer", "???") == run.count("decoy", "???") == 0


@both_sources
def test_generated_code_keeps_a_caller_that_was_loaded_later(kit, source):
    program = kit.build("sample/generated.c", "-fno-omit-frame-pointer")
    library = kit.build("sample/relay.c", "-fno-omit-frame-pointer", "-shared", "-fPIC")
    run = Sampled(kit, "--source", source, "--", program, "frameless", 0.05, library)
    assert run.whole("main", "relay", "???") > 30
    assert run.count("main", "???") == 0


@both_sources
def test_generated_code_that_hides_its_caller_is_marked(kit, source):
    program = kit.build("sample/generated.c", "-fno-omit-frame-pointer")
    run = Sampled(kit, "--source", source, "--", program, "opaque")
    assert run.count("[truncated]", "???") > 30
    assert run.count("outer", "???") == 0


@pytest.mark.parametrize("cc", ["gcc", "musl-gcc"])
@pytest.mark.parametrize(
    "chain",
    [
        ["main", "direct", "work"],
        ["main", "indirect", "work"],
        ["thread_main", "ends_thread", "thread_work"],
    ],
    ids=lambda chain: chain[1],
)
def test_a_function_that_ends_in_exit_is_no_start_of_a_thread(kit, cc, chain):
    require(cc)
    flags = "-static", "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
    run = Sampled(kit, "--", kit.build("sample/exits.c", *flags, cc=cc), chain[1])
    assert_all_under(run, chain)


@in_every_mode
def test_recursion_of_500_frames_and_140_kb(kit, mode):
    run = Sampled(kit, "--", kit.build("sample/deep.c"), 1.5, mode=mode)
    run.assert_whole(0.995)
    assert run.whole("main", *["descend"] * 500, "bottom") == run.whole("bottom")
    held = run.books()["held"]
    assert run.whole("bottom") + held > 1400 and held < 0.25 * run.whole("bottom")


@pytest.mark.alone
@in_every_mode
def test_a_deep_thread_that_mostly_waits_for_a_cpu(kit, mode):
    for _ in range(3 * len(os.sched_getaffinity(0))):
        kit.spawn("sh", "-c", "while :; do :; done")
    Sampled(kit, "--", kit.build("sample/deep.c"), 2, mode=mode).assert_whole(0.98)


def test_depth_limit(kit):
    deep = kit.build("sample/deep.c")
    run = Sampled(kit, 10, 25, "--source", "ptrace", "--", deep, 0.1, 4500)
    assert {frames.count("descend") for _, frames, _ in run.stacks if "bottom" in frames} == {4500}
    run = Sampled(kit, 10, 10, "--source", "ptrace", "--", deep, 0.1, 17000)
    assert run.count("bottom") > run.whole("bottom") == 0


def test_a_stack_that_cannot_be_finished_says_so(kit):
    run = Sampled(kit, "--no-stop", "--", kit.build("sample/deep.c"), 0.2, mode="user")
    assert run.count("[truncated]", "descend") > 50
    assert run.whole("bottom") == 0


@pytest.mark.parametrize("mode", ["root", "no_perf"])
def test_sleeper_with_frame_pointers_needs_no_stop(kit, mode):
    target = kit.spawn(kit.build("sample/waits.c", "-O0"), 60, **owner(mode))
    target.stdout.readline()
    run = Sampled(kit, "--no-stop", target.pid, 0.2, mode=mode)
    assert run.whole("keep_waiting", "in_epoll_wait", thread="epoll_wait") > 180


def real_program(kit, name):
    script = "for i in $(seq 150000); do x=${x:0:100}$((i * i)); done"
    return {
        "sqlite3": [
            "sqlite3",
            ":memory:",
            f".read {shutil.copy(TARGETS / 'sample/orders.sql', kit.dir)}",
        ],
        "python3": ["/usr/bin/python3", shutil.copy(TARGETS / "sample/words.py", kit.dir), 1],
        "g++": ["g++", "-O2", "-c", shutil.copy(TARGETS / "sample/compile_me.cc", kit.dir)],
        "bash": ["bash", "-c", script],
        "perl": ["perl", "-e", 'for (1..2e6) { $h{$_ % 5003} .= "x"; $n += "a$_" =~ /7.*3/ }'],
    }[name]


@in_modes(["user", "no_perf"])
@pytest.mark.parametrize("name", ["sqlite3", "python3", "g++"])
def test_real_programs(kit, name, mode):
    require(name)
    run = Sampled(kit, "--", *real_program(kit, name), mode=mode)
    run.assert_whole(0.995)
    if name == "g++":
        assert run.whole("toplev::main(int, char**)") > 0.4 * run.count()


@pytest.mark.parametrize("name", ["bash", "perl"])
def test_interpreters(kit, name):
    require(name)
    Sampled(kit, 60, 0.5, "--", *real_program(kit, name)).assert_whole(0.995)


def test_git(kit):
    require("git")
    (kit.dir / "numbers").write_text("".join(f"{i * i}\n" for i in range(1200000)))
    kit.execute("git", "init", "-q")
    Sampled(kit, 60, 0.5, "--", "git", "add", "numbers").assert_whole(0.995)


@both_sources
@pytest.mark.parametrize(
    "source_file,compiler,function",
    [
        ("throwing.cc", "g++", "shop::Basket<int>::fill(int)"),
        ("sorter.rs", "/usr/bin/rustc", "sorter::shuffle_and_sort"),
        ("garbage.go", "/usr/bin/go", "main.grow"),
    ],
)
def test_languages(kit, source_file, compiler, function, source):
    require(compiler)
    run = Sampled(kit, "--source", source, "--", kit.build(f"sample/{source_file}"), 4)
    assert run.whole(function) > 1200
    # As an exception lands, libgcc overwrites its own return address and saved registers.
    landing = [stack for stack in run.without_whole().stacks
               if {"_Unwind_Resume", "_Unwind_RaiseException"} & set(stack[1][-3:])]
    assert sum(count for _, _, count in landing) < 0.02 * run.count()
    run.stacks = [stack for stack in run.stacks if stack not in landing]
    run.assert_whole(0.995)


@both_sources
def test_go_code_on_the_system_stack_is_under_its_caller(kit, source):
    """Go names a closure after the function that holds it, and that one hands it to systemstack."""
    require("/usr/bin/go")
    run = Sampled(kit, "--source", source, "--", kit.build("sample/garbage.go"), 1)
    for caller in "runtime.gcBgMarkWorker", "runtime.gcAssistAlloc":
        callers = {
            frames[at - 1]
            for _, frames, _ in run.stacks
            for at in range(1, len(frames) - 1)
            if frames[at] == "runtime.systemstack" and frames[at + 1].startswith(f"{caller}.func")
        }
        assert callers <= {caller, "[truncated]"}
    assert run.whole("runtime.systemstack") > 10


@pytest.mark.alone  # on a crowded CPU, the first reading of node's symbols becomes an absence
@both_sources
def test_javascript(kit, source):
    require("node")
    run = Sampled(
        kit,
        "--cpu",
        "--source",
        source,
        "--",
        "node",
        "--perf-basic-prof",
        TARGETS / "sample/busy.js",
        1,
    )
    Path(f"/tmp/perf-{re.search(r'pid ([0-9]+)', run.report).group(1)}.map").unlink()
    run.assert_whole(0.98)
    named = sum(
        count for _, frames, count in run.stacks if any("fibonacci" in frame for frame in frames)
    )
    assert named > 0.15 * run.count()


def test_server_with_workers(kit):
    require("/usr/sbin/nginx")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (kit.dir / "page.html").write_text("".join(f"<p>{i * i}" for i in range(50000)))
    paths = " ".join(
        f"{name}_temp_path {kit.dir};"
        for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (kit.dir / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid {kit.dir}/pid; events {{}}"
        f" http {{ access_log off; {paths}"
        f" gzip on; server {{ listen 127.0.0.1:{port}; root {kit.dir}; }} }}"
    )
    server = kit.spawn("/usr/sbin/nginx", "-e", "stderr", "-c", kit.dir / "nginx.conf")
    try:
        wait_until((kit.dir / "pid").exists, "nginx")
        request = f"http://127.0.0.1:{port}/page.html"
        load = kit.spawn(
            "/usr/bin/python3",
            "-c",
            "import sys, urllib.request as u\nfor _ in range(2000):\n"
            " u.build_opener(u.ProxyHandler({})).open(u.Request(sys.argv[1], "
            "headers={'Accept-Encoding': 'gzip'})).read()",
            request,
        )
        run = Sampled(kit, server.pid, 1)
        assert load.poll() in (None, 0)
    finally:
        server.terminate()
        server.wait()
    run.assert_whole(0.995)
    assert run.count() == pytest.approx(3000, rel=0.05)
    assert run.whole("deflate") > 100


def test_frames_of_a_stopped_process_agree_with_eu_stack(kit):
    require("eu-stack")
    target = kit.spawn(*real_program(kit, "python3")[:2], 60)

    def threads_that_have_run():
        tasks = os.listdir(f"/proc/{target.pid}/task")
        counts = (open(f"/proc/{target.pid}/task/{tid}/schedstat").read() for tid in tasks)
        return sum(int(text.split()[0]) > 5e6 for text in counts)

    # eu-stack cannot unwind a thread that is still inside clone.
    wait_until(lambda: threads_that_have_run() == 2, "the second thread")
    target.send_signal(signal.SIGSTOP)
    wait_until(
        lambda: kit.execute("ps", "-Lo", "s=", "-p", target.pid).stdout.split() == ["T", "T"],
        "the stop",
    )
    run = Sampled(kit, target.pid, 0.05, "--native")
    theirs = kit.execute("eu-stack", "-p", target.pid, "-n", 0).stdout.split("TID ")[1:]
    ours = run.report.split("Call graph:")[1].split("Total number")[0].split(" Thread_")[1:]
    assert len(ours) == len(theirs) == 2
    for thread in theirs:
        tree = next(tree for tree in ours if tree.startswith(thread.split(":")[0] + ":"))
        expected = [int(address, 16) for address in re.findall(r"0x[0-9a-f]{16}", thread)]
        found = [int(address, 16) for address in re.findall(r"\[(0x[0-9a-f]+)\]", tree)]
        assert without_repeats(found[::-1]) == without_repeats(expected)


def endless_program(kit, name):
    if name == "cc1plus":  # a large program in C++, which takes seconds over this
        kit.execute("g++", "-E", "-o", "source.ii", TARGETS / "sample/compile_me.cc")
        return [kit.execute("g++", "-print-prog-name=cc1plus").stdout.strip(), "-fpreprocessed",
                "-quiet", "-O2", "source.ii", "-o", "source.s"]
    return {
        "sqlite3": ["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all "
                    "select i + 1 from n) select max(printf('%x', i)) from n"],
        "python3": ["/usr/bin/python3", "-Ic", "while 1: sorted(range(999), key=repr)"],
        "bash": ["bash", "-c", "f() { x=${x:0:100}$RANDOM; }; while :; do f; done"],
    }[name]


each_endless_program = pytest.mark.parametrize("name", ["sqlite3", "python3", "bash", "cc1plus"])


@in_every_mode
@each_endless_program
@long_test
def test_a_program_that_is_attached_to_has_whole_stacks(kit, name, mode):
    target = kit.spawn(*endless_program(kit, name), **owner(mode))
    wait_until(lambda: int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]) > 2e8,
               "its start")
    Sampled(kit, target.pid, 1, mode=mode).assert_whole(0.99)


@in_every_mode
@each_endless_program
@long_test
def test_frames_of_a_stopped_process_agree_with_gdb(kit, name, mode):
    require("gdb")
    target = kit.spawn(*endless_program(kit, name), **owner(mode))
    wait_until(lambda: int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]) > 2e8,
               "its start")
    for _ in range(3):
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: "State:\tT" in Path(f"/proc/{target.pid}/status").read_text(), "a stop")
        run = Sampled(kit, target.pid, 0.05, "--native", mode=mode)
        # With debug files, gdb adds the frames that tail calls have left.
        theirs = kit.execute("gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-p",
                             target.pid, "-ex", "set backtrace past-main", "-ex",
                             "frame apply all -q p/z $pc").stdout
        expected = [int(address, 16) for address in re.findall(r"= (0x[0-9a-f]+)$", theirs, re.M)]
        tree = run.report.split("Call graph:")[1].split("Total number")[0]
        found = [int(address, 16) for address in re.findall(r"\[(0x[0-9a-f]+)\]", tree)]
        assert without_repeats(found[::-1]) == without_repeats(expected) and len(found) > 3
        target.send_signal(signal.SIGCONT)
        time.sleep(0.01)


def without_repeats(addresses):
    """Inlined calls have the address of the frame that they are in."""
    return [address for i, address in enumerate(addresses) if i == 0 or addresses[i - 1] != address]
