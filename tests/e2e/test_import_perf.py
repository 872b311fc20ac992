"""`report` and `diff` on what perf really records, against `perf report`."""
import gzip
import json
import re
import shutil
from collections import Counter

import pytest

from harness import long_test, require

CALLERS = ["in_thread", "in_child", "after_exec"]
OWN_FUNCTIONS = [*CALLERS, "leaf", "touch_pages", "main"]
INLINED = ["inlined", "count_to"]
DWARF = "--call-graph dwarf,2048"


@pytest.fixture
def family(kit):
    require("perf")
    if kit.execute("perf", "stat", "-e", "task-clock", "true", status=None).returncode:
        pytest.skip("perf may not count here")
    return build(kit)


def build(kit, *flags):
    return kit.build("report/family.c", "-fno-omit-frame-pointer", *flags)


def home(kit):
    """perf keeps its copies of binaries there."""
    return {"HOME": str(kit.dir), "XDG_CACHE_HOME": str(kit.cache)}


def record(kit, options, *command):
    words = options.split()
    events = [] if "-e" in words else ["-e", "cpu-clock"]
    is_piped = "-o" in words
    result = kit.execute("perf", "record", "-q", "--no-bpf-event", "-o", "perf.data", *events,
                         *words, "--", *command, env=home(kit), text=False)
    if is_piped:
        (kit.dir / "perf.data").write_bytes(result.stdout)


def perf_rows(kit, *options):
    """For each event, the rows of `perf report` as lists of cells."""
    text = kit.execute("perf", "report", "-i", "perf.data", "--stdio", "--no-inline", "--no-group",
                       "-g", "none", "-t", "|", *options, env=home(kit)).stdout
    return [[[cell.strip() for cell in line.split("|")] for line in part.splitlines()[1:]
             if "|" in line and not line.startswith("#")] for part in text.split("# Samples:")[1:]]


def read(kit, *options, path="perf.data", status=0):
    run = kit.run("report", path, "--format", "json", *options, env=home(kit), status=status)
    return json.loads(run.stdout)


def own_counts(result, metric):
    """By thread, image and function. Inlined calls count for the function that holds them."""
    column = [entry["name"] for entry in result["metrics"]].index(metric)
    counts = Counter()
    for sample in result["samples"]:
        node = result["stacks"][sample["stack"]]
        while (function := result["functions"][node["function"]])["name"] in INLINED:
            node = result["stacks"][node["caller"]]
        image = function["image"].rpartition("/")[2]
        counts[key(sample["labels"]["thread"], image, function["name"])] += sample["values"][column]
    return +counts


def key(thread, image, function):
    """Elsewhere an address may have several names, so only the image is compared."""
    image = image if image in ("family", "libc.so.6") else "other"
    return thread, image, function if image == "family" and function in OWN_FUNCTIONS else ""


def assert_own_counts_agree(kit, result, metrics):
    tables = perf_rows(kit, "--no-children", "-F", "period,comm,dso,sym")
    assert len(tables) == len(metrics)
    for metric, rows in zip(metrics, tables):
        expected = Counter()
        for period, thread, image, symbol in rows:
            expected[key(thread, image, symbol[4:])] += int(period)
        assert expected and own_counts(result, metric) == expected


def assert_shares_with_callees_agree(kit, result):
    total = next(entry["total"] for entry in result["metrics"] if entry["name"] == "cpu")
    ours = {row["name"]: 100 * row["total"]["cpu"] / total for row in result["functions"]}
    theirs = {row[-1][4:]: float(row[0].rstrip("%"))
              for row in perf_rows(kit, "--children", "--sort", "sym")[0]}
    for name in [*CALLERS, "leaf"]:
        assert ours[name] == pytest.approx(theirs[name], abs=0.011), name


def assert_callers_agree_with_perf_script(kit, result):
    """`perf report` adds up no callers from a pipe."""
    script = kit.execute("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym",
                         env=home(kit)).stdout.split()
    ours = {row["name"]: row["total"]["samples"] for row in result["functions"]}
    assert [ours[name] for name in CALLERS] == [script.count(name) for name in CALLERS]


def names(result, image="family"):
    return {row["name"] for row in result["functions"] if row["image"].endswith(image)}


def slow(options):
    return pytest.param(options, marks=long_test)


@pytest.mark.sanitize
@pytest.mark.parametrize("options", [
    "", "-g", DWARF, f"-z {DWARF}", "-g -o -", slow(f"-z {DWARF} -o -"), slow("--threads -g -z"),
    slow("--buildid-mmap -g"), slow("--overwrite -g"), slow("-c 100000 -g -B -T --sample-cpu -d"),
])
def test_shares_agree_with_perf_report(kit, family, options):
    record(kit, options, family)
    result = read(kit)
    assert_own_counts_agree(kit, result, ["cpu"])
    assert {"count_to", "inlined", "leaf"} <= names(result)
    if "-o" in options.split():
        assert_callers_agree_with_perf_script(kit, result)
    elif options:
        assert_shares_with_callees_agree(kit, result)


