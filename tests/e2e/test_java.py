"""Java's frames, against what the programs measure of themselves and what jstack says."""
import gzip
import re
import shutil
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from function_shares import _message, _number, _repeated
from harness import IS_X86, long_test, require, require_root, wait_until
from java_programs import JAVAC_OPTIONS, SOURCES, java_options
from programs import ROOT, TARGETS
from runtime_versions import SYSTEM, every_version, program
from sampling import MODES, Sampled, in_every_mode, owner
from script_stacks import read_stacks

Frame = namedtuple("Frame", "name file line")
Stack = namedtuple("Stack", "tid thread frames count")

G1 = "-XX:+UseG1GC"  # the default, except on a very small machine
ALL_POSITIONS = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
KEEP_APART = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,shop.*::slow*",
              "-XX:CompileCommand=dontinline,shop.*::fast*"]
LONG_NAME = "a thread with a name that the kernel would cut"


def java(kit, version, *arguments):
    require("/usr/bin/javac")
    return [program(version, "java"), "-Xmx64m", "-XX:+IgnoreUnrecognizedVMOptions",
            "--enable-native-access=ALL-UNNAMED", *java_options(kit.cache), *arguments]


def sample(kit, version, *arguments, mode="user", options=()):
    return Sampled(kit, *options, "--", *java(kit, version, *arguments), mode=mode)


def long_options(*choices):
    return [pytest.param(choice.split(), id=choice, marks=long_test) for choice in choices]


def java_stacks(run):
    """The Java frames of each stack, outermost first, read from the saved profile."""
    profile = _message(gzip.decompress(run.saved.read_bytes()))
    text = [string.decode() for string in profile[6]]
    mappings, locations, functions = (
        {_number(item, 1): item for item in map(_message, profile[number])}
        for number in (3, 4, 5))

    def frames_at(location):
        mapping = mappings.get(_number(location, 2))
        is_java = mapping and text[_number(mapping, 5)] == "[java]"
        for line in map(_message, location[4] if is_java else []):
            function = functions[_number(line, 1)]
            yield Frame(text[_number(function, 2)], text[_number(function, 4)], _number(line, 2))

    for row in map(_message, profile[2]):
        labels = {text[_number(label, 1)]: label for label in map(_message, row[3])}
        frames = [frame for id in _repeated(row[1]) for frame in frames_at(locations[id])]
        yield Stack(_number(labels["tid"], 3), text[_number(labels["thread"], 2)], frames[::-1],
                    next(_repeated(row[2])))


def hottest_lines(run, class_name, *methods):
    """For each method "right", "none", or the line that was found instead."""
    source = (TARGETS / f"java/shop/{class_name}.java").read_text().splitlines()
    frames = Counter()
    for stack in java_stacks(run):
        frames.update(dict.fromkeys(stack.frames, stack.count))
    for method in methods:
        name = f"shop.{class_name}.{method}"
        _, file, line = next(frame for frame, _ in frames.most_common() if frame.name == name)
        assert file == f"shop/{class_name}.java"
        is_right = source[line - 1].endswith(f"// hottest: {method}")
        yield "none" if not line else "right" if is_right else line


def check_shares_and_find_lines(run):
    measured, running = run.measured(), run.only("running")
    seen = {name: running.count("shop.Shares.main", f"shop.Shares.{name}") for name in measured}
    for name in measured:
        assert seen[name] / sum(seen.values()) == pytest.approx(
            measured[name] / sum(measured.values()), abs=0.03), (seen, measured)
    assert running.count("shop.Shares.inNative", "shop.Bridge.grind", "Java_shop_Bridge_grind",
                         "grind_in_c", thread="main") > 0.9 * seen["inNative"]
    return list(hottest_lines(run, "Shares", *measured))


def in_java(run, *names):
    """The running stacks that have a frame which begins with one of `names`, or an unnamed one."""
    part = run.only("running")
    part.stacks = [stack for stack in part.stacks
                   if any(frame.startswith((*names, "???")) for frame in stack[1])]
    return part


@in_every_mode
@every_version("java")
def test_shares_and_hottest_lines(kit, version, mode):
    run = sample(kit, version, G1, "shop.Shares", 1500, mode=mode)
    assert check_shares_and_find_lines(run) == ["right"] * 3


@pytest.mark.parametrize("options", long_options(
    "-Xint", "-XX:TieredStopAtLevel=1", "-XX:+PreserveFramePointer",
    "-XX:-TieredCompilation -XX:-UsePerfData -Xshare:off", " ".join(ALL_POSITIONS)))
@every_version("java")
def test_shares_however_the_code_is_run(kit, version, options):
    run = sample(kit, version, G1, *options, "shop.Shares", 1500)
    assert check_shares_and_find_lines(run) == ["right"] * 3


