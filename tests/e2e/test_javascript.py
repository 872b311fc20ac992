"""JavaScript's frames, against scripts that know their own times and stacks."""
import json
import re
import shutil
from collections import Counter
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pytest

from containers import contained
from harness import IS_X86, long_test, require, wait_until
from programs import ROOT, TARGETS
from runtime_versions import SYSTEM, every_version, listed, program
from sampling import MODES, Sampled, owner
from script_stacks import read_stacks

UNNAMED = "[unnamed]"
CHURN = ["--expose-gc", "--allow-natives-syntax"]
TIERS = {
    "interpreted": ["--jitless"],
    "baseline": ["--always-sparkplug", "--no-opt", "--no-maglev"],
    "maglev": ["--no-opt", "--no-maglev-loop-peeling"],  # V8 14 misplaces a peeled loop's calls
    "built_ins_copied": ["--use-largepages=on"],  # as on an overlay file system
    "interpreter_copied": ["--no-opt", "--no-sparkplug", "--no-maglev",
                           "--interpreted-frames-native-stack"],
}
# V8's tables give some instructions of an inlined function to its caller.
NOT_INLINED = ["--no-turbo-inlining", "--no-maglev-inlining"]


def in_versions_and_modes(usual, among=MODES):
    return pytest.mark.parametrize("version, mode", [
        pytest.param(version, mode, marks=() if version == SYSTEM and mode in usual else long_test)
        for version in [SYSTEM, *listed("node")] for mode in among])


def command(kit, version, script, *arguments, flags=(), name=None):
    """The script is copied to where an ordinary user can read it."""
    addon = kit.build("node/addon.c", "-shared", "-fPIC", name="addon.node")
    copy = shutil.copy(TARGETS / "node" / script, kit.dir / (name or script))
    return [program(version, "node"), *flags, copy, addon, *arguments]


def running(run):
    return [stack for stack in read_stacks(run.saved) if stack.labels["state"] == "running"]


def script_frames(stack):
    return [frame for frame in stack.frames if frame.image == "[javascript]"]


def names(stack):
    return [frame.name for frame in stack.frames]


def total(stacks):
    return sum(stack.count for stack in stacks)


def assert_whole(run, share):
    """Of the stacks that were taken; a walk that fails is `[truncated]`, and counts. No stack is
    taken while profkit lacks a CPU."""
    taken = run.only("running")
    taken.stacks = [stack for stack in taken.stacks if stack[1] != ["[stack unknown]"]]
    taken.assert_whole(share)


def hot_lines(script):
    lines = enumerate((TARGETS / "node" / script).read_text().splitlines(), 1)
    return {line.split("// hot: ")[1]: number for number, line in lines if "// hot: " in line}


def lines_of(stacks, name):
    lines = Counter()
    for stack in stacks:
        for frame in script_frames(stack):
            lines[frame.line] += stack.count * (frame.name == name)
    return +lines


def check_shares_and_lines(kit, run, only_calls=False):
    """Each function runs in one stretch, so only its ends are uncertain."""
    truth, stacks = run.measured(), running(run)
    found = {name: lines_of(stacks, name).total() for name in truth}
    for name in truth:
        assert 100 * found[name] / sum(found.values()) == pytest.approx(
            100 * truth[name] / sum(truth.values()), abs=3)
    for name, line in hot_lines("shares.js").items():
        if not only_calls or name in ("main", "inNativeCode"):
            assert lines_of(stacks, name).most_common(1)[0][0] == line, name
    assert {frame.file for stack in stacks for frame in script_frames(stack)
            if frame.name in truth} == {str(kit.dir / "shares.js")}
    assert total(stack for stack in stacks if {"inNativeCode", "spin_0"} <= set(names(stack))) \
        > 0.8 * found["inNativeCode"]
    assert not any("jit" in frame.image for stack in stacks if "spin_0" in names(stack)
                   for frame in stack.frames)
    assert_whole(run, 0.99)


