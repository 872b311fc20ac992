"""The survey beside the branches that real runs take, as callgrind records them."""
import bisect
import os
import random
import shutil
import subprocess

import pytest

from harness import long_test, require
from probing import probe_unharmed
from programs import ROOT

LIST_WINDOWS = ROOT / "build" / "tests" / "unit" / "list-windows"
SWITCHES = 12
SQL = ("create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n "
       "where i < 300) insert into t select i, json_object('k', hex(i)) from n; "
       "create index x on t(b); select printf('%5.2f %s', avg(a) over (order by b), b ->> 'k'), "
       "date('2020-01-01', a || ' days') from t where b glob '*33*' order by 1 limit 3;")
PYTHON = "import re; print(sorted(re.findall(r'(a|b+?)c*', 'abbcc')), f'{2 ** 70:,} {1 / 3:e}')"


def trace(kit, *command):
    """For each object, the instructions that ran, and those that a jump or call led to."""
    kit.execute("valgrind", "--tool=callgrind", "--callgrind-out-file=grind", "--dump-instr=yes",
                "--collect-jumps=yes", "--compress-pos=no", "--compress-strings=no",
                "--dump-line=no", "--skip-plt=no", *command)
    ran, entered, own, called, target = {}, {}, None, None, None
    for line in (kit.dir / "grind").read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            own = value
        elif key == "cob":
            called = value
        elif key in ("calls", "jump", "jcnd"):
            target = int(value.split()[1], 16)
        elif line.startswith("0x"):
            address = int(line.split()[0], 16)
            ran.setdefault(own, set()).add(address)
            # The line after a branch is its source. Each round of a `rep` is a branch to itself.
            if target is not None and (called or own, target) != (own, address):
                entered.setdefault(called or own, set()).add(target)
            called = target = None
    return ran, entered


def span_at(spans, address):
    index = bisect.bisect(spans, (address, 1 << 64)) - 1
    return spans[index] if index >= 0 and address < spans[index][1] else None


def check_run(kit, *command, only=None):
    """For each object, how many targets of branches are the start of a window."""
    ran, entered = trace(kit, *command)
    hits = {}
    for path in filter(os.path.isfile, [only] if only else ran):
        spans = {"window": [], "write": []}
        for line in kit.execute(LIST_WINDOWS, path).stdout.splitlines():
            kind, start, end = line.split()
            spans[kind].append((int(start, 16), int(end, 16)))
        landed = {address: span_at(spans["window"], address) for address in entered.get(path, ())}
        assert not [f"{path} {address:#x}" for address, window in landed.items()
                    if window and window[0] != address]
        assert not [f"{path} {address:#x}" for address in ran[path]
                    if span_at(spans["write"], address) and not span_at(spans["window"], address)]
        hits[os.path.basename(path)] = sum(map(bool, landed.values()))
    return hits


@pytest.fixture(autouse=True)
def tools():
    require("valgrind", "clang", "csmith")


def test_callgrind_records_where_a_table_leads(kit):
    program = kit.build("probe/tables.c", "-w", "-mcmodel=large")
    [(start, size)] = [[int(word, 16) for word in line.split()[:2]]
                       for line in kit.execute("nm", "-S", program).stdout.splitlines()
                       if line.endswith(" unchecked")]
    _, entered = trace(kit, program)
    assert len([address for address in entered[str(program)] if start < address < start + size]) > 5
    assert check_run(kit, program, only=str(program))["tables"] > 4


@pytest.mark.parametrize("command", [
    ["sqlite3", ":memory:", SQL], ["/usr/bin/python3", "-S", "-c", PYTHON],
    ["git", "diff", "--stat", "-p", "--word-diff"]],
    ids=["sqlite3", "python3", "git"])
def test_no_branch_of_a_real_program_enters_a_window(kit, command):
    require(command[0])
    if command[0] == "git":
        shutil.copy(ROOT / "README.md", kit.dir / "notes")
        kit.execute("sh", "-ec", "git init -q .; git add notes; sed -i s/the/a/ notes")
    hits = check_run(kit, *command)
    assert max(count for name, count in hits.items() if os.path.basename(command[0]) in name) > 200