@long_test
@every_version("java")
def test_loops_that_leave_no_record_get_no_line_rather_than_a_wrong_one(kit, version):
    run = sample(kit, version, "-XX:+UseSerialGC", "shop.Shares", 1500)
    arithmetic, *others = check_shares_and_find_lines(run)
    assert arithmetic in ("right", "none") and others == ["right"] * 2


def assert_inlined_loops_inferred(run):
    running = run.only("running")
    once, thrice = (running.count("shop.Inlined.both", f"shop.Inlined.{name}")
                    for name in ("once", "thrice"))
    assert once + thrice > 0.9 * running.count("shop.Inlined.both")
    assert once / (once + thrice) == pytest.approx(0.25, abs=0.1)
    assert list(hottest_lines(run, "Inlined", "once", "thrice")) == ["right"] * 2
    assert "another that was inlined nearby" in run.report
    assert "-XX:+DebugNonSafepoints" in run.report


@pytest.mark.parametrize("options", [["-XX:+UseSerialGC"], *long_options("-XX:+UseG1GC")])
@every_version("java")
def test_inlined_loops_keep_their_own_time_with_safepoints_or_without(kit, version, options):
    assert_inlined_loops_inferred(sample(kit, version, "-Xbatch", *options, "shop.Inlined", 600))


@long_test
@every_version("java")
def test_the_full_record_is_trusted_only_if_it_was_kept_from_the_start(kit, version):
    options = ["-Xbatch", "-XX:+UseSerialGC"]
    run = sample(kit, version, *options, *ALL_POSITIONS, "shop.Inlined", 300)
    assert run.count("shop.Inlined.both", "shop.Inlined.thrice") > 0
    assert "are inferred" not in run.report
    process = kit.spawn(*java(kit, version, *options, "shop.Inlined", 60_000, "record late"))
    assert process.stdout.readline() == "ready\n"
    assert_inlined_loops_inferred(Sampled(kit, process.pid, 1))


def assert_named(run):
    named = sum(len(stack.frames) * stack.count for stack in java_stacks(run))
    unnamed = sum(frames.count("???") * count for _, frames, count in run.stacks)
    assert named > 0.98 * (named + unnamed)


def assert_crossings_possible(run):
    running = in_java(run, "shop.")
    running.assert_whole(0.99)
    for _, frames, _ in running.stacks:
        letters = re.findall(r"shop\.Crossings[$\w]*\.(?:slow|fast)(\w+)", ";".join(frames))
        if letters and "[truncated]" not in frames:
            # Code that was compiled beside a collection may be left unnamed.
            callers = [letters[-1][:n + 1] for n in range(len(letters[-1]))]
            assert letters == [caller for caller in callers if caller in letters], frames
            missing = len(callers) - len(letters) + ("shop.Crossings.main" not in frames)
            assert missing <= frames.count("???"), frames
    assert_named(run)
    assert running.count("shop.Crossings.fastA", "shop.Crossings.slowAA") > 0
    assert running.count("shop.Crossings.fastC", "vtable or itable [stub]") > 0
    assert running.count("shop.Crossings.fastE", "shop.Bridge.callBack",
                         "Java_shop_Bridge_callBack") > 0


@pytest.mark.parametrize("mode", [pytest.param("user", marks=pytest.mark.sanitize),
                                  pytest.param("no_perf", marks=long_test)])
@every_version("java")
def test_no_stack_is_impossible_on_the_way_between_methods(kit, version, mode):
    run = sample(kit, version, *KEEP_APART, "shop.Crossings", 1500, mode=mode)
    assert_crossings_possible(run)
    assert any(run.count("shop.Crossings.fastD", f"jbyte_disjoint_arraycopy{variant} [stub]")
               for variant in ("", "_avx3"))  # the JVM's name on a CPU with AVX-512


def home_of(kit, version):
    return Path(kit.execute(program(version, "java"), "-XshowSettings:properties", "-version")
                .stderr.split("java.home = ")[1].splitlines()[0])


STEPPED_TIERS = {
    "interpreted": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1", *KEEP_APART],
    "c2": ["-XX:-TieredCompilation", *KEEP_APART],
    "c2_with_frame_pointers": ["-XX:-TieredCompilation", "-XX:+PreserveFramePointer", *KEEP_APART],
    "inlined": ["-XX:-TieredCompilation"],
}


@every_version("java")
@pytest.mark.parametrize("tier", [pytest.param(tier, marks=() if tier == "c2" else long_test)
                                  for tier in STEPPED_TIERS])