@in_versions_and_modes(MODES)
def test_shares_and_hottest_lines(kit, version, mode):
    run = Sampled(kit, "--", *command(kit, version, "shares.js", 1000), mode=mode)
    check_shares_and_lines(kit, run)
    assert run.count("(top level shares.js)", "main", "renderPage", "divide") \
        > 0.9 * run.count("divide")


def flags_of(kit, version, tier):
    return [flag for flag in TIERS.get(tier, NOT_INLINED) if "maglev" not in flag
            or not kit.execute(program(version, "node"), flag, "-v", status=None).returncode]


@every_version("node")
@pytest.mark.parametrize("tier", [pytest.param(
    tier, marks=() if tier in ("interpreted", "baseline") else long_test) for tier in TIERS])
def test_each_tier(kit, version, tier):
    words = command(kit, version, "shares.js", 1000, flags=flags_of(kit, version, tier))
    run = Sampled(kit, "--", *words)
    check_shares_and_lines(kit, run, only_calls := (version, tier) == ("node-24", "maglev"))
    assert only_calls == ("from its Maglev compiler" in run.report)


def can_call(caller, unnamed, callee):
    """In shapes.js, a_b_c is called only by a_b. An unnamed frame stands for one call or more."""
    if callee == "all_deep" and caller in ("all", "all_deep"):
        return True
    if not caller:
        return unnamed or "_" not in callee
    calls = callee.count("_") - caller.count("_")
    return callee.startswith(f"{caller}_") and (calls > unnamed if unnamed else calls == 1)


def impossible_call(stack):
    caller, unnamed = None, 0
    for name in names(stack):
        if name in (UNNAMED, "[truncated]"):
            unnamed += 1
        elif re.match(r"(all|resumed)($|_)", name):
            if not can_call(caller, unnamed, name):
                return caller, unnamed, name
            caller, unnamed = name, 0
    return None


@in_versions_and_modes(["user"])
def test_every_kind_of_call(kit, version, mode):
    run = Sampled(kit, "--", *command(kit, version, "shapes.js", 1500), mode=mode)
    stacks = running(run)
    assert not set(map(impossible_call, stacks)) - {None}
    for chain in [("all", "all_calls"), ("all_generate", "all_generate_values"),
                  ("all_closures", "all_closures_young"), ("all_match", "(regular expression)"),
                  ("resumed", "resumed_work"), ("all", *["all_deep"] * 901)]:
        assert run.whole(*chain), chain[:2]
    for order in [["all_native", "call_back", "all_native_back", "spin_1"],
                  ["all_wasm", "all_wasm_back", "spin_3"]]:
        assert {tuple(name for name in names(stack) if name in order) for stack in stacks
                if order[-1] in names(stack)
                and not {UNNAMED, "[truncated]"} & set(names(stack))} == {tuple(order)}
    assert len({stack.labels["tid"] for stack in stacks if "all_calls" in names(stack)}) == 2
    assert_whole(run, 0.98)


@every_version("node")
@pytest.mark.parametrize("tier", ["baseline", pytest.param("interpreted", marks=long_test)])
def test_no_caller_is_lost_while_a_frame_is_made_or_removed(kit, version, tier):
    words = command(kit, version, "calls.js", 500, flags=flags_of(kit, version, tier))
    run = Sampled(kit, "--cpu", 60, 0.25, "--", *words)
    assert not set(map(impossible_call, running(run))) - {None}
    assert run.whole("all", "all_plain", "all_plain_leaf")
    assert_whole(run, 0.99)


@in_versions_and_modes(["no_perf"], ["user", "no_perf"])
def test_no_caller_is_lost_whose_code_is_new(kit, version, mode):
    flags = ["--allow-natives-syntax", "--no-turbo-inlining"]
    run = Sampled(kit, "--cpu", 60, 0.25, "--",
                  *command(kit, version, "fresh.js", 500, flags=flags), mode=mode)
    assert not set(map(impossible_call, running(run))) - {None}
    assert run.whole("all_fresh_leaf")