def flags_for(seed):
    """Successive seeds go through all combinations."""
    return (["gcc", "clang"][seed % 2],
            ["-O0", "-O1", "-O2", "-O3", "-Os"][seed % 5],
            ["-mcmodel=small", "-mcmodel=medium", "-mcmodel=large"][seed % 3],
            *[("-fPIE", "-pie"), ("-fno-pie", "-no-pie")][seed // 30 % 2])


def random_switch(chance, name):
    """A function with a table whose cases are short, and fall or jump into each other."""
    count = chance.choice([5, 8, 16, 23])
    steps = ["", "x++;", "x ^= y;", "sink = x;", "y += x * 3;", "sink++;", "x = hook(x);"]
    ends = ["", "", "return x;", "return hook(y);", "goto done;", "goto last;"]
    bodies = [chance.choice(steps) + chance.choice(ends) for _ in range(count)]
    labels = [f"l{i}" for i in range(count)]
    cases = "".join(f"case {i}: {body};" for i, body in enumerate(bodies))
    labelled = "".join(f"{label}: {body};" for label, body in zip(labels, bodies))
    dispatch = chance.choice([
        f"switch (n) {{ {cases} }}",
        f"switch (n & {count - 1}) {{ {cases} }}",
        f"switch (n % {count}) {{ default: __builtin_unreachable(); {cases} }}",
        f"static void *const t[] = {{ {', '.join('&&' + label for label in labels)} }};"
        f"goto *t[n % {count}]; {labelled}",
        f"static const int t[] = {{ {', '.join(f'&&{label} - &&l0' for label in labels)} }};"
        f"goto *(&&l0 + t[n % {count}]); {labelled}"])
    return (f"__attribute__((noinline, noclone)) "
            f"unsigned {name}(unsigned n, unsigned x, unsigned y)"
            f"{{ {dispatch} last: x += y; done: return x; }}\n")


def random_switches(seed):
    """Csmith makes no computed jumps. These run before its `main`."""
    chance = random.Random(seed)
    names = [f"switch_{i}" for i in range(SWITCHES)]
    calls = "".join(f"sum = sum * 31 + {name}(n, sum, n);" for name in names)
    return ("static volatile unsigned sink; static unsigned twice(unsigned x) { return 2 * x; }\n"
            "unsigned (*volatile hook)(unsigned) = twice;\n"
            + "".join(random_switch(chance, name) for name in names)
            + "__attribute__((constructor)) static void run_switches(void) { unsigned sum = 0;"
            f'for (unsigned n = 0; n < 32; n++) {{ {calls} }} printf("%u\\n", sum); }}\n')


def check_random_program(kit, seed):
    csmith = kit.execute("csmith", "--seed", seed, "--max-funcs", 6).stdout
    (kit.dir / "random.c").write_text(csmith + random_switches(seed))
    program = kit.dir / "random"
    kit.execute(*flags_for(seed), "-w", "-I/usr/include/csmith", "-o", program, "random.c")
    try:
        kit.execute(program, timeout=1)
    except subprocess.TimeoutExpired:
        pytest.skip("this program of Csmith's does not end")
    assert check_run(kit, program, only=str(program))["random"] > SWITCHES
    counts = probe_unharmed(kit, ("dappprof", "-ce", "--why"), program)
    truth = {"main": 1, **{f"switch_{i}": 32 for i in range(SWITCHES)}}
    counted = [name for name in truth if f" {name} (in random) is not counted" not in counts.text]
    assert len(counted) > SWITCHES / 2
    assert [name for name in counted if counts["COUNT"][name] != truth[name]] == []


@pytest.mark.parametrize("seed", [3, 4, 5, 6, 7, 8, 31, 33, 34, 35, 36, 38])
def test_random_programs(kit, seed):
    check_random_program(kit, seed)


@long_test
@pytest.mark.parametrize("seed", range(100, 380))
def test_many_random_programs(kit, seed):
    check_random_program(kit, seed)