def test_no_instruction_has_an_impossible_stack(kit, version, tier):
    _, classes, bridge = java_options(kit.cache)
    kit.execute(ROOT / "build/tests/unit/step-stacks", 60_000, kit.dir / "steps.pb.gz",
                kit.build("java/launch.c"), home_of(kit, version) / "lib/server/libjvm.so",
                "shop/Steps", f"-Djava.class.path={classes}", bridge, "-Xmx64m", G1, "-Xbatch",
                "-XX:-UseOnStackReplacement",
                *STEPPED_TIERS[tier])
    stacks = read_stacks(kit.dir / "steps.pb.gz")
    chains = Counter()
    for stack in stacks:
        own = re.findall(r"shop\.Steps[$\w]*\.(?:slow|fast|(?=main))(\w+)",
                         ";".join(frame.name for frame in stack.frames))
        if own[:1] == ["main"]:
            assert own[1:] == [own[-1][:n] for n in range(1, len(own))], stack.frames
            assert len(own) == 1 or len(own[-1]) == len(own) - 1, stack.frames
        chains[own[-1] if own[:1] == ["main"] else None] += stack.count
    assert chains.pop(None, 0) < 0.01 * sum(stack.count for stack in stacks)
    if tier != "inlined":
        assert set(chains) >= {"AAA", "BAA", "CA", "D", "EA", "FAA", "GA"}


@long_test
@every_version("java")
def test_a_stripped_jvm(kit, version):
    home = home_of(kit, version)
    copy = kit.dir / "jdk"
    kit.execute("cp", "-Lrs", home, copy, status=None)  # Debian's has a link that leads nowhere
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        (copy / name).unlink()
        shutil.copy(home / name, copy / name)
    kit.execute("strip", copy / "lib/server/libjvm.so")
    command = java(kit, version, *KEEP_APART, "shop.Crossings", 1500)
    run = Sampled(kit, "--", copy / "bin/java", *command[1:], mode="user")
    assert_crossings_possible(run)
    assert any(frames[-2:-1] == ["shop.Crossings.fastD"] and frames[-1].startswith("StubRoutines")
               for _, frames, _ in run.stacks)


@pytest.mark.parametrize("options", [["-XX:+UseSerialGC"], *long_options(
    "-XX:+UseG1GC", "-XX:+UseSerialGC -Xint", "-XX:+UseSerialGC -XX:-UsePerfData")])
@every_version("java")
def test_code_that_is_unloaded_and_replaced_never_gets_the_new_name(kit, version, options):
    run = sample(kit, version, "-Xbatch", *options, "shop.Churn", 60)
    seen = Counter()
    for _, frames, count in run.stacks:
        numbers = re.findall(r"shop\.Churn(?:\.via|\$Payload)(\d)", ";".join(frames))
        assert len(set(numbers)) <= 1, frames
        seen[numbers[0] if len(numbers) > 1 else None] += count
    assert seen["1"] and seen["2"] and seen["3"]


def start_idle(kit, version, *options, prefix=(), arguments=(), **spawning):
    process = kit.spawn(*prefix, *java(kit, version, "-Xbatch", *options, "shop.Idle", *arguments),
                        **spawning)
    assert process.stdout.readline() == "ready\n"
    return process


def plain(name):
    """jstack spoils what is not ASCII, and prints what changes from run to run."""
    return re.sub(r"[^ -~]|\?|(\$\d+)?/0x[0-9a-f]+", "", name)


def jstack(kit, version, pid, **options):
    """For each thread's id, its name and its frames as (name, line), outermost first."""
    threads = {}
    dump = kit.execute(program(version, "jstack"), "-J-XX:TieredStopAtLevel=1", pid, **options)
    for name, tid, rest in re.findall(r'^"(.*)".* nid=(\w+).*\n((?:.+\n)*)', dump.stdout, re.M):
        frames = re.findall(r"\tat ([^(]+)\(.*?(?::(\d+))?\)$", rest, re.M)
        threads[int(tid, 0)] = plain(name), [(plain(f), int(n or 0)) for f, n in frames[::-1]]
    return threads


def assert_agrees_with_jstack(run, threads):
    heaviest = {stack.tid: stack for stack in sorted(java_stacks(run), key=lambda s: s.count)}
    compared = {tid: thread for tid, thread in threads.items() if thread[1]}
    assert len(compared) >= 10
    for tid, expected in compared.items():
        stack = heaviest[tid]
        assert (plain(stack.thread), [(plain(f.name), f.line) for f in stack.frames]) == expected
    assert run.whole("shop.Idle.größe𝛑", thread="wärter-待機-𝛑") > 0
    assert run.whole(*["shop.Idle.recurse"] * 901, thread=LONG_NAME) > 0
    assert run.whole("shop.Bridge.sleepForEver", "Java_shop_Bridge_sleepForEver") > 0
    assert run.whole(*["shop.Bridge.callBack", "Java_shop_Bridge_callBack",
                       "shop.Idle$$Lambda.run"], "shop.Idle.park") > 0
    assert {"C2 CompilerThread0", "Signal Dispatcher"} <= {name for name, _, _ in run.stacks}