@every_version("node")
@pytest.mark.parametrize("tier", ["interpreted", "baseline", "not_inlined"])
def test_closures_that_have_moved_since_the_sample(kit, version, tier):
    """Their frames may lose their names, but none may vanish, and none may be made up."""
    flags = [*flags_of(kit, version, tier), "--max-semi-space-size=1"]
    run = Sampled(kit, "--cpu", 60, 0.25, "--",
                  *command(kit, version, "young.js", 500, flags=flags), mode="user")
    chains = Counter()
    for stack in running(run):
        own = [frame.name for frame in stack.frames
               if frame.name == UNNAMED or frame.file.endswith("young.js")]
        if "all" in own:
            chains[tuple(own[own.index("all") + 1:])] += stack.count
    assert not set(map(impossible_call, running(run))) - {None}
    assert max(map(len, chains)) == 2
    assert chains[()] < 0.01 * chains.total()
    assert chains[("all_young", "all_young_leaf")]


@pytest.mark.parametrize("flags", [
    pytest.param(["--no-opt", "--no-sparkplug"], id="interpreted"),
    pytest.param(["--no-opt", "--always-sparkplug"], id="baseline"),
    pytest.param(["--no-concurrent-recompilation"], id="inlined"),
    pytest.param(["--no-concurrent-recompilation", "--no-turbo-inlining"], id="optimized")])
@every_version("node")
def test_no_instruction_has_an_impossible_stack(kit, version, flags):
    # Later versions cannot be made to optimize early, and take more instructions to throw.
    steps, rounds, hurry = ((24_000, 2000, ["--interrupt-budget=1000"]) if version == SYSTEM
                            else (40_000, 40_000, []))
    steps *= 1 if IS_X86 else 2  # a round takes more of them there
    flags = [*flags, *hurry, "--allow-natives-syntax"]
    kit.execute(ROOT / "build/tests/unit/step-stacks", steps, kit.dir / "steps.pb.gz",
                *command(kit, version, "steps.js", rounds, flags=flags))
    stacks = read_stacks(kit.dir / "steps.pb.gz")
    assert not set(map(impossible_call, stacks)) - {None}
    chains = Counter()
    for stack in stacks:
        own = [frame.name for frame in script_frames(stack)]
        chains[tuple(own[own.index("main") + 1:])] += stack.count
    assert {chain[0] for chain in chains if chain} == {"all"}
    assert {chain for chain in chains if "(regular expression)" in chain} == {
        ("all", "all_match", "(regular expression)")}
    assert ("all", "all_wasm", "all_wasm_back") in chains


def misnamed(stacks):
    """The frames of churn.js's functions that their file, line or native callee contradicts."""
    wrong = []
    for stack in stacks:
        spinner = [int(name[5:]) for name in names(stack) if re.fullmatch(r"spin_\d", name)]
        for frame in script_frames(stack):
            if made := re.fullmatch(r"(?:outer|inner)_(\d+)", frame.name):
                number = int(made.group(1))
                if (frame.file != f"made_{number}.js" or frame.line not in (0, number + 1)
                        or spinner not in ([], [number % 5])):
                    wrong.append((frame, spinner))
    return wrong


def check_given_up(stacks):
    waiting = [stack for stack in stacks if {"spoil", "spin_0"} <= set(names(stack))
               and UNNAMED not in names(stack)]
    assert {tuple((frame.name, frame.line) for frame in script_frames(stack)[-3:-1])
            for stack in waiting} == {tuple(reversed(hot_lines("churn.js").items()))}


@pytest.mark.parametrize("version", [pytest.param(version, marks=long_test)
                                     for version in listed("node") if version >= "node-24"])