@pytest.mark.parametrize("events", [
    "cpu-clock/call-graph=dwarf/,page-faults/period=7/", "{cpu-clock,page-faults}:S",
])
def test_each_event_is_a_metric(kit, family, events):
    record(kit, f"-e {events}", family)
    assert_own_counts_agree(kit, read(kit), ["cpu", "page_faults"])
    assert read(kit, "--metric", "page-faults")["default_metric"] == "page_faults"


def test_kernel_frames_have_the_kernels_names(kit, family):
    record(kit, "-e page-faults -c 1 -g", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1")
    symbols = [line.split() for line in open("/proc/kallsyms")]
    addresses = {name: address for address, _, name, *_ in reversed(symbols)}
    theirs = {row[-1][4:] for row in perf_rows(kit, "--children", "--sort", "sym")[0]
              if row[-1].startswith("[k]") and row[-1][4:] in addresses}
    if not theirs:
        pytest.skip("the kernel is hidden from this user")
    assert "do_syscall_64" in theirs
    ours = names(read(kit), "[kernel]")
    assert "do_syscall_64" in ours
    assert {addresses[name] for name in ours - {"???"}} >= {addresses[name] for name in theirs}


def test_attaching_uses_the_mappings_that_perf_found(kit, family):
    target = kit.spawn(kit.build("sample/shares.c"), 60)
    record(kit, f"-p {target.pid} {DWARF}", "sleep", 0.3)
    result = read(kit)
    assert dict(result["properties"])["process"] == "shares"
    assert {"main", "count_to"} <= names(result, "shares")


def test_a_rebuilt_program_never_lends_its_names(kit, family):
    program = shutil.copy(family, kit.dir)
    record(kit, "-g -o -", program)
    (kit.dir / "perf.data").rename(kit.dir / "piped.data")
    record(kit, "-g", program)
    (kit.dir / "family").unlink()
    shutil.copy(build(kit, "-DRENAME"), program)
    assert "leaf" in names(read(kit)), "perf has kept a copy"
    shutil.rmtree(kit.dir / ".debug")
    for path in "perf.data", "piped.data":
        result = read(kit, path=path)
        assert names(result) == {"???"}
        assert any("has changed since the recording" in text for text in result["warnings"])
    shutil.copy(family, program)
    assert "leaf" in names(read(kit)), "any copy of the build will do"


def test_a_program_that_was_rebuilt_during_the_recording(kit, family):
    shutil.copy(family, kit.dir)
    script = f"./family; cp {build(kit, '-DRENAME')} new; mv new family; ./family again"
    record(kit, "-g", "sh", "-c", script)
    if kit.execute("stat", "-c", "%W", "perf.data").stdout.strip() == "0":
        pytest.skip("this file system keeps no times of creation")
    result = read(kit)
    assert {"other_leaf", "???"} <= names(result)
    assert not names(result) & {"in_thread", "in_child"}
    assert any("was replaced during the recording" in text for text in result["warnings"])


def test_diff_saving_pipes_and_a_cut(kit, family):
    record(kit, DWARF, family)
    whole = (kit.dir / "perf.data").read_bytes()
    folded = kit.run("report", "perf.data", "--format", "folded").stdout
    assert re.search(r"^family;_start;.*;main;after_exec;leaf;inlined;count_to \d+$", folded, re.M)
    kit.run("report", "perf.data", "--out", "saved.pb.gz")
    assert sorted(kit.run("report", "saved.pb.gz", "--format", "folded").stdout.splitlines()) == \
        sorted(folded.splitlines())
    for piped in whole, gzip.compress(whole, 1):
        run = kit.run("report", "-", "--format", "folded", input=piped, text=False)
        assert run.stdout.decode() == folded
    assert "0.0%" in kit.run("diff", "perf.data", "saved.pb.gz").stdout
    assert "would replace" in kit.run("report", "saved.pb.gz", "-o", "perf.data", status=2).stderr

    (kit.dir / "cut.data").write_bytes(whole[:len(whole) * 2 // 3])
    result = read(kit, path="cut.data", status=1)
    assert "leaf" in names(result)
    assert any("cut short" in text for text in result["warnings"])
    assert "cut short" in kit.run("diff", "perf.data", "cut.data", status=1).stderr


def test_counts_that_the_recording_lacks_are_derived_or_flagged(kit, family):
    record(kit, "-e cpu-clock,page-faults -F 1000 --no-period --overwrite", family)
    result = read(kit)
    totals = {metric["name"]: metric["total"] for metric in result["metrics"]}
    assert totals["cpu"] == totals["samples"] * 1_000_000 > 0
    warnings = " ".join(result["warnings"])
    assert re.findall(r"(\w+) counts samples and not events", warnings) == ["page_faults"]
    assert warnings.count("only the latest records") == 1
    assert "was recorded with --overwrite" in kit.run(
        "diff", "perf.data", "perf.data", "--fail-above", 10, status=4).stdout