@pytest.mark.sanitize
@every_version("java")
def test_idle_threads_agree_with_jstack(kit, version):
    process = start_idle(kit, version, **owner("user"))
    threads = jstack(kit, version, process.pid, **owner("user"))
    for mode in MODES:
        assert_agrees_with_jstack(Sampled(kit, process.pid, 0.2, mode=mode), threads)
    kept = Sampled(kit, process.pid, 0.1, "--runtime-frames")
    assert any(frame.startswith("JavaCalls::call") for _, frames, _ in kept.stacks
               for frame in frames)
    assert kept.count("shop.Idle.park") > 0
    native = Sampled(kit, process.pid, 0.1, "--native")
    assert not any(stack.frames for stack in java_stacks(native))


@pytest.mark.parametrize("options", long_options(
    "-XX:+UseZGC -XX:+ZGenerational", "-XX:+UseZGC", "-XX:+UseParallelGC -XX:-UseCompressedOops",
    "-XX:+UseCompactObjectHeaders", "-XX:-UseCompressedClassPointers"))
@every_version("java")
def test_names_of_threads_in_every_layout_of_the_heap(kit, version, options):
    process = start_idle(kit, version, "-XX:-PrintWarnings", "-Xlog:disable", *options)
    assert_agrees_with_jstack(Sampled(kit, process.pid, 0.2), jstack(kit, version, process.pid))


@long_test
def test_a_jvm_in_a_pid_namespace(kit):
    require_root()
    require("unshare")
    process = start_idle(kit, SYSTEM, "-XX:+PerfDisableSharedMem",
                         prefix=["unshare", "--pid", "--kill-child", "--mount-proc"])
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    run = Sampled(kit, wait_until(children.read_text, "the JVM").split()[0], 0.2)
    assert run.whole("shop.Idle.recurse", "shop.Idle.park", thread=LONG_NAME) > 0
    assert run.whole("shop.Bridge.sleepForEver", thread="asleep in C") > 0


def test_an_unknown_version_gives_native_frames_and_a_notice(kit):
    run = Sampled(kit, start_idle(kit, SYSTEM, "-Xint", arguments=[99]).pid, 0.1)
    known = "17, 21 and 25" if IS_X86 else "17 alone on aarch64"
    assert f"This is Java 99, and profkit knows the frames of HotSpot {known}." in run.report
    assert run.count("Java_shop_Bridge_sleepForEver") > 0
    assert not any(stack.frames for stack in java_stacks(run))


@pytest.mark.parametrize("mode", ["user", *(pytest.param(mode, marks=long_test)
                                            for mode in ("root", "no_perf"))])
@every_version("java")
def test_javac_is_whole_and_named(kit, version, mode):
    run = Sampled(kit, "--", program(version, "javac"), *JAVAC_OPTIONS, "-d", kit.dir, *SOURCES,
                  mode=mode)
    run.assert_whole(0.99)
    in_java(run, "com.sun.tools.", "java.", "jdk.").assert_whole(0.99)
    assert_named(run)
    assert run.count("com.sun.tools.javac.main.JavaCompiler.attribute", thread="main") > 0


@long_test
@in_every_mode
@every_version("java")
def test_children_that_are_started_meanwhile(kit, version, mode):
    run = sample(kit, version, "shop.Parent", mode=mode)
    assert run.whole("shop.Parent.main", "shop.Parent.run") > 0
    assert run.whole("shop.Shares.main", "shop.Shares.arithmetic") > 0
    assert "Only native frames" not in run.report


@long_test
@pytest.mark.parametrize("mode", ["user", "no_perf"])
@pytest.mark.parametrize("version", ["java-21", "java-25"])
def test_virtual_threads_stand_on_their_carriers(kit, version, mode):
    running = in_java(sample(kit, version, "shop.Virtual", 300, mode=mode), "shop.Virtual.work")
    running.assert_whole(0.99)
    carrier = ["java.lang.VirtualThread.runContinuation", "jdk.internal.vm.Continuation.run"]
    resumed = running.count(*carrier, "[frames in the heap]", "shop.Virtual.descend")
    fresh = running.count(*carrier, "jdk.internal.vm.Continuation.enterSpecial")
    assert resumed and fresh and resumed + fresh > 0.95 * running.count("shop.Virtual.work")


@long_test
def test_foreign_calls_in_both_directions(kit):
    run = sample(kit, "java-25", TARGETS / "java/Foreign.java")
    in_java(run, "Foreign.").assert_whole(0.99)
    called_back = [frames for _, frames, _ in run.stacks
                   if "Foreign.compare" in frames and "[truncated]" not in frames]
    assert called_back
    for frames in called_back:
        between = frames[frames.index("Foreign.main"):frames.index("Foreign.compare")]
        assert any("sort" in frame for frame in between), frames