def test_calls_in_maglevs_code_that_is_given_up(kit, version):
    flags = [*CHURN, "--optimize-on-next-call-optimizes-to-maglev", "--no-opt"]
    words = command(kit, version, "churn.js", 800, flags=flags)
    check_given_up(running(Sampled(kit, "--", *words)))


@pytest.mark.sanitize
@in_versions_and_modes(["user"])
def test_code_that_is_freed_replaced_and_given_up(kit, version, mode):
    run = Sampled(kit, "--", *command(kit, version, "churn.js", 800, flags=CHURN), mode=mode)
    assert not misnamed(running(run))
    assert any(name.startswith("outer_") for stack in running(run) for name in names(stack))
    check_given_up(running(run))


@in_versions_and_modes(["no_perf"], ["no_perf"])
def test_a_stop_finds_the_way_through_the_deoptimizer(kit, version, mode):
    run = Sampled(kit, "--", *command(kit, version, "given_up.js", 1500, flags=CHURN), mode=mode)
    callers = Counter()
    for stack in running(run):
        if any(re.search(r"Deoptimizer::(New|\w*ComputeOutputFrames)", name)
               for name in names(stack)):
            frames = [(frame.name, frame.line) for frame in script_frames(stack)]
            callers[(frames[-2], frames[-1][0]) if frames else None] += stack.count
    right = ("relay", hot_lines("given_up.js")["relay"]), "descend"
    # Its first few instructions have not yet noted the caller.
    assert set(callers) <= {right, None} and callers[right] > 0.8 * callers.total(), callers


@in_versions_and_modes(["no_perf"], ["no_perf"])
def test_a_function_on_its_way_into_baseline_code(kit, version, mode):
    run = Sampled(kit, "--", *command(kit, version, "tier_up.js", 800, flags=[*CHURN, "--no-opt"]),
                  mode=mode)
    assert_whole(run, 0.99)
    # Debian's V8 has no symbol for the search, so it is told from the other callees by theirs.
    callees = Counter()
    for stack in running(run):
        if any("BytecodeOffsetIterator" in name or "BaselinePC" in name for name in names(stack)):
            assert script_frames(stack)[-1].name == "climb" and UNNAMED not in names(stack)
        if "climb" in names(stack) and names(stack)[-1] != "climb":
            inner = takewhile(lambda name: name != "climb", reversed(names(stack)))
            callees[any("Runtime_" in name for name in inner)] += stack.count
    # Node.js 18 moves only one frame of each function.
    is_old = kit.execute(program(version, "node"), "-v").stdout.startswith("v18.")
    assert is_old or callees[False] > 0.2 * callees.total()


def test_samples_that_are_read_many_collections_late(kit):
    """dcpid wakes only a few times a second."""
    kit.run("dcpid", "--stacks", "db", "--", *command(kit, SYSTEM, "churn.js", 800, flags=CHURN))
    kit.run("report", "db", "--format", "pprof", "--out", "db.pb.gz")
    stacks = read_stacks(kit.dir / "db.pb.gz")
    assert not misnamed(stacks)
    assert any("once" in names(stack) for stack in stacks)


def start_idle(kit, version, *arguments, **options):
    """Returns the process, and its stack as V8 tells it."""
    target = kit.spawn(*command(kit, version, "idle.mjs", *arguments, name="a 100% idle.mjs"),
                       **options)
    print(file=target.stdin, flush=True)
    frames = json.loads(target.stdout.readline())
    task = Path(f"/proc/{target.pid}/task/{target.pid}")
    wait_until(lambda: "futex" in (task / "wchan").read_text(), "the script to sleep")
    return target, frames


def main_stack(run, pid):
    return max((stack for stack in read_stacks(run.saved) if stack.labels["tid"] == pid),
               key=lambda stack: stack.count)


