"""Reports of a large profile beside pprof, the HTML page in Chromium, and diff on real runs."""
import itertools
import random
import statistics
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Iterator

from browser import start_browser
from measure import Row, run
from programs import PROFKIT, compile_program
from synthetic import Profile

STACKS = 100_000
RUNS_A_SIDE = 5

# Each ends when the frame that shows its result has been drawn.
DRAWN = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now() - start)));"
ZOOM = """
    const canvas = document.querySelector('canvas'), box = canvas.getBoundingClientRect();
    const start = performance.now();
    canvas.dispatchEvent(new MouseEvent('click',
        {clientX: box.x + 2, clientY: box.y + 21 * %d + 9}));
    if (!document.querySelector('.flame .plain')) throw new Error('the click did not zoom');
"""
PRESS = """
    const start = performance.now();
    [...document.querySelectorAll('button')].find(button => button.textContent === '%s').click();
"""
SEARCH = """
    const box = document.querySelector('[type=search]'), start = performance.now();
    box.value = '.*rehash';
    box.dispatchEvent(new Event('input'));
"""


def large_profile(path: Path) -> Path:
    """Each stack leaves an earlier one at some depth, through a call graph of 5,000 functions."""
    chance = random.Random(1)
    names = [f"module{i % 50}::Class{i // 50}::method{i}(int, char const*)" for i in range(5000)]
    callees = {name: chance.sample(names, 8) for name in names}
    stacks: list[tuple[str, ...]] = [(names[0],)]
    seen = set(stacks)
    while len(stacks) < STACKS:
        other = chance.choice(stacks)
        stack = other[:chance.randint(max(1, len(other) - 12), len(other))]
        for _ in range(chance.randint(2, 12)):
            stack += (chance.choice(callees[stack[-1]]),)
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    profile = Profile(pid=1, process="large")
    for stack in stacks:
        profile.add(stack, int(chance.paretovariate(1.5)), pid=1, tid=1 + len(stack) % 4,
                    thread="worker", state="running")
    return profile.save(path)


def long_names_profile(path: Path) -> Path:
    """20,000 functions with names of about 700 letters, of which one in a hundred rehashes."""
    text = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
    profile = Profile(pid=1, process="names")
    for i in range(20_000):
        method = "_M_find" if i % 100 else "_M_rehash"
        name = f"std::_Hashtable<Key{i}, {', '.join([text] * 8)} >::{method}(long)"
        profile.add(["main", name], 1)
    return profile.save(path)


def bench_large(directory: Path) -> Iterator[Row]:
    with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
        profile = pool.submit(large_profile, directory / "large.pb.gz").result()
    ours = run(directory, PROFKIT, "report", profile, "--format", "top")
    peer = run(directory, "/usr/bin/go", "tool", "pprof", "-top", "-symbolize=none", profile)
    yield Row("top of 100,000 stacks: time", ours.wall, "s", "pprof -top", peer.wall)
    yield Row("top of 100,000 stacks: memory", ours.peak_mb, "MB", "pprof -top", peer.peak_mb)
    page = directory / "large.html"
    writing = run(directory, PROFKIT, "report", profile, "--out", page)
    yield Row("HTML page: writing", writing.wall, "s")
    yield Row("HTML page: size", page.stat().st_size / 1e6, "MB")
    with start_browser(directory) as browser:
        def timed(script: str) -> float:
            return float(browser.execute_async_script(script + DRAWN))

        browser.get(page.as_uri())
        yield Row("HTML page: until interactive", timed("const start = 0;") / 1000, "s", at_most=2)
        zooms = [timed(ZOOM % row) for row in range(1, 11)]
        yield Row("HTML page: slowest of 10 zooms", max(zooms), "ms", at_most=100)
        yield Row("HTML page: inverting", timed(PRESS % "Inverted"), "ms")
        zooms = [timed(ZOOM % row) for row in range(1, 6)]
        yield Row("HTML page: slowest of 5 inverted zooms", max(zooms), "ms", at_most=100)
        run(directory, PROFKIT, "report", long_names_profile(directory / "names.pb.gz"), "--out",
            page)
        browser.get(page.as_uri())
        yield Row("HTML page: a pattern over 20,000 long names", timed(SEARCH), "ms", at_most=500)


def bench_diff(directory: Path) -> Iterator[Row]:
    """Each trial has five runs of its own a side; every pair of such sets is compared."""
    program = compile_program(directory, "report/pipeline.c")
    sets: dict[int, list[list[Path]]] = {100: [[] for _ in range(5)], 120: [[] for _ in range(4)]}
    for turn in range(RUNS_A_SIDE):
        for percent, groups in sets.items():
            for index, group in enumerate(groups):
                group.append(directory / f"{percent}-{index}-{turn}.pb.gz")
                run(directory, PROFKIT, "sample", "--cpu", "--save", group[-1], "--", program,
                    percent, 600)

    def flagged(old: list[Path], new: list[Path]) -> float:
        command: list[object] = [PROFKIT, "diff", "--fail-above", 10, *old, "--vs", *new]
        result = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL)
        if result.returncode not in (0, 3, 4):
            result.check_returncode()
        return 100.0 * (result.returncode == 3)

    slowed = [flagged(old, new) for old, new in itertools.product(sets[100], sets[120])]
    same = [flagged(old, new) for groups in sets.values()
            for old, new in itertools.permutations(groups, 2)]
    yield Row(f"diff flags one function 20% slower ({len(slowed)} pairs)", statistics.mean(slowed),
              "%", at_least=95)
    yield Row(f"diff flags no change ({len(same)} pairs)", statistics.mean(same), "%", at_most=2)
