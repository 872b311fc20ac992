"""The call tree, callers and callees, and the order of `top`."""
import fcntl
import os
import random
import re
import struct
import subprocess
import termios

import pytest

from examples import demo, flat, sample_profile

pytestmark = pytest.mark.sanitize
LONG = "shop::Index<" + "std::vector<int>, " * 9 + "long>::rehash(unsigned long)"


def table(kit, profile, *options):
    """The lines below the heading, in samples, without the images."""
    text = kit.run("report", profile.save(kit.dir / "a"), "--metric=samples", *options).stdout
    return text.replace("  (in demo)", "").split("\n\n", 1)[1].splitlines()[1:]


def words(lines):
    return [" ".join(line.split()) for line in lines if line]


def server():
    profile = sample_profile()
    for stack, count in {"query lock wait": 440, "query": 60, "query scan": 300, "log lock": 180,
                         **{f"tiny{i}": 5 for i in range(4)}}.items():
        profile.add(["start", "main", *stack.split()], count)
    return profile


def test_the_tree_joins_chains_and_cuts_what_is_small(kit):
    assert table(kit, server(), "--format=tree") == [
        "        1000  100.0%                       start → main",
        "         800   80.0%           60    6.0%    query",
        "         440   44.0%          440   44.0%      lock → wait",
        "         300   30.0%          300   30.0%      scan",
        "         180   18.0%          180   18.0%    log → lock",
        "          20    2.0%                         (4 more, each below 1%)"]
    assert words(table(kit, server(), "--min-share=40%")) == [
        "1000 100.0% start → main", "800 80.0% 60 6.0% query", "440 44.0% 440 44.0% lock → wait"]


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_and_the_callers_agree_with_the_stacks(kit, seed):
    chance, profile, stacks = random.Random(seed), sample_profile(), {}
    for _ in range(60):
        stacks[tuple(chance.choices("abcd", k=chance.randint(1, 9)))] = chance.randint(1, 99)
    for stack, count in stacks.items():
        profile.add(stack, count)

    found, paths = {}, {-1: ()}
    for line in table(kit, profile, "--min-share=0"):
        depth = (len(line[43:]) - len(line[43:].lstrip())) // 2
        chain = re.findall(r"(\w)(?: \(x(\d+)\))?", line[43:])
        paths[depth] = path = paths[depth - 1] + tuple(
            name for name, times in chain for _ in range(int(times or 1)))
        assert int(line[:12]) == sum(n for stack, n in stacks.items() if stack[:len(path)] == path)
        if line[21:33].strip():
            found[path] = int(line[21:33])
    assert found == stacks

    calls = {(other + "a" if way == "from" else "a" + other): int(count) for count, way, other in
             re.findall(r"(\d+) \S+ \S+ (from|calls) (\w)", "\n".join(words(
                 table(kit, profile, "--callers=a"))))}
    assert calls == {pair: sum(n for stack, n in stacks.items() if pair in "".join(stack))
                     for pair in ("aa", "ab", "ac", "ad", "ba", "ca", "da")}


def test_a_deep_tree_stays_narrow(kit):
    profile = sample_profile()
    profile.add(["down"] * 16384, 7)
    assert words(table(kit, profile, "--format=tree")) == ["7 100.0% 7 100.0% down (x16384)"]
    for depth in range(1, 200):
        profile.add(["down"] * depth, 1)
    lines = table(kit, profile, "--format=tree")
    assert len(lines) == 200 and max(map(len, lines)) < 130 and "[199] down (x16185)" in lines[-1]


def test_callers_and_callees_have_their_shares(kit):
    assert words(table(kit, server(), "--callers", "^(lock|start)")) == [
        "1000 100.0% start", "1000 100.0% 100.0% from (the start of the stack)",
        "1000 100.0% 100.0% calls main",
        "620 62.0% lock", "440 44.0% 71.0% from query", "180 18.0% 29.0% from log",
        "180 18.0% 29.0% self", "440 44.0% 71.0% calls wait"]


@pytest.mark.parametrize("name", ["[truncated]", "operator*(int)", "operator[]"])
def test_a_pasted_name_needs_no_escapes(kit, name):
    assert words(table(kit, flat({name: 3, "operator": 1}), "--callers", name)) == [
        f"3 75.0% {name}", "3 75.0% 100.0% from main", "3 75.0% 100.0% self"]


def test_top_can_be_sorted_with_callees(kit):
    assert [line.split()[-1] for line in table(kit, server(), "--sort=total")[:5]] == [
        "main", "start", "query", "lock", "wait"]


def test_long_names_are_shortened_only_for_people(kit):
    profile, short = flat({LONG: 1}), "shop::Index<…>::rehash(unsigned long)"
    assert table(kit, profile, "--format=tree")[0].endswith(short)
    assert table(kit, profile, "--callers=rehash")[1].endswith(short)
    assert table(kit, profile, "--format=tree", "--full-names")[0].endswith(LONG)
    assert table(kit, profile, "--format=top")[0].endswith(LONG)
    for arguments in ["report", "--format=top", "a"], ["diff", "a", "a"]:
        screen, terminal = os.openpty()
        with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
            fcntl.ioctl(output, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
            subprocess.run([kit.profkit, *arguments], cwd=kit.dir, stdout=output, check=True)
            output.write(b"END")
            output.flush()
            text = b""
            while not text.endswith(b"END"):
                text += shown.read(4096)
        assert short in text.decode()


def test_the_page_is_written_alone_or_beside_another_format(kit):
    saved = demo().save(kit.dir / "a")
    page = kit.run("report", saved, "--format=html").stdout
    assert kit.run("report", saved, "--html", "alone").stdout == ""
    assert "CALL TREE" in kit.run("report", saved, "--html", "beside", "--format=tree").stdout
    assert (kit.dir / "alone").read_text() == (kit.dir / "beside").read_text() == page


@pytest.mark.parametrize("state, count", [("blocked", 890), ("runnable", 10)])
def test_the_halves_of_waiting(kit, state, count):
    assert table(kit, demo(), "--format=tree", "--state", state)[0].split()[0] == str(count)


@pytest.mark.parametrize("arguments, status, message", [
    ("--sort name", 2, "self or total"), ("--min-share -1", 2, "percentage"),
    ("--min-share 101", 2, "at most 100"), ("--callers (", 2, "regular expression"),
    ("--callers nobody", 1, "no function matches"), ("--callers x --format json", 2, "--focus"),
    ("--html a", 2, "would replace the profile"), ("--html x --out ./x", 2, "two outputs")])
def test_mistakes_are_named(kit, arguments, status, message):
    demo().save(kit.dir / "a")
    result = kit.run("report", "a", *arguments.split(), status=status)
    assert message in result.stderr and not result.stdout