@pytest.mark.sanitize
@in_versions_and_modes(["root", "no_perf"])
def test_an_idle_thread_agrees_with_v8_itself(kit, version, mode):
    target, theirs = start_idle(kit, version, **owner(mode))
    run = Sampled(kit, target.pid, 0.1, mode=mode)
    ours = script_frames(main_stack(run, target.pid))
    first = [name for name, _, _ in theirs].index("serve")
    assert [(frame.name, frame.file, frame.line) for frame in ours][first - len(theirs):] == [
        (name or f"(anonymous a 100% idle.mjs:{line})",
         unquote(file.removeprefix("file://")), line) for name, file, line in theirs[first:]]
    run.assert_whole(0.99)


def test_native_and_runtime_frames(kit):
    target, _ = start_idle(kit, SYSTEM)
    plain, kept, native = (main_stack(Sampled(kit, *option, target.pid, 0.1), target.pid)
                           for option in ([], ["--runtime-frames"], ["--native"]))
    assert not script_frames(native)
    assert script_frames(kept) == script_frames(plain) != []
    assert len(kept.frames) == len(native.frames) + len(script_frames(plain)) > len(plain.frames)


def test_an_unknown_version_gives_native_frames_and_says_so(kit):
    target, _ = start_idle(kit, SYSTEM, 99)
    run = Sampled(kit, target.pid, 0.1)
    assert not script_frames(main_stack(run, target.pid))
    assert re.search(r"Warning: +profkit does not know V8 99\.\d+", run.report)
    run.assert_whole(0.99)


@long_test
def test_in_a_container_whose_script_is_gone(kit):
    target = kit.spawn(*contained(kit, 'exec "$@"'), "sh", *command(kit, SYSTEM, "idle.mjs"))
    print(file=target.stdin, flush=True)
    _, file, line = json.loads(target.stdout.readline())[-1]
    (kit.dir / "idle.mjs").unlink()
    pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    innermost = script_frames(main_stack(Sampled(kit, pid, 0.2), pid))[-1]
    assert innermost[:3] == ("sleep", file.removeprefix("file://"), line)


@long_test
@every_version("node")
def test_start_end_fork_and_exec(kit, version):
    node = program(version, "node")
    child = "function inChild() { for (let i = 0; i < 3e8; i++); } inChild()"
    parent = ("function inParent() { require('child_process').execFileSync(process.execPath,"
              f" ['-e', '{child}']) }} inParent(); inParent()")
    run = Sampled(kit, "--", "sh", "-c", 'exec "$0" -e "$1"', node, parent)
    pids = {name: {stack.labels["pid"] for stack in read_stacks(run.saved) if name in names(stack)}
            for name in ("inParent", "inChild")}
    assert len(pids["inChild"]) == 2 and pids["inParent"] - pids["inChild"]


@in_versions_and_modes(["user"], ["user", "no_perf"])
def test_the_typescript_compiler(kit, version, mode):
    require("/usr/bin/tsc")
    (kit.dir / "page.ts").write_text("export const title: string = document.title;\n")
    tsc = Path("/usr/bin/tsc").resolve().parent.parent / "lib/tsc.js"
    run = Sampled(kit, "--", program(version, "node"), tsc, "--noEmit", "--typeRoots", kit.dir,
                  "--lib", "es5,dom", "page.ts", mode=mode)
    run.assert_whole(0.99)
    run.only("running").assert_whole(0.99)
    source = tsc.read_text().split("\n")
    named = others = 0
    for stack in running(run):
        named += stack.count * len(script_frames(stack))
        others += stack.count * sum(frame.name == UNNAMED or "jit" in frame.image
                                    for frame in stack.frames)
    assert named >= 0.98 * (named + others)
    # A frame's line mostly names its callee; the rest are calls through a variable.
    calls = Counter()
    for stack in running(run):
        frames = [frame for frame in stack.frames if frame.file == str(tsc)]
        for caller, callee in zip(frames, frames[1:]):
            if callee.name.startswith(("parseType", "checkType")):
                calls[callee.name in source[caller.line - 1]] += stack.count
    assert calls[True] > 2 * calls[False]
